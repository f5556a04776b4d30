//! A query whose versions are settled.

use headgate_protocol::Client;
use headgate_protocol::capabilities::{Capabilities, Format};
use headgate_protocol::request::Hints;
use serde::{Deserialize, Serialize};

use crate::versions::{ResolvedVersions, VersionPin};

/// A query with all that decides its answer, apart from its table and its page. An async query's job stores it as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    #[serde(rename = "span")]
    pub versions: ResolvedVersions,
    #[serde(rename = "hold")]
    pub pin: Option<VersionPin>,
    pub hints: Hints,
    pub capabilities: Capabilities,
    /// The capabilities of the first page's request, if this is a later one.
    #[serde(default)]
    pub first_capabilities: Option<Capabilities>,
    #[serde(default)]
    pub client: Client,
    /// Whether the client is one of Spark's streams.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_stream: bool,
    /// The format whose file ids the client asked for, if it did.
    pub file_ids: Option<Format>,
    pub wants_refresh_token: bool,
}

impl Query {
    /// Keeps the query on the versions of an earlier request.
    pub fn pin_to(&mut self, versions: ResolvedVersions, pin: VersionPin) {
        self.versions = versions;
        self.pin = Some(pin);
    }

    /// The capabilities that choose between the table's own files and copies. All pages go by those of the first.
    pub fn choosing_capabilities(&self) -> &Capabilities {
        self.first_capabilities.as_ref().unwrap_or(&self.capabilities)
    }
}
