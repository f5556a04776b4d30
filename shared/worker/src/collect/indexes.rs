//! Finding every folder of copies and of Iceberg files that a deployment has.

use std::collections::BTreeMap;

use headgate_core::{CopyIndex, INDEX_FOLDER, Resolver, Revision};
use headgate_model::{ApiError, Digest, ErrorKind, Location, Prefix, Result};

/// Finds each index that has a folder of copies or a folder of its own. A prefix in a data bucket that cannot be
/// searched is added to `failures`.
pub async fn find_indexes(resolver: &Resolver, failures: &mut Vec<ApiError>) -> Result<BTreeMap<Digest, CopyIndex>> {
    let outputs = &resolver.outputs;
    let copies = outputs.for_copies();
    let mut found = BTreeMap::from_iter(indexes_in(resolver, INDEX_FOLDER, &copies).await?);
    for root in [copies, outputs.for_iceberg(None)] {
        found.extend(indexes_in(resolver, root.prefix.path(), &root).await?);
    }
    for prefix in &outputs.iceberg_prefixes {
        match indexes_beside_tables(resolver, prefix).await {
            Ok(indexes) => found.extend(indexes),
            Err(error) if error.kind == ErrorKind::InvalidRequest => {
                tracing::warn!(%error, "a prefix was not swept")
            }
            Err(error) => failures.push(error),
        }
    }
    Ok(found)
}

async fn indexes_beside_tables(resolver: &Resolver, prefix: &Prefix) -> Result<Vec<(Digest, CopyIndex)>> {
    if resolver.catalog.is_inside_a_table(prefix).await? {
        return Ok(Vec::new());
    }
    indexes_in(resolver, prefix.path(), &resolver.storage.locate(prefix.clone()).await?).await
}

/// Returns an index under `root` for each folder that is listed under `listed`, which is a key in the root's
/// bucket.
async fn indexes_in(resolver: &Resolver, listed: &str, root: &Location) -> Result<Vec<(Digest, CopyIndex)>> {
    let Resolver { storage, outputs, .. } = resolver;
    let names = storage.bucket(root).folders(listed).await?;
    let folders = names.iter().filter_map(|name| Digest::parse(name.strip_prefix(listed)?.strip_suffix('/')?));
    Ok(folders.map(|folder| (folder, CopyIndex::new(storage, outputs, root, folder, Revision::default()))).collect())
}
