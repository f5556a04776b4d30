//! The order in which a recipient's streams were offered the files of one version.

use std::collections::HashSet;

use chrono::{TimeDelta, Utc};
use headgate_model::Digest;
use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::error::{CatalogError, CatalogResult};
use crate::store::{Collection, DynamoTable, Key, Record};

/// The most files of one version, which is about what one item holds.
pub const MOST_STREAM_POSITIONS: usize = 25_000;
/// How long positions are kept at least after a stream last asked for their version.
const KEPT_FOR: TimeDelta = TimeDelta::days(305);
/// The least time between two writes that only renew the record.
const RENEWED_AFTER: TimeDelta = TimeDelta::days(30);

#[derive(Serialize, Deserialize)]
struct StreamPositions {
    list: Digest,
    files: Vec<u64>,
    expires_at: i64,
}

fn key_of(list: Digest) -> Key<StreamPositions> {
    Collection::new(DynamoTable::Jobs, format!("stream#{list}")).key("stream")
}

impl Record for StreamPositions {
    fn key(&self) -> Key<Self> {
        key_of(self.list)
    }
}

impl Catalog {
    /// Appends those of `files` that the list lacks, and returns the whole list. It is `None` if that is too long.
    pub async fn stream_positions(&self, list: Digest, files: &[u64]) -> CatalogResult<Option<Vec<u64>>> {
        let mut attempts = self.store.attempts();
        loop {
            let mut transaction = attempts.next().await?;
            let stored = transaction.get(&key_of(list)).await?;
            let is_fresh = stored.as_ref().is_none_or(|own| own.expires_at > (Utc::now() + KEPT_FOR).timestamp());
            let earlier = stored.map(|stored| stored.files).unwrap_or_default();
            let Some(files) = appended(&earlier, files) else { return Ok(None) };
            if files == earlier && is_fresh {
                return Ok(Some(files));
            }
            let expires_at = (Utc::now() + KEPT_FOR + RENEWED_AFTER).timestamp();
            let positions = StreamPositions { list, files, expires_at };
            transaction.put(&positions)?;
            match transaction.commit().await {
                Err(CatalogError::Contended) => {}
                committed => return committed.map(|()| Some(positions.files)),
            }
        }
    }
}

fn appended(earlier: &[u64], files: &[u64]) -> Option<Vec<u64>> {
    let known = HashSet::<_>::from_iter(earlier);
    let all = Vec::from_iter(earlier.iter().chain(files.iter().filter(|file| !known.contains(file))).copied());
    (all.len() <= MOST_STREAM_POSITIONS).then_some(all)
}

#[test]
fn a_file_keeps_its_position_and_a_new_one_comes_last() {
    assert_eq!(appended(&[7, 3, 5], &[1, 5, 9]), Some(vec![7, 3, 5, 1, 9]));
    let full = Vec::from_iter(1..=MOST_STREAM_POSITIONS as u64);
    assert_eq!(appended(&full[1..], &[1, 2]).unwrap().len(), MOST_STREAM_POSITIONS);
    assert_eq!(appended(&full, &[0]), None);
}
