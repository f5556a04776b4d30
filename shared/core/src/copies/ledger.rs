//! One policy's folders: its copies, and the ledger in the work bucket that says which are in use.
//!
//! The ledger is kept by epoch. A listing is served only from the current epoch, and the worker
//! records a listing's copies there before it publishes it. So a sweep, which begins a new epoch,
//! knows every copy that a live URL can name; and a bucket that was emptied has no epoch at all.

use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use headgate_api::{ApiError, Result};
use headgate_catalog::{Location, Prefix};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Tables;
use crate::bucket::{Bucket, Precondition};
use crate::cache::{LAYOUT, Snapshot};
use crate::digest::Digest;
use crate::packing::{pack, unpack};
use crate::policy::Layout;

pub const LEDGERS: &str = "ledgers/";
pub const RECORD: &str = "record-";
/// Part of the name of every stored value but a snapshot, Iceberg's included. Change it with the type of any of them,
/// which makes each Iceberg table begin its history anew.
pub const VALUE_LAYOUT: &str = "v2";
/// An epoch whose times lie further ahead is damaged, and would hold up its workers or its sweeps.
const FURTHEST_AHEAD: TimeDelta = TimeDelta::minutes(5);

#[derive(Clone, Copy)]
pub struct Ledger {
    pub tables: &'static Tables,
    /// Stands for a table or view and a resolved policy.
    pub folder: Digest,
    pub home: &'static Home,
}

/// Where folders of copies lie.
pub struct Home {
    pub bucket: Bucket,
    pub location: Location,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Epoch {
    pub id: Uuid,
    pub began_at: DateTime<Utc>,
    /// Until then the sweep that began it may delete copies, so that none may be reused.
    pub sweeping_until: DateTime<Utc>,
}

/// A ledger in one epoch.
#[derive(Clone, Copy)]
pub struct Book {
    pub ledger: Ledger,
    pub epoch: Uuid,
}

impl Epoch {
    pub fn new() -> Self {
        Self { id: Uuid::new_v4(), began_at: Utc::now(), sweeping_until: DateTime::UNIX_EPOCH }
    }
}

impl Ledger {
    /// That of the copies.
    pub fn bucket(self) -> &'static Bucket {
        &self.home.bucket
    }

    /// That of the ledger itself.
    pub fn pages(self) -> &'static Bucket {
        &self.tables.work
    }

    pub fn copies(self) -> String {
        format!("{}{}/", self.home.location.prefix.path(), self.folder)
    }

    pub fn path(self) -> String {
        format!("{LEDGERS}{}/", self.folder)
    }

    pub fn location(self) -> Result<Location> {
        let prefix =
            Prefix::parse(&format!("s3://{}/{}", self.bucket().name, self.copies())).map_err(ApiError::internal)?;
        Ok(Location { prefix, region: self.home.location.region.clone() })
    }

    pub fn key_of(self, copy: Digest) -> String {
        format!("{}{copy}.parquet", self.copies())
    }

    /// As a log would name it.
    pub fn path_of(self, copy: Digest) -> String {
        format!("s3://{}/{}", self.bucket().name, self.key_of(copy))
    }

    /// From its key or its path.
    pub fn copy_at(self, path: &str) -> Option<Digest> {
        let (_, name) = path.rsplit_once(&self.copies())?;
        Digest::parse(name.split('.').next()?)
    }

    /// With the ETag of its object, also where that is damaged.
    pub async fn epoch(self) -> Result<(Option<Epoch>, Option<String>)> {
        let Some(fetched) = self.pages().get(&format!("{}epoch", self.path()), None).await? else {
            return Ok((None, None));
        };
        let is_possible = |epoch: &Epoch| epoch.began_at.max(epoch.sweeping_until) < Utc::now() + FURTHEST_AHEAD;
        Ok((serde_json::from_slice(&fetched.bytes).ok().filter(is_possible), Some(fetched.etag)))
    }

    /// False if another writer came after the one whose ETag is given.
    pub async fn set_epoch(self, epoch: &Epoch, etag: Option<&str>) -> Result<bool> {
        let body = serde_json::to_vec(epoch).map_err(ApiError::internal)?;
        let precondition = etag.map_or(Precondition::Absent, Precondition::Unchanged);
        self.pages().put(&format!("{}epoch", self.path()), body.into(), precondition).await
    }

    /// Forgets every listing, as an emptied bucket does. A sweep that is deleting keeps its time.
    pub async fn start_anew(self) -> Result<()> {
        let (ending, etag) = self.epoch().await?;
        let sweeping_until = ending.map_or(DateTime::UNIX_EPOCH, |ending| ending.sweeping_until);
        self.set_epoch(&Epoch { sweeping_until, ..Epoch::new() }, etag.as_deref()).await.map(drop)
    }

    pub fn book(self, epoch: Uuid) -> Book {
        Book { ledger: self, epoch }
    }

    pub async fn open_to_read(self) -> Result<Option<Book>> {
        Ok(self.epoch().await?.0.map(|epoch| self.book(epoch.id)))
    }

    pub async fn open_to_write(self) -> Result<Book> {
        loop {
            match self.epoch().await? {
                (Some(epoch), _) if epoch.sweeping_until <= Utc::now() => return Ok(self.book(epoch.id)),
                (None, etag) if self.set_epoch(&Epoch::new(), etag.as_deref()).await? => {}
                _ => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        }
    }
}

impl Book {
    pub fn path(self) -> String {
        format!("{}{}/", self.ledger.path(), self.epoch)
    }

    async fn get(self, name: &str) -> Result<Option<Bytes>> {
        Ok(self.ledger.pages().get(&format!("{}{name}", self.path()), None).await?.map(|fetched| fetched.bytes))
    }

    async fn put(self, name: &str, packed: Bytes) -> Result<()> {
        self.ledger.pages().put(&format!("{}{name}", self.path()), packed.into(), Precondition::None).await.map(drop)
    }

    /// What is damaged counts as missing.
    pub async fn read<T: DeserializeOwned>(self, name: &str) -> Result<Option<T>> {
        Ok(self
            .get(&format!("{VALUE_LAYOUT}-{name}"))
            .await?
            .and_then(|packed| unpack(&packed).ok())
            .map(|(value, _)| value))
    }

    pub async fn write(self, name: &str, value: &impl Serialize) -> Result<()> {
        self.put(&format!("{VALUE_LAYOUT}-{name}"), pack(value)?).await
    }

    /// Keeps these copies until the epoch after this one ends.
    pub async fn record(self, copies: &[Digest]) -> Result<()> {
        if copies.is_empty() {
            return Ok(());
        }
        self.put(&format!("{RECORD}{}", Uuid::new_v4()), pack(&copies)?).await
    }

    /// The snapshot whose anchor has this mark, or else the newest.
    pub async fn snapshot(self, layout: Layout, mark: Option<Digest>) -> Result<Option<Snapshot>> {
        let packed = self.get(&snapshot_name(layout, mark)).await?;
        Ok(packed.and_then(|packed| Snapshot::unpack(self.ledger.folder.uuid(), &packed).ok()))
    }

    pub async fn publish(self, layout: Layout, snapshot: &Snapshot, is_newest: bool) -> Result<()> {
        let packed = snapshot.pack(self.ledger.folder.uuid())?;
        if is_newest {
            self.put(&snapshot_name(layout, None), packed.clone()).await?;
        }
        self.put(&snapshot_name(layout, Some(snapshot.anchor.mark()?)), packed).await
    }
}

fn snapshot_name(layout: Layout, mark: Option<Digest>) -> String {
    format!("{LAYOUT}-snapshot-{layout:?}-{}", mark.map_or("newest".to_owned(), |mark| mark.to_string()))
}
