//! Whole objects and parts of them, in one bucket.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use aws_sdk_s3::Client;
use aws_sdk_s3::primitives::{ByteStream, ByteStreamError};
use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use headgate_api::{ApiError, Result};

use crate::s3::{failure, read_failure, start_and_size, status};
use crate::table::unreadable;

const RANGE_BYTES: u64 = 16 << 20;
const LARGEST_RESERVED: usize = 1 << 30;
const RANGES_IN_FLIGHT: usize = 4;
const LONGEST_UPLOAD: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Bucket {
    pub client: Client,
    pub name: String,
}

pub struct Fetched {
    pub bytes: Bytes,
    pub etag: String,
    /// Of the whole object.
    pub size: u64,
}

#[derive(Clone, Copy)]
pub enum Precondition<'a> {
    None,
    Absent,
    Unchanged(&'a str),
}

impl Bucket {
    /// `None` if there is no such object.
    pub async fn get(&self, key: &str, range: Option<String>) -> Result<Option<Fetched>> {
        // The SDK tries again only until the headers have come.
        match self.get_once(key, range.clone()).await? {
            Ok(fetched) => Ok(fetched),
            Err(_) => self.get_once(key, range).await?.map_err(ApiError::unavailable),
        }
    }

    async fn get_once(
        &self,
        key: &str,
        range: Option<String>,
    ) -> Result<std::result::Result<Option<Fetched>, ByteStreamError>> {
        let reply = match self.client.get_object().bucket(&self.name).key(key).set_range(range).send().await {
            Ok(reply) => reply,
            Err(error) if status(&error) == Some(404) => return Ok(Ok(None)),
            Err(error) if status(&error) == Some(416) => {
                return Ok(Ok(Some(Fetched { bytes: Bytes::new(), etag: String::new(), size: 0 })));
            }
            Err(error) => return Err(read_failure(&error)),
        };
        let whole_size = reply.content_range.as_deref().and_then(start_and_size).map(|(_, size)| size);
        Ok(read_whole(reply.body, reply.content_length).await.map(|bytes| {
            Some(Fetched {
                size: whole_size.unwrap_or(bytes.len() as u64),
                bytes,
                etag: reply.e_tag.unwrap_or_default(),
            })
        }))
    }

    /// False if there is no such object.
    pub async fn download(&self, key: &str, to: &Path) -> Result<bool> {
        let range = |start: u64| Some(format!("bytes={start}-{}", start + RANGE_BYTES - 1));
        let Some(Fetched { bytes, etag, size }) = self.get(key, range(0)).await? else { return Ok(false) };
        let file = std::fs::File::create(to).map_err(no_disk)?;
        file.write_all_at(&bytes, 0).map_err(no_disk)?;
        let (file, etag) = (&file, &etag);
        let fetch = |start: u64| async move {
            let part = self.get(key, range(start)).await?;
            let part =
                part.filter(|part| part.etag == *etag && part.bytes.len() as u64 == RANGE_BYTES.min(size - start));
            let part = part.ok_or_else(|| ApiError::unavailable("a data file changed while it was read"))?;
            file.write_all_at(&part.bytes, start).map_err(no_disk)
        };
        let starts = stream::iter((1..size.div_ceil(RANGE_BYTES)).map(|number| Ok(number * RANGE_BYTES)));
        starts.try_for_each_concurrent(RANGES_IN_FLIGHT, fetch).await.map(|()| true)
    }

    /// False if the precondition did not hold.
    pub async fn put(&self, key: &str, body: ByteStream, precondition: Precondition<'_>) -> Result<bool> {
        let is_large = body.size_hint().0 > RANGE_BYTES;
        let request = self.client.put_object().bucket(&self.name).key(key).body(body);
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
        match request.send().await {
            Ok(_) => Ok(true),
            Err(error) if matches!(status(&error), Some(409 | 412)) => Ok(false),
            Err(error) => Err(failure("S3", &error, unreadable("the server is not able to write its files"))),
        }
    }

    pub async fn upload(&self, key: &str, from: &Path) -> Result<bool> {
        let body = ByteStream::read_from().path(from).buffer_size(1 << 20).build().await;
        self.put(key, body.map_err(ApiError::internal)?, Precondition::Absent).await
    }

    pub async fn delete(&self, key: String) -> Result<()> {
        let deleted = self.client.delete_object().bucket(&self.name).key(key).send().await;
        deleted
            .map(drop)
            .map_err(|error| failure("S3", &error, unreadable("the server is not able to delete its files")))
    }

    /// Each key under the prefix, and when it was written.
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

    /// The folders directly under the prefix, each with its slash.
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

/// The SDK's `collect` would hold the body twice.
async fn read_whole(mut body: ByteStream, length: Option<i64>) -> std::result::Result<Bytes, ByteStreamError> {
    let length = length.and_then(|length| usize::try_from(length).ok()).unwrap_or_default();
    let mut bytes = Vec::with_capacity(length.min(LARGEST_RESERVED));
    while let Some(part) = body.try_next().await? {
        bytes.extend_from_slice(&part);
    }
    Ok(bytes.into())
}

pub fn no_disk(error: std::io::Error) -> ApiError {
    ApiError::internal(format!("the temporary folder: {error}"))
}
