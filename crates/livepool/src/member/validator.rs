//! The program's own rule for a member's settings, and how it is asked with no lock held.
//!
//! A change is worked out under locks, where user code may not run. So an attempt only looks its
//! settings up among the [`Verdicts`]. If they are not there, it changes nothing and lets go of its
//! locks, the validator is asked, and the attempt is made again. A verdict holds for exactly the
//! settings that it was given for, so a change that has lost a race is asked about afresh.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::turn::{Turn, Updaters};
use crate::settings::{InvalidSettings, Settings};
use crate::sync::thread_local;
use crate::task::{Contained, NoUserCode, catch, contain};

/// Only a validator that keeps changing its own member, or a very slow one, loses this many races.
const MOST_ATTEMPTS: usize = 100;

/// A rule may change a member, which asks that member's rule in turn.
const DEEPEST_NESTING: usize = 4;

thread_local! {
    static NESTING: Cell<usize> = const { Cell::new(0) };
}

type Rule = dyn Fn(&Settings) -> Result<(), String> + Send + Sync;
type Verdict = Result<(), InvalidSettings>;

#[derive(Clone)]
pub(crate) struct Validator(Arc<Contained<Box<Rule>>>);

impl Validator {
    pub(crate) fn new(
        rule: impl Fn(&Settings) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Contained::new(Box::new(rule))))
    }

    /// Runs the rule on the calling thread, which must hold no lock.
    pub(crate) fn ask(&self, settings: &Settings) -> Verdict {
        NoUserCode::assert_not_now();
        let depth = NESTING.with(Cell::get);
        if depth == DEEPEST_NESTING {
            return Err(InvalidSettings::refused(
                "validate keeps making changes of its own",
            ));
        }
        NESTING.with(|it| it.set(depth + 1));
        let answer = catch(|| (self.0)(settings));
        NESTING.with(|it| it.set(depth));
        let answer = answer.unwrap_or_else(|panic| {
            let words = format!("validate panicked: {}", panic.message());
            contain(|| drop(panic));
            Err(words)
        });
        answer.map_err(|words| InvalidSettings::refused(&words))
    }

    /// Runs the rule on a thread of its own, and takes no answer in time as a refusal.
    fn ask_within(&self, settings: &Settings, patience: Duration) -> Verdict {
        let ((reply, answer), this, asked) = (mpsc::channel(), self.clone(), settings.clone());
        let thread = std::thread::Builder::new().name("livepool-check".into());
        match thread.spawn(move || drop(reply.send(this.ask(&asked)))) {
            Ok(_) => answer.recv_timeout(patience).unwrap_or_else(|_| {
                let words = format!("validate gave no answer within {patience:?}");
                Err(InvalidSettings::refused(&words))
            }),
            // A process that has run out of threads must still be able to shrink its pools.
            Err(_) => self.ask(settings),
        }
    }

    fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl fmt::Debug for Validator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Validator").finish_non_exhaustive()
    }
}

/// What validators have said during one change, and what they have yet to be asked.
#[derive(Default)]
pub(crate) struct Verdicts {
    /// Each case keeps its validator alive, so that no other gets that address.
    cases: BTreeMap<usize, Case>,
    /// The cases that have a question, in the order in which the attempt came to them.
    open: Vec<usize>,
    attempts: usize,
}

/// One validator's part in a change.
struct Case {
    validator: Validator,
    given: Vec<(Settings, Verdict)>,
    question: Option<Settings>,
    /// The member's updaters, until their turn has been taken.
    rivals: Option<Arc<Updaters>>,
    turn: Option<Turn>,
}

impl Verdicts {
    /// How long a thread that other members depend on waits for one verdict.
    #[cfg(feature = "config")]
    pub(crate) const PATIENCE: Option<Duration> = Some(Duration::from_secs(10));

    /// Repeats `attempt` until it leaves no question open. An attempt that leaves one must have
    /// changed nothing. With no `patience`, validators run on the calling thread.
    pub(crate) fn settle<T>(
        patience: Option<Duration>,
        mut attempt: impl FnMut(&mut Self) -> T,
    ) -> T {
        let mut verdicts = Self::default();
        loop {
            let outcome = attempt(&mut verdicts);
            if !verdicts.are_pending() {
                return outcome;
            }
            verdicts.ask(patience);
        }
    }

    /// Whether this attempt has left a question open, and so will be made again.
    pub(crate) fn are_pending(&self) -> bool {
        !self.open.is_empty()
    }

    /// The verdict on the settings of a member that does not exist yet.
    #[cfg(feature = "config")]
    pub(crate) fn on_newcomer(&mut self, validator: &Validator, settings: &Settings) -> Verdict {
        self.on(validator, settings, None)
    }

    /// Looks a verdict up, and runs no user code. One that is missing counts as a refusal for now.
    pub(super) fn on(
        &mut self,
        validator: &Validator,
        settings: &Settings,
        rivals: Option<&Arc<Updaters>>,
    ) -> Verdict {
        let case = self.cases.entry(validator.address());
        let case = case.or_insert_with(|| Case {
            validator: validator.clone(),
            given: Vec::new(),
            question: None,
            rivals: rivals.cloned(),
            turn: None,
        });
        if let Some((_, verdict)) = case.given.iter().find(|(it, _)| it == settings) {
            return verdict.clone();
        }
        if case.question.is_none() && self.attempts < MOST_ATTEMPTS {
            case.question = Some(settings.clone());
            self.open.push(validator.address());
        }
        let words = "the settings kept changing while validate was looking at them";
        Err(InvalidSettings::refused(words))
    }

    fn ask(&mut self, patience: Option<Duration>) {
        self.attempts += 1;
        let mut is_refused = false;
        for address in std::mem::take(&mut self.open) {
            let case = self.cases.get_mut(&address).expect("it has been opened");
            let Some(settings) = case.question.take().filter(|_| !is_refused) else {
                continue;
            };
            // A change that has lost one race has updates wait, or a stream of them would starve it.
            if let Some(rivals) = case.rivals.take_if(|_| !case.given.is_empty()) {
                case.turn = rivals.take_turn();
                continue;
            }
            let verdict = match patience {
                Some(patience) => case.validator.ask_within(&settings, patience),
                None => case.validator.ask(&settings),
            };
            is_refused = verdict.is_err();
            case.given.push((settings, verdict));
        }
    }
}

#[cfg(all(test, not(livepool_loom)))]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::settings::Kind;

    #[test]
    fn no_answer_in_time_is_a_refusal() {
        let barrier = Arc::new(Barrier::new(2));
        let held = Arc::clone(&barrier);
        let validator = Validator::new(move |_| {
            held.wait();
            Ok(())
        });
        let settings = Settings::built_in(Kind::Limit);
        let verdict = validator.ask_within(&settings, Duration::from_millis(1));
        let words = verdict.unwrap_err().to_string();
        assert_eq!(words, "validate gave no answer within 1ms");
        barrier.wait();
    }
}
