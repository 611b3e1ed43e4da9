//! An automatic pool's latest decision, and the evidence for it.

use std::fmt;
use std::time::Duration;

use crate::settings::Kind;

/// What a pool or a limit with [`Growth::Auto`](crate::Growth::Auto) last decided about its limit.
///
/// It displays as `16 -> 32: 32 threads gave +98% throughput over 16`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SizeMove {
    /// The limit before.
    pub from: usize,
    /// The limit after. It is the same if a trial found nothing better.
    pub to: usize,
    pub(crate) why: Why,
    /// What the limit is on, which decides the wording.
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Why {
    Trial {
        sizes: (usize, usize),
        /// The larger one's throughput, as a multiple of the smaller's.
        gain: f64,
        cpu_wait: f64,
    },
    /// With this many threads, tasks took this share of their time.
    Failing(usize, f64),
    /// The mean number of busy threads.
    Load(f64),
    /// The tasks that were waiting.
    Burst(usize),
    Stall(Duration),
    /// The mean run time.
    Target(Duration),
    Bounds,
}

impl SizeMove {
    /// The kind of evidence: `trial`, `failing`, `load`, `burst`, `stall`, `target` or `bounds`.
    pub fn reason(&self) -> &'static str {
        match self.why {
            Why::Trial { .. } => "trial",
            Why::Failing(..) => "failing",
            Why::Load(_) => "load",
            Why::Burst(_) => "burst",
            Why::Stall(_) => "stall",
            Why::Target(_) => "target",
            Why::Bounds => "bounds",
        }
    }
}

impl fmt::Display for SizeMove {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.from == self.to {
            true => write!(f, "stays at {}: ", self.to)?,
            false => write!(f, "{} -> {}: ", self.from, self.to)?,
        }
        let unit = self.kind.unit();
        match self.why {
            Why::Trial {
                sizes: (small, large),
                gain,
                cpu_wait,
            } => {
                write!(
                    f,
                    "{large} {unit}s gave {:+.0}% throughput over {small}",
                    (gain - 1.0) * 100.0
                )?;
                match cpu_wait >= 0.1 {
                    true => write!(
                        f,
                        ", and waited for a CPU {:.0}% of the time",
                        cpu_wait * 100.0
                    ),
                    false => Ok(()),
                }
            }
            Why::Failing(threads, share) => {
                let percent = (1.0 - share) * 100.0;
                write!(
                    f,
                    "with {threads} {unit}s tasks ended {percent:.0}% sooner, as if they were failing"
                )
            }
            Why::Load(busy) => write!(
                f,
                "nothing waited, and {busy:.1} {unit}s were busy on average"
            ),
            Why::Burst(tasks) => write!(
                f,
                "{tasks} tasks were waiting, and that limit served a recent load"
            ),
            Why::Stall(time) => write!(f, "tasks were waiting, and none had ended for {time:.0?}"),
            Why::Target(time) => write!(
                f,
                "the mean run time, {time:.0?}, was above target_run_time"
            ),
            Why::Bounds if self.kind == Kind::Limit => {
                f.write_str("the minimum or maximum size, or the usual weight, changed")
            }
            Why::Bounds => f.write_str("the core or maximum size changed"),
        }
    }
}
