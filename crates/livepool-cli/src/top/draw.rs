//! The screen of `top`.

use livepool_messages::admin::Worker;
use livepool_messages::pool::{Kind, Level, SettingValue};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Cell, Paragraph, Row, Sparkline, Table, Wrap};
use unicode_width::UnicodeWidthStr;

use super::state::{Detail, State};
use crate::replies::{Pool, Sample};
use crate::show::{
    HOLDER_HEADINGS, NO_WORKERS_REPORTED, POOL_HEADINGS, THREAD_HEADINGS, pool_row, thread_row,
};
use crate::text::{self, duration, plain, printable, rate};

const KEYS: [(&str, &str); 5] = [
    ("↑↓", "choose"),
    ("enter", "detail"),
    ("←→", "sort"),
    ("r", "reverse"),
    ("q", "quit"),
];
const MAX_CELL_WIDTH: usize = 24;
/// The columns that a narrow screen does without, the least missed first: core, threads, run time,
/// and then all but the name, the health, the queue and those who wait for room in it.
const SPARE_COLUMNS: [usize; 10] = [4, 3, 11, 12, 9, 10, 13, 8, 5, 2];
const MIN_TREND_WIDTH: usize = 10;

pub fn screen(frame: &mut Frame<'_>, state: &mut State) {
    let status = &state.reading.status;
    let source_error = status.source.as_ref().and_then(|it| it.error.as_deref());
    let problem = match &state.failure {
        Some(failure) => Some(format!(
            "Offline; this is from {}. {failure}",
            text::time(&status.time)
        )),
        None => source_error
            .map(|it| format!("The last good settings stay in force. {}", printable(it))),
    };
    let rows = [
        Length(1),
        Length(problem.as_ref().map_or(1, |it| {
            (it.width() / usize::from(frame.area().width.max(1)) + 2).min(4) as u16
        })),
        Fill(1),
        Length(1),
    ];
    let [title, banner, body, help] = Layout::vertical(rows).areas(frame.area());
    frame.render_widget(title_line(state), title);
    frame.render_widget(
        Paragraph::new(problem.unwrap_or_default())
            .red()
            .wrap(Wrap { trim: true }),
        banner,
    );
    let keys = KEYS
        .iter()
        .flat_map(|(key, job)| [key.bold(), format!(" {job}   ").dim()]);
    frame.render_widget(Line::from_iter(keys), help);

    let pools = state.pools();
    let position = state.position(&pools);
    let mut list = body;
    if let Some(pool) = pools.get(position).filter(|_| state.watched().is_some()) {
        let height = (pools.len() + 2).min(usize::from(body.height) / 4).max(2) as u16;
        let [top, rest] = Layout::vertical([Length(height), Fill(1)]).areas(body);
        let detail = state
            .reading
            .detail
            .as_ref()
            .filter(|it| pool.name == it.pool);
        draw_detail(frame, rest, pool, detail);
        list = top;
    }
    let shown = usize::from(list.height).saturating_sub(1).max(1);
    let offset = state
        .offset
        .clamp((position + 1).saturating_sub(shown), position);
    let visible = &pools[offset..pools.len().min(offset + shown)];
    draw_pools(frame, list, state, visible, position - offset);
    if state.failure.is_some() {
        frame.buffer_mut().set_style(body, Style::new().dim());
    }
    state.offset = offset;
}

fn title_line(state: &State) -> Line<'static> {
    let (status, pools) = (&state.reading.status, &state.reading.pools);
    let name = match (&status.service, status.instances) {
        (Some(service), _) => format!(
            "{} on {}",
            printable(service),
            plain(status.instance.as_ref())
        ),
        (None, Some(instances)) => {
            format!("{} on {instances} instances", plain(status.name.as_ref()))
        }
        (None, None) => state.url.clone(),
    };
    let troubled = pools
        .iter()
        .filter(|it| it.health.level == Level::Trouble)
        .count();
    let verdict = Span::from(format!("{troubled} of {} pools in trouble", pools.len()));
    let verdict = if troubled > 0 {
        verdict.red().bold()
    } else {
        verdict.green()
    };
    Line::from_iter([
        " livepool ".bold().white().on_blue(),
        format!("  {name}  ").into(),
        verdict,
    ])
}

fn draw_pools(frame: &mut Frame<'_>, area: Rect, state: &State, pools: &[&Pool], selected: usize) {
    let cells = Vec::from_iter(pools.iter().map(|pool| pool_row(pool)));
    let width = |column: usize| {
        let widest = cells
            .iter()
            .map(|row| row[column].width())
            .max()
            .unwrap_or(0);
        // The extra cell is for the sort's arrow.
        widest.max(POOL_HEADINGS[column].len()).min(MAX_CELL_WIDTH) + 1
    };
    let mut columns = Vec::from_iter(0..POOL_HEADINGS.len());
    let needed = |columns: &[usize]| columns.iter().map(|it| width(*it) + 1).sum::<usize>() + 2;
    for spare in SPARE_COLUMNS
        .into_iter()
        .filter(|it| *it != state.sorted_by)
    {
        let trend = if SPARE_COLUMNS[..3].contains(&spare) {
            MIN_TREND_WIDTH
        } else {
            0
        };
        if needed(&columns) + trend > area.width.into() {
            columns.retain(|it| *it != spare);
        }
    }
    let room = usize::from(area.width).saturating_sub(needed(&columns));
    let trend_width = if room < MIN_TREND_WIDTH { 0 } else { room };

    let aligned = |column: usize, text: String| match column {
        0 | 1 | 13 => Line::from(text),
        _ => Line::from(text).right_aligned(),
    };
    let heading = |&column: &usize| {
        let arrow = if state.is_reversed == (column == 0) {
            "▼"
        } else {
            "▲"
        };
        match column == state.sorted_by {
            true => Cell::new(aligned(column, format!("{}{arrow}", POOL_HEADINGS[column]))).cyan(),
            false => Cell::new(aligned(column, POOL_HEADINGS[column].into())),
        }
    };
    let rows = pools
        .iter()
        .zip(&cells)
        .enumerate()
        .map(|(index, (pool, cells))| {
            let cell = |&column: &usize| {
                let cell = Cell::new(aligned(column, text::fitted(&cells[column], width(column))));
                if column == 1 {
                    cell.fg(colour_of(pool))
                } else {
                    cell
                }
            };
            let pointer = Cell::new(if index == selected { "▶" } else { "" }).cyan();
            let trend = Cell::new(bars(&pool.trend.utilisation_percent, trend_width)).cyan();
            let row = Row::new(
                [pointer]
                    .into_iter()
                    .chain(columns.iter().map(cell))
                    .chain([trend]),
            );
            if index == selected { row.bold() } else { row }
        });
    let headings = [Cell::new("")]
        .into_iter()
        .chain(columns.iter().map(heading));
    let widths = [1]
        .into_iter()
        .chain(columns.iter().map(|it| width(*it)))
        .chain([trend_width]);
    let table = Table::new(rows, widths.map(|it| Length(it as u16)));
    frame.render_widget(
        table.header(Row::new(headings.chain([Cell::new("USE, 1 MIN")])).bold()),
        area,
    );
}

fn colour_of(pool: &Pool) -> Color {
    match pool.health.level {
        Level::Trouble => Color::Red,
        Level::Warning => Color::Yellow,
        Level::Ok => Color::Green,
        Level::Idle | Level::Stopped => Color::DarkGray,
    }
}

/// The latest percentages that fit, as a line of blocks.
fn bars(percentages: &[u64], width: usize) -> String {
    let latest = &percentages[percentages.len().saturating_sub(width)..];
    let bar =
        |it: &u64| ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][((*it as f64 * 0.08) as usize).min(7)];
    latest.iter().map(bar).collect()
}

fn frame_with(title: String) -> Block<'static> {
    let block = Block::bordered().border_type(BorderType::Rounded);
    block
        .border_style(Color::DarkGray)
        .title(Line::from(format!(" {title} ")).reset())
}

fn draw_detail(frame: &mut Frame<'_>, area: Rect, pool: &Pool, detail: Option<&Detail>) {
    let last_move = pool.sizing.as_ref().and_then(|it| it.last_move.as_ref());
    let last_move = last_move.map(|it| format!("Automatic limit {}", it.text));
    let notices = last_move.iter().chain(&pool.warnings);
    let notices = Vec::from_iter(notices.map(|it| Line::from(format!(" {}", printable(it)))));
    let [top, area] = Layout::vertical([Length(notices.len() as u16), Fill(1)]).areas(area);
    frame.render_widget(Paragraph::new(notices).yellow(), top);
    let [charts, lower] =
        Layout::vertical([Fill(1), Length(14.min(area.height * 2 / 3))]).areas(area);
    draw_charts(frame, charts, pool, detail.map_or(&[], |it| &it.samples));

    let [left, right] =
        Layout::horizontal([Length(if area.width < 100 { 40 } else { 46 }), Fill(1)]).areas(lower);
    let mut settings = Vec::from_iter(&pool.settings);
    // The sizes come first, for a screen that has no room for all.
    settings
        .sort_by_key(|(key, _)| !key.ends_with("_size") as u8 + !key.ends_with("_capacity") as u8);
    let settings = settings.into_iter().map(|(key, value)| {
        let layer = Cell::new(plain(pool.layers.get(key)));
        let layer = if pool.layers.get(key).is_some_and(|it| it == "override") {
            layer.yellow()
        } else {
            layer.dim()
        };
        Row::new([
            Cell::new(printable(key)),
            Cell::new(text::setting(key, &value.to_string())),
            layer,
        ])
    });
    let settings = Table::new(settings, [Length(19), Fill(1), Length(8)]);
    frame.render_widget(
        settings.block(frame_with(format!("Settings of {}", printable(&pool.name)))),
        left,
    );

    let height = Some(pool.groups.len())
        .filter(|it| *it > 0)
        .map_or(0, |it| it as u16 + 3);
    let [groups, right] = Layout::vertical([Length(height), Fill(1)]).areas(right);
    draw_groups(frame, groups, pool);
    draw_workers(frame, right, pool, detail.map_or(&[], |it| &it.workers));
}

fn draw_groups(frame: &mut Frame<'_>, area: Rect, pool: &Pool) {
    let name_width = usize::from(area.width).saturating_sub(2 + 3 * 9);
    let rows = pool.groups.iter().map(|group| {
        Row::new([
            text::fitted(&printable(&group.name), name_width),
            text::amount(Some(group.in_use), pool.is_in_bytes()),
            text::amount(Some(group.queued), false),
            text::amount(Some(group.waiting), false),
        ])
    });
    let table = Table::new(rows, [Fill(1), Length(8), Length(8), Length(8)]);
    let table = table.header(Row::new(["GROUP", "IN USE", "QUEUED", "WAITING"]).bold());
    frame.render_widget(table.block(frame_with("Busiest groups".into())), area);
}

fn draw_workers(frame: &mut Frame<'_>, area: Rect, pool: &Pool, workers: &[Worker]) {
    let (title, headings) = match pool.kind {
        Kind::Threads => ("Threads", THREAD_HEADINGS),
        Kind::Limit => ("Holders", HOLDER_HEADINGS),
        Kind::External => {
            let note = Paragraph::new(NO_WORKERS_REPORTED).wrap(Wrap { trim: true });
            return frame.render_widget(note.block(frame_with("Holders".into())), area);
        }
    };
    // Only a wide screen shows where a task was submitted.
    let room = usize::from(area.width).saturating_sub(2 + 12);
    let widths = if room < 50 {
        [room / 3, 11, (room - room / 3).saturating_sub(1), 0]
    } else {
        [room / 5, 11, room * 2 / 5, room * 2 / 5 - 2]
    };
    let rows = workers.iter().take(area.height.into()).map(|worker| {
        let mut cells = thread_row(worker);
        if pool.kind == Kind::Limit {
            // On the console, the first cell has the holder's instance.
            let weight = text::amount(worker.task.as_ref().map(|it| it.weight), pool.is_in_bytes());
            cells[0] = format!("{weight} {}", cells[0]);
        }
        // There is room for only the file's name and the line.
        cells[3] = cells[3]
            .rsplit(['/', '\\'])
            .next()
            .unwrap_or_default()
            .into();
        Row::new(
            cells
                .iter()
                .zip(widths)
                .map(|(cell, width)| text::fitted(cell, width)),
        )
    });
    let tasks =
        Table::new(rows, widths.map(|it| Length(it as u16))).header(Row::new(headings).bold());
    frame.render_widget(
        tasks.block(frame_with(format!("{title}: {}", workers.len()))),
        area,
    );
}

fn draw_charts(frame: &mut Frame<'_>, area: Rect, pool: &Pool, samples: &[Sample]) {
    type Read = fn(&Sample) -> Option<f64>;
    type Format<'a> = &'a dyn Fn(Option<f64>) -> String;
    type Chart<'a> = (&'a str, Read, Format<'a>, Option<u64>, Color);
    let amount = |it: Option<f64>| text::amount(it.map(|it| it as u64), pool.is_in_bytes());
    let count = |it: Option<f64>| text::amount(it.map(|it| it as u64), false);
    let capacity = pool.queue_capacity().and_then(SettingValue::count);
    let in_use = match pool.kind {
        Kind::Threads => "Active threads",
        Kind::Limit => "Permits in use",
        Kind::External => "In use",
    };
    let failures: Chart<'_> = (
        "Failed/s",
        |it| it.rates.failed_rate,
        &rate,
        None,
        Color::Red,
    );
    #[rustfmt::skip]
    let mut charts: Vec<Chart<'_>> = vec![
        (in_use, |it| Some(it.load.in_use()? as f64), &amount, pool.max_size(), Color::Cyan),
        ("Queued", |it| Some(it.load.queued? as f64), &count, capacity, Color::Cyan),
        match pool.kind {
            Kind::Limit => failures,
            _ => ("Waiting for room", |it| Some(it.load.waiting? as f64), &count, None, Color::Red),
        },
        ("Wait p99", |it| Some(it.rates.wait_seconds?.p99), &duration, None, Color::Yellow),
        ("Completed/s", |it| it.rates.completed_rate, &rate, None, Color::Green),
        ("Rejected/s", |it| it.rates.rejected_rate, &rate, None, Color::Red),
        ("Run p99", |it| Some(it.rates.run_seconds?.p99), &duration, None, Color::Yellow),
    ];
    let has_failures = samples.iter().any(|it| it.rates.failed_rate > Some(0.0));
    if pool.kind == Kind::Threads && has_failures {
        charts.insert(3, failures);
    }
    let areas = match pool.kind {
        // It reports nothing for the other charts.
        Kind::External => Layout::horizontal([Fill(1); 2]).split(area).to_vec(),
        _ => {
            let [upper, lower] = Layout::vertical([Fill(1); 2]).areas(area);
            let upper = Layout::horizontal(vec![Fill(1); charts.len() - 4]).split(upper);
            [upper, Layout::horizontal([Fill(1); 4]).split(lower)].concat()
        }
    };
    for ((name, read, format, limit, colour), area) in charts.into_iter().zip(areas) {
        let latest = &samples[samples
            .len()
            .saturating_sub(area.width.saturating_sub(2).into())..];
        let (values, limit) = (latest.iter().map(read), limit.map(|it| it as f64));
        let highest = (values.clone().flatten()).fold(limit.unwrap_or(0.0), f64::max);
        let of = limit.map_or(String::new(), |it| format!(" of {}", format(Some(it))));
        let now = latest.last().map_or("-".into(), |it| format(read(it)));
        let title = format!("{name}: {now}{of}");
        let levels = values.map(|it| (it.unwrap_or(0.0) / highest * 1000.0) as u64);
        let chart = Sparkline::default().data(levels).max(1000).fg(colour);
        frame.render_widget(chart.block(frame_with(title)), area);
    }
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;
    use ratatui::crossterm::event::KeyCode;
    use serde_json::{Value, from_value, json};

    use super::super::state::Reading;
    use super::*;
    use crate::client::Failure;

    fn state() -> State {
        let pool = |n: u64| {
            json!({
                "name": format!("p{n:02}\u{1b}[2J"),
                "health": if n == 7 { json!({"level": "trouble", "reason": "stalled"}) } else { json!({"level": "ok", "reason": null}) },
                "stats": {"active": n % 13, "threads": 13, "thread_limit": 13, "queued": 0, "waiting": if n == 30 { 4900 } else { 0 }},
                "settings": {"core_size": 1, "max_size": 13, "queue_capacity": "unbounded"},
                "layers": {"max_size": "override"},
                "groups": [{"name": "acme\u{7}", "in_use": 3, "queued": 512, "waiting": 0}],
                "trend": {"utilisation_percent": [0, 50, 100], "completed_rate": []},
            })
        };
        let detail = Detail {
            pool: "p07\u{1b}[2J".into(),
            samples: from_value(json!([{
                "active": 7, "threads": 13, "thread_limit": null, "queued": 0, "waiting": 12, "busy_threads": 7, "utilisation": 0.5,
                "submitted_rate": 0, "completed_rate": 0, "rejected_rate": 0, "expired_rate": 0,
                "wait_seconds": {"mean": 0.1, "p50": 0.1, "p95": 0.2, "p99": 0.25}, "run_seconds": null,
            }])).unwrap(),
            workers: from_value(json!([
                {"thread": "t-1", "task": {"name": "invoice", "location": "a.rs:1:1", "running_for_seconds": 90}},
            ])).unwrap(),
        };
        let reading = Reading {
            status: from_value(json!({"service": "orders", "instance": "web-1", "time": ""}))
                .unwrap(),
            pools: from_value((0..50).map(pool).collect()).unwrap(),
            detail: Some(detail),
        };
        State::new(String::new(), reading)
    }

    fn shown(state: &mut State, keys: &[KeyCode], (width, height): (u16, u16)) -> String {
        keys.iter()
            .for_each(|key| assert!(state.press((*key).into()).is_continue()));
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| screen(frame, state)).unwrap();
        terminal.backend().to_string()
    }

    fn chosen(screen: &str) -> &str {
        &screen.split_once("▶ ").unwrap().1[..3]
    }

    #[test]
    fn trouble_comes_first_and_keys_sort_scroll_and_open_a_pool() {
        let (mut state, size) = (state(), (120, 30));
        let screen = shown(&mut state, &[KeyCode::Enter], size);
        for part in [
            "1 of 50 pools in trouble",
            "▶ p07\\u{1b}[2J",
            "▁▅█",
            "Active threads: 7 of 13",
            "Waiting for room: 12",
            "Wait p99: 250ms",
            "invoice",
            "acme\\u{7}",
            " 512 ",
            "override",
        ] {
            assert!(screen.contains(part), "no {part} in\n{screen}");
        }
        let by_active = [KeyCode::Esc, KeyCode::Right, KeyCode::Home];
        assert_eq!(chosen(&shown(&mut state, &by_active, size)), "p12");
        assert_eq!(chosen(&shown(&mut state, &[KeyCode::End], size)), "p39");
        assert_eq!(
            chosen(&shown(&mut state, &[KeyCode::Char('r')], size)),
            "p39"
        );
        assert!(state.press(KeyCode::Esc.into()).is_break());
    }

    #[test]
    fn a_narrow_screen_keeps_the_submitters_that_wait_and_sorts_by_them() {
        let mut state = state();
        assert!(shown(&mut state, &[], (60, 60)).contains(" 4900"));
        let screen = shown(&mut state, &[KeyCode::Right; 6], (60, 60));
        assert!(screen.contains("WAITING▼"), "{screen}");
        assert_eq!(chosen(&screen), "p30");
    }

    /// The screen of one pool's detail. `load` is both its statistics and its only sample.
    fn detail_of(kind: &str, max_size: Value, load: Value, workers: Value) -> String {
        let mut sample = json!({
            "threads": null, "active": null, "thread_limit": null, "queued": null,
            "busy_threads": null, "utilisation": null, "submitted_rate": null, "completed_rate": null,
            "rejected_rate": null, "expired_rate": null, "wait_seconds": null, "run_seconds": null,
        });
        (load.as_object().unwrap().iter()).for_each(|(key, it)| sample[key] = it.clone());
        let mut state = state();
        state.reading.pools = from_value(json!([{
            "name": "a", "kind": kind, "health": {"level": "ok", "reason": null}, "stats": sample,
            "settings": {"max_size": max_size}, "layers": {}, "warnings": ["mind this"],
            "trend": {"utilisation_percent": [], "completed_rate": []},
        }]))
        .unwrap();
        state.reading.detail = Some(Detail {
            pool: "a".into(),
            samples: vec![from_value(sample).unwrap()],
            workers: from_value(workers).unwrap(),
        });
        shown(&mut state, &[KeyCode::Enter], (120, 30))
    }

    #[test]
    fn a_limit_shows_its_holders_and_an_external_pool_what_is_unknown() {
        let task = json!({"name": "photo", "location": "a.rs:1:1", "running_for_seconds": 90, "weight": 3 << 19});
        let load = json!({"in_use": 3 << 19, "queued": 0, "failed_rate": 4});
        let holders = json!([{"thread": "", "task": task}]);
        let limit = detail_of("limit", json!(512 << 20), load, holders);
        let external = detail_of("external", json!("unknown"), json!({}), json!([]));
        for (screen, parts) in [
            (
                limit,
                [
                    "Permits in use: 1.5MiB of 512MiB",
                    "Failed/s: 4",
                    "│1.5MiB ",
                    "HELD FOR",
                ],
            ),
            (
                external,
                ["In use: ? ", "Queued: ? ", "mind this", "does not report"],
            ),
        ] {
            assert!(parts.iter().all(|it| screen.contains(it)), "{screen}");
            assert!(!screen.contains("Threads"), "{screen}");
        }
    }

    #[test]
    fn a_thread_pool_has_a_chart_of_failures_once_it_has_any() {
        let screen = |rate| detail_of("threads", json!(4), json!({"failed_rate": rate}), json!([]));
        assert!(screen(4).contains("Failed/s: 4") && screen(4).contains("Run p99"));
        assert!(!screen(0).contains("Failed/s"));
    }

    #[test]
    fn it_says_when_it_is_offline_and_fits_any_screen() {
        let mut state = state();
        state.take(Err(Failure::new("no answer")));
        assert!(shown(&mut state, &[KeyCode::End, KeyCode::Enter], (80, 24)).contains("Offline"));
        for size in [(1, 1), (20, 4), (500, 200)] {
            assert_eq!(
                shown(&mut state, &[], size).lines().count(),
                usize::from(size.1)
            );
        }
        state.reading.pools.clear();
        assert!(shown(&mut state, &[KeyCode::Down], (80, 24)).contains("0 of 0 pools"));
    }
}
