//! The conversion job: finding the base to go on from, and choosing between the table's own files and copies.

use std::sync::Arc;

use futures::FutureExt;
use headgate_catalog::{JobQueue, Wait};
use headgate_core::{
    Content, Conversion, IcebergTable, LatestVersions, NEWEST_CONVERSION, PreparedSnapshots, ResolvedTable, Resolver,
    SnapshotTarget, WorkRequest, delete_pointer, exported_table,
};
use headgate_iceberg::{ConversionFailure, Misread};
use headgate_model::records::Export;
use headgate_model::{ApiError, Digest, ErrorKind, Result};
use headgate_snapshot::{FileListing, SnapshotCache, SourceTable};
use headgate_table::LogFile;
use headgate_table::policy::FileMode;

use super::field_ids::with_iceberg_ids;
use super::pointers::{delete_pointers, update_pointers};
use super::snapshot_writer::{DeltaVersion, SnapshotWriter};

/// The part of the worker that converts shared tables to Iceberg.
pub struct Converter {
    pub resolver: Resolver,
    pub snapshots: Arc<SnapshotCache>,
    pub latest: LatestVersions,
    pub prepared: Arc<PreparedSnapshots>,
    pub queue: JobQueue,
}

impl Converter {
    /// Runs the table's conversion job in this worker, for a caller that does not hold that job's lease.
    pub async fn convert_under_lease(&self, table: &IcebergTable, wait: &Wait) -> Result<()> {
        let request = WorkRequest::convert(&table.resolved, None)?;
        // The job runs twice, since the first run may end with another worker's conversion, begun before the caller's
        // commit.
        for _ in 0..2 {
            self.queue.run_or_wait(&request.job, wait, || self.convert(table, wait).boxed()).await?;
        }
        Ok(())
    }

    /// Converts the latest version, and brings the pointers of the table's exports up to date.
    pub async fn convert(&self, table: &IcebergTable, wait: &Wait) -> Result<()> {
        let root = &table.location.root.prefix;
        if self.resolver.catalog.is_inside_a_table(root).await? {
            return Err(ApiError::misconfigured(format!(
                "the Iceberg prefix {root} lies in a registered table's location"
            )));
        }
        match self.latest_conversion(table, wait).await {
            Ok(conversion) => update_pointers(&self.resolver, table, &conversion).await,
            Err(error) => {
                if !error.kind.is_servers_fault()
                    && let Err(error) = delete_pointers(&self.resolver, table).await
                {
                    tracing::warn!(%error, "the pointers of a table that is refused were not deleted");
                }
                Err(error)
            }
        }
    }

    /// Brings an export's pointer up to date, or deletes it. Returns whether the export is still in force.
    pub async fn refresh_export(&self, export: &Export, wait: &Wait) -> Result<bool> {
        match exported_table(&self.resolver, export).await? {
            Some(table) => self.convert_under_lease(&table, wait).await.map(|()| true),
            None => delete_pointer(&self.resolver.storage, export).await.map(|()| false),
        }
    }

    async fn latest_conversion(&self, table: &IcebergTable, wait: &Wait) -> Result<Conversion> {
        let index = table.resolved.copies();
        let mut generation = index.open_to_write().await?;
        let mut base = generation.read::<Conversion>(NEWEST_CONVERSION).await?;
        if let Some(conversion) = &base
            && conversion.metadata(index).await?.is_none()
        {
            index.reset().await?;
            generation = index.open_to_write().await?;
            base = None;
        }
        let commits = self.latest.of_sources(&table.resolved).await?;
        let base = match base {
            Some(conversion) if conversion.commits == commits => return Ok(conversion),
            Some(conversion) if is_of_same_tables(&table.resolved, &conversion, &commits).await? => Some(conversion),
            _ => None,
        };
        let writer = SnapshotWriter {
            storage: &self.resolver.storage,
            table,
            generation: &generation,
            base: base.as_ref(),
            wait,
        };
        let conversion = match table.resolved.content() {
            Content::View(_) => self.convert_view(&writer, commits).await?,
            content => self.convert_table(&writer, &content.table()?.source).await?,
        };
        generation.write(NEWEST_CONVERSION, &conversion).await?;
        Ok(conversion)
    }

    async fn convert_view(&self, writer: &SnapshotWriter<'_>, commits: Vec<LogFile>) -> Result<Conversion> {
        let view = &writer.table.resolved;
        let commit = LogFile::of_view(0, Digest::of(&(view.copies().folder, &commits))?);
        let listing = self
            .copies(writer, SnapshotTarget { commit, mode: FileMode::Plain, sources: commits.clone(), broken: None })
            .await?;
        let config = with_iceberg_ids(&self.resolver.catalog, view, &listing.snapshot().config).await?;
        write_from_copies(writer, &DeltaVersion { listing, config, commits, are_own_files: false }).await
    }

    async fn convert_table(&self, writer: &SnapshotWriter<'_>, source: &Arc<SourceTable>) -> Result<Conversion> {
        let table = &writer.table.resolved;
        let original = self.snapshots.get(source, None).await?;
        let commit = original.commit.clone();
        let metadata_digest = Digest::of(&original.config.metadata)?;

        let may_use_own_files = matches!(table.content(), Content::Whole(_)) && writer.table.location.source.is_some();
        let is_known_to_be_misread = writer.base.is_some_and(|base| base.misread_under == Some(metadata_digest));
        if may_use_own_files && !is_known_to_be_misread {
            let config = with_iceberg_ids(&self.resolver.catalog, table, &original.config).await?;
            let listing = self.snapshots.listing(source, original);
            match writer
                .write(&DeltaVersion { listing, config, commits: vec![commit.clone()], are_own_files: true })
                .await
            {
                Ok(conversion) => return Ok(conversion),
                Err(ConversionFailure::Other(error)) => return Err(error),
                Err(ConversionFailure::Misread(reason)) if table.access().options().compatible_copies => {
                    tracing::info!(%reason, "the table is served from copies");
                }
                Err(ConversionFailure::Misread(reason)) => return Err(needs_copies(&reason)),
            }
        }
        let listing = self
            .copies(
                writer,
                SnapshotTarget { commit: commit.clone(), mode: FileMode::Flat, sources: Vec::new(), broken: None },
            )
            .await?;
        let config = Arc::clone(&listing.snapshot().config);
        let conversion =
            write_from_copies(writer, &DeltaVersion { listing, config, commits: vec![commit], are_own_files: false })
                .await?;
        Ok(Conversion { misread_under: Some(metadata_digest), ..conversion })
    }

    async fn copies(&self, writer: &SnapshotWriter<'_>, target: SnapshotTarget) -> Result<Arc<FileListing>> {
        let generation = Some(writer.generation.clone());
        Ok(self.prepared.listing(&writer.table.resolved, generation, target, writer.wait).await?.into_listing())
    }
}

/// Whether the logs still lead from the conversion's commits to these. They do not if a table was replaced.
async fn is_of_same_tables(table: &ResolvedTable, conversion: &Conversion, latest: &[LogFile]) -> Result<bool> {
    for ((source, then), now) in table.content().sources().iter().zip(&conversion.commits).zip(latest) {
        let in_log = source.log.versions(then.version, Some(then.version)).await?;
        if then.version > now.version || in_log.iter().any(|file| file != then) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Writes a snapshot of copies. Copies are made for Iceberg readers, so one that they would misread is Headgate's own
/// fault.
async fn write_from_copies(writer: &SnapshotWriter<'_>, version: &DeltaVersion) -> Result<Conversion> {
    writer.write(version).await.map_err(|failure| match failure {
        ConversionFailure::Misread(reason) => ApiError::internal(reason),
        ConversionFailure::Other(error) => error,
    })
}

fn needs_copies(reason: &Misread) -> ApiError {
    let message = format!(
        "Iceberg readers would misread the table's own files: {reason}. The provider can add the table WITH COMPATIBLE COPIES."
    );
    ApiError::new(ErrorKind::Unsupported, message)
}
