//! Tells from a Parquet footer which columns Spark wrote in its legacy calendar, which is Julian before 1582-10-15.
//!
//! Spark 2, and later releases in the rebase mode `LEGACY`, write dates before 1582-10-15 in the Julian calendar, and
//! times before 1900 with other offsets of their time zone. Copies, views and previews have the values that Spark 3.5
//! reads from such a file, in the proleptic Gregorian calendar. That holds at any depth, and filters and masks see
//! those values.
//!
//! Dates, and timestamps stored as INT64, are rebased if the footer has `org.apache.spark.legacyDateTime` or an
//! `org.apache.spark.version` below 3.0. INT96 timestamps are rebased if it has `org.apache.spark.legacyINT96` or a
//! version below 3.1. `TIMESTAMP_NTZ` and partition values never are.
//!
//! A timestamp is rebased in the writer's zone, from `org.apache.spark.timeZone`. One before 1900 is refused where its
//! exact value cannot be told: the footer names no zone, the zone is unknown or is one of 34 whose early offsets
//! Headgate does not have as Spark does, or the zone's clocks skipped or repeated that time.

use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData, ParquetMetaData};
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescriptor;

/// The day 1582-10-15, counted from 1970. From it on, a date means the same in both calendars.
pub const FIRST_COMMON_DAY: i32 = -141_427;
/// The start of 1900 in UTC, in seconds from 1970. Before it, the calendars also differ in the offsets of time zones.
pub const FIRST_COMMON_SECOND: i64 = -2_208_988_800;

const VERSION: &str = "org.apache.spark.version";
const LEGACY_DATES_AND_TIMES: &str = "org.apache.spark.legacyDateTime";
const LEGACY_INT96: &str = "org.apache.spark.legacyINT96";
const TIME_ZONE: &str = "org.apache.spark.timeZone";

/// What a file's footer says of the calendar that it was written in.
#[derive(Clone, Copy, Debug)]
pub struct Calendar<'a> {
    has_legacy_integers: bool,
    has_legacy_int96: bool,
    /// The writer's time zone, which older releases of Spark do not record.
    pub zone: Option<&'a str>,
}

/// What a column in the legacy calendar holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LegacyValues {
    Dates,
    /// Instants, in units of which a second has this many. INT96 is taken to be read in microseconds.
    Times {
        per_second: i64,
    },
}

impl<'a> Calendar<'a> {
    pub fn of(footer: &'a FileMetaData) -> Self {
        let entry = |key: &str| footer.key_value_metadata()?.iter().find(|entry| entry.key == key);
        let value = |key: &str| entry(key)?.value.as_deref();
        let release = value(VERSION).and_then(major_and_minor);
        let is_legacy = |key: &str, first_modern| entry(key).is_some() || release.is_some_and(|own| own < first_modern);
        Self {
            has_legacy_integers: is_legacy(LEGACY_DATES_AND_TIMES, (3, 0)),
            has_legacy_int96: is_legacy(LEGACY_INT96, (3, 1)),
            zone: value(TIME_ZONE),
        }
    }

    /// Says what a leaf column holds, if it is in the legacy calendar. A time without a zone never is.
    pub fn legacy_values(&self, leaf: &ColumnDescriptor) -> Option<LegacyValues> {
        let times = |per_second| Some(LegacyValues::Times { per_second });
        match (leaf.physical_type(), leaf.converted_type()) {
            (Type::INT96, _) if self.has_legacy_int96 => times(1_000_000),
            _ if !self.has_legacy_integers || has_no_zone(leaf) => None,
            (Type::INT32, ConvertedType::DATE) => Some(LegacyValues::Dates),
            (Type::INT64, ConvertedType::TIMESTAMP_MILLIS) => times(1_000),
            (Type::INT64, ConvertedType::TIMESTAMP_MICROS) => times(1_000_000),
            _ => None,
        }
    }
}

/// Whether the file is in the legacy calendar, and its statistics do not rule out a date before 1582-10-15 or a time
/// before 1900. A reader that ignores the footer's notes may get other values from such a file than Spark does.
pub fn may_need_rebase(footer: &ParquetMetaData) -> bool {
    chunks_in_doubt(footer).next().is_some()
}

/// The column chunks for which [`may_need_rebase`] holds.
pub fn chunks_in_doubt(footer: &ParquetMetaData) -> impl Iterator<Item = &ColumnChunkMetaData> {
    let calendar = Calendar::of(footer.file_metadata());
    let chunks = footer.row_groups().iter().flat_map(|group| group.columns());
    chunks.filter(move |chunk| {
        calendar.legacy_values(chunk.column_descr()).is_some_and(|values| may_be_early(chunk, values))
    })
}

fn may_be_early(chunk: &ColumnChunkMetaData, values: LegacyValues) -> bool {
    let nulls = chunk.statistics().and_then(Statistics::null_count_opt).unwrap_or_default();
    if u64::try_from(chunk.num_values()) == Ok(nulls) {
        return false;
    }
    match (chunk.statistics(), values) {
        (Some(Statistics::Int32(days)), LegacyValues::Dates) => {
            days.min_opt().is_none_or(|least| *least < FIRST_COMMON_DAY)
        }
        (Some(Statistics::Int64(times)), LegacyValues::Times { per_second }) => {
            times.min_opt().is_none_or(|least| *least < FIRST_COMMON_SECOND * per_second)
        }
        // INT96 has no order, so its bounds say nothing.
        _ => true,
    }
}

fn has_no_zone(leaf: &ColumnDescriptor) -> bool {
    matches!(leaf.logical_type_ref(), Some(LogicalType::Timestamp(time)) if !time.is_adjusted_to_u_t_c)
}

fn major_and_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split(['.', '-']).map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parquet::file::metadata::{KeyValue, RowGroupMetaData};
    use parquet::schema::parser::parse_message_type;
    use parquet::schema::types::SchemaDescriptor;

    use super::*;

    const DATE: &str = "int32 v (DATE)";
    const INT96: &str = "int96 v";

    /// Judges a file of two rows and one column.
    fn judge(version: Option<&str>, keys: &[&str], column: &str, statistics: Option<Statistics>) -> bool {
        let message = parse_message_type(&format!("message m {{ optional {column}; }}")).unwrap();
        let schema = Arc::new(SchemaDescriptor::new(Arc::new(message)));
        let mut chunk = ColumnChunkMetaData::builder(schema.column(0)).set_num_values(2);
        if let Some(statistics) = statistics {
            chunk = chunk.set_statistics(statistics);
        }
        let group = RowGroupMetaData::builder(Arc::clone(&schema)).add_column_metadata(chunk.build().unwrap());
        let notes = keys.iter().map(|key| (*key, "")).chain(version.map(|version| (VERSION, version)));
        let notes = notes.map(|(key, value)| KeyValue::new(key.to_owned(), value.to_owned())).collect();
        let file = FileMetaData::new(1, 2, None, Some(notes), schema, None);
        may_need_rebase(&ParquetMetaData::new(file, vec![group.build().unwrap()]))
    }

    #[test]
    fn the_release_or_a_key_makes_a_column_legacy() {
        for (version, keys, for_dates, for_int96) in [
            (None, &[][..], false, false),
            (Some("2.4.8"), &[], true, true),
            (Some("3.0.0-preview2"), &[], false, true),
            (Some("3.1.0"), &[], false, false),
            (Some("10.0.0"), &[], false, false),
            (Some("3.5.3"), &[TIME_ZONE], false, false),
            (Some("3.5.3"), &[LEGACY_DATES_AND_TIMES], true, false),
            (Some("3.5.3"), &[LEGACY_INT96], false, true),
        ] {
            let judged = [DATE, INT96].map(|column| judge(version, keys, column, None));
            assert_eq!(judged, [for_dates, for_int96], "{version:?} {keys:?}");
        }
    }

    #[test]
    fn statistics_and_types_rule_out_early_values_of_the_legacy_calendar() {
        let days = |least| Some(Statistics::int32(Some(least), Some(0), None, Some(0), false));
        let times = |least| Some(Statistics::int64(Some(least), Some(0), None, Some(0), false));
        let nulls = |count| Some(Statistics::int32(None, None, None, Some(count), false));
        for (column, statistics, expected) in [
            (DATE, days(-141_427), false),
            (DATE, days(-141_428), true),
            (DATE, nulls(2), false),
            (DATE, nulls(1), true),
            ("int32 v", days(-141_428), false),
            ("int64 v (TIMESTAMP(MICROS,true))", times(-2_208_988_800_000_000), false),
            ("int64 v (TIMESTAMP(MICROS,true))", times(-2_208_988_800_000_001), true),
            ("int64 v (TIMESTAMP_MILLIS)", times(-2_208_988_800_001), true),
            ("int64 v (TIMESTAMP(MICROS,false))", None, false),
        ] {
            assert_eq!(judge(Some("2.4.8"), &[], column, statistics.clone()), expected, "{column} {statistics:?}");
        }
    }
}
