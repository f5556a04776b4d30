//! Reading and listing the objects of one bucket in any store, and writing those of the deployment's own.

use std::future::ready;
use std::os::unix::fs::FileExt;
use std::path::Path;

use aws_sdk_s3::primitives::ByteStream;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt, TryFutureExt, TryStreamExt, stream};
use headgate_model::{ApiError, KmsKey, Result};
use headgate_table::damaged_file;
use headgate_table::parquet_validation::{Defect, decode_footer, footer_length};
use object_store::GetRange;
use parquet::file::metadata::ParquetMetaData;

use crate::objects::{Downloaded, Entry, Fetched, ListedObject, Listing, ObjectStream, Opened, Precondition};
use crate::s3_bucket::S3Bucket;
use crate::stores::OtherBucket;

/// The size of each range in which a large object is downloaded.
pub(crate) const RANGE_BYTES: u64 = 16 << 20;
/// The most memory that is reserved for a body on the strength of its stated length.
const LARGEST_RESERVED: u64 = 1 << 30;
/// The first read of a Parquet footer takes this many bytes, which mostly hold all of it.
const TAIL_BYTES: u64 = 32 << 10;
const UPLOAD_BUFFER: u64 = 1 << 20;
pub(crate) const RANGES_IN_FLIGHT: usize = 4;

/// One bucket, with the way to its store.
#[derive(Clone)]
pub struct Bucket(pub(crate) Backend);

/// The store that a bucket is in.
#[derive(Clone)]
pub(crate) enum Backend {
    Own(S3Bucket),
    Other(OtherBucket),
}

impl Bucket {
    /// The bucket for a call that only the deployment's own store gets. Nothing is ever written to another.
    pub(crate) fn own(&self) -> Result<&S3Bucket> {
        match &self.0 {
            Backend::Own(bucket) => Ok(bucket),
            Backend::Other(_) => Err(ApiError::internal("a table's store was to be changed")),
        }
    }

    async fn start_read(&self, key: &str, range: Option<GetRange>, etag: Option<String>) -> Result<Opened> {
        match &self.0 {
            Backend::Own(bucket) => bucket.open(key, range, etag).await,
            Backend::Other(bucket) => match bucket.connect().boxed().await?.reader.open(key, range).await? {
                Opened::Object(object, _) if etag.is_some() && object.etag != etag => {
                    Err(ApiError::unavailable("an object changed after it was listed"))
                }
                opened => Ok(opened),
            },
        }
    }

    fn entries(&self, listing: Listing) -> BoxStream<'static, Result<Entry>> {
        match self.0.clone() {
            Backend::Own(bucket) => bucket.list(listing),
            Backend::Other(bucket) => {
                async move { Ok(bucket.connect().await?.reader.list(listing)) }.try_flatten_stream().boxed()
            }
        }
    }

    pub async fn exists(&self, key: &str) -> Result<bool> {
        match &self.0 {
            Backend::Own(bucket) => bucket.exists(key).await,
            Backend::Other(bucket) => Ok(bucket.connect().boxed().await?.reader.size(key).await?.is_some()),
        }
    }

    /// Reads an object, or a range of it, into memory. Returns `None` if there is no such object.
    pub async fn get(&self, key: &str, range: Option<GetRange>) -> Result<Option<Fetched>> {
        Ok(self.get_with_key(key, range).await?.map(|(fetched, _)| fetched))
    }

    pub(crate) async fn get_with_key(
        &self,
        key: &str,
        range: Option<GetRange>,
    ) -> Result<Option<(Fetched, Option<KmsKey>)>> {
        // A client retries only until the headers have come, so a body that breaks off is retried here, once.
        let mut may_retry = true;
        loop {
            let (object, kms_key) = match self.start_read(key, range.clone(), None).await? {
                Opened::Object(object, kms_key) => (object, kms_key),
                Opened::NoSuchObject => return Ok(None),
                Opened::NoSuchRange => {
                    return Ok(Some((Fetched { bytes: Bytes::new(), etag: String::new(), size: 0 }, None)));
                }
            };
            match read_whole(object).await {
                Err(_) if std::mem::take(&mut may_retry) => {}
                outcome => return outcome.map(|fetched| Some((fetched, kms_key))),
            }
        }
    }

    /// Starts reading an object, or a range of it. With `etag`, an object that has changed is a transient error.
    /// Returns `None` if there is no such object or range.
    pub async fn open(&self, key: &str, range: Option<GetRange>, etag: Option<String>) -> Result<Option<ObjectStream>> {
        match self.start_read(key, range, etag).await? {
            Opened::Object(object, _) => Ok(Some(object)),
            Opened::NoSuchObject | Opened::NoSuchRange => Ok(None),
        }
    }

    /// Reads the last bytes of an object, where a Parquet file has its footer. Returns `None` if there is no such
    /// object.
    pub async fn tail(&self, key: &str) -> Result<Option<Fetched>> {
        self.get(key, Some(GetRange::Suffix(TAIL_BYTES))).await
    }

    /// Checks and decodes a Parquet file's footer. It lengthens `tail` if that does not hold all of the footer.
    pub async fn footer(&self, key: &str, tail: &mut Fetched) -> Result<ParquetMetaData> {
        let refusal = |defect: Defect| defect.into_error(|cause| damaged_file(key, cause));
        let length = footer_length(&tail.bytes, tail.size).map_err(refusal)?;
        if length > tail.bytes.len() {
            let longer = self.get(key, Some(GetRange::Suffix(length as u64))).await?;
            *tail = longer.ok_or_else(|| ApiError::unavailable("a file was deleted while it was read"))?;
        }
        decode_footer(&tail.bytes, tail.size).map_err(refusal)
    }

    /// Writes an object to the local disk. Returns `None` if there is no such object.
    pub async fn download(&self, key: &str, to: &Path) -> Result<Option<Downloaded>> {
        let range = |start: u64| Some(GetRange::Bounded(start..start + RANGE_BYTES));
        let Some((Fetched { bytes, etag, size }, kms_key)) = self.get_with_key(key, range(0)).await? else {
            return Ok(None);
        };
        let file = std::fs::File::create(to).map_err(temp_folder_error)?;
        file.write_all_at(&bytes, 0).map_err(temp_folder_error)?;
        let file = &file;
        let etag = &etag;
        let fetch = |start: u64| async move {
            let part = self.get(key, range(start)).await?;
            let part =
                part.filter(|part| part.etag == *etag && part.bytes.len() as u64 == RANGE_BYTES.min(size - start));
            let part = part.ok_or_else(|| ApiError::unavailable("a data file changed while it was read"))?;
            file.write_all_at(&part.bytes, start).map_err(temp_folder_error)
        };
        let starts = stream::iter((1..size.div_ceil(RANGE_BYTES)).map(|number| Ok(number * RANGE_BYTES)));
        starts.try_for_each_concurrent(RANGES_IN_FLIGHT, fetch).await.map(|()| Some(Downloaded { kms_key }))
    }

    /// Writes an object. Returns false if the precondition did not hold.
    pub async fn put(&self, key: &str, bytes: impl Into<Bytes>, precondition: Precondition<'_>) -> Result<bool> {
        self.own()?.put(key, ByteStream::from(bytes.into()), precondition, None).await
    }

    /// Writes an object that is made from a table's file, under that file's KMS key if it has one.
    pub async fn put_under(&self, key: &str, bytes: impl Into<Bytes>, kms_key: Option<&KmsKey>) -> Result<()> {
        self.own()?.put(key, ByteStream::from(bytes.into()), Precondition::None, kms_key).await.map(drop)
    }

    /// Writes a local file as a new object, under `kms_key` if there is one. Returns false if the key is taken.
    pub async fn upload(&self, key: &str, from: &Path, kms_key: Option<&KmsKey>) -> Result<bool> {
        let body = match std::fs::metadata(from).map_err(temp_folder_error)?.len() {
            ..UPLOAD_BUFFER => std::fs::read(from).map_err(temp_folder_error)?.into(),
            _ => {
                let stream = ByteStream::read_from().path(from).buffer_size(UPLOAD_BUFFER as usize);
                stream.build().await.map_err(ApiError::internal)?
            }
        };
        self.own()?.put(key, body, Precondition::Absent, kms_key).await
    }

    /// Copies an object onto itself, so that a lifecycle rule counts its age from now.
    pub async fn renew(&self, key: &str) -> Result<()> {
        self.own()?.renew(key).await
    }

    pub async fn delete(&self, key: String) -> Result<()> {
        self.own()?.delete(key).await
    }

    /// Lists each key under the prefix, with the time at which it was written.
    pub fn list(&self, prefix: &str) -> impl Stream<Item = Result<(String, DateTime<Utc>)>> + use<> {
        let dated = |entry| match entry {
            Entry::Object(object) => {
                DateTime::from_timestamp(object.modified / 1000, 0).map(|time| (object.name, time))
            }
            Entry::Folder(_) => None,
        };
        let listing = Listing { prefix: prefix.to_owned(), after: None, is_recursive: true };
        self.entries(listing).try_filter_map(move |entry| ready(Ok(dated(entry))))
    }

    /// Lists each object under the prefix, by the rest of its key, with its size.
    pub fn sizes_under(&self, prefix: &str) -> impl Stream<Item = Result<(String, u64)>> + use<> {
        let entries = self.entries(Listing { prefix: prefix.to_owned(), after: None, is_recursive: true });
        let prefix = prefix.to_owned();
        let sized = move |entry| match entry {
            Entry::Object(object) => Some((object.name.strip_prefix(&prefix)?.to_owned(), object.size)),
            Entry::Folder(_) => None,
        };
        entries.try_filter_map(move |entry| ready(Ok(sized(entry))))
    }

    /// Lists the objects directly in a folder whose names sort after `after`, in order.
    pub fn objects_in(&self, folder: &str, after: &str) -> impl Stream<Item = Result<ListedObject>> + use<> {
        let (folder, after) = (folder.to_owned(), format!("{folder}{after}"));
        let listing = Listing { prefix: folder.clone(), after: Some(after.clone()), is_recursive: false };
        let named = move |entry| match entry {
            Entry::Object(object) if object.name > after => {
                Some(ListedObject { name: object.name.strip_prefix(&folder)?.to_owned(), ..object })
            }
            _ => None,
        };
        self.entries(listing).try_filter_map(move |entry| ready(Ok(named(entry))))
    }

    /// Lists the folders directly under the prefix, each with its slash.
    pub async fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        let entries = self.entries(Listing { prefix: prefix.to_owned(), after: None, is_recursive: false });
        let folder = |entry| ready(Ok(if let Entry::Folder(key) = entry { Some(key) } else { None }));
        entries.try_filter_map(folder).try_collect().await
    }
}

/// Reads a body into one buffer, so that it is never held twice.
async fn read_whole(ObjectStream { mut body, range, size, etag, .. }: ObjectStream) -> Result<Fetched> {
    let mut bytes = Vec::with_capacity((range.end - range.start).min(LARGEST_RESERVED) as usize);
    while let Some(part) = body.try_next().await? {
        bytes.extend_from_slice(&part);
    }
    // A body that is sent in chunks has no stated length.
    Ok(Fetched { size: size.max(bytes.len() as u64), bytes: bytes.into(), etag: etag.unwrap_or_default() })
}

/// Converts a failure of the local temporary folder into an internal error.
pub fn temp_folder_error(error: std::io::Error) -> ApiError {
    ApiError::internal(format!("the temporary folder: {error}"))
}
