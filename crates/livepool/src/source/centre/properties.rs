//! A document that a centre holds as one entry for each property.

use std::collections::BTreeMap;

/// Writes the entries as `.properties` text, in an order that does not depend on the server.
pub(super) fn render(entries: &BTreeMap<String, String>) -> Vec<u8> {
    if entries.is_empty() {
        return Vec::new();
    }
    // This first line identifies the syntax, since no other has `!` comments.
    let mut text = String::from("! properties\n");
    for (key, value) in entries {
        text += &format!("{}={}\n", escape(key, " \t=:#!"), escape(value.trim(), ""));
    }
    text.into_bytes()
}

fn escape(text: &str, special: &str) -> String {
    let escaped = text.chars().map(|it| match it {
        '\n' => "\\n".into(),
        '\r' => "\\r".into(),
        _ if it == '\\' || special.contains(it) => format!("\\{it}"),
        _ => it.to_string(),
    });
    escaped.collect()
}

#[cfg(any(feature = "etcd", feature = "zookeeper"))]
pub(super) fn text(bytes: Vec<u8>, what: &str) -> std::io::Result<String> {
    String::from_utf8(bytes).map_err(|_| std::io::Error::other(format!("{what} is not UTF-8")))
}
