//! Where documents come from. A source only yields their bytes.

mod file;

pub(crate) use file::FileSource;
