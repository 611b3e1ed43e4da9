//! How much of a fleet's budget a pool could use. The crate `fleet-lab` compiles this file too.

/// A backlog overstates the need of tasks that keep arriving and ending, so it then counts for at
/// most this many times what the pool has. The pool reports sooner while it grows.
const GROWTH: f64 = 2.0;

/// What a pool did since its last report.
pub(crate) struct Load {
    /// These three are in threads, permits or connections.
    pub(crate) share: f64,
    pub(crate) mean_use: f64,
    pub(crate) in_use: f64,
    /// False if the pool keeps below its share by itself, as an automatic one may.
    pub(crate) has_reached_share: bool,
    /// These three are in tasks. Those that were turned away were rejected or expired.
    pub(crate) backlog: f64,
    pub(crate) completed: f64,
    pub(crate) turned_away: f64,
    /// How much of the capacity one task takes.
    pub(crate) weight: f64,
}

impl Load {
    pub(crate) fn demand(&self) -> u64 {
        let used = self.mean_use.max(self.in_use);
        if self.backlog + self.turned_away == 0.0 {
            return used.ceil() as u64;
        } else if !self.has_reached_share {
            // An automatic pool tries half its size now and then, and must find its share still there.
            return self.share.clamp(used + 1.0, 2.0 * used + 2.0).ceil() as u64;
        }
        let (has, backlog) = (used.max(self.share), self.backlog * self.weight);
        let for_backlog = match self.completed > 0.0 {
            true => backlog.min(GROWTH * has),
            false => backlog,
        };
        (has + has * self.turned_away / self.completed.max(1.0) + for_backlog).ceil() as u64
    }
}
