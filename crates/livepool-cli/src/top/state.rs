//! What `top` knows, and what each key does.

use std::ops::ControlFlow;

use livepool_messages::admin::Worker;
use livepool_messages::pool::Level;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::client::Failure;
use crate::replies::{Pool, Sample, Status};

const PAGE: isize = 10;

/// Each column's sort key, the highest first. The first column has none, which leaves the order of name.
const SORT_KEYS: [fn(&Pool) -> Option<f64>; 14] = [
    |_| None,
    |it| match it.health.level {
        Level::Trouble => Some(2.0),
        Level::Warning => Some(1.0),
        _ => None,
    },
    |it| Some(it.stats.in_use()? as f64),
    |it| Some(it.stats.threads? as f64),
    |it| Some(it.settings.get("core_size")?.count()? as f64),
    |it| Some(it.settings.get("max_size")?.count()? as f64),
    |it| Some(it.stats.queued? as f64),
    |it| Some(it.stats.waiting? as f64),
    |it| it.recent.as_ref()?.completed_rate,
    |it| it.recent.as_ref()?.rejected_rate,
    |it| Some(it.recent.as_ref()?.wait_seconds?.p99),
    |it| Some(it.recent.as_ref()?.run_seconds?.p99),
    |it| it.recent.as_ref()?.failed_rate,
    |it| Some((it.kind as u8).into()),
];

pub struct Reading {
    pub status: Status,
    pub pools: Vec<Pool>,
    pub detail: Option<Detail>,
}

pub struct Detail {
    pub pool: String,
    pub samples: Vec<Sample>,
    pub workers: Vec<Worker>,
}

pub struct State {
    pub url: String,
    /// The latest reading that came. While `failure` is set, it is stale.
    pub reading: Reading,
    pub failure: Option<Failure>,
    pub sorted_by: usize,
    pub is_reversed: bool,
    /// The first row on the screen.
    pub offset: usize,
    /// The selection is a name, so that it stays with its pool when the order changes.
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
        self.shows_detail &= self.reading.pools.iter().any(|it| self.is_selected(it));
    }

    fn is_selected(&self, pool: &Pool) -> bool {
        self.selected.as_ref() == Some(&pool.name)
    }

    /// Returns the pools in the order shown.
    pub fn pools(&self) -> Vec<&Pool> {
        let rank = |pool| SORT_KEYS[self.sorted_by](pool).unwrap_or(0.0);
        // The sort is stable, and the service sends them in order of name.
        let mut pools = Vec::from_iter(self.reading.pools.iter().map(|it| (rank(it), it)));
        pools.sort_by(|a, b| b.0.total_cmp(&a.0));
        if self.is_reversed {
            pools.reverse();
        }
        pools.into_iter().map(|(_, pool)| pool).collect()
    }

    pub fn position(&self, pools: &[&Pool]) -> usize {
        (pools.iter().position(|it| self.is_selected(it))).unwrap_or(0)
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
        self.selected = pool.map(|it| it.name.clone());
    }
}
