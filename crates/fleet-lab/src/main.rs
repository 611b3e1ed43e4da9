//! Measures the console's judge of rollouts and its division of a budget, by compiling their own
//! code into seeded simulations. `docs/rollouts.md` and `docs/budgets.md` have the results.

#[allow(dead_code, reason = "the console uses the rest")]
#[path = "../../livepool-console/src/budget/mod.rs"]
mod budget;
mod budgets;
mod chance;
#[path = "../../livepool/src/export/demand.rs"]
mod demand;
#[allow(dead_code, unused_imports, reason = "the console uses the rest")]
#[path = "../../livepool-console/src/judge/mod.rs"]
mod judge;
mod queue;
mod rollouts;

use std::ops::Range;
use std::process::ExitCode;

use budgets::quantile;

/// Constants are chosen on seeds below this one, and results are reported on those from it.
const FIRST_REPORTED_SEED: u64 = 1_000_000;

fn seeds(count: u64) -> Range<u64> {
    FIRST_REPORTED_SEED..FIRST_REPORTED_SEED + count
}

fn main() -> ExitCode {
    match std::env::args().nth(1).as_deref() {
        Some("rollouts") => print_rollouts(),
        Some("budgets") => print_budgets(),
        _ => {
            eprintln!("usage: livepool-fleet-lab rollouts|budgets");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

fn print_rollouts() {
    println!(
        "| | Harmless: rolled back | held | watched again | Harmful: promoted | held | Gross: late |"
    );
    for (kind, it) in rollouts::measure(seeds(10_000)) {
        let rates = [
            it.harmless_rolled_back,
            it.harmless_held,
            it.harmless_watched_again,
            it.harmful_promoted,
            it.harmful_held,
            it.gross_late,
        ];
        println!(
            "| {kind} | {} |",
            rates.map(|it| it.to_string()).join(" | ")
        );
    }
}

fn print_budgets() {
    let safety = budgets::check_safety(seeds(2000));
    let percent = |ticks: usize| 100.0 * ticks as f32 / safety.ticks as f32;
    println!(
        "{} violations in {} ticks. Nearly full in {:.1}%, and over by newcomers' floors in {:.1}%.",
        safety.violations,
        safety.ticks,
        percent(safety.nearly_full),
        percent(safety.over_by_floors)
    );
    let efficiency = budgets::measure_efficiency(seeds(2000));
    println!("| | Least | 5th percentile | Median | 95th percentile |");
    for (name, values) in [
        ("Work, overall", efficiency.overall),
        ("Work after three reports", efficiency.after_three_reports),
        ("Reports a period", efficiency.reports),
    ] {
        let figures = [0.0, 0.05, 0.5, 0.95].map(|it| format!("{:.2}", quantile(&values, it)));
        println!("| {name} | {} |", figures.join(" | "));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_judge_errs_as_seldom_as_the_manual_says() {
        let all = &rollouts::measure(seeds(2000))["All"];
        for (rate, most) in [
            (&all.harmless_rolled_back, 1.0),
            (&all.harmless_held, 10.0),
            (&all.harmful_promoted, 1.0),
            (&all.gross_late, 4.0),
        ] {
            assert!(rate.of > 400 && rate.percent() <= most, "{rate}");
        }
    }

    #[test]
    fn only_the_floors_of_newcomers_ever_exceed_a_budget() {
        let safety = budgets::check_safety(seeds(100));
        assert_eq!(safety.violations, 0);
        assert!(safety.nearly_full > safety.ticks / 4);
    }

    #[test]
    fn a_budget_follows_the_demand_and_is_put_to_work() {
        let efficiency = budgets::measure_efficiency(seeds(100));
        assert!(quantile(&efficiency.overall, 0.5) >= 0.9);
        assert!(quantile(&efficiency.after_three_reports, 0.5) >= 0.9);
    }
}
