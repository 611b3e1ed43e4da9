//! Going back to a smaller size once, to see whether the size is to blame.
//!
//! Watching alone cannot tell cause from effect: tasks that get slower make a pool grow, too.

use super::failures::UsualFailures;
use super::lead::{Lead, Suspicion};
use super::surge::Surge;
use super::window::Window;
use super::{Reading, Why};

/// A check of failures waits until it would have seen this many, had nothing changed.
const EXPECTED_FAILURES: f64 = 12.0;
/// While more than this share of the tasks fails, there is little to lose by trying still fewer threads.
const HOPELESS: f64 = 0.7;
/// Below this elasticity the smaller size is still past the knee, and a smaller one is checked next.
const PAST_THE_KNEE: f64 = 0.3;

pub(super) struct Check {
    pub(super) lead: Lead,
    /// The size that is being checked, and the limit before.
    pub(super) sizes: (usize, usize),
    /// What the pool did at that limit.
    pub(super) many: Window,
    /// The cohorts that raised the suspicion, if any did. They tell more as their tasks end.
    pub(super) suspects: Surge,
    /// All that it has done since it got down to the smaller size, settled or not.
    pub(super) since_down: Window,
    /// True if an earlier check or a search had already found a bottleneck.
    pub(super) follows_finding: bool,
}

/// What to do after a check.
pub(super) enum Verdict {
    /// The size is not to blame.
    Cleared,
    /// The search starts at this size. The cliff is a size at which tasks fail.
    SearchFrom { size: usize, cliff: Option<usize> },
    /// A smaller size is checked next.
    GoLower(Lead),
}

impl Check {
    /// Says why, if tasks plainly fail as much at the smaller size. Others may be waiting for that verdict.
    pub(super) fn early_clearance(&self) -> Option<Why> {
        let (few, sizes) = (self.since_down, self.sizes);
        let shares = (few.failing(), self.many.failing());
        let is_cleared = matches!(self.lead.suspicion, Suspicion::Failures(_))
            && few.is_saturated()
            && few.failed >= EXPECTED_FAILURES
            && (0.85 * shares.1..HOPELESS.min(1.3 * shares.1)).contains(&shares.0);
        is_cleared.then_some(Why::Failing { sizes, shares })
    }

    /// A check cannot finish without tasks, and must not wait for the next burst.
    pub(super) fn has_lost_its_load(&self, now: &Reading) -> bool {
        let few = self.since_down;
        now.running == 0 && few.seconds > 1.0 && few.busy() < 0.25 * self.sizes.0 as f64
    }

    /// `few` is what the pool has done at the smaller size.
    pub(super) fn has_enough(&self, few: &Window) -> bool {
        // A check that keeps tasks waiting has to be brief.
        let turnovers = if few.is_saturated() { 6.0 } else { 60.0 };
        few.is_complete()
            && (few.error() < 0.04 || few.seconds > 3.0 * few.turnover())
            && (!matches!(self.lead.suspicion, Suspicion::Failures(_))
                || few.completed * self.many.failing() > EXPECTED_FAILURES
                || few.seconds > turnovers * few.turnover())
    }

    pub(super) fn verdict(&self, few: &Window, usual: &UsualFailures) -> (Verdict, Why) {
        let many = &self.many;
        let larger = if self.follows_finding {
            self.sizes.1
        } else {
            many.busy().round() as usize
        };
        let (size, sizes) = (self.sizes.0, (self.sizes.0, larger.max(self.sizes.0 + 1)));
        let gain = many.throughput() / few.throughput();
        let elasticity = gain.ln() / (many.busy() / few.busy()).ln().max(0.1);
        let trial = Why::Trial { sizes, gain };
        let failing = Why::Failing {
            sizes,
            shares: (few.failing(), many.failing()),
        };

        // Failures are cleared only by a size that holds tasks back, and leaves something to lose.
        let holds_back = few.busy() > 0.85 * size as f64;
        let is_about_failures = matches!(self.lead.suspicion, Suspicion::Failures(_));
        let is_unsettled = is_about_failures && (!holds_back || few.fails_more_than(many, 2.5));
        if usual.are_exceeded_by(few) && (few.failing() > HOPELESS || is_unsettled) {
            return (
                Verdict::GoLower(Lead::of_failures(few, few.busy())),
                failing,
            );
        }
        match self.lead.suspicion {
            Suspicion::Failures(_)
                if many.fails_more_than(few, 2.0) && many.failing() > 2.5 * few.failing() =>
            {
                let cliff = (many.failing() > few.failing() + 0.2).then_some(sizes.1);
                let size = ((size as f64 * gain.max(1.0)) as usize).min((size + sizes.1) / 2);
                (Verdict::SearchFrom { size, cliff }, failing)
            }
            Suspicion::Failures(_)
                if many.failing() > few.failing()
                    && elasticity < PAST_THE_KNEE
                    && many.busy() > 1.1 * few.busy() =>
            {
                (Verdict::SearchFrom { size, cliff: None }, trial)
            }
            Suspicion::EndingTooSoon(_) if few.is_slower_than(many, 1.5) => {
                let share = many.run_time() / few.run_time();
                (
                    Verdict::SearchFrom {
                        size,
                        cliff: Some(sizes.1),
                    },
                    Why::Quicker { sizes, share },
                )
            }
            Suspicion::Crowding(_) | Suspicion::Excess
                if many.is_slower_than(few, 1.1) && elasticity < 0.9 =>
            {
                let is_still_slow =
                    few.run_time() * (1.0 - 2.0 * few.error()) > 1.15 * self.lead.quickest;
                if elasticity < PAST_THE_KNEE && is_still_slow {
                    let lead = Lead {
                        suspicion: Suspicion::Excess,
                        size: 0.55 * size as f64,
                        ..self.lead
                    };
                    return (Verdict::GoLower(lead), trial);
                }
                // A gain of a few percent may be noise, and the search can make up for it.
                let knee = size_at_knee(self.sizes, gain / 1.08);
                // If this check went a step too far, the size before it was not far off.
                let size = if self.follows_finding && elasticity > PAST_THE_KNEE {
                    (knee + 3 * self.sizes.1) / 4
                } else {
                    knee
                };
                (Verdict::SearchFrom { size, cliff: None }, trial)
            }
            Suspicion::Failures(_) => (Verdict::Cleared, failing),
            _ => (Verdict::Cleared, Why::NoSlower { sizes }),
        }
    }
}

/// Returns the size between two at which the gain runs out. It errs a little on the high side,
/// since most bottlenecks set in gradually.
pub(super) fn size_at_knee(sizes: (usize, usize), gain: f64) -> usize {
    ((sizes.0 as f64 * gain.max(1.0).powf(1.3)).round() as usize).min(sizes.1)
}
