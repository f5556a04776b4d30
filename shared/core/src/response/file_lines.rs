//! Files as NDJSON lines, in either format. Only a deletion vector or a new partition makes a line allocate.

use std::borrow::Cow;

use headgate_model::{ApiError, Result};
use headgate_protocol::capabilities::Format;
use headgate_protocol::json::{Verbatim, escaped};
use headgate_protocol::lines::{
    DeletionVectorDescriptor, DeltaAction, DeltaFile, FileAction, Line, ParquetFile, PartitionValues,
};
use headgate_snapshot::Operation;
use headgate_storage::UrlBuffer;
use headgate_table::{DataFile, StatsDetail, TableConfiguration, canonical_partition_value, same_name};
use md5::Md5;
use sha2::{Digest, Sha256};

use super::metadata_lines::write_action;
use crate::choose::{FileSigner, ServedBatch, ServedFile};
use crate::outputs::path_for_id;

/// The encoder that signs files and writes their lines.
pub struct FileEncoder {
    pub format: Format,
    /// The format whose kind of file ids is sent.
    pub ids: Format,
    /// The URI of the folder of copies.
    pub copies_folder: String,
    pub signer: FileSigner,
}

/// The buffers that are reused from one line to the next.
#[derive(Default)]
struct Scratch<'a> {
    url: UrlBuffer,
    id: IdBuffer,
    vector_url: UrlBuffer,
    vector_id: IdBuffer,
    row_count: String,
    stats: Vec<u8>,
    values: Vec<(&'a str, Option<Cow<'a, str>>)>,
    /// The action that `values` were listed for. Its neighbours are mostly in the same partition.
    listed_for: Option<(Option<Operation>, &'a DataFile)>,
}

/// A buffer for a file id of either kind.
#[derive(Default)]
struct IdBuffer {
    md5: const_hex::Buffer<16>,
    sha256: const_hex::Buffer<32>,
}

impl FileEncoder {
    pub fn write(&self, out: &mut Vec<u8>, batch: &ServedBatch, detail: StatsDetail) -> Result<()> {
        let mut scratch = Scratch::default();
        batch.files.iter().try_for_each(|action| self.write_line(out, batch, detail, action, &mut scratch))
    }

    fn write_line<'a>(
        &self,
        out: &mut Vec<u8>,
        batch: &'a ServedBatch,
        detail: StatsDetail,
        &(operation, ref file): &'a (Option<Operation>, ServedFile),
        scratch: &mut Scratch<'a>,
    ) -> Result<()> {
        let url = Verbatim(self.signer.url(file, &mut scratch.url)?);
        let id = Verbatim(self.id_of(&file.path, file.position(), &mut scratch.id));
        let is_listed = scratch.listed_for.is_some_and(|(last_operation, last)| {
            last_operation == operation && last.partition_values == file.partition_values
        });
        if !is_listed {
            list_partition_values(&batch.config, file, operation, &mut scratch.values);
            scratch.listed_for = Some((operation, file));
        }
        let partition_values = PartitionValues(&scratch.values);
        let (version, timestamp) = batch.stamp.map(|stamp| (stamp.version, stamp.time)).unzip();
        let expiration_timestamp = self.signer.expires_at();
        let stats = match (operation, detail) {
            (Some(Operation::Remove | Operation::Change), _) => None,
            (_, StatsDetail::Columns) => file.stats(),
            (_, StatsDetail::RowCount) => file.write_row_count(&mut scratch.row_count),
        };
        let stats = stats.map(|stats| escaped(stats, &mut scratch.stats)).transpose().map_err(ApiError::internal)?;

        if self.format == Format::Parquet {
            if file.vector.is_some() {
                return Err(ApiError::internal("a file with deleted rows reached the parquet encoder"));
            }
            let size = file.size;
            let line = ParquetFile { url, expiration_timestamp, id, partition_values, size, stats, version, timestamp };
            return write_action(
                out,
                &match operation {
                    None => Line::File(line),
                    Some(Operation::Add) => Line::Add(line),
                    Some(Operation::Remove) => Line::Remove(line),
                    Some(Operation::Change) => Line::Cdf(line),
                },
            );
        }

        let (vector_path, vector_url) = self.signer.vector_url(file, &mut scratch.vector_url)?.unzip();
        let deletion_vector_file_id = vector_path.map(|path| self.id_of(&path, None, &mut scratch.vector_id));
        let logged = FileAction {
            path: url,
            partition_values,
            size: file.size,
            data_change: operation != Some(Operation::Change),
            stats,
            deletion_vector: log_vector(file, vector_url),
            base_row_id: file.base_row_id,
            default_row_commit_version: file.default_row_commit_version,
            clustering_provider: file.clustering_provider.as_deref(),
        };
        let delta_single_action = delta_action(operation, logged, file.time);
        let line =
            DeltaFile { id, deletion_vector_file_id, version, timestamp, expiration_timestamp, delta_single_action };
        write_action(out, &Line::DeltaFile(line))
    }

    /// The id of the file at this path. Ids are a permanent contract: Spark's stream checkpoints index the files in their
    /// order. They equal the reference server's, so that a stream can move here from there. Where a file has a
    /// fixed position, its id begins with that.
    fn id_of<'a>(&self, log_path: &str, position: Option<u32>, buffer: &'a mut IdBuffer) -> &'a str {
        let [start, rest] = path_for_id(&self.copies_folder, log_path);
        match self.ids {
            Format::Parquet => buffer
                .md5
                .format(&beginning_with(position, Md5::new_with_prefix(start).chain_update(rest).finalize().into())),
            Format::Delta => buffer
                .sha256
                .format(&beginning_with(position, Sha256::new_with_prefix(start).chain_update(rest).finalize().into())),
        }
    }
}

fn beginning_with<const BYTES: usize>(position: Option<u32>, mut id: [u8; BYTES]) -> [u8; BYTES] {
    if let Some((position, start)) = position.zip(id.first_chunk_mut()) {
        *start = position.to_be_bytes();
    }
    id
}

/// The Delta action for a file. `time` is when the file was written or removed.
fn delta_action(operation: Option<Operation>, logged: FileAction<'_>, time: i64) -> DeltaAction<'_> {
    match operation {
        None | Some(Operation::Add) => DeltaAction::Add { file: logged, modification_time: time },
        Some(Operation::Remove) => {
            DeltaAction::Remove { file: logged, deletion_timestamp: time, extended_file_metadata: true }
        }
        Some(Operation::Change) => DeltaAction::Cdc(logged),
    }
}

/// The file's deletion vector as a line describes it. `vector_url` is the signed URL of a vector that is not inline.
fn log_vector<'a>(file: &'a DataFile, vector_url: Option<&'a str>) -> Option<DeletionVectorDescriptor<'a>> {
    file.vector.as_ref().map(|vector| DeletionVectorDescriptor {
        // Spark rejects a relative vector: it has no root to resolve it against.
        storage_type: if vector.is_inline() { "i" } else { "p" },
        path_or_inline_dv: vector_url.unwrap_or(&vector.path_or_inline_dv),
        offset: vector.offset,
        size_in_bytes: vector.size_in_bytes,
        cardinality: vector.cardinality,
    })
}

/// Fills `values` with a key for every partition column, spelled as in the schema, with its value in the canonical
/// spelling.
fn list_partition_values<'a>(
    config: &'a TableConfiguration,
    file: &'a DataFile,
    operation: Option<Operation>,
    values: &mut Vec<(&'a str, Option<Cow<'a, str>>)>,
) {
    let columns = &config.schema.partition_columns;
    values.clear();
    for (name, kind) in columns.iter().zip(&config.schema.partition_kinds) {
        values.push((name, file.partition_value(name).map(|text| canonical_partition_value(kind, text))));
    }
    // A commit that changes the partitioning removes files of the old one.
    if operation == Some(Operation::Remove) {
        let is_current = |name: &str| columns.iter().any(|column| same_name(column, name));
        values.extend(
            file.partition_values()
                .filter(|(name, _)| !is_current(name))
                .map(|(name, value)| (name, Some(value.into()))),
        );
    }
}
