//! Reading a size such as `2 * cpus + 1`. An error completes a sentence that starts with the text.

use crate::settings::ByCpus;

const CPUS: &str = "cpus";
const OPERATORS: [char; 6] = ['+', '-', '*', '/', '(', ')'];
/// This also bounds how deep the parentheses go.
const LONGEST: usize = 64;
const MALFORMED: &str =
    "is not a size by CPUs, such as \"cpus\", \"2 * cpus + 1\" or \"0.5 * cpus\"";
const OVERFLOW: &str = "has a number that is too large or too precise";

/// Whether the text tries to be an expression. One that says `cpu` gets this reader's advice too.
pub(super) fn is_meant(text: &str) -> bool {
    (text.as_bytes().windows(3)).any(|it| it.eq_ignore_ascii_case(b"cpu"))
}

/// `whole_number` reads each number that has no point, which for a limit may have a unit.
pub(super) fn read(
    key: &'static str,
    text: &str,
    whole_number: &dyn Fn(&str) -> Result<usize, String>,
) -> Result<ByCpus, String> {
    let tokens = Vec::from_iter(tokens(text).take(LONGEST + 1));
    if tokens.iter().map(|it| it.len()).sum::<usize>() > LONGEST {
        return Err(format!("is over the limit of {LONGEST} characters"));
    }
    let mut parser = Parser {
        rest: &tokens,
        whole_number,
    };
    let Linear([per_cpu, offset, divisor]) = parser.sum()?;
    if !parser.rest.is_empty() {
        return Err(MALFORMED.into());
    } else if per_cpu <= 0 {
        return Err("does not grow with the CPUs".into());
    }
    Ok(ByCpus {
        key,
        text: tokens.join(" ").replace("( ", "(").replace(" )", ")"),
        per_cpu,
        offset,
        divisor,
    })
}

fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split_whitespace();
    let pieces = pieces.flat_map(|it| it.split_inclusive(OPERATORS));
    let tokens = pieces.flat_map(|it| {
        let word = it.trim_end_matches(OPERATORS);
        [word, &it[word.len()..]]
    });
    let folded = tokens.map(|it| match it.eq_ignore_ascii_case(CPUS) {
        true => CPUS,
        false => it,
    });
    folded.filter(|it| !it.is_empty())
}

/// `[a, b, d]` stands for `(a * cpus + b) / d`, in lowest terms and with `d` above zero.
#[derive(Clone, Copy)]
struct Linear([i64; 3]);

impl Linear {
    fn new(parts: [i128; 3]) -> Result<Self, &'static str> {
        let common = parts.into_iter().fold(0, |mut a, mut b| {
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a.abs()
        });
        let reduced = parts.map(|it| i64::try_from(it / common * parts[2].signum()));
        let [a, b, d] = reduced.map(|it| it.or(Err(OVERFLOW)));
        Ok(Self([a?, b?, d?]))
    }

    fn combine(self, operator: &str, other: Self) -> Result<Self, &'static str> {
        let ([a, b, d], [x, y, z]) = (self.0.map(i128::from), other.0.map(i128::from));
        Self::new(match operator {
            "+" => [a * z + x * d, b * z + y * d, d * z],
            "-" => [a * z - x * d, b * z - y * d, d * z],
            "*" if a == 0 || x == 0 => [a * y + x * b, b * y, d * z],
            "*" => return Err("multiplies the CPUs by themselves"),
            _ if x != 0 => return Err("divides by the CPUs"),
            _ if y == 0 => return Err("divides by zero"),
            _ => [a * z, b * z, d * y],
        })
    }
}

struct Parser<'a> {
    rest: &'a [&'a str],
    whole_number: &'a dyn Fn(&str) -> Result<usize, String>,
}

impl<'a> Parser<'a> {
    fn take(&mut self, is_wanted: impl Fn(&str) -> bool) -> Option<&'a str> {
        let (first, rest) = self.rest.split_first().filter(|(it, _)| is_wanted(it))?;
        self.rest = rest;
        Some(first)
    }

    fn sum(&mut self) -> Result<Linear, String> {
        let mut sum = self.product()?;
        while let Some(operator) = self.take(|it| matches!(it, "+" | "-")) {
            sum = sum.combine(operator, self.product()?)?;
        }
        Ok(sum)
    }

    fn product(&mut self) -> Result<Linear, String> {
        let mut product = self.factor()?;
        while let Some(operator) = self.take(|it| matches!(it, "*" | "/")) {
            product = product.combine(operator, self.factor()?)?;
        }
        Ok(product)
    }

    fn factor(&mut self) -> Result<Linear, String> {
        match self.take(|_| true).ok_or(MALFORMED)? {
            CPUS => Ok(Linear([1, 0, 1])),
            "(" => {
                let inner = self.sum()?;
                self.take(|it| it == ")").ok_or(MALFORMED)?;
                Ok(inner)
            }
            number => {
                let is_unit =
                    |it: &str| it != CPUS && it.bytes().all(|it| it.is_ascii_alphabetic());
                let unit = self.take(is_unit).unwrap_or_default();
                Ok(self.number(&[number, unit].concat())?)
            }
        }
    }

    fn number(&self, text: &str) -> Result<Linear, &'static str> {
        let Some((whole, fraction)) = text.split_once('.') else {
            let number = (self.whole_number)(text).or(Err(MALFORMED))?;
            return Linear::new([0, number as i128, 1]);
        };
        let digits = [whole, fraction].concat();
        if fraction.is_empty() || !digits.bytes().all(|it| it.is_ascii_digit()) {
            return Err(MALFORMED);
        } else if fraction.len() == 3 && !whole.trim_start_matches('0').is_empty() {
            return Err("is ambiguous: to some readers that point separates thousands");
        }
        let scale = 10_i128.checked_pow(fraction.len() as u32).ok_or(OVERFLOW)?;
        Linear::new([0, digits.parse().or(Err(OVERFLOW))?, scale])
    }
}

#[cfg(test)]
mod tests {
    use crate::config::value::count;

    #[test]
    fn a_size_is_exact_rounded_up_and_at_least_one() {
        for (text, cpus, size) in [
            ("0.1 * cpus", 30, 3),
            ("0.1 * cpus", 31, 4),
            ("1.1*CPUS", 10, 11),
            ("cpus / 3 * 3", 7, 7),
            ("1 + cpus * 2", 4, 9),
            ("(cpus + 1) / 2", 4, 3),
            ("cpus - 1 - 1", 8, 6),
            ("cpus - 4", 2, 1),
            ("cpus / .5", 3, 6),
        ] {
            let read = super::read("max_size", text, &count).unwrap();
            assert_eq!(read.size_on(cpus), size, "{text}");
        }
    }
}
