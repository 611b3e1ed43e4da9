//! The library's modules import only downwards, as the table in `docs/architecture.md` has them,
//! and no files of a product import one another in a circle.

mod graph;

use std::collections::BTreeSet;

use graph::Graph;

use crate::{files, read, root};

const SOURCES: &str = "crates/livepool/src";

/// From the top row to the bottom, and from left to right in a row.
fn modules_in_order() -> Vec<String> {
    let manual = read("docs/architecture.md");
    let rows = manual.lines().skip_while(|it| *it != "| Modules | Job |");
    let cells = rows.map_while(|it| it.split('|').nth(1));
    let names = cells.flat_map(|it| it.split('`').skip(1).step_by(2));
    names.map(String::from).collect()
}

/// The first name of each path that begins with `crate::`.
fn imported(code: &str) -> Vec<&str> {
    let lines = code.lines().filter(|it| !it.trim().starts_with("//"));
    let paths = lines.flat_map(|it| it.split("crate::").skip(1));
    let is_end = |it: char| !it.is_alphanumeric() && it != '_';
    Vec::from_iter(paths.map(|it| it.split(is_end).next().unwrap()))
}

#[test]
fn a_module_imports_only_those_after_it() {
    let order = modules_in_order();
    let rank = |module: &str| order.iter().position(|it| it == module);
    let mut seen = BTreeSet::new();
    for file in files(SOURCES, "rs").filter(|it| !it.ends_with("lib.rs")) {
        let path = file.strip_prefix(root().join(SOURCES)).unwrap();
        let module = path.iter().next().unwrap().to_str().unwrap();
        let module = module.trim_end_matches(".rs");
        seen.insert(module.to_owned());
        for name in imported(&read(&file)) {
            assert!(
                rank(name) >= rank(module),
                "{} imports crate::{name}, which is no module after {module}",
                path.display()
            );
        }
    }
    assert_eq!(seen, BTreeSet::from_iter(order));
}

#[test]
fn no_files_import_one_another_in_a_circle() {
    let mut circles = Vec::new();
    for product in ["livepool", "livepool-cli", "livepool-console"] {
        let sources = root().join(format!("crates/{product}/src"));
        let graph = Graph::of(files(sources.to_str().unwrap(), "rs").map(|file| {
            let name = file.strip_prefix(&sources).unwrap().to_str().unwrap();
            (name.replace('\\', "/"), read(&file))
        }));
        circles.extend(graph.circles().iter().map(|it| format!("{product}: {it}")));
    }
    assert!(circles.is_empty(), "\n{}", circles.join("\n"));
}

#[test]
fn a_circle_is_found_however_its_imports_are_written() {
    let circles = |code: &str| {
        let files = [
            ("lib.rs", "pub use m::Renamed;"),
            ("m/mod.rs", "pub use a::{A, A as Renamed}; struct M(b::B);"),
            ("m/a.rs", "use super::{M, b::B};"),
            ("m/b.rs", code),
            ("n.rs", "use crate::m::M;"),
        ];
        Graph::of(files.map(|(name, code)| (name.into(), code.into()))).circles()
    };
    for code in [
        "use super::A;",
        "use super::*;",
        "use crate::{m::{a::{self}}};",
        "use crate::m; fn f() { m::A::new() }",
        "fn f() { vec![crate::Renamed] }",
        "mod inner { use super::super::A; }",
    ] {
        assert_eq!(circles(code), ["m::a -> m::b -> m::a"], "{code}");
    }
    assert_eq!(circles("use crate::n::N;"), ["m -> m::b -> n -> m"]);
    for code in [
        "use super::M;",
        "/// [`super::A`]\nconst TEXT: &str = \"super::A\";",
        "mod tests { use crate::m::A; }",
    ] {
        assert_eq!(circles(code), [""; 0], "{code}");
    }
}
