//! What the first release's instances can read. They refuse a whole document that has anything else.

/// Every key that the first release has, apart from the names that users choose.
const KEYS: &str = "defaults pools alerts channels rules \
    allow_core_timeout core_size growth keep_alive max_size queue_capacity queue_timeout rejection \
    run_timeout stop_on_run_timeout target_run_time \
    busy changed panicked queue_full rejected source_failing stalled \
    above check_every enabled for instance longer_than mention quiet resolve_after send_to service within \
    ca from host kind password per_minute port proxy secret timeout tls to url user";

/// Whether it reads that value at that path of an outline.
pub fn reads(path: &[String], value: &str) -> bool {
    let path = Vec::from_iter(path.iter().map(String::as_str));
    let keys = match &path[..] {
        ["pools", _, keys @ ..] | ["alerts", "channels", _, keys @ ..] | keys => keys,
    };
    // A key is followed by the Spring profile in which it differs, if there is one.
    let mut keys = keys.iter().filter_map(|it| it.split(' ').next());
    let is_by_cpus = value.contains("cpus") && !path.contains(&"alerts");
    !is_by_cpus && keys.all(|key| KEYS.split(' ').any(|it| it == key))
}
