//! Seeded draws from the distributions that the simulations need.

pub struct Chance(pub fastrand::Rng);

impl Chance {
    pub fn seeded(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn fork(&mut self) -> Self {
        Self(self.0.fork())
    }

    pub fn happens(&mut self, probability: f32) -> bool {
        self.0.f32() < probability
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    pub fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * self.0.f32()
    }

    /// Each doubling in the range is as likely as any other.
    pub fn spanning(&mut self, low: f32, high: f32) -> f32 {
        self.between(low.ln(), high.ln()).exp()
    }

    /// About normal, with a mean of 0 and a standard deviation of 1.
    pub fn normal(&mut self) -> f32 {
        2.0 * (self.0.f32() + self.0.f32() + self.0.f32()) - 3.0
    }

    /// About Poisson.
    pub fn count(&mut self, mean: f32) -> f32 {
        if mean > 4.0 {
            return (mean + mean.sqrt() * self.normal()).round().max(0.0);
        }
        let (least, mut product) = ((-mean).exp(), 1.0);
        let draws = std::iter::repeat_with(|| {
            product *= self.0.f32();
            product
        });
        draws.take_while(|it| *it > least).count() as f32
    }
}

/// Something that strikes at random times, and lasts for a random time.
pub struct Episodes {
    /// The mean seconds from one to the next, and the mean length of one.
    every: f32,
    lasting: f32,
    strengths: (f32, f32),
    now: Option<f32>,
}

impl Episodes {
    pub fn new(every: f32, lasting: f32, strengths: (f32, f32), chance: &mut Chance) -> Self {
        let is_on = chance.happens(lasting / (every + lasting));
        Self {
            every,
            lasting,
            strengths,
            now: is_on.then(|| chance.between(strengths.0, strengths.1)),
        }
    }

    /// Returns the strength of the episode in the next `seconds`, if there is one.
    pub fn advance(&mut self, seconds: f32, chance: &mut Chance) -> Option<f32> {
        let (low, high) = self.strengths;
        self.now = match self.now {
            Some(strength) => (!chance.happens(seconds / self.lasting)).then_some(strength),
            None => (chance.happens(seconds / self.every)).then(|| chance.between(low, high)),
        };
        self.now
    }
}
