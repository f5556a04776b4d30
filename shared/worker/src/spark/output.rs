//! Checking the files that a Spark job wrote, and recording what they derive from.

use futures::{StreamExt, TryStreamExt, stream};
use headgate_core::CopyIndex;
use headgate_model::{ApiError, Result};
use headgate_storage::{DataReader, Storage};
use headgate_table::{DataFile, Field, Roots, copy_statistics, unpack};

use super::inputs::LINEAGE_PREFIX;
use super::report::Report;
use super::run::SparkRun;
use crate::lineage::{Derivation, record_derivations};
use crate::objects::CALLS_IN_FLIGHT;

/// The most files of a result. One worker must read all their footers.
const MOST_FILES: usize = 100_000;
/// The key under which Spark puts its own schema into a footer.
const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";
/// The one key of metadata that the job's script gives a column.
const OWN_METADATA: &str = "headgate";

/// The keys of the files that the run's report names, in the order of the rows.
pub async fn result_keys(index: &CopyIndex, run: &SparkRun) -> Result<Vec<String>> {
    let Some(Report::Succeeded { files }) = Report::read(&index.bucket, run).await? else {
        return Err(unusable(run, "it has no report of success"));
    };
    if files.len() > MOST_FILES {
        return Err(unusable(run, &format!("it has more than {MOST_FILES} files")));
    }
    let is_plain = |name: &String| {
        name.ends_with(".parquet") && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    if !files.iter().all(is_plain) {
        return Err(unusable(run, "its report names something other than a Parquet file"));
    }
    Ok(files.iter().map(|name| format!("{}rows/{name}", run.output_folder())).collect())
}

/// Describes the run's files that have rows. It fails unless all are there, with the view's columns and under the
/// sources' key.
pub async fn result_files(storage: &Storage, index: &CopyIndex, run: &SparkRun) -> Result<Vec<DataFile>> {
    let roots = &Roots::new([&index.location]);
    let fields = &Vec::from_iter(&run.result.fields);
    let describe = |key: String| async move {
        let uri = run.uri_of(&key);
        let mut tail = index.bucket.tail(&key).await?.ok_or_else(|| unusable(run, "one of its files is missing"))?;
        let footer = index.bucket.footer(&key, &mut tail).await?;
        let columns = footer.file_metadata().schema_descr().root_schema().get_fields();
        if !columns.iter().map(|column| column.name()).eq(fields.iter().map(|field| field.name.as_str())) {
            return Err(unusable(run, "it has other columns than the view"));
        }
        let mut notes = footer.file_metadata().key_value_metadata().into_iter().flatten();
        if notes.any(|note| note.key == SPARK_SCHEMA && !note.value.as_deref().is_none_or(has_no_foreign_metadata)) {
            return Err(unusable(run, "its footer has metadata of the sources' columns"));
        }
        let file = DataFile::new(uri, tail.size, 0).with_stats(Some(copy_statistics(&footer, fields)));
        if let Some(wanted) = &run.encryption {
            let found = DataReader { storage, roots }.kms_key(&file.path).await?;
            if !found.is_some_and(|found| found.id == wanted.key && found.is_dual_layer == wanted.is_dual_layer) {
                return Err(unusable(run, "it is not under the KMS key of its sources"));
            }
        }
        Ok(Some(file).filter(|file| file.records != Some(0)))
    };
    let described = stream::iter(result_keys(index, run).await?).map(describe).buffered(CALLS_IN_FLIGHT);
    Ok(described.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
}

/// Records the source files of the run's result. The collector drops a record whose objects are not there yet, so this
/// cannot be done before the job.
pub async fn record_lineage(index: &CopyIndex, run: &SparkRun) -> Result<()> {
    let bucket = &index.index_bucket;
    for number in &run.lineage_lists {
        let stored = bucket.get(&format!("{}{LINEAGE_PREFIX}{number}", run.inputs_folder()), None).await?;
        let (sources, _) = unpack(&stored.ok_or_else(|| unusable(run, "the list of its sources is gone"))?.bytes)?;
        record_derivations(index, &[Derivation { names: vec![run.name], sources }]).await?;
    }
    Ok(())
}

/// Whether a schema is free of a source's field metadata, such as a generation expression, which can name what is hidden.
fn has_no_foreign_metadata(schema: &str) -> bool {
    let is_bare = |field: Field| field.clone().keeping(&|key| key == OWN_METADATA) == field;
    Field::parse_schema(schema).is_ok_and(|fields| fields.into_iter().all(is_bare))
}

fn unusable(run: &SparkRun, why: &str) -> ApiError {
    ApiError::misconfigured(format!("the result of {} cannot be used, since {why}", run.label()))
}
