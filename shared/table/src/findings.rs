//! What the statistics in a table's log reveal about defects in its files, without any file being read.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::calendar::{FIRST_COMMON_DAY, FIRST_COMMON_SECOND};
use crate::configuration::TableConfiguration;
use crate::file::DataFile;
use crate::prune::{Bounds, FileFacts, Scalar};
use crate::schema::{Column, Kind};
use crate::stored_names::StoredNames;

/// The first day of the Gregorian calendar, counted as [`Scalar`] counts days: from the year 1, 719,163 days before 1970.
const FIRST_GREGORIAN_DAY: i128 = 719_163 + FIRST_COMMON_DAY as i128;
/// The microseconds from the start of 1900 to the last time that 64 bits of nanoseconds hold, which is in 2262.
const USUAL_TIMES: RangeInclusive<i128> = FIRST_COMMON_SECOND as i128 * 1_000_000..=(i64::MAX / 1000) as i128;

/// The findings for some files. A cached snapshot keeps a finding after its file has gone, so each only raises a doubt,
/// which the worker settles file by file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogFindings {
    /// Some statistics are of a column that the schema does not have.
    pub stray_statistics: bool,
    /// Some bounds of a date or a time are so early or late that a file may store it in one of Spark's own ways.
    pub unusual_times: bool,
    /// Some column of dates or times has no bounds, so that only the file can tell.
    pub unbounded_times: bool,
}

/// A collector of the findings for the files of one table version.
pub struct FindingsCollector<'a> {
    names: StoredNames,
    time_columns: Vec<&'a Column>,
    pub findings: LogFindings,
}

impl LogFindings {
    pub fn of<'a>(config: &TableConfiguration, files: impl IntoIterator<Item = &'a DataFile>) -> Self {
        let mut collector = FindingsCollector::new(config);
        files.into_iter().for_each(|file| collector.add(&FileFacts::new(file)));
        collector.findings
    }

    /// Returns the findings for these files and the other's together.
    pub fn with(self, other: Self) -> Self {
        Self {
            stray_statistics: self.stray_statistics || other.stray_statistics,
            unusual_times: self.unusual_times || other.unusual_times,
            unbounded_times: self.unbounded_times || other.unbounded_times,
        }
    }

    /// Whether the statistics leave it open that a file has a time that only Spark reads right.
    pub fn allow_spark_times(self) -> bool {
        self.unusual_times || self.unbounded_times
    }
}

impl<'a> FindingsCollector<'a> {
    pub fn new(config: &'a TableConfiguration) -> Self {
        let time_columns = config.schema.columns.iter().filter(|column| column.is_stored_time()).collect();
        Self { names: StoredNames::of(config), time_columns, findings: LogFindings::default() }
    }

    pub fn add(&mut self, file: &FileFacts<'_>) {
        let findings = &mut self.findings;
        if !findings.stray_statistics {
            findings.stray_statistics = !file.entries().all(|(name, value)| self.names.account_for(name, value));
        }
        for column in &self.time_columns {
            let bounds = file.bounds(column);
            findings.unusual_times |= has_unusual_bound(column, &bounds);
            findings.unbounded_times |= bounds.may_have_value && (bounds.min.is_none() || bounds.max.is_none());
        }
    }
}

fn has_unusual_bound(column: &Column, bounds: &Bounds) -> bool {
    [&bounds.min, &bounds.max].into_iter().any(|bound| match bound {
        Some(Scalar::Whole(days)) if column.kind == Kind::Date => *days < FIRST_GREGORIAN_DAY,
        Some(Scalar::Whole(micros)) => !USUAL_TIMES.contains(micros),
        _ => false,
    })
}
