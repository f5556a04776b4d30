//! Reading a source file as rows of the table: without deleted rows, with partition values.

use std::collections::BTreeSet;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, BinaryArray, BooleanArray, RecordBatch, RecordBatchOptions, StringArray, UInt32Array,
    new_null_array,
};
use datafusion::arrow::compute::{filter_record_batch, take};
use datafusion::arrow::datatypes::{
    DataType as Arrow, Field as ArrowField, FieldRef, Fields, Schema, SchemaRef, TimeUnit,
};
use headgate_model::{ApiError, Result};
use headgate_table::{
    DataFile, DataType, Field, Kind, TableConfiguration, binary_partition_value, canonical_partition_value,
    check_vector, file_name, parquet_validation, unreadable,
};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_schema};
use parquet::basic::Type;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use roaring::RoaringTreemap;

use crate::conform::{Naming, cast, conform};
use crate::input::{RowSelection, StagedFile};
use crate::rebase::Rebaser;
use crate::types::arrow_field;

pub const CHANGE_TYPE: &str = "_change_type";
pub const PREIMAGE: &str = "update_preimage";
pub const POSTIMAGE: &str = "update_postimage";
const BATCH_BYTES: i64 = 4 << 20;
const BATCH_ROWS: i64 = 8192;

/// Some columns of a table, under their names in lower case.
pub struct Columns {
    config: Arc<TableConfiguration>,
    fields: Vec<Field>,
    pub schema: SchemaRef,
}

/// Converts a library's error over a data file. Its message can quote the file's values.
fn damaged(error: impl ToString) -> ApiError {
    malformed("the file cannot be decoded, or cast to the table's types").quoting(error)
}

fn malformed(cause: &'static str) -> ApiError {
    unreadable("one of its data files is damaged or does not fit its schema").because(cause)
}

fn naming_file(file: &DataFile) -> impl FnOnce(ApiError) -> ApiError {
    move |error| error.within(format!("the file {}", file_name(&file.path)))
}

impl Columns {
    pub fn new<'a>(config: &Arc<TableConfiguration>, fields: impl IntoIterator<Item = &'a Field>) -> Result<Self> {
        let fields = Vec::from_iter(fields.into_iter().cloned());
        let lowered = fields.iter().map(|field| Ok(arrow_field(field)?.with_name(field.name.to_lowercase())));
        Ok(Self {
            config: Arc::clone(config),
            schema: Arc::new(Schema::new(lowered.collect::<Result<Vec<_>>>()?)),
            fields,
        })
    }

    /// Whether both give the same batches of any file.
    pub fn reads_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.config, &other.config) && self.fields == other.fields
    }

    /// Returns one row with the file's partition values. Every other column is null in it.
    pub fn partition_row(&self, file: &DataFile) -> Result<RecordBatch> {
        let value = |(field, target): (&Field, &FieldRef)| {
            let text = file.partition_value(field.physical_name(self.config.metadata.maps_columns()));
            let value = match text.filter(|_| self.config.is_partition_column(&field.name)) {
                Some(text) if field.data_type.primitive() == Some("binary") => {
                    cast(&BinaryArray::from_vec(vec![&binary_partition_value(text)]), target.data_type())
                }
                Some(text) => {
                    let kind = field.data_type.primitive().map_or(Kind::Other, Kind::named);
                    cast(&StringArray::from(vec![&*canonical_partition_value(&kind, text)]), target.data_type())
                }
                None => Ok(new_null_array(target.data_type(), 1)),
            };
            value.map_err(|cause| {
                let error = unreadable("a partition value does not fit its column");
                error.because(format!("the column {}", field.name)).quoting(cause)
            })
        };
        batch(&self.schema, self.fields.iter().zip(self.schema.fields()).map(value).collect::<Result<_>>()?, 1)
    }

    /// The position of each column among a file's own, if the file has it.
    fn positions_among(&self, stored: &Fields) -> Vec<Option<usize>> {
        let naming = Naming::of(&self.config);
        let in_file =
            |field: &Field| naming.find(field, stored).filter(|_| !self.config.is_partition_column(&field.name));
        self.fields.iter().map(in_file).collect()
    }

    /// The positions of the file's top-level columns that [`Self::read`] reads, in order.
    pub fn stored_in(&self, footer: &ParquetMetaData) -> Vec<usize> {
        // A schema that cannot be converted is reported when the file is read.
        let schema =
            parquet_to_arrow_schema(footer.file_metadata().schema_descr(), None).unwrap_or_else(|_| Schema::empty());
        BTreeSet::from_iter(self.positions_among(schema.fields()).into_iter().flatten()).into_iter().collect()
    }

    /// Reads the selected rows of a file. Changed rows have their `_change_type` as a further column.
    pub fn read<'a>(
        &'a self,
        input: &'a StagedFile,
        footer: &ArrowReaderMetadata,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<'a>> {
        let naming = Naming::of(&self.config);
        let stored = footer.schema().fields();
        let mut roots = self.positions_among(stored);
        let mut schema = Arc::clone(&self.schema);
        if !matches!(input.rows, RowSelection::Live(_)) {
            schema = with_change_type(&schema);
        }
        if input.rows.is_of_change_file() {
            let found = Naming::Logical.find(&Field::new(CHANGE_TYPE, DataType::Primitive("string".into())), stored);
            roots.push(Some(found.ok_or_else(|| malformed("a change file has no _change_type"))?));
        }
        let mut read = Vec::from_iter(roots.iter().flatten().copied());
        read.sort_unstable();
        read.dedup();

        let stated_rows = footer.metadata().file_metadata().num_rows();
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(
            File::open(&input.path).map_err(ApiError::internal)?,
            footer.clone(),
        )
        .with_projection(ProjectionMask::roots(footer.parquet_schema(), read.iter().copied()))
        .with_batch_size(batch_size(footer));
        let constants = self.partition_row(&input.file)?;
        let rebaser = Rebaser::new(footer.metadata().file_metadata(), &read);
        let mut first_row = 0;
        Ok(counted(reader.build().map_err(damaged)?, stated_rows).map(move |stored| {
            let stored = stored.and_then(|rows| rebaser.rebase(rows)).map_err(naming_file(&input.file))?;
            let column_at = |root: &Option<usize>| stored.columns().get(read.binary_search(root.as_ref()?).ok()?);
            let first_of_each = UInt32Array::from(vec![0; stored.num_rows()]);
            let columns = self.fields.iter().zip(constants.columns()).zip(&roots).map(|((field, constant), root)| {
                match column_at(root) {
                    Some(column) => conform(column, &field.data_type, constant.data_type(), naming),
                    None => take(constant, &first_of_each, None),
                }
                .map_err(|cause| damaged(cause).within(format!("the column {}", field.name)))
            });
            let mut columns: Vec<_> = columns.collect::<Result<_>>()?;

            let rows = first_row..first_row + stored.num_rows() as u64;
            first_row = rows.end;

            let wanted: Option<BooleanArray> = match &input.rows {
                RowSelection::Live(deleted) => {
                    (!deleted.is_empty()).then(|| rows.map(|row| Some(!deleted.contains(row))).collect())
                }
                RowSelection::Recorded => {
                    let recorded = roots.last().and_then(column_at).map(|column| cast(column, &Arrow::Utf8));
                    columns.extend(recorded.transpose().map_err(damaged)?);
                    None
                }
                RowSelection::Retyped(unmatched) => {
                    let recorded = roots
                        .last()
                        .and_then(column_at)
                        .ok_or_else(|| malformed("a change file has no _change_type"))?;
                    columns.push(retyped(&cast(recorded, &Arrow::Utf8).map_err(damaged)?, rows, unmatched));
                    None
                }
                RowSelection::Changed { before, after } => {
                    let kinds = rows.clone().map(|row| if is_live(after, row) { "insert" } else { "delete" });
                    columns.push(Arc::new(StringArray::from_iter_values(kinds)));
                    Some(rows.map(|row| Some(is_live(before, row) != is_live(after, row))).collect())
                }
            };
            let all = batch(&schema, columns, stored.num_rows())?;
            wanted.map_or(Ok(all.clone()), |wanted| filter_record_batch(&all, &wanted)).map_err(ApiError::internal)
        }))
    }
}

/// Appends the `_change_type` column to a schema.
pub fn with_change_type(schema: &Schema) -> SchemaRef {
    let change_type = Arc::new(ArrowField::new(CHANGE_TYPE, Arrow::Utf8, true));
    Arc::new(Schema::new([&schema.fields()[..], &[change_type]].concat()))
}

/// Turns each unmatched preimage into a delete, and each unmatched postimage into an insert.
fn retyped(change_types: &ArrayRef, rows: Range<u64>, unmatched: &RoaringTreemap) -> ArrayRef {
    let recorded = change_types.as_string_opt::<i32>().into_iter().flatten();
    let retype = |(change_type, row)| match change_type {
        Some(PREIMAGE) if unmatched.contains(row) => Some("delete"),
        Some(POSTIMAGE) if unmatched.contains(row) => Some("insert"),
        other => other,
    };
    Arc::new(StringArray::from_iter(recorded.zip(rows).map(retype)))
}

/// Whether a row is in the table at some version. `deleted` is `None` if its whole file is not.
fn is_live(deleted: &Option<RoaringTreemap>, row: u64) -> bool {
    deleted.as_ref().is_some_and(|deleted| !deleted.contains(row))
}

/// The number of rows to read at once, so that a batch of the widest rows has about [`BATCH_BYTES`].
fn batch_size(footer: &ArrowReaderMetadata) -> usize {
    let groups = footer.metadata().row_groups().iter();
    let row_bytes = groups.map(|group| decoded_bytes(group) / group.num_rows().max(1)).fold(1, i64::max);
    (BATCH_BYTES / row_bytes).clamp(16, BATCH_ROWS) as usize
}

/// Estimates a row group's size in memory. A group's own size counts a text in a dictionary once, however many rows
/// have it.
fn decoded_bytes(group: &RowGroupMetaData) -> i64 {
    let texts = group.columns().iter().filter_map(|chunk| chunk.unencoded_byte_array_data_bytes());
    texts.fold(0, i64::saturating_add).max(group.total_byte_size())
}

/// Yields the batches, and fails if they do not add up to `left` rows. The reader itself ends silently where the pages
/// do.
fn counted(mut batches: ParquetRecordBatchReader, mut left: i64) -> impl Iterator<Item = Result<RecordBatch>> {
    std::iter::from_fn(move || match batches.next() {
        Some(rows) => Some(rows.inspect(|rows| left = left.saturating_sub(rows.num_rows() as i64)).map_err(damaged)),
        None => (std::mem::take(&mut left) != 0).then(|| Err(malformed("it has other rows than it states"))),
    })
}

pub fn batch(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    RecordBatch::try_new_with_options(
        Arc::clone(schema),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )
    .map_err(ApiError::internal)
}

pub fn open(input: &StagedFile) -> Result<ArrowReaderMetadata> {
    open_columns(input, |_| None)
}

/// Opens a file of which only some top-level columns will be read. The bytes of the others need not be there.
pub fn open_columns(
    StagedFile { path, rows, file: logged, .. }: &StagedFile,
    columns: impl FnOnce(&ParquetMetaData) -> Option<Vec<usize>>,
) -> Result<ArrowReaderMetadata> {
    let file = File::open(path).map_err(ApiError::internal)?;
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let checked = parquet_validation::check_file(&file, columns).map_err(|defect| defect.into_error(malformed));
    let footer = Arc::new(checked.map_err(naming_file(logged))?);
    let vectors = match rows {
        RowSelection::Live(rows) | RowSelection::Retyped(rows) => vec![rows],
        RowSelection::Recorded => Vec::new(),
        RowSelection::Changed { before, after } => before.iter().chain(after).collect(),
    };
    vectors
        .into_iter()
        .try_for_each(|deleted| check_vector(deleted, footer.file_metadata().num_rows().cast_unsigned()))?;
    let footer = ArrowReaderMetadata::try_new(footer, options.clone()).map_err(damaged)?;
    let mut is_int96 = footer.parquet_schema().columns().iter().map(|leaf| leaf.physical_type() == Type::INT96);
    if !is_int96.clone().any(|is_int96| is_int96) {
        return Ok(footer);
    }
    let fields = Vec::from_iter(footer.schema().fields().iter().map(|field| in_microseconds(field, &mut is_int96)));
    let hint = Arc::new(Schema::new_with_metadata(fields, footer.schema().metadata().clone()));
    ArrowReaderMetadata::try_new(Arc::clone(footer.metadata()), options.with_schema(hint)).map_err(damaged)
}

/// Gives INT96 columns the unit of microseconds. In nanoseconds, Spark's INT96 times would overflow outside the years
/// 1677 to 2262.
fn in_microseconds(field: &FieldRef, is_int96: &mut impl Iterator<Item = bool>) -> FieldRef {
    let data_type = match field.data_type() {
        Arrow::Struct(fields) => Arrow::Struct(fields.iter().map(|field| in_microseconds(field, is_int96)).collect()),
        Arrow::List(element) => Arrow::List(in_microseconds(element, is_int96)),
        Arrow::Map(entry, sorted) => Arrow::Map(in_microseconds(entry, is_int96), *sorted),
        _ if is_int96.next() == Some(true) => Arrow::Timestamp(TimeUnit::Microsecond, None),
        other => other.clone(),
    };
    Arc::new(ArrowField::clone(field).with_data_type(data_type))
}

/// Reads the first rows of files that the engine wrote.
pub fn read_written(paths: &[std::path::PathBuf], mut rows: usize) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    for path in paths {
        let file = File::open(path).map_err(ApiError::internal)?;
        let reader = ParquetRecordBatchReaderBuilder::try_new(file).map_err(ApiError::internal)?;
        for batch in reader.with_limit(rows).build().map_err(ApiError::internal)? {
            let batch = batch.map_err(ApiError::internal)?;
            rows = rows.saturating_sub(batch.num_rows());
            batches.push(batch);
        }
    }
    Ok(batches)
}

/// Reads the first row of a view's result, all of whose columns are doubles.
pub fn read_numbers(paths: &[std::path::PathBuf]) -> Result<Vec<Option<f64>>> {
    use datafusion::arrow::array::Float64Array;
    let batches = read_written(paths, 1)?;
    let columns = batches.first().into_iter().flat_map(RecordBatch::columns);
    Ok(columns.map(|column| column.as_any().downcast_ref::<Float64Array>()?.iter().next()?).collect())
}
