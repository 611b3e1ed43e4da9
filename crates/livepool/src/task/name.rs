//! Names that take no allocation.

use std::fmt;
use std::sync::Arc;

/// Text of up to `N` bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ShortText<const N: usize> {
    bytes: [u8; N],
    len: u8,
}

impl<const N: usize> ShortText<N> {
    pub(crate) const EMPTY: Self = Self {
        bytes: [0; N],
        len: 0,
    };

    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len.into()]).expect("it has only whole characters")
    }

    /// Adds the text, unless it does not fit.
    #[inline]
    pub(crate) fn push(&mut self, text: &str) -> bool {
        let (start, end) = (self.len.into(), usize::from(self.len) + text.len());
        let Some(room) = self.bytes.get_mut(start..end) else {
            return false;
        };
        room.copy_from_slice(text.as_bytes());
        self.len = end as u8;
        true
    }
}

/// It takes two words, and so leaves three of a slot in the ring for the closure.
pub(crate) type ShortName = ShortText<15>;

/// A task's name.
#[derive(Clone)]
pub(crate) enum Name {
    Short(ShortName),
    Long(Arc<str>),
}

impl Name {
    #[inline]
    pub(crate) fn new(text: &str) -> Self {
        let mut short = ShortName::EMPTY;
        match short.push(text) {
            true => Self::Short(short),
            false => Self::Long(text.into()),
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Short(name) => name.as_str(),
            Self::Long(name) => name,
        }
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}
