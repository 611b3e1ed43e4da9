//! The `toml` crate is the judge of what is valid, and of what it means.

use fastrand::Rng;
use toml::de::{DeTable, DeValue};

use super::{Budget, Field, Node, parse};

fn ours(fields: &[Field]) -> String {
    let shown = fields.iter().map(|field| {
        let value = match &field.value {
            Node::Text(text) => format!("{text:?}"),
            Node::List(items) => format!("[{}]", ours(items)),
            Node::Table(fields) => format!("{{{}}}", ours(fields)),
            Node::Null => unreachable!("TOML has no null"),
        };
        format!("{:?}={value},", field.key)
    });
    shown.collect()
}

fn theirs(key: &str, value: &DeValue<'_>) -> String {
    let quoted = |text: &dyn ToString| format!("{:?}", text.to_string());
    let value = match value {
        DeValue::String(text) => quoted(text),
        DeValue::Integer(it) => i128::from_str_radix(it.as_str(), it.radix())
            .map_or_else(|_| quoted(it), |number| quoted(&number)),
        DeValue::Float(number) => quoted(number),
        DeValue::Boolean(flag) => quoted(flag),
        DeValue::Datetime(time) => quoted(time),
        DeValue::Array(items) => {
            let items = items.iter().map(|it| theirs("", it.get_ref()));
            format!("[{}]", String::from_iter(items))
        }
        DeValue::Table(table) => format!("{{{}}}", their_table(table)),
    };
    format!("{key:?}={value},")
}

fn their_table(table: &DeTable<'_>) -> String {
    let fields = table.iter();
    (fields.map(|(key, value)| theirs(key.get_ref(), value.get_ref()))).collect()
}

fn pick(random: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[random.usize(..choices.len())]
}

/// There are few names, so that keys often meet.
fn key(random: &mut Rng) -> String {
    let names = ["a", "b", "c", "'a'", "\"\\u0062\"", "\"a.b\"", "1"];
    let dot = pick(random, &[".", ".", " . "]);
    Vec::from_iter((0..random.usize(1..4)).map(|_| pick(random, &names))).join(dot)
}

fn value(random: &mut Rng, depth: usize) -> String {
    #[rustfmt::skip]
    let scalars = [
        "1", "-1_000", "0xff", "1.50", "inf", "true", "'[x'", "\"\\t}\"", "'''\n[a]\n'''",
        "1979-05-27 07:32:00Z", "07:32",
    ];
    let comma = pick(random, &[",", ", ", ", # ]\n", "\r\n,"]);
    let items = 0..random.usize(..3);
    match random.usize(..if depth < 3 { 5 } else { 3 }) {
        3 => {
            let items = Vec::from_iter(items.map(|_| value(random, depth + 1)));
            format!("[{}]", items.join(comma))
        }
        4 => {
            let pairs = Vec::from_iter(items.map(|_| pair(random, depth + 1)));
            format!("{{{}}}", pairs.join(comma))
        }
        _ => pick(random, &scalars).into(),
    }
}

fn pair(random: &mut Rng, depth: usize) -> String {
    format!("{} = {}", key(random), value(random, depth))
}

fn document(random: &mut Rng) -> String {
    // Enough keys that the root's later ones are in its index.
    let filling = if random.u8(..8) == 0 { 15 } else { 0 };
    let mut text = String::from_iter((0..filling).map(|n| format!("k{n} = 1\n")));
    for _ in 0..random.usize(1..7) {
        text += &match random.u8(..6) {
            0 | 1 => format!("[{}]", key(random)),
            2 => format!("[[{}]]", key(random)),
            _ => pair(random, 0),
        };
        text += pick(random, &["\n", "\r\n", " # [\n\n"]);
    }
    if random.bool() {
        #[rustfmt::skip]
        let slips = ["", "[", "]", "{", "}", "=", ",", ".", "\"", "'", "\n", "\r", "#", "\u{1}", " ", "é", "9"];
        let at = random.usize(..text.len());
        text.replace_range(at..at + random.usize(..2), pick(random, &slips));
    }
    text
}

#[test]
fn the_toml_crate_reads_and_refuses_the_same_texts() {
    let (random, mut valid) = (&mut Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let text = document(random);
        let expected = DeTable::parse(&text).map(|it| their_table(it.get_ref()));
        let read = parse(&text, &Budget::default()).map(|it| ours(&it));
        assert_eq!(read.as_ref().ok(), expected.as_ref().ok(), "{text}");
        assert!(
            read.as_ref().err().is_none_or(|it| it.line.is_some()),
            "{text}"
        );
        valid += usize::from(read.is_ok());
    }
    assert!((5000..15_000).contains(&valid), "{valid}");
}
