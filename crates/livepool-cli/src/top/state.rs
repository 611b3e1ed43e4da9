//! What `top` knows, and what each key does.

use std::ops::ControlFlow;

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde_json::Value;

use crate::client::Failure;
use crate::text::{items, number};

const PAGE: isize = 10;

/// For each column, where in a pool its number is. The first two sort by name and by health.
const SORT_KEYS: [&str; 12] = [
    "",
    "",
    "/stats/active",
    "/stats/threads",
    "/settings/core_size",
    "/settings/max_size",
    "/stats/queued",
    "/stats/waiting",
    "/recent/completed_rate",
    "/recent/rejected_rate",
    "/recent/wait_seconds/p99",
    "/recent/run_seconds/p99",
];

pub struct Reading {
    pub status: Value,
    pub pools: Value,
    pub detail: Option<Detail>,
}

pub struct Detail {
    pub pool: String,
    pub samples: Value,
    pub workers: Value,
}

pub struct State {
    pub url: String,
    /// The latest that came. While `failure` is set, it is stale.
    pub reading: Reading,
    pub failure: Option<Failure>,
    pub sorted_by: usize,
    pub is_reversed: bool,
    /// The first row on the screen.
    pub offset: usize,
    /// By name, so that it stays with its pool when the order changes.
    selected: Option<String>,
    shows_detail: bool,
}

impl State {
    pub fn new(url: String, reading: Reading) -> Self {
        Self {
            url,
            reading,
            failure: None,
            sorted_by: 1,
            is_reversed: false,
            offset: 0,
            selected: None,
            shows_detail: false,
        }
    }

    pub fn take(&mut self, reading: Result<Reading, Failure>) {
        self.failure = reading.map(|it| self.reading = it).err();
        let is_selected = |pool: &Value| pool["name"].as_str() == self.selected.as_deref();
        self.shows_detail &= items(&self.reading.pools).iter().any(is_selected);
    }

    /// In the order shown.
    pub fn pools(&self) -> Vec<&Value> {
        let rank = |pool: &Value| match (self.sorted_by, pool["health"]["level"].as_str()) {
            (1, Some("trouble")) => 2.0,
            (1, Some("warning")) => 1.0,
            (column, _) => pool.pointer(SORT_KEYS[column]).map_or(0.0, number),
        };
        // The sort is stable, and the service sends them in order of name.
        let mut pools = Vec::from_iter(items(&self.reading.pools).iter().map(|it| (rank(it), it)));
        pools.sort_by(|a, b| b.0.total_cmp(&a.0));
        if self.is_reversed {
            pools.reverse();
        }
        pools.into_iter().map(|(_, pool)| pool).collect()
    }

    pub fn position(&self, pools: &[&Value]) -> usize {
        let is_selected = |pool: &&Value| pool["name"].as_str() == self.selected.as_deref();
        pools.iter().position(is_selected).unwrap_or(0)
    }

    /// The pool whose detail is shown.
    pub fn watched(&self) -> Option<&str> {
        self.selected.as_deref().filter(|_| self.shows_detail)
    }

    pub fn press(&mut self, key: KeyEvent) -> ControlFlow<()> {
        let columns = SORT_KEYS.len();
        match key.code {
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => {
                return ControlFlow::Break(());
            }
            KeyCode::Esc if self.shows_detail => self.shows_detail = false,
            KeyCode::Char('q') | KeyCode::Esc => return ControlFlow::Break(()),
            KeyCode::Enter => {
                self.shows_detail = !self.shows_detail;
                self.move_by(0);
            }
            KeyCode::Up | KeyCode::Char('k') => self.move_by(-1),
            KeyCode::Down | KeyCode::Char('j') => self.move_by(1),
            KeyCode::PageUp => self.move_by(-PAGE),
            KeyCode::PageDown => self.move_by(PAGE),
            KeyCode::Home => self.move_by(isize::MIN),
            KeyCode::End => self.move_by(isize::MAX),
            KeyCode::Left | KeyCode::Char('h') => {
                self.sorted_by = (self.sorted_by + columns - 1) % columns
            }
            KeyCode::Right | KeyCode::Char('l' | 's') => {
                self.sorted_by = (self.sorted_by + 1) % columns
            }
            KeyCode::Char('r') => self.is_reversed = !self.is_reversed,
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn move_by(&mut self, rows: isize) {
        let pools = self.pools();
        let pool = pools
            .get(self.position(&pools).saturating_add_signed(rows))
            .or(pools.last());
        self.selected = pool.and_then(|it| it["name"].as_str()).map(String::from);
    }
}
