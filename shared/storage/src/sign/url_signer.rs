//! Presigned URLs for the files of one table.

use chrono::Utc;
use headgate_model::Result;
use headgate_model::records::Recipient;
use headgate_table::{Roots, outside_roots};

use super::credential_scope::CredentialScope;
use super::presign::Presigner;
use super::signing_role::SigningRole;
use crate::storage::Storage;

/// Signs the files of one table for one response.
pub struct UrlSigner {
    roots: Roots,
    /// One for each of the table's locations.
    presigners: Vec<Presigner>,
    /// When its URLs end, in milliseconds.
    pub expires_at: i64,
}

impl UrlSigner {
    pub async fn new(storage: &Storage, role: &SigningRole, recipient: &Recipient, roots: Roots) -> Result<Self> {
        let session = role.session_for_urls(recipient, CredentialScope::files(roots.locations())).await?;
        let now = Utc::now();
        // A URL dies with the credentials that signed it, whatever it says.
        let expires_at = session.expires_at.min(now + role.url_lifetime).timestamp();
        let mut presigners = Vec::new();
        for location in roots.locations() {
            let base_url = storage.base_url(location).await?;
            presigners.push(Presigner::new(&session, &base_url, &location.region, now, expires_at - now.timestamp())?);
        }
        Ok(Self { roots, presigners, expires_at: expires_at * 1000 })
    }

    pub fn url<'a>(&self, log_path: &str, buffer: &'a mut UrlBuffer) -> Result<&'a str> {
        let object = self.roots.resolve(log_path, &mut buffer.key).ok_or_else(outside_roots)?;
        let presigner = self.presigners.get(object.index()).ok_or_else(outside_roots)?;
        presigner.write_url(object.key(), &mut buffer.url);
        Ok(&buffer.url)
    }

    /// The most that a URL has beside the log's path.
    pub fn fixed_bytes(&self) -> usize {
        let root = self.roots.locations().first().map_or(0, |root| 3 * root.prefix.path().len());
        root + self.presigners.iter().map(Presigner::fixed_bytes).max().unwrap_or_default()
    }
}

/// Room for one URL after another.
#[derive(Default)]
pub struct UrlBuffer {
    key: Vec<u8>,
    url: String,
}
