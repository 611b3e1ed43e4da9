//! Settings, tasks and times as JSON.

use std::time::SystemTime;

use serde_json::Value;

use crate::settings::{self, Setting, Settings};

/// Each setting, spelled as in a document.
pub(crate) fn settings_json(settings: &Settings) -> Value {
    let field = |setting: &Setting| (setting.key(), setting_json(setting));
    settings.fields().iter().map(field).collect()
}

pub(crate) fn setting_json(setting: &Setting) -> Value {
    use settings::Value::{Capacity, Flag, Size};
    match setting.value() {
        Size(count) | Capacity(settings::Capacity::Bounded(count)) => count.into(),
        Flag(flag) => flag.into(),
        other => other.to_string().into(),
    }
}

pub(crate) fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string()
}

#[cfg(any(feature = "admin", feature = "alerts", feature = "console"))]
pub(crate) fn task_json(task: &crate::stats::RunningTask) -> Value {
    serde_json::json!({
        "name": task.name,
        "location": task.location.to_string(),
        "running_for_seconds": task.running_for.as_secs_f64(),
    })
}
