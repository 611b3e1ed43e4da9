//! The outcomes as three charts.

use super::{LOADS, Outcome, Way, name};

const STYLES: [&str; 4] = [
    "stroke='#dc2626'",
    "stroke='#d97706' stroke-dasharray='6 3'",
    "stroke='#059669' stroke-width='5' opacity='.5'",
    "stroke='#2563eb'",
];

type Series = [(Way, Vec<Outcome>)];

pub fn svg(series: &Series) -> String {
    let memory = series
        .iter()
        .flat_map(|it| &it.1)
        .map(|it| it.memory)
        .fold(0.0, f64::max);
    let charts = [
        chart(
            series,
            0.0,
            ("Answers in time, % of capacity", 100.0),
            |it| it.goodput * 100.0,
        ),
        chart(series, 300.0, ("Their p99, ms", 200.0), |it| it.p99),
        chart(
            series,
            600.0,
            ("Peak memory, MiB", (memory / 20.0).ceil() * 20.0),
            |it| it.memory,
        ),
    ];
    let key = series
        .iter()
        .zip(STYLES)
        .enumerate()
        .map(|(index, ((way, _), style))| {
            let x = 45 + 200 * index;
            format!(
                "<path d='M{x} 276h24' {style}/><text x='{}' y='280'>{}</text>\n",
                x + 30,
                name(*way)
            )
        });
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 900 295' font-family='sans-serif' font-size='12' stroke-width='2'>\n\
         <rect width='900' height='295' fill='#fff'/>\n{}{}</svg>\n",
        charts.concat(),
        String::from_iter(key)
    )
}

fn chart(
    series: &Series,
    left: f64,
    (title, top): (&str, f64),
    value: fn(&Outcome) -> f64,
) -> String {
    let x = |load: f64| left + 45.0 + (load - 0.5) * 92.0;
    let y = |value: f64| 215.0 - value / top * 175.0;
    let mut chart = format!(
        "<text x='{}' y='22' font-weight='bold'>{title}</text><text x='{}' y='252' text-anchor='middle'>load, times the capacity</text>\n",
        x(0.5),
        x(1.75)
    );
    for level in (0..=4).map(|it| top * f64::from(it) / 4.0) {
        let (start, y) = (x(0.5), y(level));
        chart += &format!(
            "<path d='M{start} {y}h230' stroke='#ddd' stroke-width='1'/><text x='{start}' dx='-6' y='{y}' dy='4' text-anchor='end'>{level}</text>\n"
        );
    }
    for load in [0.5, 1.0, 2.0, 3.0] {
        chart += &format!(
            "<text x='{}' y='234' text-anchor='middle'>{load}</text>\n",
            x(load)
        );
    }
    for ((_, outcomes), style) in series.iter().zip(STYLES) {
        let points = LOADS
            .iter()
            .zip(outcomes.iter().map(value))
            .filter(|it| it.1.is_finite());
        let points =
            String::from_iter(points.map(|(&load, it)| format!("{:.0},{:.0} ", x(load), y(it))));
        chart += &format!("<polyline points='{points}' fill='none' {style}/>\n");
    }
    chart
}
