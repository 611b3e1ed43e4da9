//! The controller on simulated loads. `docs/sizing.md` describes them by the same letters.

mod world;

use std::ops::Range;

use world::{Downstream, Load, World};

/// `LIVEPOOL_SIZING_SEEDS=50` runs more, and `--nocapture` shows each result.
fn seeds() -> Range<u64> {
    0..std::env::var("LIVEPOOL_SIZING_SEEDS").map_or(3, |it| it.parse().unwrap())
}

const SATURATED: Load = Load {
    pools: 1,
    cpus: 2.0,
    stagger: 0.0,
    cpu: 0.0,
    wait: |_| 0.010,
    rate: None,
    downstream: Downstream::Open,
    variation: 0.3,
    has_scheduler_statistics: true,
    target_run_time: None,
};
const A: Load = Load {
    cpu: 0.001,
    wait: |_| 0.0,
    ..SATURATED
};
const B: Load = Load {
    wait: |_| 0.020,
    rate: Some(|_| 4000.0),
    ..SATURATED
};
const C: Load = Load {
    cpu: 0.0005,
    wait: |_| 0.0095,
    ..SATURATED
};
const D: Load = Load {
    downstream: Downstream::Permits(16),
    ..SATURATED
};
const E: Load = Load {
    downstream: Downstream::Thrashing(24.0),
    ..SATURATED
};

/// The figures of one stretch of a run.
#[derive(Debug)]
struct Outcome {
    throughput: f64,
    threads: f64,
    most_threads: usize,
    /// The coefficient of variation of the threads.
    swing: f64,
}

impl World {
    fn during(&self, time: Range<f64>) -> Outcome {
        let moments = Vec::from_iter(self.moments.iter().filter(|it| time.contains(&it.time)));
        let (first, last) = (moments[0], moments[moments.len() - 1]);
        let mean = |value: &dyn Fn(f64) -> f64| {
            moments
                .iter()
                .map(|it| value(it.threads as f64))
                .sum::<f64>()
                / moments.len() as f64
        };
        let threads = mean(&|it| it);
        Outcome {
            throughput: (last.served - first.served) as f64 / (last.time - first.time),
            threads,
            most_threads: moments.iter().map(|it| it.threads).max().unwrap(),
            swing: mean(&|it| (it - threads).powi(2)).sqrt() / threads,
        }
    }
}

/// Runs each seed, and asserts that most runs pass `check`. The targets are not met on every seed.
#[track_caller]
fn each(name: &str, load: Load, seconds: f64, check: impl Fn(&World) -> (bool, String)) {
    let failures = seeds().filter(|seed| {
        let (holds, result) = check(&World::run(load, seconds, *seed));
        println!(
            "{name} {seed} {}: {result}",
            if holds { "ok" } else { "MISSED" }
        );
        !holds
    });
    let failures = Vec::from_iter(failures);
    assert!(2 * failures.len() < seeds().count(), "{name}: {failures:?}");
}

/// Checks that the pools have 95% of the `best` throughput on at most 1.5 times the threads `needed`.
fn meets_targets(world: &World, time: Range<f64>, best: f64, needed: f64) -> (bool, String) {
    let (first, all) = (
        world.during(time.start..time.start + (time.end - time.start) / 8.0),
        world.during(time),
    );
    let (share, size) = (all.throughput / best, all.threads / needed);
    let has_converged = (0.75..2.0).contains(&(first.threads / needed));
    let holds = share >= 0.95 && size <= 1.5 && all.swing < 0.1 && has_converged;
    (
        holds,
        format!(
            "{share:.3} of the best on {size:.2}x, swing {:.3}, first {:.0}",
            all.swing, first.threads
        ),
    )
}

#[test]
fn a_cpu_bound_pool_stays_at_the_cpus() {
    each("a", A, 22.0, |it| meets_targets(it, 2.0..22.0, 2000.0, 2.0));
}

#[test]
fn a_pool_uses_its_cpu_quota_and_no_more() {
    for (name, load, best, needed) in [
        ("a on 1.8", Load { cpus: 1.8, ..A }, 1800.0, 2.0),
        ("a on 16", Load { cpus: 16.0, ..A }, 16_000.0, 16.0),
        ("c on 1", Load { cpus: 1.0, ..C }, 2000.0, 22.0),
    ] {
        each(name, load, 12.0, |world| {
            let outcome = world.during(2.0..12.0);
            let (share, size) = (outcome.throughput / best, outcome.threads / needed);
            (
                share >= 0.9 && size <= 1.5,
                format!("{share:.3} of the best on {size:.2}x"),
            )
        });
    }
}

#[test]
fn a_waiting_pool_grows_to_its_arrivals() {
    each("b", B, 22.0, |it| {
        meets_targets(it, 2.0..22.0, 4000.0, 77.0)
    });
}

#[test]
fn a_mixed_pool_grows_until_the_cpus_are_full() {
    each("c", C, 22.0, |it| {
        meets_targets(it, 2.0..22.0, 4000.0, 43.0)
    });
}

#[test]
fn a_pool_stops_at_a_downstreams_limit() {
    each("d", D, 22.0, |it| {
        meets_targets(it, 2.0..22.0, 1600.0, 16.0)
    });
    let odd = Load {
        downstream: Downstream::Permits(45),
        wait: |_| 0.025,
        ..D
    };
    each("d45", odd, 23.0, |it| {
        meets_targets(it, 3.0..23.0, 1800.0, 43.0)
    });
}

#[test]
fn a_pool_finds_the_peak_of_a_downstream_that_thrashes() {
    each("e", E, 22.0, |it| {
        meets_targets(it, 2.0..22.0, 1200.0, 18.0)
    });
}

#[test]
fn a_pool_follows_a_step_in_arrivals_or_in_run_time_both_ways() {
    let f = Load {
        rate: Some(|time| {
            if (5.0..20.0).contains(&time) {
                4000.0
            } else {
                400.0
            }
        }),
        ..B
    };
    let g = Load {
        rate: Some(|_| 2000.0),
        wait: |time| {
            if (5.0..20.0).contains(&time) {
                0.05
            } else {
                0.01
            }
        },
        ..B
    };
    for (name, load, best, needed, after) in
        [("f", f, 4000.0, 76.0, 8.0), ("g", g, 2000.0, 95.0, 19.0)]
    {
        each(name, load, 30.0, |world| {
            let ((holds, result), later) = (
                meets_targets(world, 7.0..20.0, best, needed),
                world.during(25.0..30.0),
            );
            (
                holds && later.threads <= 1.7 * after,
                format!("{result}, then {:.1}", later.threads),
            )
        });
    }
}

#[test]
fn slow_tasks_are_sized_within_ten_of_their_lengths() {
    let h = Load {
        wait: |_| 2.0,
        rate: Some(|_| 50.0),
        ..B
    };
    each("h", h, 120.0, |it| {
        meets_targets(it, 20.0..120.0, 50.0, 96.0)
    });
}

#[test]
fn tasks_that_wait_for_their_own_pool_get_unstuck() {
    for parents in [64, 100] {
        let i = Load {
            downstream: Downstream::Children(parents),
            ..SATURATED
        };
        let parents = parents as f64;
        each("i", i, 13.0, |it| {
            meets_targets(it, 3.0..13.0, 100.0 * parents, 1.94 * parents)
        });
    }
}

#[test]
fn tasks_that_become_a_thousand_times_longer_are_no_frozen_downstream() {
    let slowed = Load {
        wait: |time| if time < 5.0 { 0.002 } else { 2.0 },
        rate: Some(|_| 50.0),
        ..B
    };
    each("slowed", slowed, 90.0, |world| {
        let outcome = world.during(50.0..90.0);
        (
            outcome.throughput > 47.0 && outcome.threads < 200.0,
            format!("{outcome:?}"),
        )
    });
}

#[test]
fn two_pools_share_the_cpus() {
    let j = Load {
        pools: 2,
        stagger: 10.0,
        ..C
    };
    each("j", j, 40.0, |it| {
        meets_targets(it, 15.0..40.0, 4000.0, 44.0)
    });
}

#[test]
fn repeated_bursts_hardly_wait() {
    let k = Load {
        rate: Some(|time| if time % 5.0 < 1.0 { 4000.0 } else { 100.0 }),
        ..B
    };
    each("k", k, 30.0, |world| {
        let mut waits = Vec::from_iter(world.waits.iter().filter(|it| it.0 >= 10.0).map(|it| it.1));
        waits.sort_by(f64::total_cmp);
        let p99 = waits[waits.len() * 99 / 100];
        (
            p99 < 0.02,
            format!("p99 wait {p99:.4}, {:?}", world.during(10.0..30.0)),
        )
    });
}

#[test]
fn a_frozen_downstream_gets_under_four_times_the_threads() {
    let l = Load {
        wait: |time| {
            if (10.0..15.0).contains(&time) {
                f64::INFINITY
            } else {
                0.01
            }
        },
        ..D
    };
    each("l", l, 40.0, |world| {
        let (healthy, most) = (
            world.during(5.0..10.0).threads,
            world.during(10.0..20.0).most_threads,
        );
        let (holds, result) = meets_targets(world, 20.0..40.0, 1600.0, 16.0);
        (
            holds && most as f64 <= 4.0 * healthy,
            format!("{healthy:.1} to {most}, then {result}"),
        )
    });
}

#[test]
fn a_stall_that_lasts_is_outgrown_in_the_end() {
    let for_good = Load {
        wait: |time| if time < 5.0 { 0.01 } else { f64::INFINITY },
        ..D
    };
    each("for good", for_good, 140.0, |world| {
        let [early, late] = [6.0..34.0, 130.0..140.0].map(|it| world.during(it).most_threads);
        (early < 80 && late == 512, format!("{early}, then {late}"))
    });
}

#[test]
fn tasks_that_fail_at_once_do_not_pass_for_throughput() {
    let shed = Load {
        downstream: Downstream::Shedding(20),
        rate: Some(|_| 4000.0),
        ..SATURATED
    };
    each("n", shed, 22.0, |world| {
        let outcome = world.during(2.0..22.0);
        (
            outcome.threads <= 30.0 && outcome.throughput > 1600.0,
            format!("{outcome:?}"),
        )
    });
}

#[test]
fn pools_that_share_a_downstream_are_held_back() {
    let m2 = Load { pools: 2, ..D };
    let m8 = Load {
        pools: 8,
        downstream: Downstream::Permits(64),
        wait: |_| 0.04,
        ..D
    };
    let told = Load {
        target_run_time: Some(0.1),
        ..m8
    };
    for (name, load, needed, most) in [
        ("m2", m2, 16.0, 5.0),
        ("m8", m8, 64.0, 65.0),
        ("m8 with a target", told, 64.0, 3.0),
    ] {
        each(name, load, 90.0, |world| {
            let outcome = world.during(60.0..90.0);
            (
                outcome.threads <= most * needed && outcome.throughput > 1520.0,
                format!("{:.1}x, {outcome:?}", outcome.threads / needed),
            )
        });
    }
}

#[test]
fn a_downstream_that_slows_is_followed() {
    let sudden = Load {
        wait: |time| if time < 20.0 { 0.01 } else { 0.05 },
        ..E
    };
    let gradual = Load {
        wait: |time| 0.01 + 0.04 * ((time - 20.0) / 30.0).clamp(0.0, 1.0),
        ..E
    };
    for (name, load, least) in [("e2", sudden, 0.9), ("e3", gradual, 0.6)] {
        each(name, load, 120.0, |world| {
            let outcome = world.during(60.0..120.0);
            (
                outcome.throughput >= least * 240.0,
                format!("{:.2} of the best, {outcome:?}", outcome.throughput / 240.0),
            )
        });
    }
}

#[test]
fn noise_or_a_silent_scheduler_makes_it_less_sharp_and_no_more() {
    for (name, load, best, needed) in [
        ("a", A, 2000.0, 2.0),
        ("b", B, 4000.0, 77.0),
        ("c", C, 4000.0, 43.0),
        ("d", D, 1600.0, 16.0),
        ("e", E, 1200.0, 18.0),
    ] {
        let noisy = Load {
            variation: 1.0,
            ..load
        };
        let blind = Load {
            has_scheduler_statistics: false,
            ..load
        };
        for (kind, load) in [("noisy", noisy), ("blind", blind)] {
            each(&format!("{name} {kind}"), load, 30.0, |world| {
                let outcome = world.during(8.0..30.0);
                let (share, size) = (outcome.throughput / best, outcome.threads / needed);
                (
                    share >= 0.85 && size <= 2.0,
                    format!(
                        "{share:.3} of the best on {size:.2}x, swing {:.3}",
                        outcome.swing
                    ),
                )
            });
        }
    }
}
