//! Seeded property tests.

use fastrand::Rng;
use livepool::{Document, Settings};
use serde_json::{Map, Value, json};

use crate::{dynamic_tp, hippo4j, native, parse};

type Choices = &'static [(&'static str, &'static [&'static str])];

#[rustfmt::skip]
const NATIVE: Choices = &[
    ("core_size", &["0", "3", "${UNSET_A:2}"]),
    ("max_size", &["3", "65535"]),
    ("keep_alive", &["0s", "1ns", "1.5s", "400days 3us", "3years"]),
    ("allow_core_timeout", &["true", "off"]),
    ("queue_capacity", &["0", "4294967296", "18446744073709551615", "Unbounded"]),
    ("rejection", &["abort", "CallerRuns", "run-oldest", "BLOCK"]),
    ("growth", &["eager", "queue first"]),
    ("queue_timeout", &["none", "1h1ms"]),
    ("run_timeout", &["off", "${UNSET_A:5}s"]),
    ("stop_on_run_timeout", &["true", "false"]),
    ("max_waiting", &["0", "18446744073709551615", "Unbounded", "${UNSET_A:7}", "(cpus+1)/2"]),
    ("group_max_size", &["none", "2", "0.5 * CPUS"]),
    ("nice", &["none", "-20", "+5"]),
];

#[rustfmt::skip]
const DYNAMIC_TP: Choices = &[
    ("executorType", &["common", "eager", "ordered", "priority", "scheduled"]),
    ("corePoolSize", &["0", "3", "${UNSET_A:2}"]),
    ("maximumPoolSize", &["3", "500"]),
    ("keepAliveTime", &["0", "7", "9223372036854775807", "${UNSET_A:5}"]),
    ("unit", &["NANOSECONDS", "microseconds", "MINUTES", "DAYS"]),
    ("allowCoreThreadTimeOut", &["1", "no", "${UNSET_A:1}"]),
    ("queueType", &["SynchronousQueue", "ArrayBlockingQueue", "DelayQueue"]),
    ("queueCapacity", &["1", "${UNSET_A:2147483647}", "${UNSET_A:}"]),
    ("rejectedHandlerType", &["DiscardPolicy", "OwnPolicy", "${UNSET_A:CallerRunsPolicy}"]),
    ("runTimeout", &["-1", "${UNSET_A:0}", "1500"]),
    ("tryInterrupt", &["true", "false"]),
];

fn table(random: &mut Rng, choices: Choices) -> Value {
    let mut table = Map::new();
    for (key, values) in choices {
        if random.u8(..3) == 0 {
            table.insert((*key).into(), json!(random.choice(*values)));
        }
    }
    table.into()
}

fn name(random: &mut Rng, number: usize) -> String {
    let parts = [
        "a", ".", " ", "\"", "'", "\\", "\n", "\u{1b}", "\0", "池", "#", "]", "${A}",
    ];
    let odd = String::from_iter((0..3).map(|_| *random.choice(&parts).unwrap()));
    format!("p{odd}{number}")
}

fn settings(document: &Document) -> Vec<(&str, &Settings)> {
    document.pools().collect()
}

#[test]
fn convert_then_read_gives_the_same_settings() {
    let (random, mut valid) = (&mut Rng::with_seed(1), 0);
    for round in 0..1000 {
        let numbers = 0..random.usize(..4);
        let text = if round % 2 == 0 {
            let pools = Map::from_iter(numbers.map(|n| (name(random, n), table(random, NATIVE))));
            json!({"pools": pools, "defaults": table(random, NATIVE)})
        } else {
            let pools = Vec::from_iter(numbers.map(|n| {
                let mut pool = table(random, DYNAMIC_TP);
                pool["threadPoolName"] = name(random, n).into();
                pool
            }));
            json!({"executors": pools, "globalExecutorProps": table(random, DYNAMIC_TP)})
        };
        if let Ok(document) = Document::parse("a.json", text.to_string()) {
            let converted = parse("a.toml", document.to_toml());
            assert_eq!(settings(&converted), settings(&document), "{text}");
            valid += 1;
        }
    }
    assert!(valid > 800, "{valid}");
}

#[test]
fn no_text_makes_a_reader_panic_or_print_a_control_character() {
    let samples = [
        &native::SAMPLES[..],
        &dynamic_tp::SAMPLES,
        &hippo4j::SAMPLES,
    ]
    .concat();
    #[rustfmt::skip]
    let pieces = [
        "${", "}", "{", "[", "]", ":", "=", "\\", "\\u", "\"", "'", "&a ", "*a", "<<: ", "- ", "? ", "!", "@",
        "\n", "\r", "\t", "\n---\n", "#", ".", "-1", "99999999999999999999", "\u{1b}", "\u{85}", "é", "：",
    ];
    let (mut random, mut read) = (Rng::with_seed(1), 0);
    for _ in 0..10_000 {
        let (name, sample) = *random.choice(&samples).unwrap();
        let mut text = Vec::from_iter(sample.chars());
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..=text.len());
            let end = text.len().min(at + random.usize(..6));
            text.splice(at..end, random.choice(pieces).unwrap().chars());
        }
        let name = if random.u8(..4) == 0 {
            "no-extension"
        } else {
            name
        };
        let messages = match Document::parse(name, String::from_iter(&text)) {
            Ok(document) => {
                read += 1;
                assert_eq!(
                    settings(&parse("a.toml", document.to_toml())),
                    settings(&document)
                );
                document.warnings().concat()
            }
            Err(error) => format!("{error} {}", format!("{error:#}").replace('\n', "")),
        };
        assert!(!messages.contains(char::is_control), "{messages:?}");
    }
    assert!((500..9500).contains(&read), "{read}");
}
