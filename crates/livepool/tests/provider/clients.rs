//! Each way in which livepool speaks TLS. The program in `scripts/host` uses them too.

use livepool::Document;

pub const CLIENTS: [&str; 4] = ["consul", "zookeeper", "webhook", "email"];

/// Connects to a server on loopback that hangs up after the handshake, and returns the error.
pub fn connect(client: &str, port: u16, ca: &str) -> String {
    let keys = match client {
        "webhook" => format!("url = 'https://127.0.0.1:{port}'"),
        "email" => format!(
            "host = '127.0.0.1'\nport = {port}\ntls = 'implicit'\n\
             from = 'pools@example.com'\nto = ['ops@example.com']"
        ),
        centre => {
            let url = format!("{centre}://127.0.0.1:{port}/pools?ca={ca}");
            return Document::load(url).unwrap_err().to_string();
        }
    };
    let text = format!("[alerts.channels.ops]\nkind = '{client}'\nca = '{ca}'\n{keys}");
    let mut outcomes = Document::parse("a.toml", text).unwrap().send_test_alert();
    outcomes.remove(0).1.unwrap_err().to_string()
}
