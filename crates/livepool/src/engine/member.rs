//! The pool as a registry sees it: new settings come in, and statistics go out.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use super::Shared;
use crate::member::{BUSIEST_GROUPS, LONGEST_TASKS, Member, Observation, State};
use crate::settings::Settings;
use crate::stats::{Detail, Scheduling, Stats, WorkerInfo};
use crate::sync::now;
use crate::task::Task;

impl Member for Shared {
    fn name(&self) -> &str {
        &self.name
    }

    fn state(&self) -> State {
        self.control.state()
    }

    fn settings(&self) -> Settings {
        self.guarded.lock().settings.clone()
    }

    fn apply(&self, new: Settings) -> Settings {
        let mut pool = self.lock();
        let old = std::mem::replace(&mut pool.settings, new.clone());
        pool.backlog.set_group_max_size(new.group_max_size);
        let retirement = |it: &Settings| (it.core_size, it.keep_alive, it.allow_core_timeout);
        if retirement(&old) != retirement(&new) {
            pool.sleepers.recheck_keep_alive();
        }
        if old.growth != new.growth {
            pool.restart_sizing();
            self.publish_growth(new.growth);
        }
        let timeouts = |it: &Settings| (it.queue_timeout, it.run_timeout, it.stop_on_run_timeout);
        if timeouts(&old) != timeouts(&new) {
            self.publish_timeouts(&new);
            if pool.workers() > 0 {
                pool.sweep_by(0);
            }
        }
        pool.unlock();
        old
    }

    fn follow_up(self: Arc<Self>) {
        self.apply_nice();
        self.start_workers_for_backlog();
    }

    fn held(&self) -> usize {
        // A worker that is leaving still has its state, which may be a connection.
        let threads = &self.guarded.lock().threads;
        threads.live + threads.leaving
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.nice_warning());
        warnings.extend(self.hook_warning());
        warnings
    }

    fn observe(&self) -> Observation {
        let (state, stats) = (self.control.state(), self.stats());
        let (mut running, at) = (self.worker_set.running(), now());
        let busy = self.worker_set.progress().busy_time;
        running.sort_unstable_by_key(|it| Reverse(it.running_for));
        running.truncate(LONGEST_TASKS);
        running.shrink_to_fit();

        let pool = self.guarded.lock();
        Observation {
            at,
            state,
            settings: pool.settings.clone(),
            share: None,
            stats,
            detail: Detail::Threads,
            has_work_due: pool.backlog.has_work_due(),
            longest: running,
            groups: pool.backlog.groups().busiest(BUSIEST_GROUPS),
            busy: busy.as_secs_f64(),
        }
    }

    fn workers(&self) -> Vec<WorkerInfo> {
        self.worker_set.workers()
    }

    fn scheduling(&self) -> Scheduling {
        self.worker_set.scheduling()
    }

    fn usual_nice(&self) -> i32 {
        self.scheduling.nice
    }

    fn close(self: Arc<Self>, state: State) -> Vec<Task> {
        self.shut_down(state)
    }

    fn await_termination(&self, timeout: Duration) -> bool {
        self.wait_for_termination(timeout)
    }
}

impl Shared {
    pub(crate) fn stats(&self) -> Stats {
        if self.inbox.has_any() {
            // Tasks are counted as they come out of the inbox.
            let mut pool = self.lock_unindexed();
            pool.backlog.collect_if_any();
            pool.unlock();
        }
        // The order keeps a snapshot coherent. Gauges come first, so that an idle pool's counters
        // are final, and submissions last, so that they cover every outcome.
        let pool = self.guarded.lock();
        let (ready, idle) = (pool.backlog.ready(), self.idle.snapshot().total());
        let in_queue = ready + pool.backlog.held();
        let (threads, peak_threads) = (pool.threads.live, pool.threads.peak);
        let (waiting, capacity) = (pool.backlog.in_line(), pool.settings.queue_capacity.limit());
        let (thread_limit, last_move) = (pool.limit(), pool.sizing.last_move);
        let futures = self.futures.count();
        let limit = thread_limit.min(pool.settings.reachable_size());
        drop(pool);

        let workers = self.worker_set.total();

        let pool = self.guarded.lock();
        let (counters, pushed_freely) = (pool.counters, pool.backlog.pushed_freely());
        drop(pool);

        // Tasks over the capacity were let in for idle workers, who are on their way to them.
        let handed_over = in_queue.saturating_sub(capacity).min(idle).min(ready);
        let active = threads - idle + handed_over;
        Stats {
            in_use: active,
            limit,
            threads,
            active,
            peak_threads,
            thread_limit,
            last_move,
            queued: in_queue - handed_over,
            waiting,
            futures,
            submitted: counters.submitted_under_lock + pushed_freely,
            panicked: workers.panicked + counters.panicked_on_callers,
            refused: counters.refused,
            caller_ran: counters.caller_ran,
            discarded: counters.discarded,
            rejected: counters.refused + counters.caller_ran + counters.discarded,
            cancelled: counters.cancelled,
            expired: counters.expired,
            thread_failures: counters.thread_failures,
            hook_panics: counters.hook_panics,
            ..workers
        }
    }
}
