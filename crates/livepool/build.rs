//! Compiles the code of a feature such as `etcd` for its twin `etcd-ring` too.
//!
//! The manifest cannot say so, because a twin that implied `etcd` would bring aws-lc-rs with it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let features = std::env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    for feature in features
        .split(',')
        .filter_map(|it| it.strip_suffix("-ring"))
    {
        println!("cargo::rustc-cfg=feature=\"{feature}\"");
    }
}
