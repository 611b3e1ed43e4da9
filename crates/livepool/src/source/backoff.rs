//! Pauses between attempts.

use std::time::Duration;

/// Exponential back-off. Each pause is cut by up to a half, so that a fleet does not move in step.
pub(crate) struct Backoff {
    range: (Duration, Duration),
    ceiling: Duration,
}

impl Backoff {
    pub(crate) fn new(range: (Duration, Duration)) -> Self {
        let ceiling = range.0;
        Self { range, ceiling }
    }

    pub(crate) fn reset(&mut self) {
        self.ceiling = self.range.0;
    }

    pub(crate) fn next(&mut self) -> Duration {
        let pause = self.ceiling.mul_f64(1.0 - fastrand::f64() / 2.0);
        self.ceiling = (self.ceiling * 2).min(self.range.1);
        pause
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_are_jittered() {
        fastrand::seed(1);
        let range = (Duration::from_millis(100), Duration::from_secs(5));
        let mut backoff = Backoff::new(range);
        let pauses = [100, 200, 400, 800, 1600, 3200, 5000, 5000].map(|ceiling| {
            let pause = backoff.next().as_millis();
            assert!((ceiling / 2..=ceiling).contains(&pause), "{pause}");
            pause
        });
        assert_ne!(pauses[6], pauses[7]);
        backoff.reset();
        assert!(backoff.next() <= range.0);
    }
}
