//! Deletion vectors: where their bytes lie, and which rows those delete.

use bytes::Buf;
use headgate_model::{ApiError, Result};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::errors::unreadable;

const PORTABLE_BITMAP: u32 = 1_681_511_377;

/// The descriptor of the rows that are deleted from a data file, as the log has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVector {
    pub storage_type: String,
    pub path_or_inline_dv: String,
    pub offset: Option<i32>,
    pub size_in_bytes: i32,
    pub cardinality: u64,
}

impl DeletionVector {
    /// Makes an inline vector of these positions.
    pub fn of_rows(rows: &RoaringTreemap) -> Result<Self> {
        let mut bytes = PORTABLE_BITMAP.to_le_bytes().to_vec();
        rows.serialize_into(&mut bytes).map_err(ApiError::internal)?;
        let size_in_bytes = bytes.len().try_into().map_err(ApiError::internal)?;
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        let path_or_inline_dv = z85::encode(bytes);
        Ok(Self {
            storage_type: "i".to_owned(),
            path_or_inline_dv,
            offset: None,
            size_in_bytes,
            cardinality: rows.len(),
        })
    }

    pub fn is_inline(&self) -> bool {
        self.storage_type == "i"
    }

    /// The path of the vector's file, in the form of a data file's path.
    pub fn path(&self) -> Option<String> {
        const ENCODED_UUID: usize = 20;
        let text = &self.path_or_inline_dv;
        match self.storage_type.as_str() {
            "p" => Some(text.clone()),
            "u" => {
                let (folder, id) = text.split_at_checked(text.len().checked_sub(ENCODED_UUID)?)?;
                let name = format!("deletion_vector_{}.bin", Uuid::from_slice(&z85::decode(id).ok()?).ok()?);
                Some(if folder.is_empty() { name } else { format!("{}/{name}", folder.replace('%', "%25")) })
            }
            _ => None,
        }
    }

    /// Decodes the vector's bytes into the positions of the deleted rows.
    pub fn deleted_rows(&self, mut bytes: &[u8]) -> Result<RoaringTreemap> {
        if bytes.try_get_u32_le() != Ok(PORTABLE_BITMAP) {
            return Err(damaged_vector());
        }
        let rows = RoaringTreemap::deserialize_from(bytes).ok();
        rows.filter(|rows| rows.len() == self.cardinality).ok_or_else(damaged_vector)
    }
}

/// Refuses a deletion vector that names a row past the file's end. An inline vector has no checksum, and one that is
/// damaged would bring deleted rows back.
pub fn check_vector(deleted: &RoaringTreemap, file_rows: u64) -> Result<()> {
    deleted.max().is_none_or(|last| last < file_rows).then_some(()).ok_or_else(damaged_vector)
}

pub fn damaged_vector() -> ApiError {
    unreadable("one of its deletion vectors is damaged")
}
