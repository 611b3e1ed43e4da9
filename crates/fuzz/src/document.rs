//! A document, with its placeholders, values and dialects: whole, under an override's layer, and as a
//! host's section. `SYNTAX` is its file's extension.

#![no_main]

use std::sync::LazyLock;

use livepool::for_console::{Draft, fuzz_section};
use livepool::{ConfigError, Document};

static NAME: LazyLock<String> =
    LazyLock::new(|| format!("fuzz.{}", std::env::var("SYNTAX").unwrap_or_default()));

fn assert_printable(message: &str) {
    assert!(
        !message.contains(|it: char| it.is_control() && it != '\n'),
        "{message:?}"
    );
}

/// The console compares and edits documents as TOML.
fn assert_converts(document: &Document) {
    let toml = document.to_toml();
    if let Err(error) = Draft::read("fuzz.toml", &toml, |_, _| Ok::<_, ConfigError>(())) {
        assert!(error.to_string().contains("empty"), "{error}\n{toml}");
    }
}

fn assert_sound(document: &Document) {
    (document.warnings().iter()).for_each(|it| assert_printable(it));
    if document.members().next().is_some() {
        let again = Document::parse("fuzz.toml", document.to_toml()).unwrap();
        assert_eq!(
            Vec::from_iter(again.members()),
            Vec::from_iter(document.members())
        );
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(text) = Draft::decode(&NAME, bytes) {
        let _ = Draft::read(&NAME, &text, |_, document| {
            assert_converts(&document);
            Ok::<_, ConfigError>(())
        });
    }
    let whole = Document::parse(&NAME, bytes).map(Some);
    for read in [whole, fuzz_section(&NAME, "app.pools", bytes)] {
        match read {
            Err(error) => assert_printable(&error.to_string()),
            Ok(document) => document.iter().for_each(assert_sound),
        }
    }
});
