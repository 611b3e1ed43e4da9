//! The tests must pass on a machine that has never run them.

use crate::{files, read};

/// What lies in a fixed folder outlives a run, so a test could pass on an earlier run's leavings.
#[test]
fn no_code_keeps_files_in_a_fixed_temporary_folder() {
    let code = files("crates", "rs").filter(|it| !it.ends_with(file!()));
    let offenders = code.filter(|it| read(it).contains("\"/tmp/"));
    let offenders = Vec::from_iter(offenders);
    assert!(offenders.is_empty(), "use `tempfile` in {offenders:?}");
}
