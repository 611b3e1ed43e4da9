//! The fields of the form that changes a pool, as a JavaScript module.

use std::sync::LazyLock;

use crate::settings::{Setting, Settings, Value};

/// `page/settings.d.ts` describes it.
pub(super) static SETTINGS_JS: LazyLock<String> = LazyLock::new(|| {
    let mut settings = Settings::built_in().fields();
    // Operators most often come for the sizes, and next for the policies.
    settings.sort_by_key(|it| match it.value() {
        Value::Size(_) | Value::Capacity(_) => 0,
        Value::Rejection(_) | Value::Growth(_) => 1,
        _ => 2,
    });
    let fields = serde_json::Value::from_iter(settings.iter().map(field));
    format!("export const FIELDS = {fields};\n")
});

fn field(setting: &Setting) -> [serde_json::Value; 3] {
    let (declaration, choices) = (setting.declaration(), setting.value().choices());
    let hint = match choices.is_empty() {
        true => declaration.example.into(),
        false => choices.iter().map(ToString::to_string).collect(),
    };
    [setting.key().into(), declaration.label.into(), hint]
}
