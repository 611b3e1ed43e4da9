//! Settings, tasks and times as messages have them.

use std::time::SystemTime;

use livepool_messages::pool::{self, SettingValue};

use crate::settings::{Capacity, Kind, Setting, Settings, UNKNOWN_SIZE, Value};

/// Returns each setting, spelled as in a document.
pub(crate) fn settings_json(settings: &Settings) -> pool::Settings {
    let field = |setting: &Setting| (setting.key().into(), setting_json(setting));
    settings.fields().iter().map(field).collect()
}

pub(crate) fn setting_json(setting: &Setting) -> SettingValue {
    match setting.value() {
        unknown @ Value::Size(UNKNOWN_SIZE) => SettingValue::Text(unknown.to_string()),
        Value::Size(count)
        | Value::OptionalSize(Some(count))
        | Value::Capacity(Capacity::Bounded(count)) => (count as u64).into(),
        Value::Nice(Some(nice)) => SettingValue::Number(nice.into()),
        Value::Flag(flag) => SettingValue::Flag(flag),
        other => SettingValue::Text(other.to_string()),
    }
}

pub(crate) fn kind_json(kind: Kind) -> pool::Kind {
    match kind {
        Kind::Threads => pool::Kind::Threads,
        Kind::Limit => pool::Kind::Limit,
        Kind::External => pool::Kind::External,
    }
}

pub(crate) fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string()
}

#[cfg(any(feature = "admin", feature = "alerts", feature = "console"))]
pub(crate) fn task_json(task: &crate::stats::RunningTask) -> pool::RunningTask {
    pool::RunningTask {
        name: task.name.as_deref().map(String::from),
        location: task.location.to_string(),
        running_for_seconds: task.running_for.as_secs_f64(),
        weight: task.weight as u64,
    }
}
