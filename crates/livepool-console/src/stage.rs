//! The plan of a staged rollout. A version's row stores it as JSON, so its fields keep their names.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::clock::Millis;

const MOST_STEPS: usize = 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Stage {
    /// The size of the first step, and those of the later ones.
    size: Size,
    #[serde(default)]
    later: Vec<Size>,
    /// The index of the step that it has come to.
    #[serde(default)]
    pub step: usize,
    /// How long each step is watched.
    pub watch: Millis,
    /// The instances that have the version before the others, in order of name.
    pub first: Vec<String>,
    /// The pools that the version changes. Each must have traffic for a step to pass.
    pub changed: BTreeSet<String>,
}

/// How many instances have the version in a step.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Size {
    Instances(usize),
    Percent(usize),
}

impl Stage {
    /// Its instances are not chosen yet. There must be a step.
    pub fn new(steps: &[Size], watch: Millis) -> Self {
        Self {
            size: steps[0],
            later: steps[1..].into(),
            step: 0,
            watch,
            first: Vec::new(),
            changed: BTreeSet::new(),
        }
    }

    pub fn steps(&self) -> Vec<Size> {
        [&[self.size], &self.later[..]].concat()
    }

    /// The steps after this one that would each add an instance to a fleet of that many, with their indices.
    pub fn steps_ahead(
        &self,
        instances: usize,
        mut enlisted: usize,
    ) -> impl Iterator<Item = (usize, Size)> + use<> {
        let later = self.steps().into_iter().enumerate().skip(self.step + 1);
        later.filter(move |(_, it)| {
            let before = enlisted;
            enlisted = enlisted.max(it.of(instances));
            enlisted > before
        })
    }

    pub fn is_first(&self, instance: &String) -> bool {
        self.first.binary_search(instance).is_ok()
    }
}

impl Size {
    /// Reads a list such as `1,10%,50%`. The error completes a sentence that starts with the text.
    pub fn read_steps(text: &str) -> Result<Vec<Self>, String> {
        let read = |step: &str| match (step.strip_suffix('%').map(str::parse), step.parse()) {
            (Some(Ok(percent @ 1..100)), _) => Ok(Self::Percent(percent)),
            (None, Ok(count @ 1..)) => Ok(Self::Instances(count)),
            _ => Err(
                "is neither a number of instances nor a share from 1% to 99%, nor a list of them such as 1,10%,50%",
            ),
        };
        // Every rollout ends with all instances, so to say so adds nothing.
        let mut steps = Vec::from_iter(text.split(',').map(str::trim));
        if let [_, .., "100%"] = steps[..] {
            steps.pop();
        }
        let steps: Vec<_> = steps.into_iter().map(read).collect::<Result<_, _>>()?;
        let grows =
            |(nth, step): (usize, &Self)| steps[..nth].iter().all(|it| it.may_precede(*step));
        if steps.len() > MOST_STEPS {
            Err(format!("has more than {MOST_STEPS} steps"))
        } else if !steps.iter().enumerate().all(grows) {
            Err("has a step that is no larger than an earlier one".into())
        } else {
            Ok(steps)
        }
    }

    fn may_precede(self, later: Self) -> bool {
        match (self, later) {
            (Self::Instances(a), Self::Instances(b)) | (Self::Percent(a), Self::Percent(b)) => {
                a < b
            }
            _ => true,
        }
    }

    /// One instance is always left to compare with.
    pub fn of(self, instances: usize) -> usize {
        let wanted = match self {
            Self::Instances(count) => count,
            Self::Percent(percent) => (instances * percent).div_ceil(100),
        };
        wanted.min(instances.saturating_sub(1))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instances(count) => count.fmt(f),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}
