//! Hashes that serve as stable names and ids.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use uuid::Uuid;

use crate::error::{ApiError, Result};

/// A stable name for a set of values: the first half of the SHA-256 of their JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(Uuid);

impl Digest {
    pub fn of(facts: &impl Serialize) -> Result<Self> {
        let hash = Sha256::digest(serde_json::to_vec(facts).map_err(ApiError::internal)?);
        let half = hash.first_chunk().ok_or_else(|| ApiError::internal("a hash is too short"))?;
        Ok(Self(Uuid::from_bytes(*half)))
    }

    pub fn parse(text: &str) -> Option<Self> {
        Uuid::try_parse(text).ok().map(Self)
    }

    /// Returns the digest as a UUID, with the version and variant bits that strict readers of a UUID look for.
    pub fn uuid(self) -> Uuid {
        uuid::Builder::from_random_bytes(self.0.into_bytes()).into_uuid()
    }
}

impl From<Uuid> for Digest {
    fn from(id: Uuid) -> Self {
        Self(id)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.simple().fmt(out)
    }
}
