//! The manual's picture of a pool that follows its load.

use crate::load::{Arrivals, Load};
use crate::record::Record;

/// Returns an SVG of the threads over time, against those that the arrivals keep busy.
pub fn plot(load: &Load, record: &Record) -> String {
    let place =
        |time: f64, threads: f64| (50.0 + time / load.seconds * 650.0, 230.0 - threads * 1.25);
    let line = |value: &dyn Fn(f64, usize) -> f64| {
        let points = record.sizes.iter().map(|it| place(it.0, value(it.0, it.1)));
        String::from_iter(points.map(|(x, y)| format!("{x:.0},{y:.0} ")))
    };
    let demand = line(&|time, _| match load.arrivals {
        Arrivals::Random(rate, curve) => rate * curve.at(time) * load.length,
        _ => 0.0,
    });
    let levels = [0, 40, 80, 120, 160].map(|threads| {
        let y = place(0.0, threads.into()).1;
        format!("<path d='M50 {y}H700' stroke='#ddd'/><text x='42' y='{y}' dy='4' text-anchor='end'>{threads}</text>\n")
    });
    let times = [0, 4, 8, 12, 16].map(|time| {
        let x = place(time.into(), 0.0).0;
        format!("<text x='{x:.0}' y='250' text-anchor='middle'>{time} s</text>\n")
    });
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 720 260' font-family='sans-serif' font-size='12'>\n\
         <rect width='720' height='260' fill='#fff'/>\n{}{}\
         <polyline points='{demand}' fill='none' stroke='#666' stroke-dasharray='4 3'/>\n\
         <polyline points='{}' fill='none' stroke='#2563eb' stroke-width='2'/>\n\
         <text x='50' y='16' fill='#2563eb'>threads</text><text x='120' y='16' fill='#666'>arrival rate × run time</text>\n</svg>\n",
        levels.concat(),
        times.concat(),
        line(&|_, threads| threads as f64)
    )
}
