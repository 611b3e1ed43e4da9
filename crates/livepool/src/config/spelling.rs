//! Matching words as people type them.

/// No longer word is taken for a typo, which bounds the cost of a comparison.
const LONGEST_WORD: usize = 64;

/// Removes a word's case and separators: `CallerRuns` and `caller-runs` both give `callerruns`.
pub(super) fn fold(word: &str) -> String {
    word.to_lowercase().replace(['_', '-', ' '], "")
}

/// Returns the known word that `word` is most likely a misspelling of.
pub(crate) fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = Some(word).filter(|it| it.len() <= LONGEST_WORD).map(fold)?;
    let distance = |known: &'a str| {
        let folded = fold(known);
        let edits = strsim::osa_distance(&word, &folded);
        let starts_apart = folded.chars().next() != word.chars().next();
        let is_part = word.len() >= 3 && (folded.starts_with(&word) || folded.ends_with(&word));
        (edits <= folded.chars().count().div_ceil(3) || is_part).then_some((
            edits,
            starts_apart,
            known,
        ))
    };
    let candidates = known.into_iter().filter(|it| it.len() <= LONGEST_WORD);
    candidates.filter_map(distance).min().map(|(.., it)| it)
}

/// Returns advice on what to write in place of `word`, which is none of `known`.
pub(super) fn advice(word: &str, known: &[&str]) -> String {
    match closest(word, known.iter().copied()) {
        Some(meant) => format!("did you mean \"{meant}\"?"),
        None => format!("expected one of {}", known.join(", ")),
    }
}
