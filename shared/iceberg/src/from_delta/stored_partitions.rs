//! Checks a partition column that is also stored inside a data file. Delta goes by the log. Iceberg readers skip files
//! by the log's value and return the file's, so the two must be the same.

use headgate_table::same_name;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::{Statistics, ValueStatistics};

use crate::{Datum, Kind};

/// Whether the file may hold anything but `value` in the column. The two can differ because an empty text is null only
/// in the log, and a time there can be in the writer's zone.
pub fn contradicts(footer: &ParquetMetaData, stored_as: &str, kind: Kind, value: Option<&Datum>) -> bool {
    footer.row_groups().iter().filter(|group| group.num_rows() > 0).any(|group| {
        let is_own =
            |chunk: &&ColumnChunkMetaData| matches!(chunk.column_path().parts(), [name] if same_name(name, stored_as));
        let Some(chunk) = group.columns().iter().find(is_own) else { return false };
        let nulls = chunk.statistics().and_then(Statistics::null_count_opt);
        match value {
            None => nulls.is_some_and(|nulls| nulls != group.num_rows().cast_unsigned()),
            Some(value) => {
                let may_be_zoned = kind == Kind::TimestampTz;
                nulls.is_some_and(|nulls| nulls > 0) || !holds_only(chunk, value).unwrap_or(!may_be_zoned)
            }
        }
    })
}

/// Whether every value in the chunk is `value`, or `None` if the footer does not tell.
fn holds_only(chunk: &ColumnChunkMetaData, value: &Datum) -> Option<bool> {
    let statistics = chunk.statistics().filter(|_| chunk.column_type() != Type::INT96)?;
    let is_both = |[least, most]: [i128; 2], value: i128| least == value && most == value;
    Some(match value {
        Datum::Boolean(value) => is_both(whole_bounds(chunk, statistics)?, (*value).into()),
        Datum::Int(value) => is_both(whole_bounds(chunk, statistics)?, (*value).into()),
        Datum::Long(value) => is_both(whole_bounds(chunk, statistics)?, (*value).into()),
        Datum::Decimal(value) => is_both(whole_bounds(chunk, statistics)?, *value),
        Datum::Float(value) => float_bounds(statistics)? == [f64::from(*value); 2],
        Datum::Double(value) => float_bounds(statistics)? == [*value; 2],
        Datum::Text(text) => is_between(statistics, text.as_bytes())?,
        Datum::Bytes(bytes) => is_between(statistics, bytes)?,
    })
}

fn bounds<T, U>(statistics: &ValueStatistics<T>, convert: impl Fn(&T) -> Option<U>) -> Option<[U; 2]> {
    Some([convert(statistics.min_opt()?)?, convert(statistics.max_opt()?)?])
}

/// Returns the chunk's minimum and maximum as integers. Times are in microseconds.
fn whole_bounds(chunk: &ColumnChunkMetaData, statistics: &Statistics) -> Option<[i128; 2]> {
    let column = chunk.column_descr();
    let is_in_millis = column.converted_type() == ConvertedType::TIMESTAMP_MILLIS
        || matches!(column.logical_type_ref(), Some(LogicalType::Timestamp(time)) if time.unit == TimeUnit::MILLIS);
    match statistics {
        Statistics::Boolean(own) => bounds(own, |bound| Some((*bound).into())),
        Statistics::Int32(own) => bounds(own, |bound| Some((*bound).into())),
        Statistics::Int64(own) => bounds(own, |bound| Some(i128::from(*bound) * if is_in_millis { 1000 } else { 1 })),
        Statistics::ByteArray(own) => bounds(own, |bound| big_endian(bound.data())),
        Statistics::FixedLenByteArray(own) => bounds(own, |bound| big_endian(bound.data())),
        _ => None,
    }
}

fn big_endian(bytes: &[u8]) -> Option<i128> {
    let (first, rest) = bytes.split_first().filter(|_| bytes.len() <= size_of::<i128>())?;
    Some(rest.iter().fold(first.cast_signed().into(), |sum: i128, byte| sum << 8 | i128::from(*byte)))
}

fn float_bounds(statistics: &Statistics) -> Option<[f64; 2]> {
    let number = |bound: f64| Some(bound).filter(|bound| !bound.is_nan());
    match statistics {
        Statistics::Float(own) => bounds(own, |bound| number((*bound).into())),
        Statistics::Double(own) => bounds(own, |bound| number(*bound)),
        _ => None,
    }
}

/// Whether the bounds allow that every value is `value`. A writer may cut a long text's bounds short.
fn is_between(statistics: &Statistics, value: &[u8]) -> Option<bool> {
    let least = statistics.min_bytes_opt()?;
    let most = statistics.max_bytes_opt()?;
    Some(
        if statistics.min_is_exact() { least == value } else { value.starts_with(least) }
            && if statistics.max_is_exact() { most == value } else { value <= most || value.starts_with(most) },
    )
}
