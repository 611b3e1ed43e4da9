//! What an exporter remembers, to measure from one of its readings to the next.

use std::collections::HashMap;
use std::sync::Arc;

use crate::registry::{PoolView, Totals, Tracked};

#[derive(Clone, Default)]
pub(super) struct Intervals(HashMap<String, (Arc<Tracked>, Totals)>);

impl Intervals {
    /// Returns where each pool's interval began, and begins the next.
    pub(super) fn advance(&mut self, pools: &[PoolView]) -> Vec<Totals> {
        let mut before = std::mem::take(&mut self.0);
        let start = |PoolView { tracked, now }: &PoolView| {
            (self.0).insert(tracked.name.clone(), (Arc::clone(tracked), Totals::of(now)));
            let start = before.remove(&tracked.name);
            let start = start.filter(|(it, _)| Arc::ptr_eq(it, tracked));
            start.map_or_else(|| tracked.at_joining(), |(_, totals)| totals)
        };
        pools.iter().map(start).collect()
    }
}
