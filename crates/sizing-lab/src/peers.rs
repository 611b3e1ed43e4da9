//! The algorithms of the crate `tower-acc`, at their defaults.

use tower_acc::{Aimd, Algorithm, Gradient2, Vegas};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Peer {
    Aimd,
    Vegas,
    Gradient2,
}

impl Peer {
    pub const ALL: [Self; 3] = [Self::Aimd, Self::Vegas, Self::Gradient2];

    pub fn algorithm(self) -> Box<dyn Algorithm + Send> {
        match self {
            Self::Aimd => Box::new(Aimd::default()),
            Self::Vegas => Box::new(Vegas::default()),
            Self::Gradient2 => Box::new(Gradient2::default()),
        }
    }
}
