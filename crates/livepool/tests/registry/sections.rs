//! livepool's settings as one section of a host's document.

use std::sync::{Arc, Mutex};
use std::{fs, io};

use livepool::{ConfigError, Registry, RegistryBuilder, Source};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const SECRET: &str = "hunter2";
const TOML: &str = "\
password = 'hunter2'
url = '${NOT_SET_ANYWHERE}'
[pools.theirs]
born = 1979-05-27
[app.livepool.pools.a]
max_size = 7
[[servers]]
odd = [nan, { x = '${' }]
";

/// A host's document in a centre of the test's own.
#[derive(Clone)]
struct Centre {
    name: &'static str,
    text: Arc<Mutex<Option<String>>>,
    reads: Counter,
}

impl Centre {
    fn new(name: &'static str, text: Option<&str>) -> Self {
        let text = Arc::new(Mutex::new(text.map(String::from)));
        let reads = Counter::default();
        Self { name, text, reads }
    }

    fn builder(&self) -> RegistryBuilder {
        Registry::builder_with_source(self.clone()).section("app.livepool")
    }

    /// Returns once the registry has dealt with the text, which it does before it reads again.
    fn publish(&self, text: &str) {
        *self.text.lock().unwrap() = Some(text.into());
        let reads = self.reads.get();
        eventually(|| self.reads.get() >= reads + 2);
    }
}

impl Source for Centre {
    fn name(&self) -> String {
        self.name.into()
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        self.reads.add();
        let text = self.text.lock().unwrap().clone();
        text.map(Into::into).ok_or(io::ErrorKind::NotFound.into())
    }
}

fn max_size(registry: &Registry) -> usize {
    registry.get("a").unwrap().settings().max_size
}

#[track_caller]
fn refusal(name: &'static str, text: &str) -> ConfigError {
    let error = Centre::new(name, Some(text)).builder().open().unwrap_err();
    let shown = format!("{error:#} {error:?}");
    assert!(!shown.contains(SECRET), "{shown}");
    error
}

/// Ten levels of aliases, of which the last, `*l10`, stands for a billion items.
fn alias_bomb() -> String {
    let level = |n| format!("l{}: &l{0} [{}]\n", n + 1, format!("*l{n}, ").repeat(8));
    format!("l0: &l0 x\n{}", String::from_iter((0..10).map(level)))
}

#[test]
fn the_rest_of_the_document_may_be_anything_that_its_syntax_allows() {
    let (yaml, json) = (
        "app: {livepool: {pools: {a: {max_size: 7}}}}\n",
        r#""app": {"x": 1, "x": 2, "livepool": {"pools": {"a": {"max_size": 7}}}}"#,
    );
    let deep = "[".repeat(200) + &"]".repeat(200);
    for (name, text) in [
        ("a.toml", TOML.into()),
        ("no-extension", TOML.into()),
        ("a.toml", "App.LivePool.pools.a.max_size = 7".into()),
        ("a.toml", format!("APP.livepool = 1\n{TOML}")),
        (
            "a.yaml",
            format!("x: !vault ${{NO}}\nx: !!binary aGk=\n{yaml}"),
        ),
        (
            "a.yaml",
            format!("? [a, b]\n: c\nme: &me [*me]\n<<: 1\n{yaml}"),
        ),
        (
            "a.yaml",
            format!("- 1\n---\ntext\n---\napp: web\n---\n{yaml}"),
        ),
        (
            "a.yaml",
            format!("dynamictp: {{executors: [{{}}]}}\n{yaml}"),
        ),
        ("a.yaml", format!("deep: {deep}\n{}{yaml}", alias_bomb())),
        (
            "a.yaml",
            "n: &n 7\nbase: &base {livepool: {pools: {a: {max_size: *n}}}}\napp: {<<: *base}"
                .into(),
        ),
        (
            "a.json",
            format!(r#"{{"big": 1e999, "\ud800": "\ud800", "deep": {deep}, {json}}}"#),
        ),
        (
            "a.properties",
            "home=C:\\users\napp=1\napp.livepool.pools.a.max_size=${NOT_SET_ANYWHERE:7}".into(),
        ),
    ] {
        let registry = Centre::new(name, Some(&text)).builder().open();
        let registry = registry.unwrap_or_else(|error| panic!("{error}\n{text}"));
        let found = (registry.pools().len(), max_size(&registry));
        assert_eq!((found, registry.warnings()), ((1, 7), vec![]), "{text}");
    }
}

#[test]
fn an_error_has_the_real_line_and_the_whole_key() {
    for (name, text, line) in [
        ("a.toml", &*TOML.replace("max_size", "max_sise"), 6),
        (
            "a.yaml",
            "password: hunter2\n---\napp:\n  livepool:\n    pools:\n      a:\n        max_sise: 7",
            7,
        ),
        (
            "a.json",
            r#"{"max_size": "hunter2", "app": {"livepool": {"pools": {"a": {"max_sise": 7}}}}}"#,
            1,
        ),
        (
            "a.properties",
            "a=hunter2\napp.livepool.pools.a.max_sise=7",
            2,
        ),
    ] {
        let cause = "app.livepool.pools.a.max_sise: unknown key; did you mean \"max_size\"?";
        assert_eq!(
            refusal(name, text).to_string(),
            format!("{name}:{line}: {cause}")
        );
    }
}

#[test]
fn broken_syntax_elsewhere_is_refused_by_its_line_alone() {
    for (name, text) in [
        ("a.toml", "key = 'begins\nhunter2=ends'"),
        ("a.toml", "key = 1\nhunter2=="),
        ("a.yaml", "key: 1\nhunter2: *hunter2"),
        ("a.json", "{\n\"keep_alive\": \"hunter2\" oops}"),
    ] {
        let error = refusal(name, text);
        assert!(error.line().is_some() && error.key().is_none(), "{error}");
    }
}

#[test]
fn a_section_that_is_missing_or_odd_is_explained() {
    let section = |text: &str| format!("app:\n  livepool: {text}\n");
    let mention = section("{alerts: {mention: *l10}}");
    for (text, words) in [
        (
            "".into(),
            "a.yaml: the document has no section \"app.livepool\"",
        ),
        ("pools: {a: {}}\napp: hunter2".into(), "has no section"),
        (
            "app.livepool.limits.x.max_size: 3".into(),
            ":1: \"app.livepool.limits.x.max_size\": only .properties",
        ),
        (
            "app: {livepool.pools: {}, livepool: {pools: {}}}".into(),
            ":1: app.\"livepool.pools\": only .properties",
        ),
        (section("hunter2"), ":2: app.livepool: expected a table"),
        (section(""), ":2: app.livepool: the document is empty"),
        (section("{a: {max_size: 1}}"), "a pool belongs under pools"),
        (section("{pools: {a: {}, a: {}}}"), "pools.a: duplicate key"),
        (section("{pools: {[a, b]: {}}}"), "name must not be empty"),
        (section("{pools: {<<: 1}}"), "\"<<\": expected a table"),
        (section("{pools: &p {a: *p}}"), "pools.a.\"\": unknown key"),
        (alias_bomb() + &mention, "the section is too large"),
        (
            [section("{pools: {}}"), section("{pools: {}}")].join("---\n"),
            ":5: app.livepool: duplicate section; the first is on line 2",
        ),
    ] {
        let error = refusal("a.yaml", &text).to_string();
        assert!(error.contains(words), "{error}");
    }
    let builder = Centre::new("a.toml", Some(TOML)).builder().section("app.");
    let error = builder.open().unwrap_err().to_string();
    assert!(error.contains("\"app.\" is no section's name"), "{error}");
}

#[test]
fn only_an_edit_of_the_section_is_a_change() {
    let (centre, folder) = (Centre::new("a.toml", Some(TOML)), TempDir::new().unwrap());
    let cache = folder.path().join("cache");
    let registry = centre.builder().cache_file(&cache).open().unwrap();
    fs::remove_file(&cache).unwrap();
    let moved = format!("more = 1\n{TOML}");
    centre.publish(&moved);
    assert!(registry.history().is_empty() && !cache.exists());

    centre.publish(&moved.replace("= 7", "= 'many'"));
    assert_eq!(registry.last_error().unwrap().line(), Some(7));
    centre.publish(&TOML.replace("= 7", "= 'many'"));
    assert_eq!(registry.last_error().unwrap().line(), Some(6));
    centre.publish(TOML);
    assert_eq!((registry.last_error(), registry.history().len()), (None, 0));

    centre.publish(&TOML.replace("= 7", "= 8"));
    assert_eq!((max_size(&registry), registry.history().len()), (8, 1));
}

#[test]
fn the_cache_holds_the_section_alone_with_its_placeholders() {
    let folder = TempDir::new().unwrap();
    let cache = folder.path().join("cache");
    let yaml = "password: hunter2\napp:\n  livepool:\n    alerts: {quiet: 9m}\n    pools: {a: {max_size: '${NOT_SET_ANYWHERE:7}'}}";
    let builder = |text| Centre::new("a.yaml", text).builder().cache_file(&cache);
    builder(Some(yaml)).open().unwrap();
    let saved: Value = fs::read_to_string(&cache).unwrap().parse().unwrap();
    let document = "[pools.a]\nmax_size = \"${NOT_SET_ANYWHERE:7}\"\n\n[alerts]\nquiet = \"9m\"\n";
    assert_eq!(
        saved,
        json!({"format": 1, "source": "a.yaml", "section": "app.livepool", "document": document})
    );
    assert_eq!(max_size(&builder(None).open().unwrap()), 7);
    let error = builder(None).section("other").open().unwrap_err();
    assert!(error.to_string().contains("saved from another section"));

    // The first release saved whole documents, and had no `section`.
    let released =
        json!({"format": 1, "source": "a.yaml", "document": "pools: {a: {max_size: 5}}"});
    fs::write(&cache, released.to_string()).unwrap();
    assert_eq!(max_size(&builder(None).open().unwrap()), 5);
}

#[test]
fn a_fallback_may_be_the_hosts_document_or_the_section_alone() {
    for fallback in [TOML, "[pools.a]\nmax_size = 7"] {
        let centre = Centre::new("a.toml", Some("no = 'section'"));
        let registry = centre.builder().fallback(fallback).open().unwrap();
        assert_eq!(max_size(&registry), 7);
        centre.publish(TOML);
        assert_eq!((registry.last_error(), registry.warnings()), (None, vec![]));
    }
}
