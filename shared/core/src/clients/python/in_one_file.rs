//! Faults that one file shows: each of its columns, held against the table's schema.

use std::collections::{BTreeMap, HashMap};

use arrow_schema::{DataType as Arrow, FieldRef, Fields, TimeUnit};
use headgate_iceberg::contradicts_partition_value;
use headgate_protocol::capabilities::Format;
use headgate_table::{DataFile, DataType, Field, TableConfiguration};
use parquet::arrow::{PARQUET_FIELD_ID_META_KEY, parquet_to_arrow_schema};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::Statistics;

use super::Faults;
use super::across_files::{ColumnForms, rounds_integers};
use super::faults::Harm;
use super::pandas::PandasMetadata;

/// The limit up to which a double holds every integer.
const LARGEST_EXACT_INTEGER: u64 = 1 << 53;

/// Adds the file's faults, and the forms of its top-level columns.
pub fn judge(
    config: &TableConfiguration,
    file: &DataFile,
    footer: &ParquetMetaData,
    faults: &mut Faults,
    columns: &mut BTreeMap<String, ColumnForms>,
) {
    let description = footer.file_metadata();
    // The delta reader goes by the Parquet types. The parquet reader also heeds the notes of Arrow and pandas.
    let Ok(plain) = parquet_to_arrow_schema(description.schema_descr(), None) else { return };
    let noted = parquet_to_arrow_schema(description.schema_descr(), description.key_value_metadata());
    let noted = noted.as_ref().unwrap_or(&plain);
    let pandas = PandasMetadata::parse(noted.metadata().get("pandas"));
    if pandas.has_other_labels_than_text() {
        faults.in_parquet(
            Harm::Fails,
            "fails on a file whose columns pandas labelled with other things than text".into(),
        );
    }
    let stored = StoredFields::new(plain.fields(), 0);
    let mut walk = Walk { config, footer, faults };
    for field in &config.schema.fields {
        let name = &field.name;
        let forms = columns.entry(name.clone()).or_default();
        let is_partition = config.is_partition_column(name);
        let found = stored.find(field, config);
        let is_index = found.is_some_and(|column| pandas.is_index(column.field.name()));
        if is_index && !is_partition {
            walk.faults.in_parquet(Harm::Misreads, format!("gives nulls for the column {name}, a pandas index"));
        }
        let Some(column) = found.filter(|_| !(is_index && is_partition)) else {
            forms.names.insert(name.clone());
            if is_partition {
                walk.partition_value(field, file, forms);
            } else {
                forms.is_missing_from_a_file = true;
                walk.missing(field, name);
            }
            continue;
        };
        if pandas.converts(column.field.name()) {
            walk.faults.in_parquet(Harm::AltersType, format!("gives the column {name} a type of pandas' own"));
        }
        forms.names.insert(column.field.name().clone());
        if let Some(noted) = noted.fields().get(column.index) {
            walk.note_forms(column, noted.data_type(), pandas.keeps_integers(column.field.name()), forms);
        }
        if !is_partition {
            walk.field(field, column, name, Place::TopLevel);
        } else if contradicts_partition_value(config, field, file, footer) {
            let what =
                format!("takes the partition column {name} from a file, which may hold other values than the log");
            walk.faults.in_parquet(Harm::Misreads, what);
        }
    }
}

/// A column, or a part of one, as a file stores it.
#[derive(Clone, Copy)]
struct Stored<'a> {
    field: &'a FieldRef,
    /// The field's position among its siblings.
    index: usize,
    /// The position of the field's first leaf among the file's column chunks.
    leaf: usize,
}

/// The columns of a file or the fields of a struct in it, by their names in lower case.
struct StoredFields<'a>(HashMap<String, Vec<Stored<'a>>>);

impl<'a> StoredFields<'a> {
    fn new(fields: &'a Fields, mut leaf: usize) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (index, field) in fields.iter().enumerate() {
            by_name.entry(field.name().to_lowercase()).or_default().push(Stored { field, index, leaf });
            leaf += leaves(field.data_type());
        }
        Self(by_name)
    }

    fn find(&self, field: &Field, config: &TableConfiguration) -> Option<Stored<'a>> {
        let name = field.physical_name(config.metadata.maps_columns());
        let alike = self.0.get(&name.to_lowercase());
        let by_name = alike.and_then(|alike| alike.iter().find(|own| own.field.name() == name).or(alike.first()));
        let by_id = || self.0.values().flatten().find(|own| is_mapped_by_id(field, own.field, config));
        by_name.or_else(by_id).copied()
    }
}

fn is_mapped_by_id(field: &Field, stored: &FieldRef, config: &TableConfiguration) -> bool {
    let id = stored.metadata().get(PARQUET_FIELD_ID_META_KEY).and_then(|id| id.parse().ok());
    config.metadata.maps_columns() && id.is_some() && id == field.mapping_id()
}

fn leaves(data_type: &Arrow) -> usize {
    match data_type {
        Arrow::Struct(fields) => fields.iter().map(|field| leaves(field.data_type())).sum(),
        Arrow::List(member) | Arrow::Map(member, _) => leaves(member.data_type()),
        _ => 1,
    }
}

/// Where a value lies, which decides how pandas is given it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    TopLevel,
    /// The value lies inside lists only, which become NumPy arrays.
    InList,
    /// The value lies inside a struct or a map, which become Python objects.
    InObject,
}

/// What the delta reader must do to fit a stored value to its type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fitting {
    Nothing,
    /// The reader rebuilds a struct or a map, with fields that are cast, added or put in order.
    Rebuild,
    Cast,
}

struct Walk<'a> {
    config: &'a TableConfiguration,
    footer: &'a ParquetMetaData,
    faults: &'a mut Faults,
}

impl Walk<'_> {
    fn field(&mut self, field: &Field, stored: Stored<'_>, path: &str, place: Place) -> Fitting {
        let name = field.physical_name(self.config.metadata.maps_columns());
        if stored.field.name() != name && !is_mapped_by_id(field, stored.field, self.config) {
            let what = format!("the column {path}, which a file spells in another letter case");
            self.faults.in_delta(Harm::Misreads, format!("gives nulls for {what}"));
            if place != Place::TopLevel {
                self.faults.in_parquet(Harm::AltersType, format!("renames {what}"));
            }
        }
        if !field.nullable
            && place == Place::TopLevel
            && field.data_type.primitive().is_some()
            && self.has_nulls(stored.leaf)
        {
            self.faults.also_in_copies(
                Format::Delta,
                Harm::Fails,
                format!("fails on the nulls in the column {path}, which is not nullable"),
            );
        }
        self.value(&field.data_type, stored.field.data_type(), stored.leaf, path, place)
    }

    fn missing(&mut self, field: &Field, path: &str) {
        if !field.nullable {
            self.faults.also_in_copies(
                Format::Delta,
                Harm::Fails,
                format!("fails on a file without the column {path}, which is not nullable"),
            );
        }
    }

    fn value(&mut self, data_type: &DataType, stored: &Arrow, leaf: usize, path: &str, place: Place) -> Fitting {
        match (data_type, stored) {
            (DataType::Struct { fields }, Arrow::Struct(stored)) => self.fields(fields, stored, leaf, path),
            (DataType::Array { element_type, .. }, Arrow::List(element)) => {
                let place = if place == Place::TopLevel { Place::InList } else { place };
                let fitting = self.value(element_type, element.data_type(), leaf, path, place);
                if fitting != Fitting::Nothing && !matches!(**element_type, DataType::Struct { .. }) {
                    let what = format!("fails on the column {path}, whose elements a file stores with another type");
                    self.faults.in_delta(Harm::Fails, what);
                }
                fitting
            }
            (DataType::Map { key_type, value_type, .. }, Arrow::Map(entry, _))
                if let Arrow::Struct(parts) = entry.data_type()
                    && let [key, value] = &parts[..] =>
            {
                let of_key = self.value(key_type, key.data_type(), leaf, path, Place::InObject);
                let value_leaf = leaf + leaves(key.data_type());
                let of_value = self.value(value_type, value.data_type(), value_leaf, path, Place::InObject);
                of_key.max(of_value).min(Fitting::Rebuild)
            }
            _ => self.primitive(data_type, stored, leaf, path, place),
        }
    }

    fn fields(&mut self, fields: &[Field], stored: &Fields, leaf: usize, parent: &str) -> Fitting {
        let by_name = StoredFields::new(stored, leaf);
        let mut fitting = Fitting::Nothing;
        let mut places = Vec::new();
        for field in fields {
            let path = format!("{parent}.{}", field.name);
            if let Some(member) = by_name.find(field, self.config) {
                fitting = fitting.max(self.field(field, member, &path, Place::InObject));
                places.push(member.index);
            } else {
                self.missing(field, &path);
                self.faults
                    .in_parquet(Harm::AltersType, format!("leaves the field {path} out of the rows of older files"));
                fitting = Fitting::Rebuild;
            }
        }
        if places.len() < stored.len() {
            self.faults.in_parquet(Harm::AltersType, format!("gives the column {parent} fields that its schema lacks"));
        }
        if fitting == Fitting::Nothing && places.is_sorted() { Fitting::Nothing } else { Fitting::Rebuild }
    }

    fn primitive(&mut self, data_type: &DataType, stored: &Arrow, leaf: usize, path: &str, place: Place) -> Fitting {
        let name = data_type.primitive().unwrap_or_default();
        if place == Place::InObject && matches!(stored, Arrow::Timestamp(TimeUnit::Nanosecond, _)) {
            self.faults.in_parquet(Harm::Misreads, format!("turns the times in the column {path} into integers"));
        }
        if place != Place::TopLevel && self.has_large_integer(stored, leaf) && self.has_nulls(leaf) {
            self.faults.also_in_copies(Format::Parquet, Harm::Misreads, rounds_integers(path));
            self.faults.also_in_copies(Format::Delta, Harm::Misreads, rounds_integers(path));
        }
        if let Some(harm) = harm_as_stored(name, stored) {
            self.faults.in_parquet(harm, format!("gives the column {path} as {stored}, which a file stores it as"));
        }
        kernel_fitting(data_type, stored).unwrap_or_else(|| {
            self.faults.in_delta(Harm::Fails, format!("fails on the column {path}, which a file stores as {stored}"));
            Fitting::Nothing
        })
    }

    /// Notes a partition column that the parquet reader takes from the log.
    fn partition_value(&mut self, field: &Field, file: &DataFile, forms: &mut ColumnForms) {
        let value = file.partition_value(field.physical_name(self.config.metadata.maps_columns()));
        forms.has_null |= value.is_none();
        forms.has_null_as_float |= value.is_none();
        match (field.data_type.primitive(), value) {
            (Some("timestamp"), Some(_)) => drop(forms.zones.insert(Some("UTC".to_owned()))),
            (Some("long"), Some(text)) => {
                forms.has_large_integer |= text.parse().is_ok_and(|n: i64| n.unsigned_abs() > LARGEST_EXACT_INTEGER);
            }
            _ => {}
        }
    }

    /// Notes the forms in which one file holds a column. `noted` is the column's type by the file's Arrow schema, which
    /// can name a zone.
    fn note_forms(&self, column: Stored<'_>, noted: &Arrow, keeps_integers: bool, forms: &mut ColumnForms) {
        let stored = column.field.data_type();
        if let (Arrow::Timestamp(unit, _), Arrow::Timestamp(_, zone)) = (stored, noted) {
            let zone = zone.as_deref().map(|zone| if zone == "+00:00" { "UTC" } else { zone });
            forms.zones.insert(zone.map(str::to_owned));
            forms.has_nanoseconds |= *unit == TimeUnit::Nanosecond;
            let nanoseconds = if *unit == TimeUnit::Millisecond { 1_000_000 } else { 1000 };
            forms.has_far_time |=
                *unit != TimeUnit::Nanosecond && self.largest_magnitude(column.leaf) > i64::MAX as u64 / nanoseconds;
        }
        if stored.is_integer() || stored.is_null() {
            let has_nulls = stored.is_integer() && self.has_nulls(column.leaf);
            forms.has_large_integer |= self.has_large_integer(stored, column.leaf);
            forms.has_null |= has_nulls;
            forms.has_null_as_float |= has_nulls && !keeps_integers;
        }
    }

    fn chunks(&self, leaf: usize) -> impl Iterator<Item = &ColumnChunkMetaData> {
        self.footer.row_groups().iter().filter_map(move |group| group.columns().get(leaf))
    }

    /// Whether a leaf has nulls. A leaf's count of nulls includes the empty lists above it, so inside a list only the
    /// counts by level tell.
    fn has_nulls(&self, leaf: usize) -> bool {
        self.chunks(leaf).any(|chunk| {
            let column = chunk.column_descr();
            if column.max_rep_level() == 0 {
                return chunk.statistics().and_then(Statistics::null_count_opt).is_some_and(|nulls| nulls > 0);
            }
            let null_level =
                usize::try_from(column.max_def_level() - 1).ok().filter(|_| column.self_type().is_optional());
            null_level.and_then(|level| chunk.definition_level_histogram()?.get(level)).is_some_and(|nulls| nulls > 0)
        })
    }

    fn has_large_integer(&self, stored: &Arrow, leaf: usize) -> bool {
        stored.is_integer() && self.largest_magnitude(leaf) > LARGEST_EXACT_INTEGER
    }

    /// The largest magnitude in a leaf of 64-bit numbers, by its statistics. It is 0 for any other leaf.
    fn largest_magnitude(&self, leaf: usize) -> u64 {
        let bounds = self.chunks(leaf).flat_map(|chunk| match chunk.statistics() {
            Some(Statistics::Int64(statistics)) => [statistics.min_opt(), statistics.max_opt()],
            _ => [None, None],
        });
        bounds.flatten().map(|bound| bound.unsigned_abs()).max().unwrap_or_default()
    }
}

/// The harm of handing a stored value on as it is, where the schema has the type `name`.
fn harm_as_stored(name: &str, stored: &Arrow) -> Option<Harm> {
    let is_time = matches!(stored, Arrow::Timestamp(..));
    match (name, stored) {
        ("date" | "timestamp" | "timestamp_ntz", _) if stored.is_integer() => Some(Harm::Misreads),
        ("date", _) if is_time => Some(Harm::AltersType),
        ("timestamp" | "timestamp_ntz", Arrow::Date32) | ("string", Arrow::Binary) | ("binary", Arrow::Utf8) => {
            Some(Harm::AltersType)
        }
        _ => None,
    }
}

/// How the delta reader gets the schema's type from the stored one. Returns `None` if the reader refuses to.
fn kernel_fitting(data_type: &DataType, stored: &Arrow) -> Option<Fitting> {
    if let Some((precision, scale)) = data_type.decimal() {
        let (stored_precision, stored_scale) = match stored {
            Arrow::Decimal128(precision, scale) => (*precision, scale.unsigned_abs()),
            Arrow::Int8 => (3, 0),
            Arrow::Int16 => (5, 0),
            Arrow::Int32 => (10, 0),
            Arrow::Int64 => (20, 0),
            _ => return None,
        };
        if *stored == Arrow::Decimal128(precision, scale.cast_signed()) {
            return Some(Fitting::Nothing);
        }
        let added_digits = precision.checked_sub(stored_precision)?;
        return (scale.checked_sub(stored_scale)? <= added_digits).then_some(Fitting::Cast);
    }
    match (data_type.primitive()?, stored) {
        ("boolean", Arrow::Boolean)
        | ("byte", Arrow::Int8)
        | ("short", Arrow::Int16)
        | ("integer", Arrow::Int32)
        | ("long", Arrow::Int64)
        | ("float", Arrow::Float32)
        | ("double", Arrow::Float64)
        | ("string", Arrow::Utf8)
        | ("binary", Arrow::Binary)
        | ("date", Arrow::Date32)
        | ("timestamp", Arrow::Timestamp(TimeUnit::Microsecond, Some(_)))
        | ("timestamp_ntz", Arrow::Timestamp(TimeUnit::Microsecond, None))
        | ("variant", Arrow::Struct(_)) => Some(Fitting::Nothing),
        ("short" | "integer" | "long" | "double", Arrow::Int8)
        | ("integer" | "long" | "double", Arrow::Int16)
        | ("long" | "double" | "date", Arrow::Int32)
        | ("double", Arrow::Float32)
        | ("timestamp_ntz", Arrow::Date32)
        | ("timestamp" | "timestamp_ntz", Arrow::Timestamp(..) | Arrow::Int64) => Some(Fitting::Cast),
        _ => None,
    }
}
