//! Converts a data file, as the Delta log describes it, to its entry in an Iceberg manifest.

use std::collections::HashSet;
use std::sync::Arc;

use headgate_model::{ApiError, Result};
use headgate_table::prune::{Bounds, FileFacts, Scalar, parse_value};
use headgate_table::{
    Column, DataFile, InspectedFile, Roots, TableConfiguration, binary_partition_value, canonical_partition_value,
    outside_roots, unreadable,
};
use parquet::file::metadata::ParquetMetaData;
use serde::{Deserialize, Serialize};

use super::schema::kind_of;
use super::stored_partitions::contradicts;
use crate::{Datum, Entry, Field, Kind, Metrics, Misread, Pitfall, Schema, Stamp, Stored};

const DAYS_BEFORE_1970: i128 = 719_163;
/// The highest precision of a decimal whose bounds are trusted. The statistics of a wider decimal may have passed
/// through a double.
const EXACT_DIGITS: u8 = 15;
const BOUND_CHARACTERS: usize = 48;

/// The reason that one of a table's own files cannot be listed in a manifest.
pub enum ConversionFailure {
    Misread(Misread),
    Other(ApiError),
}

impl From<Misread> for ConversionFailure {
    fn from(reason: Misread) -> Self {
        Self::Misread(reason)
    }
}

impl From<ApiError> for ConversionFailure {
    fn from(error: ApiError) -> Self {
        Self::Other(error)
    }
}

/// A data file's manifest entry, with what its footer shows about how clients will read it.
#[derive(Serialize, Deserialize)]
pub struct DescribedFile {
    pub entry: Entry,
    /// The columns that the file's footer shows, if it is one of the table's own files.
    pub layout: Option<Arc<Stored>>,
    pub pitfalls: Vec<Pitfall>,
}

/// A builder of manifest entries for the files of one table under one Iceberg schema.
pub struct EntryBuilder<'a> {
    roots: &'a Roots,
    schema: &'a Schema,
    partition: Vec<(&'a Field, &'a Column)>,
    measured: Vec<(&'a Field, &'a Column)>,
}

impl DescribedFile {
    /// Fails with the first pitfall that PyIceberg has in the file and would not have in a copy of it.
    pub fn check_for_pyiceberg(&self, schema: &Schema) -> std::result::Result<(), Misread> {
        let in_names = self.layout.iter().flat_map(|layout| Pitfall::in_names(layout, schema));
        let mut mended = self.pitfalls.iter().copied().chain(in_names).filter(|pitfall| pitfall.is_mended_by_copies());
        mended.find_map(|pitfall| pitfall.reason(schema)).map_or(Ok(()), |reason| Err(Misread(reason)))
    }
}

impl<'a> EntryBuilder<'a> {
    pub fn new(roots: &'a Roots, config: &'a TableConfiguration, schema: &'a Schema) -> Self {
        let with_column =
            |field: &'a Field| Some((field, config.schema.columns.get(config.schema.find(&[&field.name])?)?));
        Self {
            roots,
            schema,
            partition: schema.partition_fields().filter_map(|(field, _)| with_column(field)).collect(),
            measured: schema.fields.iter().filter_map(with_column).filter(|(_, column)| !column.is_partition).collect(),
        }
    }

    /// Whether the footer of a copy can show a pitfall, which it can only in a collection of structs.
    pub fn needs_footers_of_copies(&self) -> bool {
        self.schema.all_fields().any(Field::is_collection_of_structs)
    }

    /// Describes a file that Headgate wrote, whose statistics and columns are known.
    pub fn describe_copy(
        &self,
        file: &DataFile,
        footer: Option<&ParquetMetaData>,
        added_in: Stamp,
    ) -> Result<DescribedFile> {
        let pitfalls = footer.map(|footer| Pitfall::all_in(footer, self.schema)).unwrap_or_default();
        Ok(DescribedFile { entry: self.entry(file, added_in)?, layout: None, pitfalls })
    }

    /// A file's entry as the log alone gives it.
    pub fn entry(&self, file: &DataFile, added_in: Stamp) -> Result<Entry> {
        let path = self.roots.resolve(&file.path, &mut Vec::new()).ok_or_else(outside_roots)?.uri();
        let facts = FileFacts::new(file);
        let value = |(field, column): &(&Field, &Column)| {
            let Some(text) = column.physical_path.first().and_then(|name| file.partition_value(name)) else {
                return Ok(None);
            };
            let value = partition_value(field.kind, &column.kind, text);
            value.map(Some).ok_or_else(|| unreadable("a partition value does not fit its column"))
        };
        Ok(Entry {
            path,

            bytes: file.size,
            records: file.records().unwrap_or_default(),
            partition: self.partition.iter().map(value).collect::<Result<_>>()?,
            metrics: self.measured.iter().filter_map(|(field, column)| metrics(field, column, &facts, file)).collect(),
            deletes: None,
            added_in,
        })
    }

    /// Describes one of the table's own files, or says how readers would misread it.
    pub fn describe_own_file(
        &self,
        file: &DataFile,
        inspected: &InspectedFile,
        added_in: Stamp,
    ) -> std::result::Result<DescribedFile, ConversionFailure> {
        let InspectedFile { size, footer, has_spark_time } = inspected;
        let mut entry = self.entry(file, added_in)?;
        if entry.path.contains(['?', '#']) {
            return Err(Misread("a file's name has a ? or a #, where readers take it to end".to_owned()).into());
        }
        let is_rounded =
            |value: &Datum| matches!(*value, Datum::Double(own) if !own.is_nan() && f64::from(own as f32) != own);
        if entry.partition.iter().flatten().any(is_rounded) {
            return Err(Misread("a partition value has more digits than PyIceberg reads of a double".to_owned()).into());
        }
        let stored = Stored::of(footer.file_metadata().schema());
        if *has_spark_time {
            return Err(Misread(
                "it has INT96 times outside the years 1678 to 2261, or early dates in Spark's legacy calendar"
                    .to_owned(),
            )
            .into());
        }
        if self
            .partition
            .iter()
            .zip(&entry.partition)
            .any(|((field, _), value)| contradicts(footer, &field.stored_as, field.kind, value.as_ref()))
        {
            return Err(Misread("a file may hold other values for a partition column than the log".to_owned()).into());
        }
        // A log can have statistics of a column that the file lacks, and whose values are all null.
        let held = HashSet::<_>::from_iter(stored.columns_in(self.schema).map(|(_, field)| field.id));
        entry.metrics.retain(|own| held.contains(&own.field_id));
        let entry = Entry { bytes: *size, records: footer.file_metadata().num_rows().cast_unsigned(), ..entry };
        Ok(DescribedFile { entry, layout: Some(Arc::new(stored)), pitfalls: Pitfall::all_in(footer, self.schema) })
    }
}

/// Whether the file stores this partition column too, and may hold other values in it than the log gives.
pub fn contradicts_partition_value(
    config: &TableConfiguration,
    field: &headgate_table::Field,
    file: &DataFile,
    footer: &ParquetMetaData,
) -> bool {
    let stored_as = field.physical_name(config.metadata.maps_columns());
    let Ok(kind) = kind_of(&field.data_type, &field.name) else { return false };
    let Some(type_name) = field.data_type.primitive() else { return false };
    let value = file
        .partition_value(stored_as)
        .and_then(|text| partition_value(kind, &headgate_table::Kind::named(type_name), text));
    contradicts(footer, stored_as, kind, value.as_ref())
}

/// Parses a partition value into Iceberg's form. A time without a zone counts as UTC.
fn partition_value(kind: Kind, own: &headgate_table::Kind, text: &str) -> Option<Datum> {
    if kind == Kind::Binary {
        return Some(Datum::Bytes(binary_partition_value(text)));
    }
    let text = &*canonical_partition_value(own, text);
    match kind {
        Kind::Float => text.parse().ok().map(Datum::Float),
        Kind::Double => text.parse().ok().map(Datum::Double),
        Kind::String => Some(Datum::Text(text.to_owned())),
        _ => {
            let Bounds { min, max, .. } = parse_value(own, text)?;
            whole(kind, &min.filter(|min| Some(min) == max.as_ref())?)
        }
    }
}

fn whole(kind: Kind, scalar: &Scalar) -> Option<Datum> {
    let Scalar::Whole(value) = *scalar else { return None };
    match kind {
        Kind::Boolean => Some(Datum::Boolean(value != 0)),
        Kind::Int => value.try_into().ok().map(Datum::Int),
        Kind::Date => (value - DAYS_BEFORE_1970).try_into().ok().map(Datum::Int),
        Kind::Long | Kind::Timestamp | Kind::TimestampTz => value.try_into().ok().map(Datum::Long),
        Kind::Decimal { precision, .. } => {
            (value.unsigned_abs() < 10_u128.saturating_pow(precision.into())).then_some(Datum::Decimal(value))
        }
        _ => None,
    }
}

fn metrics(field: &Field, column: &Column, facts: &FileFacts<'_>, file: &DataFile) -> Option<Metrics> {
    let known = facts.bounds(column);
    // For a file with a deletion vector, Delta's counts may leave out the deleted rows, and Iceberg's never do.
    let nulls = facts.null_count(column).filter(|_| file.vector.is_none());
    let bounds = known.min.zip(known.max).and_then(|bounds| match (field.kind, bounds) {
        (Kind::String, (Scalar::Text(min), Scalar::Text(max))) => {
            let start =
                |bytes: &[u8]| Some(str::from_utf8(bytes).ok()?.chars().take(BOUND_CHARACTERS).collect::<String>());
            Some((Datum::Text(start(&min)?), Datum::above_all_starting_with(&start(max.strip_suffix(&[0xff])?)?)?))
        }
        (Kind::Decimal { precision, .. }, _) if precision > EXACT_DIGITS => None,
        (Kind::TimestampTz, _) if known.wall_clock => None,
        (kind, (min, max)) => whole(kind, &min).zip(whole(kind, &max)),
    });
    (nulls.is_some() || bounds.is_some()).then_some(Metrics { field_id: field.id, nulls, bounds })
}
