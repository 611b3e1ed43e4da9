use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};
use tempfile::TempDir;

use crate::process::Process;
use crate::support::becomes;

pub struct Database {
    pub url: String,
    pub server: Option<Process>,
    pub folder: TempDir,
}

impl Database {
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite://{}/数据 100%?.db", folder.path().display());
        let server = None;
        Self {
            url,
            server,
            folder,
        }
    }

    pub fn postgres() -> Self {
        let mut server = Process::new("postgres");
        let url = format!(
            "postgres://postgres:open-sesame@127.0.0.1:{}",
            server.port()
        );
        server.start(|_| run(&url, "SELECT 1").ok());
        let (server, folder) = (Some(server), TempDir::new().unwrap());
        Self {
            url,
            server,
            folder,
        }
    }

    /// The first column of each row, which must be text.
    pub fn run(&self, sql: &str) -> Vec<String> {
        let mut url = self.url.replace('%', "%25").replace('?', "%3F");
        if self.server.is_none() {
            // This creates the file if no replica has.
            url += "?mode=rwc";
        }
        run(&url, sql).unwrap()
    }

    /// Has a replica whose own rounds are far apart take one now. Returns once it has begun.
    pub fn begin_a_round(&self) {
        self.wait_for_a_round();
        self.run("UPDATE rounds SET began = 0");
        self.wait_for_a_round();
    }

    /// Makes the reports of the instances whose names are like the pattern 20 minutes older.
    pub fn age_reports(&self, pattern: &str) {
        self.run(&format!(
            "BEGIN; UPDATE rounds SET batch = batch + 1; UPDATE instances SET seen = seen - 20 * 60 * 1000, \
             batch = (SELECT batch FROM rounds) WHERE name LIKE '{pattern}'; COMMIT"
        ));
    }

    pub fn wait_for_a_round(&self) {
        let begun = "SELECT 'yes' FROM rounds WHERE began > 0";
        becomes(1, || self.run(begun).len());
    }
}

#[tokio::main(flavor = "current_thread")]
async fn run(url: &str, sql: &str) -> sqlx::Result<Vec<String>> {
    sqlx::any::install_default_drivers();
    let mut db = AnyConnection::connect(url).await?;
    let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut db).await?;
    db.close().await?;
    Ok(rows.iter().filter_map(|it| it.try_get(0).ok()).collect())
}
