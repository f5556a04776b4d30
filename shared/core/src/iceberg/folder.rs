//! The objects in one site's folder. Their names are random and nobody can list them, so a client
//! reaches only what its metadata names. Those that differ only in their ending are collected together.

use bytes::Bytes;
use headgate_api::{ApiError, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::bucket::Precondition;
use crate::copies::{Ledger, VALUE_LAYOUT};
use crate::digest::Digest;
use crate::packing::{pack, unpack};

pub const METADATA: &str = "metadata.json";

pub fn new_name() -> Result<Digest> {
    Digest::of(&Uuid::new_v4())
}

impl Ledger {
    pub(super) fn key_ending(self, name: Digest, ending: &str) -> String {
        format!("{}{name}.{ending}", self.copies())
    }

    pub(super) fn path_ending(self, name: Digest, ending: &str) -> String {
        format!("s3://{}/{}", self.bucket().name, self.key_ending(name, ending))
    }

    /// Returns its path and size.
    pub(super) async fn put(self, name: Digest, ending: &str, bytes: impl Into<Bytes>) -> Result<(String, u64)> {
        let bytes: Bytes = bytes.into();
        let size = bytes.len() as u64;
        self.bucket().put(&self.key_ending(name, ending), bytes.into(), Precondition::None).await?;
        Ok((self.path_ending(name, ending), size))
    }

    pub(super) async fn get(self, name: Digest, ending: &str) -> Result<Option<Bytes>> {
        Ok(self.bucket().get(&self.key_ending(name, ending), None).await?.map(|fetched| fetched.bytes))
    }

    /// What the next conversion needs to know about an object, beside it.
    pub(super) async fn put_note(self, name: Digest, topic: &str, note: &impl Serialize) -> Result<()> {
        self.put(name, &format!("{topic}-{VALUE_LAYOUT}"), pack(note)?).await.map(drop)
    }

    /// Where one is gone, others may be too, so that nothing in the folder is relied on any longer.
    pub(super) async fn note<T: DeserializeOwned>(self, name: Digest, topic: &str) -> Result<T> {
        if let Some(Ok((note, _))) =
            self.get(name, &format!("{topic}-{VALUE_LAYOUT}")).await?.map(|packed| unpack(&packed))
        {
            return Ok(note);
        }
        self.start_anew().await?;
        Err(ApiError::unavailable("a part of the table's Iceberg metadata is gone"))
    }
}
