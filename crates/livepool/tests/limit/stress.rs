//! Many threads on one limit.

use crate::{round, sized};

#[test]
fn every_request_ends_once_and_use_stays_within_the_size() {
    let requests = round::run(
        &sized(3, 4).build().unwrap(),
        &mut fastrand::Rng::with_seed(0),
    );
    assert!(requests > 10_000);
}
