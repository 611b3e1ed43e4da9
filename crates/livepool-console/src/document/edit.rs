//! Editing a document's text, so that it keeps its comments and placeholders.

use livepool::ConfigError;
use livepool::for_console::Draft;
use livepool_messages::pool::{Kind, SettingValue, in_bytes};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::{Edits, Kinds, bare, parse};
use crate::error::{Error, Result};

pub struct Edited {
    pub text: String,
    /// True if the text was in another format, and has been rewritten as TOML.
    pub is_rewritten: bool,
}

/// The text with those values in it. TOML keeps its comments and its layout.
/// `kinds` says which table a name goes under if the text does not have it yet.
pub fn edit(app: &str, text: &str, edits: &Edits, kinds: &Kinds) -> Result<Edited> {
    let (mut tree, is_rewritten) = editable(app, text)?;
    for (pool, settings) in edits {
        let kind = declared_kind(&tree, pool).or(kinds.get(pool).copied());
        let table = spelling(tree.as_table(), kind.unwrap_or_default().table());
        let entry = child(child(tree.as_table_mut(), &table, true)?, pool, false)?;
        settings
            .iter()
            .for_each(|(key, value)| set(entry, key, value));
    }
    let edited = Edited {
        text: tree.to_string(),
        is_rewritten,
    };
    check_edited(app, &edited.text).map(|()| edited)
}

/// Whether [`edit`] can change the text without losing a profile or a placeholder.
pub fn is_editable(app: &str, text: &str) -> bool {
    editable(app, text).is_ok()
}

/// Checks a text that the console has put together.
pub fn check_edited(app: &str, text: &str) -> Result {
    check(app, text).map(drop).map_err(|error| {
        // The error loses its line, since nobody has seen the edited text, and keeps only the last
        // part of its key, by which a form knows the setting.
        let (whole, path) = (error.to_string(), error.key().unwrap_or_default());
        let cause = whole
            .split_once(&format!("{path}: "))
            .map_or(&*whole, |(_, it)| it);
        let key = path.rsplit('.').next().unwrap_or_default();
        let (key, message) = (Some(key.into()), format!("{key}: {cause}"));
        Error::InvalidSetting { key, message }
    })
}

/// Makes in the `released` text the changes that lead from `base` to `changed`.
pub fn redo(app: &str, [base, changed, released]: [String; 3]) -> Result<Edited> {
    if base == released {
        let (text, is_rewritten) = (changed, false);
        return Ok(Edited { text, is_rewritten });
    }
    let ((base, _), (changed, _)) = (editable(app, &base)?, editable(app, &changed)?);
    let (mut released, is_rewritten) = editable(app, &released)?;
    redo_in(
        base.as_table(),
        changed.as_table(),
        released.as_table_mut(),
        "",
    )?;
    let text = released.to_string();
    Ok(Edited { text, is_rewritten })
}

/// The text as a tree of TOML, and whether it had to be rewritten from another format for that.
fn editable(app: &str, text: &str) -> Result<(DocumentMut, bool)> {
    let rewritten = if text.is_empty() {
        None
    } else {
        as_toml(app, text)?
    };
    let tree = parse(rewritten.as_deref().unwrap_or(text))?;
    Ok((tree, rewritten.is_some()))
}

fn redo_in(
    base: &dyn TableLike,
    changed: &dyn TableLike,
    target: &mut dyn TableLike,
    parent: &str,
) -> Result {
    // Only the names of pools and channels depend on letter case.
    let mut tables = Kind::ALL.map(Kind::table).into_iter().chain(["channels"]);
    let has_names = tables.any(|it| it.eq_ignore_ascii_case(parent));
    let spelling = |target: &dyn TableLike, key: &str| match has_names {
        true => key.into(),
        false => spelling(target, key),
    };
    for (key, _) in base
        .iter()
        .filter(|(key, _)| !changed.contains_key(&spelling(changed, key)))
    {
        target.remove(&spelling(target, key));
    }
    for (key, new) in changed.iter() {
        let old = base.get(&spelling(base, key));
        if old.is_some_and(|it| is_same(it, new)) {
            continue;
        }
        let key = &spelling(target, key);
        if let Some(new) = new.as_table_like() {
            let (empty, old) = (Table::new(), old.and_then(Item::as_table_like));
            redo_in(
                old.unwrap_or(&empty),
                new,
                child(target, key, !new.is_empty())?,
                key,
            )?;
        } else {
            target.insert(key, new.clone());
        }
    }
    Ok(())
}

/// Comments and layout make no difference.
fn is_same(a: &Item, b: &Item) -> bool {
    if let (Some(a), Some(b)) = (a.as_table_like(), b.as_table_like()) {
        let has_too = |(key, item)| b.get(key).is_some_and(|it| is_same(item, it));
        return a.len() == b.len() && a.iter().all(has_too);
    }
    bare(a) == bare(b)
}

fn declared_kind(root: &Table, name: &str) -> Option<Kind> {
    Kind::ALL.into_iter().find(|kind| {
        let table = root.get(&spelling(root, kind.table()));
        (table.and_then(Item::as_table_like)).is_some_and(|it| it.contains_key(name))
    })
}

fn check(app: &str, text: &str) -> Result<Draft, ConfigError> {
    Draft::read(app, text, |_, _| Ok(()))
}

/// Rewrites the text as TOML. Returns `None` if it is TOML already.
fn as_toml(app: &str, text: &str) -> Result<Option<String>> {
    let mut toml = String::new();
    let draft = Draft::read(app, text, |profile, document| -> Result {
        if profile.is_none() {
            toml = document.to_toml();
        }
        Ok(())
    })?;
    if draft.is_toml {
        return Ok(None);
    }
    if !check(app, &toml).is_ok_and(|it| it.variables == draft.variables) {
        let cause = "this would rewrite the document as livepool's TOML, and lose some of its \
            placeholders or profiles; edit it as text";
        return Err(Error::Invalid(cause.into()));
    }
    Ok(Some(toml))
}

/// The key in the letter case that the table has it in.
fn spelling(table: &dyn TableLike, key: &str) -> String {
    let found = table
        .iter()
        .find(|(found, _)| found.eq_ignore_ascii_case(key));
    found.map_or(key, |(found, _)| found).into()
}

fn child<'a>(
    table: &'a mut dyn TableLike,
    key: &str,
    is_implicit: bool,
) -> Result<&'a mut dyn TableLike> {
    if !table.contains_key(key) {
        let mut new = Table::new();
        new.set_implicit(is_implicit);
        table.insert(key, Item::Table(new));
    }
    let found = table.get_mut(key).and_then(Item::as_table_like_mut);
    found.ok_or_else(|| {
        Error::Invalid("the console cannot edit this document; edit it as text".into())
    })
}

fn set(entry: &mut dyn TableLike, key: &str, value: &Option<SettingValue>) {
    let bytes = (value.as_ref()).and_then(|it| in_bytes(key, &it.to_string()));
    let key = spelling(entry, key);
    let mut new = match &bytes.map(SettingValue::Text).or(value.clone()) {
        None => return drop(entry.remove(&key)),
        Some(SettingValue::Flag(flag)) => toml_edit::Value::from(*flag),
        Some(SettingValue::Text(text)) => text.into(),
        Some(SettingValue::Number(number)) => {
            (number.as_i64()).map_or_else(|| number.to_string().into(), Into::into)
        }
    };
    match entry.get_mut(&key).and_then(Item::as_value_mut) {
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => drop(entry.insert(&key, new.into())),
    }
}
