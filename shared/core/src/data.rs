//! Reading a table's data files and deletion vectors, from its own locations only.

use std::path::Path;
use std::sync::LazyLock;

use bytes::{Buf, Bytes};
use deltalake::parquet::file::metadata::ParquetMetaData;
use headgate_api::{ApiError, Result};
use roaring::RoaringTreemap;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::bucket::Bucket;
use crate::memory::MEMORY;
use crate::s3::Buckets;
use crate::sign::outside_roots;
use crate::table::{DataFile, Roots, Vector, unreadable};

const PORTABLE_BITMAP: u32 = 1_681_511_377;
/// The most of a file that its download holds in memory: a few ranges at a time.
const DOWNLOAD_BYTES: u64 = 64 << 20;
/// What all reads of data files may hold together.
const READ_MEGABYTES: usize = 1024;

/// Waits until this many bytes of a data file fit into memory. They count as taken until the permit is dropped.
pub async fn reserve_memory(bytes: u64) -> Result<SemaphorePermit<'static>> {
    static FREE: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(MEMORY.working_set(READ_MEGABYTES)));
    let megabytes = bytes.div_ceil(1 << 20).min(MEMORY.working_set(READ_MEGABYTES) as u64);
    FREE.acquire_many(megabytes as u32).await.map_err(ApiError::internal)
}

#[derive(Clone, Copy)]
pub struct Data<'a> {
    pub buckets: &'a Buckets,
    pub roots: &'a Roots,
}

impl Data<'_> {
    pub fn locate(self, log_path: &str) -> Result<(Bucket, String)> {
        let mut key = Vec::new();
        let object = self.roots.resolve(log_path, &mut key).ok_or_else(outside_roots)?;
        Ok((self.buckets.bucket(object.location()), object.key().to_owned()))
    }

    pub async fn download(self, file: &DataFile, to: &Path) -> Result<()> {
        let (bucket, key) = self.locate(&file.path)?;
        let _room = reserve_memory(file.size.min(DOWNLOAD_BYTES)).await?;
        bucket.download(&key, to).await?.then_some(()).ok_or_else(|| missing(&key))
    }

    pub async fn part(self, log_path: &str, start: u64, length: u64) -> Result<Bytes> {
        let (bucket, key) = self.locate(log_path)?;
        let fetched = bucket.get(&key, Some(format!("bytes={start}-{}", start + length - 1))).await?;
        Ok(fetched.ok_or_else(|| missing(&key))?.bytes)
    }

    /// With the file's size.
    pub async fn footer(self, log_path: &str) -> Result<(u64, ParquetMetaData)> {
        let (bucket, key) = self.locate(log_path)?;
        let mut tail = bucket.tail(&key).await?.ok_or_else(|| missing(&key))?;
        Ok((tail.size, bucket.footer(&key, &mut tail).await?))
    }

    pub async fn deleted_rows(self, vector: Option<&Vector>) -> Result<RoaringTreemap> {
        let Some(vector) = vector else { return Ok(RoaringTreemap::new()) };
        let bytes = self.vector_bytes(vector).await?;
        let mut bitmap = bytes.as_slice();
        let rows =
            (bitmap.try_get_u32_le() == Ok(PORTABLE_BITMAP)).then(|| RoaringTreemap::deserialize_from(bitmap).ok());
        rows.flatten().filter(|rows| rows.len() == vector.cardinality).ok_or_else(damaged_vector)
    }

    /// A vector's file also holds those of other data files.
    pub async fn inlined(self, vector: &Vector) -> Result<Vector> {
        let mut bytes = self.vector_bytes(vector).await?;
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        Ok(Vector {
            storage_type: "i".to_owned(),
            path_or_inline_dv: z85::encode(bytes),
            offset: None,
            ..vector.clone()
        })
    }

    async fn vector_bytes(self, vector: &Vector) -> Result<Vec<u8>> {
        let length = usize::try_from(vector.size_in_bytes).map_err(|_| damaged_vector())?;
        if vector.is_inline() {
            let padded = z85::decode(&vector.path_or_inline_dv).map_err(|_| damaged_vector())?;
            return padded.get(..length).map(<[u8]>::to_vec).ok_or_else(damaged_vector);
        }
        let (bucket, key) = self.locate(&vector.path().ok_or_else(outside_roots)?)?;
        // In its file a vector stands between its length and its checksum.
        let start = usize::try_from(vector.offset.unwrap_or(1)).map_err(|_| damaged_vector())?;
        let fetched = bucket.get(&key, Some(format!("bytes={start}-{}", start + length + 7))).await?;
        let framed = fetched.ok_or_else(|| missing(&key))?.bytes;
        let (bytes, stated) = framed.get(4..).and_then(<[u8]>::split_last_chunk).ok_or_else(damaged_vector)?;
        let mut sum = flate2::Crc::new();
        sum.update(bytes);
        (bytes.len() == length && sum.sum() == u32::from_be_bytes(*stated))
            .then(|| bytes.to_vec())
            .ok_or_else(damaged_vector)
    }
}

/// An inline vector has no checksum, and one that is damaged would bring deleted rows back.
pub fn check_vector(deleted: &RoaringTreemap, file_rows: u64) -> Result<()> {
    deleted.max().is_none_or(|last| last < file_rows).then_some(()).ok_or_else(damaged_vector)
}

fn missing(key: &str) -> ApiError {
    unreadable("one of its data files is missing").because(key)
}

fn damaged_vector() -> ApiError {
    unreadable("one of its deletion vectors is damaged")
}
