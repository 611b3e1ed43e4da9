//! The console's layers, as `docs/architecture.md` describes them.

use std::collections::{BTreeMap, BTreeSet};

use crate::{files, read, root};

const SOURCES: &str = "crates/livepool-console/src";

/// Each module's path, such as `rules::apps`, and its code without comments and tests.
fn modules() -> BTreeMap<String, String> {
    let module = |file: std::path::PathBuf| {
        let path = file.strip_prefix(root().join(SOURCES)).unwrap();
        let path = path.with_extension("");
        let parts = path.iter().map(|it| it.to_str().unwrap());
        let name = Vec::from_iter(parts.filter(|it| *it != "mod")).join("::");
        let text = read(&file);
        let lines = text.lines().take_while(|it| *it != "#[cfg(test)]");
        let code = lines.filter(|it| !it.trim().starts_with("//"));
        (name, Vec::from_iter(code).join("\n"))
    };
    files(SOURCES, "rs").map(module).collect()
}

#[test]
fn http_stays_in_web_and_sql_in_store() {
    let modules = modules();
    let naming = |words: &[&str]| {
        let has_one = |(_, code): &(_, &String)| words.iter().any(|it| code.contains(it));
        Vec::from_iter(modules.iter().filter(has_one).map(|(name, _)| &name[..]))
    };
    for (words, layer) in [(&["axum", "hyper"][..], "web"), (&["sqlx"], "store")] {
        let layers = naming(words)
            .into_iter()
            .flat_map(|it| it.split(':').next());
        assert_eq!(BTreeSet::from_iter(layers), [layer].into(), "{words:?}");
    }
    assert_eq!(naming(&["json!"]), [""; 0]);
    let expected = [
        "channels",
        "document",
        "document::edit",
        "input",
        "totals",
        "web::page",
    ];
    assert_eq!(naming(&["for_console"]), expected);
}

/// The paths that the module's `use` declarations name, from the crate's root.
fn used_paths(module: &str, code: &str) -> Vec<String> {
    let parent = module.rsplit_once("::").map_or("", |(parent, _)| parent);
    let mut paths = Vec::new();
    for (prefix, base) in [("use crate::", ""), ("use super::", parent)] {
        for rest in code.split(prefix).skip(1) {
            let tree = rest.split(';').next().unwrap();
            let (stem, leaves) = tree.split_once('{').unwrap_or((tree, ""));
            for leaf in leaves.trim_end_matches('}').split(',') {
                let path = format!("{base}::{stem}{}::", leaf.trim());
                paths.push(path.trim_start_matches(':').into());
            }
        }
    }
    paths
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let modules = modules();
    let mut imports = BTreeMap::new();
    for (name, code) in &modules {
        let owner = |path: String| {
            modules
                .keys()
                .rfind(|it| path.starts_with(&format!("{it}::")))
        };
        let used = used_paths(name, code).into_iter().map(|path| {
            owner(path.clone()).unwrap_or_else(|| panic!("{name} imports {path} from main.rs"))
        });
        // A module and its own parts may import each other.
        let is_own_part = |it: &&String| it.starts_with(&format!("{name}::"));
        imports.insert(name, Vec::from_iter(used.filter(|it| !is_own_part(it))));
    }
    // Whatever cannot be removed from the bottom up is in a circle, or above one.
    while let Some((&leaf, _)) =
        (imports.iter()).find(|(_, used)| used.iter().all(|it| !imports.contains_key(it)))
    {
        imports.remove(leaf);
    }
    assert!(imports.is_empty(), "{imports:#?}");
}
