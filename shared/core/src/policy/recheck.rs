//! Looks for slips in a stored policy where a request has not read its tables' schemas. What the worker prepared
//! earlier proves nothing: it may have been prepared under the slip.

use std::sync::{Arc, LazyLock};

use futures::future::try_join_all;
use headgate_api::Result;
use quick_cache::sync::Cache;
use uuid::Uuid;

use crate::log::LogFile;
use crate::offer::Content;
use crate::s3::Buckets;
use crate::source::Source;
use crate::table::Header;

/// The header that was last read of each table, with its version.
static HEADERS: LazyLock<Cache<Uuid, (LogFile, Arc<Header>)>> = LazyLock::new(|| Cache::new(128));

impl Content {
    /// `latest` has the latest version of the table, or of each of the view's sources, if the caller has listed them.
    pub(crate) async fn check_for_slips(&self, buckets: &Buckets, latest: &[LogFile]) -> Result<()> {
        match self {
            Self::Table { source, slice } if slice.needs_schema() => {
                slice.check_for_slips(&*latest_header(source, latest.first()).await?)
            }
            Self::Table { .. } => Ok(()),
            Self::View(view) => {
                let sources = Vec::from_iter(view.sources.iter().map(|own| Source::new(buckets, &own.table)));
                let reads = sources.iter().enumerate().map(|(index, source)| latest_header(source, latest.get(index)));
                view.check_for_slips(&try_join_all(Vec::from_iter(reads)).await?)
            }
        }
    }
}

async fn latest_header(source: &Source, latest: Option<&LogFile>) -> Result<Arc<Header>> {
    let known = HEADERS.get(&source.id);
    let latest = match latest {
        Some(latest) => latest.clone(),
        None => source.log.latest(known.as_ref().map(|(anchor, _)| anchor.version)).await?,
    };
    if let Some((_, header)) = known.filter(|(anchor, _)| *anchor == latest) {
        return Ok(header);
    }
    let header = Arc::new(source.log.header(latest.version).await?);
    HEADERS.insert(source.id, (latest, Arc::clone(&header)));
    Ok(header)
}
