//! Columns for a terminal.

use unicode_width::UnicodeWidthStr;

/// One long name must not push every row off the screen.
const MAX_PADDING: usize = 60;

/// A column whose heading is empty is left out.
pub fn render<const N: usize>(headings: [&str; N], rows: &[[String; N]]) -> String {
    let headings = headings.map(String::from);
    let rows = || std::iter::once(&headings).chain(rows);
    let widest = |column: usize| rows().map(|row| row[column].width()).max().unwrap_or(0);
    let widths: [_; N] = std::array::from_fn(|column| widest(column).min(MAX_PADDING));
    let line = |row: &[String; N]| {
        let pad = |(cell, width): (&String, usize)| {
            format!("{cell}{}  ", " ".repeat(width.saturating_sub(cell.width())))
        };
        let cells = row.iter().zip(widths).zip(&headings);
        let shown = cells.filter(|(_, heading)| !heading.is_empty());
        let line: String = shown.map(|(cell, _)| pad(cell)).collect();
        format!("{}\n", line.trim_end())
    };
    rows().map(line).collect()
}
