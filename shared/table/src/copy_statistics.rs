//! The Delta statistics of a copy, taken from its Parquet footer.

use chrono::{DateTime, SecondsFormat};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;
use serde_json::{Map, Value, json};

use crate::schema::Field;

/// The number of leading columns that get statistics, as with Delta's own writers.
const COLUMNS_WITH_STATS: usize = 32;
/// A JSON number holds this many digits exactly.
const EXACT_DIGITS: u8 = 15;

/// Returns the `stats` JSON of a file that Headgate wrote with these fields.
pub fn copy_statistics(footer: &ParquetMetaData, fields: &[&Field]) -> String {
    let mut min_values = Map::new();
    let mut max_values = Map::new();
    let mut nulls = Map::new();
    let leaves = footer.file_metadata().schema_descr().columns();
    for field in fields.iter().filter(|field| field.data_type.primitive().is_some()).take(COLUMNS_WITH_STATS) {
        let Some(leaf) = leaves.iter().position(|leaf| leaf.path().parts() == [field.name.clone()]) else { continue };
        let groups =
            footer.row_groups().iter().map(|group| Some((group.columns().get(leaf)?.statistics()?, group.num_rows())));
        let Some(groups) = groups.collect::<Option<Vec<_>>>() else { continue };
        if let Some(count) = groups.iter().map(|(stats, _)| stats.null_count_opt()).sum::<Option<u64>>() {
            nulls.insert(field.name.clone(), count.into());
        }
        let with_values = groups.iter().filter(|(stats, rows)| stats.null_count_opt() != u64::try_from(*rows).ok());
        let bounds =
            with_values.map(|(stats, _)| bounds(stats)).collect::<Option<(Vec<_>, Vec<_>)>>().unwrap_or_default();
        let value = |bound: Option<Bound<'_>>| bound?.json(field);
        if let Some((min, max)) = value(bounds.0.into_iter().min()).zip(value(bounds.1.into_iter().max())) {
            min_values.insert(field.name.clone(), min);
            max_values.insert(field.name.clone(), max);
        }
    }
    json!({"numRecords": footer.file_metadata().num_rows(), "minValues": min_values, "maxValues": max_values, "nullCount": nulls})
        .to_string()
}

/// A minimum or maximum from a Parquet footer.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Bound<'a> {
    Whole(i64),
    Text(&'a [u8]),
}

/// Returns a column chunk's minimum and maximum. Floats get none, because a footer leaves NaN out, which Spark takes
/// for the greatest value.
fn bounds(stats: &Statistics) -> Option<(Bound<'_>, Bound<'_>)> {
    Some(match stats {
        Statistics::Int32(stats) => {
            (Bound::Whole((*stats.min_opt()?).into()), Bound::Whole((*stats.max_opt()?).into()))
        }
        Statistics::Int64(stats) => (Bound::Whole(*stats.min_opt()?), Bound::Whole(*stats.max_opt()?)),
        Statistics::ByteArray(stats) => (Bound::Text(stats.min_bytes_opt()?), Bound::Text(stats.max_bytes_opt()?)),
        _ => return None,
    })
}

impl Bound<'_> {
    fn json(self, field: &Field) -> Option<Value> {
        let time = |micros| {
            DateTime::from_timestamp_micros(micros).filter(|time| (1..=9999).contains(&chrono::Datelike::year(time)))
        };
        Some(match (self, field.data_type.primitive()?) {
            (Self::Text(text), "string") => str::from_utf8(text).ok()?.into(),
            (Self::Whole(value), "byte" | "short" | "integer" | "long") => value.into(),
            (Self::Whole(days), "date") => time(days.checked_mul(86_400_000_000)?)?.date_naive().to_string().into(),
            // Times are cut to milliseconds, which readers allow for.
            (Self::Whole(micros), "timestamp") => time(micros)?.to_rfc3339_opts(SecondsFormat::Millis, true).into(),
            (Self::Whole(micros), "timestamp_ntz") => time(micros)?.format("%Y-%m-%dT%H:%M:%S%.3f").to_string().into(),
            (Self::Whole(scaled), _) => {
                // Below a ten-thousandth, a number is printed with an exponent.
                let (_, scale) =
                    field.data_type.decimal().filter(|(precision, scale)| *precision <= EXACT_DIGITS && *scale <= 4)?;
                if scale == 0 { scaled.into() } else { (scaled as f64 / 10_f64.powi(scale.into())).into() }
            }
            (Self::Text(_), _) => return None,
        })
    }
}
