//! The files that are built into the library.

use super::call::Call;
use super::reply::{Refusal, Reply};

macro_rules! assets {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("page/", $name)))),*] };
}

const ASSETS: &[(&str, &str)] = &assets![
    "alerts.js" "api.js" "app.js" "chart.js" "dialogs.js" "dom.js" "editor.js" "figures.js" "format.js"
    "history.js" "icon.svg" "listing.js" "memory.js" "overview.js" "pool.js" "preview.js"
    "shell.js" "start.js" "style.css"
];

/// `start.js` says why the page asks for its first files by a query.
pub(super) fn index(call: &Call<'_>) -> Result<Reply, Refusal> {
    let page = include_str!("page/index.html");
    (call.query.text("asset"))
        .map_or_else(|| Ok(Reply::new("text/html; charset=utf-8", page)), file)
}

pub(super) fn asset(call: &Call<'_>) -> Result<Reply, Refusal> {
    file(&call.name)
}

fn file(name: &str) -> Result<Reply, Refusal> {
    let found = asset_among(&[], name);
    let (content_type, content) = found.ok_or_else(|| Refusal::new(404, "no such file"))?;
    Ok(Reply::new(content_type, content))
}

/// Returns the media type and the content of one of the page's files, or of one of `more`.
pub(crate) fn asset_among(
    more: &[(&'static str, &'static str)],
    name: &str,
) -> Option<(&'static str, &'static str)> {
    let generated = [("settings.js", super::form::SETTINGS_JS.as_str())];
    let found = more
        .iter()
        .chain(ASSETS)
        .chain(&generated)
        .find(|(it, _)| *it == name);
    let (name, content) = found?;
    let content_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((content_type, *content))
}
