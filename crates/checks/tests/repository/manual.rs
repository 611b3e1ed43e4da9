//! Every sample in the manual is compiled or parsed, and every link leads somewhere.

use std::path::PathBuf;

use livepool::for_console::Draft;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::{binaries, files, read, root};

const CHINESE: &str = "README.zh-CN.md";

fn pages() -> impl Iterator<Item = PathBuf> {
    let places = ["README.md", CHINESE, "CONTRIBUTING.md", "docs"];
    places.into_iter().flat_map(|it| files(it, "md"))
}

/// Each block's language and text.
fn samples(page: &str) -> Vec<(String, String)> {
    let (mut samples, mut events) = (Vec::new(), Parser::new(page));
    while let Some(event) = events.next() {
        if let Event::Start(Tag::CodeBlock(kind)) = event {
            let CodeBlockKind::Fenced(language) = kind else {
                panic!("an indented block names no language");
            };
            let text = events.by_ref().map_while(|it| match it {
                Event::Text(text) => Some(text.into_string()),
                _ => None,
            });
            samples.push((language.into_string(), text.collect()));
        }
    }
    samples
}

/// The arguments of each call of `binary` in a script, directly or through `cargo run`.
fn calls(script: &str, binary: &str) -> Vec<Vec<String>> {
    let script = script.replace("\\\n", "");
    let calls = script.lines().filter_map(|line| {
        let words = shlex::split(line).unwrap();
        // These name an image or a secret after the program.
        if ["docker", "kubectl"].contains(&words.first()?.as_str()) {
            return None;
        }
        let runs_default = line.starts_with("cargo run") && !line.contains(" -p ");
        let before = match line.contains("cargo ") {
            true if runs_default && binary == "livepool" => "--",
            true => return None,
            false => binary,
        };
        let from = words.iter().position(|it| it == before)?;
        let arguments = words.into_iter().skip(from);
        Some(Vec::from_iter(
            arguments.take_while(|it| !it.starts_with(['&', '>', '|'])),
        ))
    });
    calls.collect()
}

#[test]
fn every_sample_is_compiled_or_parsed() {
    let doctests = read("crates/livepool/src/lib.rs");
    let mut commands = 0;
    for page in pages() {
        let name = page.strip_prefix(root()).unwrap().display().to_string();
        for (language, text) in samples(&read(&page)) {
            let outcome: Result<(), Box<dyn std::error::Error>> = match language.as_str() {
                "rust" | "rust,no_run" if doctests.contains(&name.replace('\\', "/")) => Ok(()),
                "rust" | "rust,no_run" if name == CHINESE && read("README.md").contains(&text) => {
                    Ok(())
                }
                // A host's own file, with livepool's settings as a section.
                "toml" if text.contains("[livepool.") => {
                    let builder = livepool::Registry::builder("absent").section("livepool");
                    builder.fallback(&text).open().map(drop).map_err(Into::into)
                }
                "toml" => Draft::read("sample.toml", &text, |_, _| Ok(())).map(drop),
                "json" => (text.parse::<serde_json::Value>().map(drop)).map_err(Into::into),
                "sh" => binaries().into_iter().try_for_each(|binary| {
                    for call in calls(&text, binary.get_name()) {
                        binary.clone().try_get_matches_from(call)?;
                        commands += 1;
                    }
                    Ok(())
                }),
                // The console's tests run it, in a real nginx.
                "nginx" if name.ends_with("deploying.md") => Ok(()),
                // What a program prints.
                "text" => Ok(()),
                _ => Err("no test reads this block".into()),
            };
            outcome.unwrap_or_else(|error| panic!("{name}: {error}\n{text}"));
        }
    }
    assert!(commands >= 8, "only {commands} commands were found");
}

fn anchors(page: &str) -> Vec<String> {
    let titles = page.lines().filter_map(|it| it.strip_prefix('#'));
    let anchor = |title: &str| {
        let title = title.trim_start_matches(['#', ' ']).to_lowercase();
        let is_dropped = |it: char| !it.is_alphanumeric() && !"-_ ".contains(it);
        title.replace(is_dropped, "").replace(' ', "-")
    };
    titles.map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere() {
    for page in pages() {
        for event in Parser::new(&read(&page)) {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
                && !dest_url.contains("://")
            {
                let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
                let target = match file {
                    "" => page.clone(),
                    _ => page.with_file_name(file),
                };
                let has_anchor = || anchors(&read(&target)).iter().any(|it| it == anchor);
                assert!(
                    target.exists() && (anchor.is_empty() || has_anchor()),
                    "{}: {dest_url}",
                    page.display()
                );
            }
        }
    }
}

#[test]
fn the_index_lists_every_page() {
    let index = read("docs/README.md");
    for page in files("docs", "md").filter(|it| !it.ends_with("README.md")) {
        let name = page.file_name().unwrap().display();
        assert!(index.contains(&format!("]({name})")), "{name}");
    }
}

#[test]
fn each_shipped_rule_links_to_its_part_of_the_runbook() {
    let (rules, sections) = (
        read("monitoring/rules.yml"),
        anchors(&read("docs/runbook.md")),
    );
    for rule in rules.split("- alert: ").skip(1) {
        let link = rule
            .split_once("runbook_url: docs/runbook.md#")
            .expect(rule)
            .1;
        assert!(
            sections.iter().any(|it| link.lines().next() == Some(it)),
            "{rule}"
        );
    }
}
