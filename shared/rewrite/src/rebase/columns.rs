//! Finds the legacy dates and times in the rows of a file, at any depth, and rebases them.

use datafusion::arrow::array::{Array, ArrayData, ArrowPrimitiveType, PrimitiveArray, RecordBatch, make_array};
use datafusion::arrow::datatypes::{
    DataType as Arrow, Date32Type, TimeUnit, TimestampMicrosecondType, TimestampMillisecondType,
};
use headgate_model::{ApiError, ErrorKind, Result};
use headgate_table::calendar::{Calendar, FIRST_COMMON_SECOND, LegacyValues};
use parquet::file::metadata::FileMetaData;

use super::values::{WriterZone, rebase_day};

/// The rebasing that some columns of one file need.
pub struct Rebaser {
    /// For each column that is read, what each of its leaves holds in the legacy calendar.
    columns: Vec<Vec<Option<LegacyValues>>>,
    /// The writer's zone, or why times cannot be rebased in it.
    zone: std::result::Result<WriterZone, String>,
}

impl Rebaser {
    /// Prepares for batches with the file's top-level columns at the positions `roots`, which are in ascending order.
    pub fn new(footer: &FileMetaData, roots: &[usize]) -> Self {
        let calendar = Calendar::of(footer);
        let schema = footer.schema_descr();
        let mut columns = vec![Vec::new(); roots.len()];
        for (index, leaf) in schema.columns().iter().enumerate() {
            let position = roots.binary_search(&schema.get_column_root_idx(index));
            if let Some(leaves) = position.ok().and_then(|position| columns.get_mut(position)) {
                leaves.push(calendar.legacy_values(leaf));
            }
        }
        let zone = match calendar.zone {
            Some(name) => WriterZone::named(name)
                .ok_or_else(|| format!("Spark's offsets for the writer's time zone {name:.64} are not known")),
            None => Err("the file does not name its writer's time zone".to_owned()),
        };
        Self { columns, zone }
    }

    /// Returns the same rows in the proleptic Gregorian calendar.
    pub fn rebase(&self, rows: RecordBatch) -> Result<RecordBatch> {
        if self.columns.iter().flatten().all(Option::is_none) {
            return Ok(rows);
        }
        let (schema, mut columns, _) = rows.into_parts();
        for ((column, leaves), field) in columns.iter_mut().zip(&self.columns).zip(schema.fields()) {
            if leaves.iter().any(Option::is_some) {
                let rebased = self.rebase_array(column.to_data(), &mut leaves.iter());
                *column = make_array(rebased.map_err(|error| error.within(format!("the column {}", field.name())))?);
            }
        }
        RecordBatch::try_new(schema, columns).map_err(ApiError::internal)
    }

    /// Rebases an array, whose leaves are the next ones of `leaves`.
    fn rebase_array(
        &self,
        array: ArrayData,
        leaves: &mut std::slice::Iter<'_, Option<LegacyValues>>,
    ) -> Result<ArrayData> {
        if array.data_type().is_nested() {
            let children = array.child_data().iter().map(|child| self.rebase_array(child.clone(), leaves));
            let children = children.collect::<Result<_>>()?;
            return array.into_builder().child_data(children).build().map_err(ApiError::internal);
        }
        match (leaves.next(), array.data_type()) {
            (Some(None), _) => Ok(array),
            (Some(Some(LegacyValues::Dates)), Arrow::Date32) => {
                Ok(PrimitiveArray::<Date32Type>::from(array).unary::<_, Date32Type>(rebase_day).into_data())
            }
            (Some(Some(LegacyValues::Times { per_second })), Arrow::Timestamp(TimeUnit::Millisecond, _)) => {
                self.rebase_times::<TimestampMillisecondType>(array, *per_second)
            }
            (Some(Some(LegacyValues::Times { per_second })), Arrow::Timestamp(TimeUnit::Microsecond, _)) => {
                self.rebase_times::<TimestampMicrosecondType>(array, *per_second)
            }
            _ => Err(ApiError::internal("a column in the legacy calendar was read as another type")),
        }
    }

    fn rebase_times<T: ArrowPrimitiveType<Native = i64>>(
        &self,
        array: ArrayData,
        per_second: i64,
    ) -> Result<ArrayData> {
        let data_type = array.data_type().clone();
        let rebased = PrimitiveArray::<T>::from(array).try_unary::<_, T, ApiError>(|time| {
            let second = time.div_euclid(per_second);
            if second >= FIRST_COMMON_SECOND {
                return Ok(time);
            }
            let zone = self.zone.as_ref().map_err(|cause| inexact(cause))?;
            let rebased = zone.rebase(second).and_then(|rebased| time.checked_add((rebased - second) * per_second));
            rebased.ok_or_else(|| inexact("a time is out of range, or the writer's time zone skipped or repeated it"))
        })?;
        Ok(rebased.with_data_type(data_type).into_data())
    }
}

fn inexact(cause: &str) -> ApiError {
    let message = "The table has a timestamp before 1900 in Spark's legacy calendar, whose exact value cannot be told. \
        The provider can write the table again with Spark's rebase modes set to CORRECTED.";
    ApiError::new(ErrorKind::Unsupported, message).because(cause)
}
