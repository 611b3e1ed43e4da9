//! Text that livepool did not write.

/// Escapes text from outside into one line that is safe in a terminal or a log.
pub(crate) fn printable(text: &str) -> String {
    let turns_text = |it| matches!(it, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let shown = text
        .chars()
        .map(|it| match it.is_control() || turns_text(it) {
            true => it.escape_debug().to_string(),
            false => it.to_string(),
        });
    shown.collect()
}
