//! Inserting many rows with one statement.

use sqlx::any::AnyArguments;
use sqlx::query::Query;
use sqlx::{Any, AssertSqlSafe};

/// With more, SQLite spends longer on finding its parameters than a statement saves.
const ROWS_AT_ONCE: usize = 200;

/// The tables have only these two types.
pub(super) enum Cell {
    Number(i64),
    Text(String),
}

/// Returns statements that together insert the rows. `into` names a table and perhaps its columns.
pub(super) fn inserts(
    into: String,
    rows: Vec<Vec<Cell>>,
    on_conflict: &'static str,
) -> impl Iterator<Item = Query<'static, Any, AnyArguments>> {
    let mut rows = rows.into_iter();
    std::iter::from_fn(move || {
        let rows = Vec::from_iter(rows.by_ref().take(ROWS_AT_ONCE));
        let columns = rows.first()?.len();
        let places =
            |row| Vec::from_iter((1..=columns).map(|it| format!("${}", row * columns + it)));
        let values = Vec::from_iter((0..rows.len()).map(|row| places(row).join(",")));
        let text = format!(
            "INSERT INTO {into} VALUES ({}) {on_conflict}",
            values.join("),(")
        );
        let query = sqlx::query(AssertSqlSafe(text)).persistent(false);
        Some(
            rows.into_iter()
                .flatten()
                .fold(query, |query, cell| match cell {
                    Cell::Number(number) => query.bind(number),
                    Cell::Text(text) => query.bind(text),
                }),
        )
    })
}
