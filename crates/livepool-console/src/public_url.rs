//! The address at which people reach the console, if a proxy makes that differ from its own.

use url::Url;

#[derive(Clone)]
pub struct PublicUrl(Url);

impl PublicUrl {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut url = Url::parse(text).map_err(|error| error.to_string())?;
        let has_login = !url.username().is_empty() || url.password().is_some();
        if !matches!(url.scheme(), "http" | "https")
            || has_login
            || url.query().or(url.fragment()).is_some()
        {
            return Err("expected an address such as https://example.com/livepool".into());
        }
        let prefix = url.path().trim_end_matches('/').to_owned();
        let is_plain = |it: u8| it.is_ascii_alphanumeric() || b"/-._~".contains(&it);
        if !prefix.bytes().all(is_plain) || prefix.contains("//") {
            return Err(
                "its path may have only letters, digits and - . _ ~ between slashes".into(),
            );
        }
        url.set_path(&format!("{prefix}/"));
        Ok(Self(url))
    }

    /// The page's address, which ends with a slash.
    pub fn page(&self) -> &str {
        self.0.as_str()
    }

    /// The path with no slash at its end, so it is empty if there is none.
    pub fn prefix(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }
}
