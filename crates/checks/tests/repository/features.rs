//! Each feature of the library has tests that run with that feature alone.
//!
//! This reads the tests' `cfg` attributes, since a build for each feature would take minutes.

use std::collections::BTreeSet;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

use crate::read;

/// Returns each feature with its test target, as `.ci/run` lists them.
fn targets() -> Vec<(String, String)> {
    let script = read(".ci/run");
    let list = script.split_once("feature_tests=(").unwrap().1;
    let pairs = list.split_once(')').unwrap().0.split_whitespace();
    let pairs = pairs.map(|it| it.split_once(':').unwrap());
    Vec::from_iter(pairs.map(|(feature, target)| (feature.into(), target.into())))
}

/// Returns the features that `feature` turns on, without itself.
fn implied(features: &toml::Value, feature: &str) -> BTreeSet<String> {
    let needs = features[feature].as_array().unwrap().iter();
    let needs = needs.flat_map(|it| it.as_str());
    let needs = needs.filter(|it| features.get(it).is_some());
    BTreeSet::from_iter(needs.flat_map(|it| implied(features, it).into_iter().chain([it.into()])))
}

/// Evaluates a `cfg` predicate. One that is about no feature, such as the platform, holds.
fn holds(predicate: &[TokenTree], features: &BTreeSet<String>) -> bool {
    match predicate {
        [key, _, name] if key.to_string() == "feature" => {
            features.contains(name.to_string().trim_matches('"'))
        }
        [operator, TokenTree::Group(list)] if list.to_string().contains("feature") => {
            let list = Vec::from_iter(list.stream());
            let operands = list.split(|it| it.to_string() == ",");
            let mut operands = operands.filter(|it| !it.is_empty());
            match &*operator.to_string() {
                "any" => operands.any(|it| holds(it, features)),
                "not" => !operands.any(|it| holds(it, features)),
                _ => operands.all(|it| holds(it, features)),
            }
        }
        _ => true,
    }
}

/// Counts the tests in a file and its modules that those features turn on, and that are not ignored.
fn count_tests(file: &Path, features: &BTreeSet<String>) -> usize {
    let tokens = Vec::from_iter(read(file).parse::<TokenStream>().unwrap());
    let (mut count, mut is_on, mut is_test, mut rest) = (0, true, false, &tokens[..]);
    while let [first, after @ ..] = rest {
        rest = after;
        match (&*first.to_string(), after) {
            ("#", [TokenTree::Punct(_), TokenTree::Group(attribute), after @ ..]) => {
                let attribute = Vec::from_iter(attribute.stream());
                if attribute[0].to_string() == "cfg" && !holds(&attribute, features) {
                    return 0;
                }
                rest = after;
            }
            ("#", [TokenTree::Group(attribute), after @ ..]) => {
                let attribute = Vec::from_iter(attribute.stream());
                match &*attribute[0].to_string() {
                    "cfg" => is_on &= holds(&attribute, features),
                    "ignore" => is_on = false,
                    "test" | "tokio" => is_test = true,
                    _ => {}
                }
                rest = after;
            }
            (word, _) => {
                count += usize::from(is_on && is_test);
                if is_on && word == "mod" {
                    // A module elsewhere is support, and has no tests.
                    let module = file.with_file_name(format!("{}.rs", after[0]));
                    count += if module.exists() {
                        count_tests(&module, features)
                    } else {
                        0
                    };
                }
                (is_on, is_test) = (true, false);
            }
        }
    }
    count
}

#[test]
fn each_feature_alone_turns_on_tests_in_its_target() {
    let manifest: toml::Table = read("crates/livepool/Cargo.toml").parse().unwrap();
    let (features, targets) = (&manifest["features"], targets());
    let names = |list: &BTreeSet<String>| {
        Vec::from_iter(list.iter().filter(|it| !it.starts_with("__")).cloned())
    };
    let listed = BTreeSet::from_iter(targets.iter().map(|(feature, _)| feature.clone()));
    assert_eq!(names(&listed), names(&implied(features, "full")));

    for (feature, target) in targets {
        let target = crate::root().join("crates/livepool/tests").join(target);
        let file = match target.is_dir() {
            true => target.join("main.rs"),
            false => target.with_extension("rs"),
        };
        let mut on = implied(features, &feature);
        let without = count_tests(&file, &on);
        on.insert(feature.clone());
        assert!(
            count_tests(&file, &on) > without,
            "the feature {feature} turns on no test in {}",
            target.display()
        );
    }
}
