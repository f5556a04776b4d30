//! Reading, writing and listing the objects of one bucket. The SDK's futures are boxed, since they are too deep for the
//! compiler to lay out inside those of their callers.

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use aws_sdk_s3::Client;
use aws_sdk_s3::primitives::{ByteStream, ByteStreamError};
use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use headgate_model::{ApiError, KmsKey, Result};
use headgate_table::parquet_validation::{Defect, decode_footer, footer_length};
use headgate_table::{damaged_file, unreadable};
use parquet::file::metadata::ParquetMetaData;

use crate::encryption::{kms_key_of, region_of, under_key, with_key_remedy};
use crate::s3_errors::{failure, read_failure, status};

/// The size of each range in which a large object is downloaded.
pub(crate) const RANGE_BYTES: u64 = 16 << 20;
/// The most memory that is reserved for a body on the strength of its stated length.
const LARGEST_RESERVED: usize = 1 << 30;
/// The first read of a Parquet footer takes this many bytes, which mostly hold all of it.
const TAIL_BYTES: usize = 32 << 10;
pub(crate) const RANGES_IN_FLIGHT: usize = 4;
const LONGEST_UPLOAD: Duration = Duration::from_secs(600);

/// One bucket, with a client for its region.
#[derive(Clone)]
pub struct Bucket {
    pub(crate) client: Client,
    pub(crate) name: String,
}

/// An object as a listing describes it.
pub struct ListedObject {
    /// The object's name inside the folder that was listed.
    pub name: String,
    pub etag: String,
    /// The time at which the object was written, in milliseconds since 1970.
    pub modified: i64,
    pub size: u64,
}

/// An object, or a range of it, whose bytes are still to come.
pub struct ObjectStream {
    pub body: BoxStream<'static, Result<Bytes>>,
    /// The offsets of the body in the object.
    pub range: Range<u64>,
    /// The size of the whole object.
    pub size: u64,
    pub etag: Option<String>,
    pub modified: DateTime<Utc>,
}

/// An object, or a range of it, in memory.
pub struct Fetched {
    pub bytes: Bytes,
    pub etag: String,
    /// The size of the whole object.
    pub size: u64,
}

/// An object that is now on the local disk.
pub struct Downloaded {
    pub kms_key: Option<KmsKey>,
}

/// The condition on a key under which a write to it takes effect.
#[derive(Clone, Copy)]
pub enum Precondition<'a> {
    None,
    /// No object has the key.
    Absent,
    /// The object still has this ETag.
    Unchanged(&'a str),
}

/// The outcome of one GET whose headers arrived.
enum GetOutcome {
    Complete(Fetched, Option<KmsKey>),
    NoSuchObject,
    /// The body broke off before its end.
    Interrupted(ByteStreamError),
}

impl Bucket {
    pub(crate) fn new(client: Client, name: &str) -> Self {
        Self { client, name: name.to_owned() }
    }

    /// Reads an object, or an HTTP range of it, into memory. Returns `None` if there is no such object.
    pub async fn get(&self, key: &str, range: Option<String>) -> Result<Option<Fetched>> {
        Ok(self.get_with_key(key, range).await?.map(|(fetched, _)| fetched))
    }

    pub(crate) async fn get_with_key(
        &self,
        key: &str,
        range: Option<String>,
    ) -> Result<Option<(Fetched, Option<KmsKey>)>> {
        // The SDK retries only until the headers have come, so a body that breaks off is retried here, once.
        let mut outcome = self.get_once(key, range.clone()).await?;
        if matches!(outcome, GetOutcome::Interrupted(_)) {
            outcome = self.get_once(key, range).await?;
        }
        match outcome {
            GetOutcome::Complete(fetched, kms_key) => Ok(Some((fetched, kms_key))),
            GetOutcome::NoSuchObject => Ok(None),
            GetOutcome::Interrupted(error) => Err(ApiError::unavailable(error)),
        }
    }

    async fn get_once(&self, key: &str, range: Option<String>) -> Result<GetOutcome> {
        let reply = match self.client.get_object().bucket(&self.name).key(key).set_range(range).send().boxed().await {
            Ok(reply) => reply,
            Err(error) if status(&error) == Some(404) => return Ok(GetOutcome::NoSuchObject),
            Err(error) if status(&error) == Some(416) => {
                return Ok(GetOutcome::Complete(Fetched { bytes: Bytes::new(), etag: String::new(), size: 0 }, None));
            }
            Err(error) => return Err(read_failure(&error)),
        };
        let kms_key = kms_key_of(&reply, region_of(&self.client));
        let whole_size = reply.content_range.as_deref().and_then(start_and_size).map(|(_, size)| size);
        let bytes = match read_whole(reply.body, reply.content_length).await {
            Ok(bytes) => bytes,
            Err(error) => return Ok(GetOutcome::Interrupted(error)),
        };
        let size = whole_size.unwrap_or(bytes.len() as u64);
        Ok(GetOutcome::Complete(Fetched { bytes, etag: reply.e_tag.unwrap_or_default(), size }, kms_key))
    }

    /// Starts reading an object, or an HTTP range of it. With `etag`, an object that has changed is a transient error.
    /// Returns `None` if there is no such object or range.
    pub async fn open(&self, key: &str, range: Option<String>, etag: Option<String>) -> Result<Option<ObjectStream>> {
        let reply = match self
            .client
            .get_object()
            .bucket(&self.name)
            .key(key)
            .set_range(range)
            .set_if_match(etag)
            .send()
            .boxed()
            .await
        {
            Ok(reply) => reply,
            Err(error) if matches!(status(&error), Some(404 | 416)) => return Ok(None),
            Err(error) => return Err(read_failure(&error)),
        };
        let length = reply.content_length.and_then(|length| u64::try_from(length).ok()).unwrap_or_default();
        let (start, size) = reply.content_range.as_deref().and_then(start_and_size).unwrap_or((0, length));
        let modified = reply.last_modified.and_then(|time| DateTime::from_timestamp(time.secs(), 0));
        // The Delta kernel polls a body again after its end, on which `unfold` alone would panic.
        let body = stream::unfold(reply.body, |mut body| async { Some((body.next().await?, body)) }).fuse();
        Ok(Some(ObjectStream {
            body: body.map_err(ApiError::unavailable).boxed(),
            range: start..start + length,
            size,
            etag: reply.e_tag,
            modified: modified.unwrap_or_default(),
        }))
    }

    /// Reads the last bytes of an object, where a Parquet file has its footer. Returns `None` if there is no such
    /// object.
    pub async fn tail(&self, key: &str) -> Result<Option<Fetched>> {
        self.get(key, Some(format!("bytes=-{TAIL_BYTES}"))).await
    }

    /// Checks and decodes a Parquet file's footer. It lengthens `tail` if that does not hold all of the footer.
    pub async fn footer(&self, key: &str, tail: &mut Fetched) -> Result<ParquetMetaData> {
        let refusal = |defect: Defect| defect.into_error(|cause| damaged_file(key, cause));
        let length = footer_length(&tail.bytes, tail.size).map_err(refusal)?;
        if length > tail.bytes.len() {
            let longer = self.get(key, Some(format!("bytes=-{length}"))).await?;
            *tail = longer.ok_or_else(|| ApiError::unavailable("a file was deleted while it was read"))?;
        }
        decode_footer(&tail.bytes, tail.size).map_err(refusal)
    }

    /// Writes an object to the local disk. Returns `None` if there is no such object.
    pub async fn download(&self, key: &str, to: &Path) -> Result<Option<Downloaded>> {
        let range = |start: u64| Some(format!("bytes={start}-{}", start + RANGE_BYTES - 1));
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
        self.put_body(key, ByteStream::from(bytes.into()), precondition, None).await
    }

    /// Writes an object that is made from a table's file, under that file's KMS key if it has one.
    pub async fn put_under(&self, key: &str, bytes: impl Into<Bytes>, kms_key: Option<&KmsKey>) -> Result<()> {
        self.put_body(key, ByteStream::from(bytes.into()), Precondition::None, kms_key).await.map(drop)
    }

    async fn put_body(
        &self,
        key: &str,
        body: ByteStream,
        precondition: Precondition<'_>,
        kms_key: Option<&KmsKey>,
    ) -> Result<bool> {
        let is_large = body.size_hint().0 > RANGE_BYTES;
        let region = region_of(&self.client);
        let request = under_key(self.client.put_object().bucket(&self.name).key(key).body(body), kms_key, region)?;
        let mut request = match precondition {
            Precondition::None => request,
            Precondition::Absent => request.if_none_match("*"),
            Precondition::Unchanged(etag) => request.if_match(etag),
        }
        .customize();
        if is_large {
            // The time to the reply's first byte includes the upload.
            let timeouts = TimeoutConfig::builder().read_timeout(LONGEST_UPLOAD).build();
            request = request.config_override(aws_sdk_s3::Config::builder().timeout_config(timeouts));
        }
        match request.send().boxed().await {
            Ok(_) => Ok(true),
            Err(error) if matches!(status(&error), Some(409 | 412)) => Ok(false),
            Err(error) => {
                let error = failure("S3", &error, unreadable("the server is not able to write its files"));
                Err(with_key_remedy(error, kms_key, region))
            }
        }
    }

    /// Writes a local file as a new object, under `kms_key` if there is one. Returns false if the key is taken.
    pub async fn upload(&self, key: &str, from: &Path, kms_key: Option<&KmsKey>) -> Result<bool> {
        let body = ByteStream::read_from().path(from).buffer_size(1 << 20).build().await;
        self.put_body(key, body.map_err(ApiError::internal)?, Precondition::Absent, kms_key).await
    }

    pub async fn exists(&self, key: &str) -> Result<bool> {
        match self.client.head_object().bucket(&self.name).key(key).send().boxed().await {
            Ok(_) => Ok(true),
            Err(error) if status(&error) == Some(404) => Ok(false),
            Err(error) => Err(read_failure(&error)),
        }
    }

    pub async fn delete(&self, key: String) -> Result<()> {
        let deleted = self.client.delete_object().bucket(&self.name).key(key).send().await;
        deleted
            .map(drop)
            .map_err(|error| failure("S3", &error, unreadable("the server is not able to delete its files")))
    }

    /// Lists each key under the prefix, with the time at which it was written.
    pub fn list(&self, prefix: &str) -> impl Stream<Item = Result<(String, DateTime<Utc>)>> + use<> {
        let pages = self.client.list_objects_v2().bucket(&self.name).prefix(prefix).into_paginator().send();
        let pages = stream::unfold(pages, |mut pages| async { Some((pages.next().await?, pages)) }).fuse();
        let objects =
            pages.map_err(|error| read_failure(&error)).map_ok(|page| {
                let objects = page.contents.into_iter().flatten();
                stream::iter(objects.filter_map(|object| {
                    Some((object.key?, DateTime::from_timestamp(object.last_modified?.secs(), 0)?))
                }))
                .map(Ok)
            });
        objects.try_flatten()
    }

    /// Lists the objects directly in a folder whose names sort after `after`. Pages are fetched as they are needed.
    pub fn objects_in(&self, folder: &str, after: &str) -> impl Stream<Item = Result<ListedObject>> + use<> {
        let request = self.client.list_objects_v2().bucket(&self.name).prefix(folder).delimiter("/");
        let pages = request.start_after(format!("{folder}{after}")).into_paginator().send();
        let folder = folder.to_owned();
        let describe = move |object: aws_sdk_s3::types::Object| {
            Some(ListedObject {
                name: object.key?.strip_prefix(&folder)?.to_owned(),
                etag: object.e_tag.unwrap_or_default(),
                modified: object.last_modified.and_then(|time| time.to_millis().ok()).unwrap_or_default(),
                size: object.size.and_then(|size| size.try_into().ok()).unwrap_or_default(),
            })
        };
        stream::unfold(pages, |mut pages| async { Some((pages.next().await?, pages)) })
            .fuse()
            .map_err(|error| read_failure(&error))
            .map_ok(move |page| {
                let objects: Vec<_> = page.contents.into_iter().flatten().filter_map(&describe).collect();
                stream::iter(objects).map(Ok)
            })
            .try_flatten()
    }

    /// Lists the folders directly under the prefix, each with its slash.
    pub async fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        let request = self.client.list_objects_v2().bucket(&self.name).prefix(prefix).delimiter("/");
        let pages = request.into_paginator().send().try_collect().await.map_err(|error| read_failure(&error))?;
        Ok(pages
            .into_iter()
            .flat_map(|page| page.common_prefixes)
            .flatten()
            .filter_map(|folder| folder.prefix)
            .collect())
    }
}

/// Reads a body into one buffer. The SDK's `collect` would hold the body twice.
async fn read_whole(mut body: ByteStream, length: Option<i64>) -> std::result::Result<Bytes, ByteStreamError> {
    let length = length.and_then(|length| usize::try_from(length).ok()).unwrap_or_default();
    let mut bytes = Vec::with_capacity(length.min(LARGEST_RESERVED));
    while let Some(part) = body.try_next().await? {
        bytes.extend_from_slice(&part);
    }
    Ok(bytes.into())
}

/// Converts a failure of the local temporary folder into an internal error.
pub fn temp_folder_error(error: std::io::Error) -> ApiError {
    ApiError::internal(format!("the temporary folder: {error}"))
}

/// Parses the first byte's offset and the object's size from `bytes <first>-<last>/<size>`.
fn start_and_size(content_range: &str) -> Option<(u64, u64)> {
    let (range, size) = content_range.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, size.parse().ok()?))
}
