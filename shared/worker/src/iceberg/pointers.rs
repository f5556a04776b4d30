//! Writing and deleting the pointers of exports, each of which repeats a table's newest `metadata.json`.

use headgate_catalog::{Catalog, SkippedRecords};
use headgate_core::{Conversion, IcebergTable, METADATA, Resolver, delete_pointer, exported_table};
use headgate_model::records::Export;
use headgate_model::{ApiError, Digest, Result};

/// The name of an export's pointer among its table's Iceberg files.
pub fn pointer_name(export: &Export) -> Digest {
    Digest::from(export.id)
}

async fn exports_of(catalog: &Catalog, table: &IcebergTable) -> Result<Vec<Export>> {
    let mut exports = catalog.skipping_damaged(&SkippedRecords::default()).exports().await?;
    exports.retain(|export| export.folder == table.location.folder);
    Ok(exports)
}

pub async fn update_pointers(resolver: &Resolver, table: &IcebergTable, conversion: &Conversion) -> Result<()> {
    let index = table.resolved.copies();
    for export in exports_of(&resolver.catalog, table).await? {
        if exported_table(resolver, &export).await?.is_some() {
            let metadata =
                conversion.metadata(index).await?.ok_or_else(|| ApiError::unavailable("the metadata is gone"))?;
            index.put_object(pointer_name(&export), METADATA, metadata).await?;
        }
        // The export is checked again, for a revoke that came in between.
        if exported_table(resolver, &export).await?.is_none() {
            delete_pointer(&resolver.storage, &export).await?;
        }
    }
    Ok(())
}

/// Deletes the pointers of a table that can no longer be converted: an engine must fail, not read an old version.
pub async fn delete_pointers(resolver: &Resolver, table: &IcebergTable) -> Result<()> {
    for export in exports_of(&resolver.catalog, table).await? {
        delete_pointer(&resolver.storage, &export).await?;
    }
    Ok(())
}
