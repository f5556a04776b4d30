//! From the versions and times that a request names to versions that its recipient may have.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use headgate_api::{ApiError, ErrorKind, Result};
use headgate_protocol::limits::check_version_range;
use headgate_protocol::request::QueryRequest;
use headgate_protocol::timestamp;
use serde::Serialize;

use super::answer::{Span, WindowStyle};
use crate::log::Search;
use crate::offer::Offer;
use crate::source::Source;

#[derive(Clone, Copy, Debug, Serialize)]
pub enum Point {
    Version(u64),
    Time(DateTime<Utc>),
}

impl Point {
    /// From two named parameters, of which at most one may be given.
    pub fn either(version: (&str, Option<u64>), time: (&str, Option<&str>)) -> Result<Option<Self>> {
        match (version.1, time.1) {
            (Some(_), Some(_)) => Err(ApiError::invalid(format!("Give {} or {}, not both.", version.0, time.0))),
            (Some(version), None) => Ok(Some(Self::Version(version))),
            (None, Some(text)) => Ok(Some(Self::Time(timestamp::parse(time.0, text)?))),
            (None, None) => Ok(None),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub enum When {
    Now,
    At(Point),
    Window { start: Point, end: Option<Point>, style: WindowStyle },
}

impl When {
    pub fn of_query(request: &QueryRequest) -> Result<Self> {
        let point = Point::either(("version", request.version), ("timestamp", request.timestamp.as_deref()))?;
        match (point, request.starting_version) {
            (Some(_), Some(_)) => Err(ApiError::invalid("Give only one of version, timestamp and startingVersion.")),
            (Some(point), None) => Ok(Self::At(point)),
            (None, None) => Ok(Self::Now),
            (None, Some(start)) => Ok(Self::Window {
                start: Point::Version(start),
                end: request.ending_version.map(Point::Version),
                style: WindowStyle {
                    change_feed: false,
                    historical_metadata: true,
                    historical_protocol: request.include_historical_protocol.unwrap_or(false),
                },
            }),
        }
    }

    pub async fn resolve(self, offer: &Offer) -> Result<Span> {
        match self {
            Self::Now => Ok(Span::Latest),
            Self::At(point) => Ok(Span::TimeTravel(History::open(offer).await?.as_of(point).await?)),
            Self::Window { start, end, style } => {
                let history = History::open(offer).await?;
                let start = history.first_from(start).await?;
                let end = match end {
                    None => history.latest,
                    Some(Point::Time(time)) if time > Utc::now() => history.latest,
                    Some(point) => history.as_of(point).await?,
                };
                if end < start {
                    return Err(ApiError::invalid(format!(
                        "The range starts at version {start}, after its end at version {end}."
                    )));
                }
                check_version_range(start, end)?;
                Ok(Span::Window { start, end, style })
            }
        }
    }
}

/// The versions that a recipient may ask for.
pub struct History {
    source: Arc<Source>,
    first: u64,
    latest: u64,
}

impl History {
    pub async fn open(offer: &Offer) -> Result<Self> {
        let source = Arc::clone(offer.table()?.0);
        let first = offer.access.options().history_from.ok_or_else(|| {
            ApiError::new(
                ErrorKind::NotShared,
                "Only the table's latest version is shared. The provider can add the table WITH HISTORY.",
            )
        })?;
        Ok(Self { latest: offer.latest().await?.version, first, source })
    }

    /// The version in force at a point.
    pub async fn as_of(&self, point: Point) -> Result<u64> {
        let time = match point {
            Point::Version(version) => return self.allow(version),
            Point::Time(time) => time,
        };
        let found = self.source.log.search(self.latest, time.timestamp_millis(), Search::AtOrBefore).await?;
        match found {
            // What holds at a time to come can still change.
            Some(commit)
                if time > Utc::now() && commit.timestamp < time.timestamp_millis() && commit.version == self.latest =>
            {
                Err(self.after_latest(time))
            }
            Some(commit) => self.allow(commit.version),
            None => Err(self.before_earliest(time).await),
        }
    }

    /// The first version at or after a point.
    pub async fn first_from(&self, point: Point) -> Result<u64> {
        let time = match point {
            Point::Version(version) => return self.allow(version),
            Point::Time(time) => time,
        };
        // Commit times are whole milliseconds, so a finer time rounds up.
        let millis = time.timestamp_millis() + i64::from(!time.timestamp_subsec_nanos().is_multiple_of(1_000_000));
        let found = self.source.log.search(self.latest, millis, Search::AtOrAfter).await?;
        let commit = found.ok_or_else(|| self.after_latest(time))?;
        // S3 gives whole seconds, and the commits of one second count as a millisecond apart from the first that is left.
        let (second, into_second) = (millis - millis.rem_euclid(1000), millis.rem_euclid(1000).cast_unsigned());
        let before_second = commit.version.saturating_sub(into_second + 1);
        let files = self.source.log.versions(before_second, Some(commit.version)).await?;
        // A commit that is gone may have been in the range too.
        let may_lack_one = match files.iter().find(|file| file.is_commit()) {
            Some(oldest) if oldest.version == before_second => false,
            Some(oldest) if oldest.version == commit.version && commit.timestamp > millis => true,
            // Unless its time is an in-commit timestamp, which is exact.
            Some(oldest) if oldest.modified == second => {
                let first = self.source.log.search(self.latest, second, Search::AtOrAfter).await?;
                first.is_none_or(|first| first.timestamp == second)
            }
            oldest => oldest.is_none(),
        };
        if may_lack_one {
            return Err(self.before_earliest(time).await);
        }
        self.allow(commit.version)
    }

    fn allow(&self, version: u64) -> Result<u64> {
        if version < self.first {
            return Err(not_shared_before(self.first));
        }
        if version > self.latest {
            return Err(ApiError::invalid(format!(
                "The table has no version {version}. Its latest version is {}.",
                self.latest
            )));
        }
        Ok(version)
    }

    fn after_latest(&self, time: DateTime<Utc>) -> ApiError {
        ApiError::invalid(format!("{} is after the table's latest version, {}.", timestamp::format(time), self.latest))
    }

    async fn before_earliest(&self, time: DateTime<Utc>) -> ApiError {
        match self.source.log.earliest().await {
            // The same words as for any other version before the start, which tell nothing about it.
            Ok(earliest) if earliest < self.first => not_shared_before(self.first),
            Ok(earliest) => ApiError::invalid(format!(
                "{} is before what the table's log holds. The earliest version left is {earliest}.",
                timestamp::format(time)
            )),
            Err(error) => error,
        }
    }
}

fn not_shared_before(first: u64) -> ApiError {
    ApiError::new(ErrorKind::NotShared, format!("The table's history is shared from version {first} on."))
}
