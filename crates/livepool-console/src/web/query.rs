//! A request's query, and what the parameters that several routes share mean.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use axum::http::request::Parts;
use percent_encoding::percent_decode_str;

use crate::clock;
use crate::console::Console;
use crate::error::{Error, Result};
use crate::input::{label, quoted, read_duration};
use crate::rules::audit::Filter;
use crate::rules::options::ChangeOptions;
use crate::rules::rollout;
use crate::stage::{Size, Stage};

/// The parameters that the route takes. axum's own `Query` would accept text that is not UTF-8.
pub struct Query(HashMap<String, String>);

pub fn not_utf8() -> Error {
    Error::Malformed("the address is not UTF-8".into())
}

impl Query {
    /// A read ignores an unknown parameter. A change refuses it, or a misspelt `dry_run` would be applied.
    pub fn parse(head: &Parts, known: &[&str]) -> Result<Self> {
        let mut values = HashMap::new();
        let query = head.uri.query().unwrap_or_default();
        for pair in query.split('&').filter(|it| !it.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            if values.contains_key(name) {
                return Err(Error::Malformed(format!(
                    "the parameter {name} is repeated"
                )));
            } else if known.contains(&name) {
                let value = value.replace('+', " ");
                let value = percent_decode_str(&value).decode_utf8();
                values.insert(name.into(), value.map_err(|_| not_utf8())?.into());
            } else if !head.method.is_safe() {
                return Err(Error::Malformed(match known.join(", ").as_str() {
                    "" => "this route takes no parameter".into(),
                    known => format!("unknown parameter {}; expected {known}", quoted(name)),
                }));
            }
        }
        Ok(Self(values))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The error of `parse` completes a sentence that starts with the value.
    fn get<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let Some(value) = self.text(name) else {
            return Ok(None);
        };
        let refuse = |cause| Error::Malformed(format!("{name}: {} {cause}", quoted(value)));
        parse(value).map(Some).map_err(refuse)
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>> {
        self.get(name, |it| {
            it.parse().or(Err("is not a whole number".into()))
        })
    }

    pub fn duration(
        &self,
        name: &str,
        range: RangeInclusive<Duration>,
    ) -> Result<Option<Duration>> {
        self.get(name, |it| read_duration(it, range))
    }

    /// The number below which a page of a list begins.
    pub fn before(&self) -> Result<i64> {
        let before = self.number("before")?.and_then(|it| it.try_into().ok());
        Ok(before.unwrap_or(i64::MAX))
    }

    pub fn reason(&self) -> Result<String> {
        label("reason", self.text("reason").unwrap_or_default())
    }

    pub fn instance(&self) -> Result<Option<String>> {
        let given = self.text("instance").filter(|it| !it.is_empty());
        given.map(|it| label("instance", it)).transpose()
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.get(name, |text| match &*text.to_lowercase() {
            "" | "1" | "true" => Ok(true),
            "0" | "false" => Ok(false),
            _ => Err("is neither true nor false".into()),
        })
    }

    pub fn audit_filter(&self) -> Result<Filter> {
        let words = |name| label(name, self.text(name).unwrap_or_default().trim());
        let time = |name| self.get(name, clock::read);
        Ok(Filter {
            actor: words("actor")?,
            text: words("text")?,
            times: time("since")?.unwrap_or(0)..=time("until")?.unwrap_or(i64::MAX),
            sign_ins: self.flag("sign_ins")?,
        })
    }

    pub fn options(&self) -> Result<ChangeOptions> {
        Ok(ChangeOptions {
            dry_run: self.flag("dry_run")?.unwrap_or(false),
            version: self.number("version")?,
            reason: self.reason()?,
        })
    }

    pub fn steps_and_watch(
        &self,
        console: &Console,
    ) -> Result<(Option<Vec<Size>>, Option<Duration>)> {
        let watch = self.duration("watch", rollout::allowed_watch(console))?;
        Ok((self.get("stage", Size::read_steps)?, watch))
    }

    pub fn stage(&self, console: &Console) -> Result<Option<Stage>> {
        let (steps, watch) = self.steps_and_watch(console)?;
        if steps.is_none() && watch.is_some() {
            let cause = "watch needs stage, which says how many instances go first";
            return Err(Error::Malformed(cause.into()));
        }
        Ok(steps.map(|it| rollout::stage(console, &it, watch)))
    }
}
