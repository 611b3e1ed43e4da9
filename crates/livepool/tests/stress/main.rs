//! `LIVEPOOL_STRESS_SEEDS` sets how many seeds run.

mod nested;
mod round;
#[path = "../support/mod.rs"]
mod support;

#[test]
fn every_task_is_accounted_for_once() {
    for_each_seed(|random| _ = round::whole_life(random));
}

#[test]
fn tasks_that_wait_for_their_own_pool_always_end() {
    for_each_seed(nested::whole_life);
}

fn for_each_seed(test: fn(&mut fastrand::Rng)) {
    let seeds = std::env::var("LIVEPOOL_STRESS_SEEDS").map_or(40, |it| it.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        test(&mut fastrand::Rng::with_seed(seed));
    }
}
