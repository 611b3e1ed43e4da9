//! An automatic pool's latest decision, and the evidence for it.

use std::fmt;
use std::time::Duration;

use crate::controller::{Move, Suspicion, Why};
use crate::settings::Kind;

/// What a pool or a limit with [`Growth::Auto`](crate::Growth::Auto) last decided about its limit.
///
/// It displays as `16 -> 32: 32 threads gave +98% throughput over 16`.
///
/// ```
/// # let pool = livepool::Pool::builder("query").build()?;
/// if let Some(decision) = pool.stats().last_move {
///     println!("{decision} ({})", decision.reason());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SizeMove {
    /// The limit before.
    pub from: usize,
    /// The limit after. It is the same if a trial found nothing better.
    pub to: usize,
    why: Why,
    /// What the limit is on, which decides the wording.
    kind: Kind,
}

impl SizeMove {
    /// `size` turns one of the controller's sizes into the one that users see.
    pub(crate) fn new(
        Move { from, to, mut why }: Move,
        kind: Kind,
        size: impl Fn(usize) -> usize,
    ) -> Self {
        if let Why::Trial { sizes, .. }
        | Why::NoSlower { sizes }
        | Why::Failing { sizes, .. }
        | Why::Quicker { sizes, .. } = &mut why
        {
            *sizes = (size(sizes.0), size(sizes.1));
        }
        Self {
            from: size(from),
            to: size(to),
            why,
            kind,
        }
    }

    /// The kind of evidence: `trial`, `failing`, `shared`, `cpu`, `load`, `burst`, `stall`, `target` or
    /// `bounds`.
    pub fn reason(&self) -> &'static str {
        match self.why {
            Why::Trial { .. }
            | Why::NoSlower { .. }
            | Why::Suspected(Suspicion::Crowding(_) | Suspicion::Excess) => "trial",
            Why::Failing { .. } | Why::Quicker { .. } | Why::Outage | Why::Suspected(_) => {
                "failing"
            }
            Why::Shared(_) => "shared",
            Why::Computing(_) => "cpu",
            Why::Load(_) => "load",
            Why::Burst(_) => "burst",
            Why::Stall(_) => "stall",
            Why::Target(_) => "target",
            Why::Bounds => "bounds",
        }
    }

    fn evidence(&self) -> String {
        let unit = self.kind.unit();
        let percent = |share: f64| format!("{:.0}%", 100.0 * share);
        let time = |seconds| {
            format!(
                "{:.0?}",
                Duration::try_from_secs_f64(seconds).unwrap_or_default()
            )
        };
        match self.why {
            Why::Trial {
                sizes: (few, many),
                gain,
            } => {
                format!(
                    "{many} {unit}s gave {:+.0}% throughput over {few}",
                    100.0 * (gain - 1.0)
                )
            }
            Why::Failing {
                sizes: (few, many),
                shares,
            } => {
                let shares = (percent(shares.0), percent(shares.1));
                format!(
                    "{} of the tasks failed with {many} {unit}s, and {} with {few}",
                    shares.1, shares.0
                )
            }
            Why::Quicker {
                sizes: (few, many),
                share,
            } => {
                let sooner = percent(1.0 - share);
                format!(
                    "with {many} {unit}s tasks ended {sooner} sooner than with {few}, as if they were failing"
                )
            }
            Why::NoSlower { sizes: (few, many) } => {
                format!("tasks were no slower with {many} {unit}s than with {few}")
            }
            Why::Outage => format!("hardly any task succeeds, so more {unit}s would not help"),
            Why::Suspected(suspicion) => {
                let seen = match suspicion {
                    Suspicion::Crowding(times) => {
                        format!("tasks had come to take {times:.1} times as long")
                    }
                    Suspicion::Failures(share) => {
                        format!("{} of the tasks were failing", percent(share))
                    }
                    Suspicion::EndingTooSoon(share) => format!(
                        "tasks had come to end {} sooner, as if they were failing",
                        percent(1.0 - share)
                    ),
                    Suspicion::Excess => format!("nothing had shown that so many {unit}s help"),
                };
                format!("{seen}, so it is trying fewer")
            }
            Why::Shared(run_time) => {
                format!(
                    "as it grew, another pool slowed down to the same run time, {}, so they may share a downstream",
                    time(run_time)
                )
            }
            Why::Computing(share) => {
                format!(
                    "tasks compute {} of their time, so the CPUs can serve no more",
                    percent(share)
                )
            }
            Why::Load(busy) => {
                format!("nothing waited, and {busy:.1} {unit}s were busy on average")
            }
            Why::Burst(1) => format!("a task was waiting, and more {unit}s may help"),
            Why::Burst(tasks) => format!("{tasks} tasks were waiting, and more {unit}s may help"),
            Why::Stall(silence) => format!(
                "tasks were waiting, and none had ended for {}",
                time(silence)
            ),
            Why::Target(run_time) => format!(
                "the mean run time, {}, was above target_run_time",
                time(run_time)
            ),
            Why::Bounds if self.kind == Kind::Limit => {
                "the minimum or maximum size, or the usual weight, changed".into()
            }
            Why::Bounds => "the core or maximum size changed".into(),
        }
    }
}

impl fmt::Display for SizeMove {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.from == self.to {
            true => write!(f, "stays at {}: {}", self.to, self.evidence()),
            false => write!(f, "{} -> {}: {}", self.from, self.to, self.evidence()),
        }
    }
}
