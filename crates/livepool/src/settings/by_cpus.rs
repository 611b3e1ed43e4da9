//! A size that each process works out from its own CPUs.

/// Whether a size suits any machine is judged on those with up to this many CPUs.
pub(crate) const MOST_CPUS: usize = 1024;

/// One setting's size, as `(per_cpu * cpus + offset) / divisor`. Whole numbers keep it exact.
#[derive(Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "config"), allow(dead_code))]
pub(crate) struct ByCpus {
    pub(crate) key: &'static str,
    /// The expression as it was written, with even spacing.
    pub(crate) text: String,
    pub(crate) per_cpu: i64,
    pub(crate) offset: i64,
    /// Above zero.
    pub(crate) divisor: i64,
}

impl ByCpus {
    /// The size on that many CPUs, rounded up and at least 1.
    pub(crate) fn size_on(&self, cpus: usize) -> usize {
        let total = i128::from(self.per_cpu) * cpus as i128 + i128::from(self.offset);
        let size = (total.max(1) as u128).div_ceil(self.divisor as u128);
        size.try_into().unwrap_or(usize::MAX)
    }
}
