//! The parameters of a request.

use percent_encoding::percent_decode_str;

use super::reply::Refusal;
use crate::config::Quoted;

/// The query parameters of a request, less those that its route does not know.
#[derive(Debug)]
pub(crate) struct Query(Vec<(&'static str, String)>);

pub(crate) fn decode(text: &str) -> Result<String, Refusal> {
    let decoded = percent_decode_str(text).decode_utf8().map(String::from);
    decoded.map_err(|_| Refusal::new(400, "the address is not UTF-8"))
}

impl Query {
    /// A route that changes something refuses unknown parameters, so that a misspelt `dry_run` changes nothing.
    pub(crate) fn of(head: &http::request::Parts, known: &[&'static str]) -> Result<Self, Refusal> {
        let mut found = Vec::new();
        let pairs = head.uri.query().unwrap_or_default().split('&');
        for pair in pairs.filter(|it| !it.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let cause = match known.iter().find(|it| **it == name) {
                Some(name) if found.iter().any(|(held, _)| held == name) => {
                    format!("the parameter {name} is repeated")
                }
                Some(name) => {
                    found.push((*name, decode(&value.replace('+', " "))?));
                    continue;
                }
                None if head.method.is_safe() => continue,
                None if known.is_empty() => "this route takes no parameter".into(),
                None => {
                    let (name, known) = (Quoted(name), known.join(", "));
                    format!("unknown parameter {name}; expected {known}")
                }
            };
            return Err(Refusal::new(400, cause));
        }
        Ok(Self(found))
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        let found = self.0.iter().find(|(held, _)| *held == name);
        found.map(|(_, value)| value.as_str())
    }

    /// `parse`'s error completes a sentence that starts with the value.
    pub(crate) fn get<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Refusal> {
        let parse = |value| {
            parse(value)
                .map_err(|cause| Refusal::new(400, format!("{name}: {} {cause}", Quoted(value))))
        };
        self.text(name).map(parse).transpose()
    }

    pub(crate) fn number(&self, name: &str) -> Result<Option<u64>, Refusal> {
        self.get(name, |text| {
            text.parse().map_err(|_| "is not a whole number".into())
        })
    }

    pub(crate) fn flag(&self, name: &str) -> Result<bool, Refusal> {
        let flag = self.get(name, |text| match &*text.to_lowercase() {
            "" | "1" | "true" => Ok(true),
            "0" | "false" => Ok(false),
            _ => Err("is neither true nor false".into()),
        });
        Ok(flag?.unwrap_or(false))
    }
}
