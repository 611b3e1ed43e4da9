use super::*;

/// A second in which tasks of 50 ms arrive at that rate, and those that find no thread are refused.
fn second(arrivals: f64, threads: f64, queued: f64) -> Second {
    let completed = arrivals.min(threads * 20.0);
    Second {
        submitted: arrivals,
        completed,
        failed: 0.0,
        rejected: arrivals - completed,
        expired: 0.0,
        busy: completed / 20.0,
        threads,
        weight: 1.0,
        queued,
        waiting: 0.0,
        run_time: 0.05,
        slowest: Duration::from_millis(50),
        cpu_share: None,
    }
}

fn first_advice(core_size: usize, max_size: usize, seconds: &[Second]) -> (&'static str, String) {
    let mut settings = Settings::built_in(Kind::Threads);
    (settings.core_size, settings.max_size) = (core_size, max_size);
    let evidence = Evidence {
        name: "a",
        settings: &settings,
        share: None,
        seconds,
        since_change: seconds.len(),
        longest: None,
        cpus: 2,
        slowdowns: &[],
        why_unknown: None,
    };
    let Advice { kind, text, .. } = advise(&evidence).remove(0);
    (kind, text)
}

#[test]
fn an_overload_gets_the_same_advice_from_its_first_second() {
    let overload = || second(400.0, 4.0, 20.0);
    let lasting = first_advice(4, 4, &[(); 10].map(|()| overload()));
    assert_eq!(lasting.0, "too_few_threads");
    for (calm_arrivals, calm_threads) in [(0.0, 0.0), (10.0, 4.0), (60.0, 4.0)] {
        for onset in 1..10 {
            let seconds = Vec::from_iter((0..10).map(|at| match at < onset {
                true => second(calm_arrivals, calm_threads, 0.0),
                false => overload(),
            }));
            assert_eq!(first_advice(4, 4, &seconds), lasting, "from {onset} s");
        }
    }
}

#[test]
fn a_maximum_that_was_just_reached_is_not_called_unreachable() {
    let mut seconds = Vec::from_iter((1..10).map(|at| second(40.0, 2.0, 10.0 * f64::from(at))));
    assert_eq!(first_advice(2, 8, &seconds).0, "max_unreachable");
    seconds.push(second(400.0, 8.0, 100.0));
    assert_eq!(first_advice(2, 8, &seconds).0, "too_few_threads");
}
