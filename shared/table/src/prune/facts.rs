//! What a file's partition values and statistics prove. Writers round and cut statistics, so
//! each bound is widened by as much as they may have taken.

use std::cell::OnceCell;

use super::bounds::{Bounds, Scalar, TextBytes};
use super::stats::{Stat, Stats};
use super::text;
use crate::file::DataFile;
use crate::schema::{Column, Kind};

/// Spark cuts strings at this many UTF-16 units; other writers keep more.
const STRING_PREFIX: usize = 32;

/// The bounds of one file's columns. Its statistics are parsed when they are first needed.
pub struct FileFacts<'a> {
    file: &'a DataFile,
    stats: OnceCell<Stats<'a>>,
}

impl<'a> FileFacts<'a> {
    pub fn new(file: &'a DataFile) -> Self {
        Self { file, stats: OnceCell::new() }
    }

    pub fn bounds(&self, column: &Column) -> Bounds {
        if !column.is_partition {
            return self.bounds_in_stats(column);
        }
        match column.physical_path.first().and_then(|name| self.file.partition_value(name)) {
            Some(value) => {
                let mut bounds = text::parse(&column.kind, value).unwrap_or(Bounds::UNKNOWN);
                // A timestamp goes out as a time in UTC, so the reader does not take it in a zone of its own.
                bounds.wall_clock &= column.kind != Kind::Timestamp;
                bounds
            }
            None => Bounds::NULL,
        }
    }

    pub fn null_count(&self, column: &Column) -> Option<u64> {
        self.stats().null_count(&column.physical_path)
    }

    /// Lists the top-level entries of the file's statistics: a column's stored name, and a value as JSON.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.stats().entries()
    }

    fn stats(&self) -> &Stats<'a> {
        self.stats.get_or_init(|| Stats::parse(self.file.stats()))
    }

    fn bounds_in_stats(&self, column: &Column) -> Bounds {
        let [min, max] = self.stats().min_and_max(&column.physical_path);
        let around =
            |stat: Option<Stat<'_>>| stat.and_then(|stat| around(&column.kind, stat)).unwrap_or(Bounds::UNKNOWN);
        let (low, high) = around(min).on_one_clock(around(max));
        let nulls = self.null_count(column);
        if nulls.is_some() && nulls == self.file.records() && low.min.is_none() && high.max.is_none() {
            return Bounds::NULL;
        }
        let known = low.min.is_some() || high.max.is_some();
        Bounds {
            min: low.min,
            max: high.max,
            may_be_null: nulls != Some(0),
            may_have_value: true,
            may_be_nan: !known || matches!(column.kind, Kind::Float | Kind::Double),
            wall_clock: low.wall_clock,
        }
    }
}

/// The values that a writer may have recorded as this statistic.
fn around(kind: &Kind, stat: Stat<'_>) -> Option<Bounds> {
    match kind {
        Kind::Boolean => stat.parse::<bool>().map(text::whole),
        Kind::Integer | Kind::Long => stat.parse::<i64>().map(text::whole),
        Kind::Decimal { scale } => around_decimal(stat, *scale),
        // The bounds are as wide as a float's last digit: a widened column has a float's statistics.
        Kind::Float | Kind::Double => {
            let near = finite(stat)? as f32;
            Some(Bounds::between(Scalar::Float(near.next_down().into()), Scalar::Float(near.next_up().into())))
        }
        Kind::String => stat.text().as_deref().map(around_string),
        Kind::Date => text::parse(kind, &stat.text()?),
        Kind::Timestamp => Some(text::parse(kind, &stat.text()?)?.widened(999)),
        Kind::TimestampNtz => Some(text::parse(kind, stat.text()?.trim_end_matches('Z'))?.widened(999)),
        Kind::Binary | Kind::Variant | Kind::Other => None,
    }
}

fn finite(stat: Stat<'_>) -> Option<f64> {
    stat.parse().filter(|number: &f64| number.is_finite())
}

/// Returns the decimals that a statistic may stand for. Some writers pass decimals through a double, or clamp them to
/// 64 bits.
fn around_decimal(stat: Stat<'_>, scale: u32) -> Option<Bounds> {
    if matches!(stat.parse(), Some(i64::MIN | i64::MAX)) {
        return None;
    }
    let scaled = finite(stat)? * 10_f64.powi(scale.try_into().ok()?);
    let error = scaled.abs() * 1e-14;
    let min = (scaled - error).floor() as i128;
    let max = (scaled + error).ceil() as i128;
    Some(Bounds::between(Scalar::Whole(min), Scalar::Whole(max)))
}

/// Returns the bounds of every string that starts like this one.
fn around_string(stat: &str) -> Bounds {
    let mut prefix = stat.chars();
    if stat.len() >= STRING_PREFIX && stat.encode_utf16().count() >= STRING_PREFIX {
        // The end may be a truncation marker that the writer added, and half of a character before it.
        prefix.nth_back(1);
    }
    let prefix = prefix.as_str().trim_end_matches(['\u{7f}', '\u{fffd}', char::MAX]).as_bytes();
    let mut above = TextBytes::from_slice(prefix);
    // No UTF-8 text has this byte, so it sorts after every continuation.
    above.push(0xff);
    Bounds::between(Scalar::Text(TextBytes::from_slice(prefix)), Scalar::Text(above))
}
