//! The objects in one table's folder of Iceberg files. Their names are random and nobody can list them, so a client can
//! read only what its metadata names.
//!
//! A `.metadata.json` is one conversion's metadata or an export's fixed pointer. An `.avro` is a manifest list or a
//! manifest, a `.deletes.avro` is a manifest of delete files, and a `.deletes.parquet` is one deletion vector as
//! position deletes. The endings `.files`, `.shards` and `.entries`, each with the revision, hold what the next
//! conversion needs to know of the object with that name.

use bytes::Bytes;
use headgate_model::{ApiError, Digest, Result};
use headgate_storage::Precondition;
use headgate_table::{pack, unpack};
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::outputs::CopyIndex;

/// The extension of a table metadata file.
pub const METADATA: &str = "metadata.json";
/// The table property that says where a metadata file lies, for one who reads it through a pointer.
pub const OWN_LOCATION: &str = "headgate.metadata-location";

/// A new name for an object, which nobody can guess.
pub fn random_name() -> Result<Digest> {
    Digest::of(&Uuid::new_v4())
}

impl CopyIndex {
    pub async fn put_object(&self, name: Digest, extension: &str, bytes: impl Into<Bytes>) -> Result<()> {
        self.bucket.put(&self.key_of(name, extension), bytes, Precondition::None).await.map(drop)
    }

    pub async fn get_object(&self, name: Digest, extension: &str) -> Result<Option<Bytes>> {
        Ok(self.bucket.get(&self.key_of(name, extension), None).await?.map(|fetched| fetched.bytes))
    }

    /// Stores, beside an object, what the next conversion needs to know about it.
    pub async fn put_note(&self, name: Digest, topic: &str, note: &impl Serialize) -> Result<()> {
        self.put_object(name, &format!("{topic}-{}", self.revision), pack(note)?).await
    }

    /// Reads such a note. Where one note is gone others may be too, so the index is reset and nothing in it is relied
    /// on again.
    pub async fn note<T: DeserializeOwned>(&self, name: Digest, topic: &str) -> Result<T> {
        let packed = self.get_object(name, &format!("{topic}-{}", self.revision)).await?;
        if let Some(Ok((note, _))) = packed.map(|packed| unpack(&packed)) {
            return Ok(note);
        }
        self.reset().await?;
        Err(ApiError::unavailable("a part of the table's Iceberg metadata is gone"))
    }
}
