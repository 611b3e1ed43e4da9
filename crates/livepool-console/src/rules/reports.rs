//! Taking in an instance's report.

use livepool_messages::console::Role;
use livepool_messages::pool::Level;
use livepool_messages::report::{MAX_POOLS, Posted, Report, ReportAnswer};

use super::apps;
use super::context::Context;
use crate::clock;
use crate::error::{Error, Result};
use crate::store::instances::Instance;

const MOST_TASKS: usize = 16;
const LONGEST_TEXT: usize = 500;

pub async fn receive(cx: &Context, name: &str, text: String) -> Result<ReportAnswer> {
    let refuse = |cause| Error::Invalid(format!("this is not a report: {cause}"));
    let row = match Posted::parse(&text) {
        Ok(Posted::Report(report)) if is_within_limits(&report) => Some(row(name, &report)),
        Ok(Posted::Report(_)) => return Err(refuse("it lists too many pools or tasks".into())),
        Ok(Posted::Leaving(_)) => None,
        Err(error) => return Err(refuse(format!("column {} is wrong", error.column()))),
    };
    // An instance's token proves that its application exists, but a person may have misspelt the name.
    if cx.has(Role::Operator) && apps::get_or_new(cx, &mut *cx.read().await?).await?.revision == 0 {
        let mut db = cx.write().await?;
        apps::get_or_add(cx, &mut db).await?;
        db.commit().await?;
    }
    (cx.console.inbox).put(&cx.app, name, row.map(|row| (row, text)))?;
    let report_every_seconds = cx.console.report_every.as_secs_f64();
    Ok(ReportAnswer {
        report_every_seconds,
    })
}

fn is_within_limits(Report { pools, .. }: &Report) -> bool {
    pools.len() <= MAX_POOLS && pools.iter().all(|it| it.running.len() <= MOST_TASKS)
}

fn row(name: &str, report: &Report) -> Instance {
    let line = |text: &Option<String>| {
        let characters = text.as_deref().unwrap_or_default().chars();
        String::from_iter(characters.filter(|it| !it.is_control()).take(LONGEST_TEXT))
    };
    let troubled = (report.pools.iter()).filter(|it| it.health.level == Level::Trouble);
    Instance {
        name: name.into(),
        seen: clock::now(),
        follows: report.follows.into(),
        troubled: troubled.count() as i64,
        digest: line(&report.digest),
        error: line(&report.error),
    }
}
