//! A group as its user names it.

use std::fmt::{self, Display, Write};
use std::hash::Hash;

use crate::queue::Key;
use crate::task::ShortText;

/// A UUID fits, with a prefix.
const LONGEST_NAME: usize = 47;
const ELLIPSIS: char = '…';

/// Its hash tells it from others, and its name is for people. Both are made outside any lock, since
/// they take the user's code.
#[derive(Clone, Copy)]
pub(crate) struct Group {
    pub(crate) key: Key,
    name: Name,
}

type Name = ShortText<LONGEST_NAME>;

impl Group {
    pub(crate) fn new(group: impl Hash + Display) -> Self {
        let mut name = Name::EMPTY;
        // If the user's `Display` fails, the name is what it has written so far.
        let _ = write!(Shortening(&mut name, false), "{group}");
        let key = Key::of(group);
        Self { key, name }
    }

    pub(crate) fn name(&self) -> &str {
        self.name.as_str()
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.name(), f)
    }
}

/// Writes a name, and remembers whether it has had to end it with an ellipsis.
struct Shortening<'a>(&'a mut Name, bool);

impl Write for Shortening<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let Self(name, is_cut) = self;
        if !*is_cut && !name.push(text) {
            let mut whole = String::from(name.as_str());
            whole.extend(text.chars().take(LONGEST_NAME));
            while whole.len() + ELLIPSIS.len_utf8() > LONGEST_NAME {
                whole.pop();
            }
            whole.push(ELLIPSIS);
            **name = Name::EMPTY;
            *is_cut = name.push(&whole);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_is_cut_between_characters_and_still_tells_groups_apart() {
        let fits = "a".repeat(LONGEST_NAME);
        assert_eq!(Group::new(&fits).name(), fits);
        let [one, other] = ["1", "2"].map(|end| Group::new("租".repeat(20) + end));
        assert_eq!(one.name(), "租".repeat(14) + "…");
        assert_eq!(one.name(), other.name());
        assert_ne!(one.key, other.key);
    }
}
