//! Which files of a crate import which. A name counts for the file that defines it, however many
//! re-exports it passes through. Unit tests may import anything.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use proc_macro2::{TokenStream, TokenTree};

/// The segments of a path. A file goes by the path of its module, which is empty for the root.
type Path = Vec<String>;

#[derive(Default)]
pub struct Graph {
    /// Each file's paths as it wrote them, with the module, perhaps an inline one, that has them.
    written: BTreeMap<Path, Vec<(Path, Path)>>,
    /// The path that a `use` binds to each name, by module.
    bindings: BTreeMap<Path, BTreeMap<String, Path>>,
}

impl Graph {
    /// Takes each file's name under `src`, and its code.
    pub fn of(files: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut graph = Self::default();
        for (name, code) in files {
            let segments = name.trim_end_matches(".rs").split('/');
            let segments = segments.filter(|it| !["lib", "main", "mod"].contains(it));
            let file = Path::from_iter(segments.map(String::from));
            graph.written.insert(file.clone(), Vec::new());
            graph.scan(&file, &file, code.parse().unwrap());
        }
        graph
    }

    /// Returns the shortest circle through each import, other than within a module and its parts.
    pub fn circles(&self) -> Vec<String> {
        let files = self.written.keys();
        let imports = BTreeMap::from_iter(files.map(|it| (it, self.imports(it))));
        let mut circles = BTreeSet::new();
        for (&from, imported) in &imports {
            for to in imported {
                let is_parent_of_both = |it: &Path| from.starts_with(it) && to.starts_with(it);
                let (mut ways, mut seen) = (VecDeque::from([vec![to]]), BTreeSet::new());
                while let Some(mut way) = ways.pop_front() {
                    let last = way[way.len() - 1];
                    if is_parent_of_both(last) || !seen.insert(last) {
                        continue;
                    } else if last == from {
                        let first = (0..way.len()).min_by_key(|at| way[*at]).unwrap();
                        way.rotate_left(first);
                        way.push(way[0]);
                        let names = Vec::from_iter(way.iter().map(|it| it.join("::")));
                        circles.insert(names.join(" -> "));
                        break;
                    }
                    ways.extend(imports[last].iter().map(|it| [&way[..], &[it]].concat()));
                }
            }
        }
        Vec::from_iter(circles)
    }

    fn imports(&self, file: &Path) -> BTreeSet<Path> {
        let mut found = BTreeSet::new();
        for (module, path) in &self.written[file] {
            let Some(target) = self.resolve(module, path) else {
                continue;
            };
            if path.ends_with(&["*".into()]) {
                let bindings = self.bindings.get(&target).into_iter().flatten();
                found.extend(bindings.filter_map(|(_, it)| self.resolve(&target, it)));
            }
            found.insert(target);
        }
        found.retain(|it| self.written.contains_key(it));
        found
    }

    /// Returns the module that defines what `path` names, or `None` if that is another crate's.
    fn resolve(&self, module: &Path, path: &[String]) -> Option<Path> {
        let mut at = module.clone();
        for (index, name) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(name)].concat();
            let bound = self.bindings.get(&at).and_then(|it| it.get(name));
            match (name.as_str(), bound) {
                ("crate", _) => at.clear(),
                ("super", _) => drop(at.pop()),
                ("self", _) => {}
                _ if self.written.contains_key(&child) => at = child,
                // In `use log::log`, the first name is a crate's.
                (_, Some(bound)) if bound[0] != *name => at = self.resolve(&at, bound)?,
                _ => return (index > 0).then_some(at),
            }
        }
        Some(at)
    }

    fn scan(&mut self, file: &Path, module: &Path, code: TokenStream) {
        let tokens = Vec::from_iter(code);
        let mut rest = &tokens[..];
        while let Some(first) = rest.first() {
            let mut paths = Vec::new();
            match rest {
                [TokenTree::Ident(word), name, TokenTree::Group(body), ..] if word == "mod" => {
                    if name.to_string() != "tests" {
                        let inner = [&module[..], &[name.to_string()]].concat();
                        self.scan(file, &inner, body.stream());
                    }
                    rest = &rest[3..];
                }
                [TokenTree::Ident(word), tree @ ..] if word == "use" => {
                    rest = take_paths(tree, Path::new(), &mut paths);
                    let bindings = self.bindings.entry(module.clone()).or_default();
                    bindings.extend(paths.clone());
                }
                [TokenTree::Ident(_), after @ ..] if after_colons(after).is_some() => {
                    rest = take_paths(rest, Path::new(), &mut paths);
                }
                _ => {
                    if let TokenTree::Group(group) = first {
                        self.scan(file, module, group.stream());
                    }
                    rest = &rest[1..];
                }
            }
            let paths = paths.into_iter().map(|(_, path)| (module.clone(), path));
            self.written.get_mut(file).unwrap().extend(paths);
        }
    }
}

fn is(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(it) if it.as_char() == sign)
}

fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    let (colons, rest) = tokens.split_first_chunk::<2>()?;
    colons.iter().all(|it| is(it, ':')).then_some(rest)
}

/// Reads a path or a tree of them into `paths`, each with the name that a `use` would bind it to.
/// Returns the tokens that follow.
fn take_paths<'a>(
    tokens: &'a [TokenTree],
    mut path: Path,
    paths: &mut Vec<(String, Path)>,
) -> &'a [TokenTree] {
    let rest = match tokens {
        [TokenTree::Group(group), rest @ ..] => {
            for branch in Vec::from_iter(group.stream()).split(|it| is(it, ',')) {
                take_paths(branch, path.clone(), paths);
            }
            return rest;
        }
        [TokenTree::Ident(word), rest @ ..] if word == "self" && !path.is_empty() => rest,
        [name, rest @ ..] if matches!(name, TokenTree::Ident(_)) || is(name, '*') => {
            path.push(name.to_string());
            rest
        }
        [] => return tokens,
        _ => tokens,
    };
    match (after_colons(rest), rest) {
        (Some(rest), _) => return take_paths(rest, path, paths),
        (_, [TokenTree::Ident(word), name, ..]) if word == "as" => {
            paths.push((name.to_string(), path));
        }
        _ => paths.extend(path.last().cloned().map(|name| (name, path))),
    }
    rest
}
