//! Input past a stated limit. The benchmark times the same cases.

mod hostile;

#[test]
fn input_past_a_limit_is_refused_by_name() {
    for (name, text, cause) in hostile::documents() {
        crate::assert_refused(name, &text, cause);
    }
}

#[test]
fn warnings_past_their_limit_are_left_out() {
    let keys = String::from_iter((0..2000).map(|n| format!("dynamictp.unknown{n}: 1\n")));
    let warnings = crate::parse("a.yml", hostile::executors(1) + &keys).warnings();
    assert_eq!(warnings.len(), 1001);
    assert_eq!(
        warnings[1000],
        "a.yml: warnings past the limit of 1000 are left out"
    );
}

#[test]
fn input_at_a_limit_is_read() {
    let nested = format!("{}{}", "[".repeat(63), "]".repeat(63));
    for name in ["a.yml", "a.json"] {
        let text = format!(r#"{{"other": {nested}, "executors": [{{"threadPoolName": "a"}}]}}"#);
        assert_eq!(crate::pools(name, text).len(), 1);
    }
    assert_eq!(
        crate::pools("a.yml", hostile::executors(10_000)).len(),
        10_000
    );
}
