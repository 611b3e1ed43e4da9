//! Divides a budget among generated fleets: through faults, to check the bound, and in good weather,
//! to measure how well it is used.

mod instance;
mod world;

use std::ops::Range;

use instance::Instance;
use world::{Console, World};

use crate::chance::Chance;
use crate::queue::TICK;

const REPORT_SECONDS: f32 = 5.0;
const TICKS_A_REPORT: usize = (REPORT_SECONDS / TICK) as usize;

/// Returns a world with no instance yet, how many it should have at most, and their floor and maximum.
fn draw(seed: u64) -> (World, usize, (u64, u64)) {
    let mut chance = Chance::seeded(seed);
    let (instances, floor) = (chance.spanning(2.0, 40.0).round(), chance.pick(&[1, 1, 2]));
    let budget = (instances * floor as f32 * chance.spanning(3.0, 25.0)) as u64;
    let most = budget / chance.pick(&[1, 1, 2]);
    (
        World::new(budget, chance),
        instances as usize,
        (floor, most),
    )
}

/// Gives each instance an uneven part of a total load that is between half and twice the budget.
fn shuffle_loads(world: &mut World) {
    let weights = Vec::from_iter(world.instances.iter().map(|_| world.chance.normal().exp()));
    let scale = world.budget as f32 * world.chance.spanning(0.5, 2.0) / weights.iter().sum::<f32>();
    (world.instances.iter_mut().zip(weights)).for_each(|(it, weight)| it.load = weight * scale);
}

#[derive(Default)]
pub struct Safety {
    pub ticks: usize,
    /// Ticks in which the instances held more than the budget and the floors of newcomers.
    pub violations: usize,
    /// Ticks in which the floors of newcomers took them over the budget.
    pub over_by_floors: usize,
    /// Ticks in which they held nine tenths of the budget, without which the check would prove little.
    pub nearly_full: usize,
}

/// Runs each fleet for 20 minutes of lost and late messages, outages, crashes and scaling.
pub fn check_safety(seeds: Range<u64>) -> Safety {
    let mut safety = Safety::default();
    for seed in seeds {
        let (mut world, most_instances, sizes) = draw(seed);
        world.faults = world.chance.between(0.0, 0.4);
        let (mut wanted, mut outage_ends) = (most_instances, 0.0);
        while world.now < 1200.0 {
            if world.now >= outage_ends {
                let is_down = world.chance.happens(TICK / 200.0);
                let outage = world.chance.pick(&[Console::Down, Console::CutOff]);
                world.console = if is_down { outage } else { Console::Up };
                outage_ends = world.now + f32::from(is_down) * world.chance.between(25.0, 90.0);
            }
            if world.chance.happens(TICK / 120.0) {
                wanted = world.chance.0.usize(1..=most_instances);
            }
            churn(&mut world, wanted, sizes);
            if world.chance.happens(TICK / 20.0) {
                shuffle_loads(&mut world);
            }
            world.tick();
            let (held, budget) = (world.held(), world.budget);
            safety.ticks += 1;
            safety.violations += usize::from(held > budget + world.new_floors());
            safety.over_by_floors += usize::from(held > budget);
            safety.nearly_full += usize::from(10 * held >= 9 * budget);
        }
    }
    safety
}

/// Scales towards that many instances, and now and then replaces one. A newcomer may take a name
/// that was used before, or that is still in use.
fn churn(world: &mut World, wanted: usize, sizes: (u64, u64)) {
    let count = world.instances.len();
    if count < wanted && world.chance.happens(0.5) {
        let instance = Instance::start(
            world.chance.0.usize(..200),
            sizes,
            world.now,
            &mut world.chance,
        );
        world.instances.push(match world.chance.happens(0.2) {
            true => instance.slow_to_let_go(),
            false => instance,
        });
    } else if count > 0
        && world
            .chance
            .happens(if count > wanted { 0.5 } else { TICK / 60.0 })
    {
        let (index, says_so) = (world.chance.0.usize(..count), world.chance.happens(0.5));
        world.leave(index, says_so);
    }
}

/// For each fleet, as a share of what the best division would have done.
#[derive(Default)]
pub struct Efficiency {
    /// All of its work, while the load moves once a minute.
    pub overall: Vec<f32>,
    /// For each move, its work in the period that follows three reports.
    pub after_three_reports: Vec<f32>,
    /// Its reports, as a multiple of one in each period.
    pub reports: Vec<f32>,
}

pub fn measure_efficiency(seeds: Range<u64>) -> Efficiency {
    const MOVES: usize = 5;
    const PERIODS: usize = 12;
    let mut efficiency = Efficiency::default();
    for seed in seeds {
        let (mut world, instances, sizes) = draw(seed);
        for name in 0..instances {
            let starts = world.chance.between(0.0, REPORT_SECONDS);
            let instance = Instance::start(name, sizes, starts, &mut world.chance);
            world.instances.push(instance);
        }
        let (mut done, mut possible) = (0.0, 0.0);
        for _ in 0..MOVES {
            shuffle_loads(&mut world);
            let best = best_work(&world);
            let periods = [(); PERIODS].map(|()| {
                (0..TICKS_A_REPORT).map(|_| world.tick()).sum::<f32>() / TICKS_A_REPORT as f32
            });
            efficiency.after_three_reports.push(periods[3] / best);
            (done, possible) = (
                done + periods.iter().sum::<f32>(),
                possible + best * PERIODS as f32,
            );
        }
        efficiency.overall.push(done / possible);
        (efficiency.reports).push(world.reports as f32 / (instances * MOVES * PERIODS) as f32);
    }
    efficiency
}

/// The most work that whole shares of the whole budget could do, with each instance at its floor or above.
fn best_work(world: &World) -> f32 {
    let (mut work, mut gains, mut left) = (0.0, Vec::new(), world.budget);
    for it in &world.instances {
        work += it.load.min(it.floor as f32);
        left -= it.floor;
        gains.extend((it.floor..it.most).map(|had| (it.load - had as f32).clamp(0.0, 1.0)));
    }
    gains.sort_by(|a, b| b.total_cmp(a));
    work + gains.iter().take(left as usize).sum::<f32>()
}

pub fn quantile(values: &[f32], fraction: f32) -> f32 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f32::total_cmp);
    sorted[((sorted.len() - 1) as f32 * fraction) as usize]
}
