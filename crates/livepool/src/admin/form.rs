//! The fields of the form that changes each kind of member, as a JavaScript module.

use std::sync::LazyLock;

use crate::settings::{Kind, Setting, Settings, Value};

/// `page/settings.d.ts` describes it.
pub(super) static SETTINGS_JS: LazyLock<String> = LazyLock::new(|| {
    let forms = serde_json::Value::from_iter(Kind::ALL.map(|it| (it.to_string(), fields(it))));
    format!("export const FIELDS = {forms};\n")
});

fn fields(kind: Kind) -> serde_json::Value {
    let mut settings = Settings::built_in(kind).fields();
    // Operators most often come for the sizes, and next for the policies.
    settings.sort_by_key(|it| match it.value() {
        Value::Size(_) | Value::Capacity(_) => 0,
        Value::Rejection(_) | Value::Growth(_) => 1,
        _ => 2,
    });
    settings.iter().map(|it| field(it, kind)).collect()
}

fn field(setting: &Setting, kind: Kind) -> [serde_json::Value; 3] {
    let (declaration, choices) = (setting.declaration(), setting.value().choices(kind));
    let hint = match choices.is_empty() {
        true => declaration.example.into(),
        false => choices.iter().map(ToString::to_string).collect(),
    };
    [setting.key().into(), declaration.label.into(), hint]
}
