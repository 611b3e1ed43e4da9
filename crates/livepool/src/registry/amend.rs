//! An operator's changes: overrides that may expire, clearing them, and undo.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::{ChangeRecord, Origin, Registry};
use crate::config::read_setting;
use crate::member::{Committed, Description, Layered, Verdicts};
use crate::settings::{Change, ChangedSetting, Expiry, Former, InvalidSettings, Layers, Setting};
use crate::sync::{nanos, now};

pub(crate) enum Edit {
    /// A key with no value has its override cleared.
    Set(Vec<(&'static str, Option<Setting>)>, Lasting),
    Undo,
}

#[derive(Clone, Copy)]
pub(crate) enum Lasting {
    UntilCleared,
    For(Duration),
    /// Each key keeps the end that its override has, if it has one.
    Same,
}

pub(crate) struct Order {
    pub(crate) edit: Edit,
    /// The version and the incarnation that the operator saw.
    pub(crate) version: Option<u64>,
    pub(crate) incarnation: Option<u64>,
    pub(crate) is_dry_run: bool,
    pub(crate) client: String,
}

pub(crate) struct Amended {
    pub(crate) change: Change,
    /// The pool after the change. After a dry run it is what the pool would be, with its version
    /// unchanged.
    pub(crate) pool: Description,
}

pub(crate) enum Unamended {
    NoSuchPool,
    /// The pool has changed since the operator saw it, and is now at this version.
    Stale(u64),
    /// The operator saw another pool of this name.
    Replaced,
    Invalid(InvalidSettings),
    NothingToUndo,
}

impl From<InvalidSettings> for Unamended {
    fn from(invalid: InvalidSettings) -> Self {
        Self::Invalid(invalid)
    }
}

impl Registry {
    pub(crate) fn amend(&self, name: &str, order: Order) -> Result<Amended, Unamended> {
        let pool =
            (self.shared.contents.lock().members.get(name)).map(|it| Arc::clone(&it.layered));
        let pool = pool.ok_or(Unamended::NoSuchPool)?;
        let attempt = |it: &mut Verdicts| self.try_to_amend(&pool, &order, it);
        let (amended, committed) = Verdicts::settle(Verdicts::PATIENCE, attempt)?;
        committed.map(Committed::finish);
        Ok(amended)
    }

    fn try_to_amend(
        &self,
        pool: &Layered,
        order: &Order,
        verdicts: &mut Verdicts,
    ) -> Result<(Amended, Option<Committed>), Unamended> {
        let (name, history) = (pool.member.name(), &self.shared.monitor.history);
        let mut undoes = None;
        let revision = pool.revise(verdicts, |layers, present| {
            if (order.incarnation).is_some_and(|seen| seen != u64::from(present.incarnation)) {
                return Err(Unamended::Replaced);
            } else if order.version.is_some_and(|seen| seen != present.version) {
                return Err(Unamended::Stale(present.version));
            }
            match &order.edit {
                Edit::Set(_, Lasting::For(_)) if !Layered::can_expire() => {
                    let problem = "cannot be kept to: no thread can be started to time it".into();
                    Err(InvalidSettings {
                        key: "for",
                        problem,
                    }
                    .into())
                }
                Edit::Set(values, lasting) => set(layers, values.clone(), *lasting),
                Edit::Undo => {
                    let record = history.undoable(name).ok_or(Unamended::NothingToUndo)?;
                    undoes = Some(record.number);
                    undo(layers, &record)
                }
            }
        })?;
        let (change, mut description) = (revision.change(), revision.description());
        let committed = (!order.is_dry_run).then(|| {
            let origin = Origin::Admin(order.client.clone());
            let committed =
                revision.commit(|change| history.add_undoing(origin, name, change, undoes));
            description.version = committed.version;
            if let Some(number) = undoes.filter(|_| change.is_empty()) {
                history.mark_undone(number);
            }
            committed
        });
        let pool = description;
        Ok((Amended { change, pool }, committed))
    }
}

fn set(
    layers: &mut Layers,
    values: Vec<(&'static str, Option<Setting>)>,
    lasting: Lasting,
) -> Result<(), Unamended> {
    for (key, _) in values.iter().filter(|(_, value)| value.is_none()) {
        layers.overrides.clear(key);
    }
    let (current, at, time) = (layers.spelled(), now(), SystemTime::now());
    let expiry = |key| match lasting {
        Lasting::UntilCleared => None,
        Lasting::For(length) => Some(Expiry {
            at: at.saturating_add(nanos(length)),
            time: time + length,
        }),
        Lasting::Same => layers.overrides.expiry(key),
    };
    // Setting a value that is already in force adds no override, unless it changes how long the
    // value lasts.
    let is_news = |it: &Setting| {
        let is_overridden = layers.overrides.held(it.key()).next().is_some();
        !current.contains(it)
            || is_overridden && expiry(it.key()) != layers.overrides.expiry(it.key())
    };
    let edits = values.into_iter().filter_map(|(_, value)| value);
    let edits = Vec::from_iter(
        edits
            .filter(is_news)
            .map(|it| (it.clone(), expiry(it.key()))),
    );
    Ok(layers.override_each(edits)?)
}

fn undo(layers: &mut Layers, record: &ChangeRecord) -> Result<(), Unamended> {
    let former = |changed: &ChangedSetting| {
        let key = changed.key;
        // The history keeps only text, so a rejection handler can be restored only if some layer
        // still holds it.
        let setting = |text: &String| {
            let mut held = layers
                .overrides
                .held(key)
                .map(|(it, _)| it)
                .chain(layers.code.get(key));
            let found = held.find(|it| it.text() == *text).cloned();
            found
                .map_or_else(|| read_setting(key, text, layers.kind), Ok)
                .map_err(|cause| InvalidSettings {
                    key,
                    problem: format!("was {text}, which {cause}"),
                })
        };
        let overrides = changed
            .former
            .iter()
            .map(|(text, expiry)| Ok((setting(text)?, *expiry)));
        Ok(Former {
            value: setting(&changed.restored)?,
            overrides: overrides.collect::<Result<_, InvalidSettings>>()?,
        })
    };
    let former: Result<_, InvalidSettings> = record.change.settings().iter().map(former).collect();
    Ok(layers.restore(former?, now())?)
}
