//! Converting the rows of the kernel's scan into data files.

use std::sync::LazyLock;

use delta_kernel::engine_data::{GetData, MapItem, RowVisitor, TypedGetData};
use delta_kernel::expressions::ColumnName;
use delta_kernel::schema::{DataType, MapType};
use delta_kernel::{DeltaResult, Error};
use headgate_table::{DataFile, DeletionVector};

static COLUMNS: LazyLock<(Vec<ColumnName>, Vec<DataType>)> = LazyLock::new(|| {
    [
        ("path", DataType::STRING),
        ("size", DataType::LONG),
        ("modificationTime", DataType::LONG),
        ("stats", DataType::STRING),
        ("deletionVector.storageType", DataType::STRING),
        ("deletionVector.pathOrInlineDv", DataType::STRING),
        ("deletionVector.offset", DataType::INTEGER),
        ("deletionVector.sizeInBytes", DataType::INTEGER),
        ("deletionVector.cardinality", DataType::LONG),
        ("fileConstantValues.partitionValues", MapType::new(DataType::STRING, DataType::STRING, true).into()),
        ("fileConstantValues.baseRowId", DataType::LONG),
        ("fileConstantValues.defaultRowCommitVersion", DataType::LONG),
        ("fileConstantValues.clusteringProvider", DataType::STRING),
    ]
    .into_iter()
    .map(|(name, data_type)| (ColumnName::new(name.split('.')), data_type))
    .unzip()
});

/// A visitor that appends a data file to `files` for each selected row of a scan.
pub struct ScanRows<'a> {
    /// Whether each row is selected. Rows past the end of this list are selected.
    pub selection: &'a [bool],
    pub files: &'a mut Vec<DataFile>,
}

impl RowVisitor for ScanRows<'_> {
    fn selected_column_names_and_types(&self) -> (&'static [ColumnName], &'static [DataType]) {
        (&COLUMNS.0, &COLUMNS.1)
    }

    fn visit<'a>(&mut self, rows: usize, getters: &[&'a dyn GetData<'a>]) -> DeltaResult<()> {
        let &[
            path,
            size,
            time,
            stats,
            storage,
            vector,
            offset,
            vector_size,
            cardinality,
            values,
            row_id,
            row_version,
            clustering,
        ] = getters
        else {
            return Err(Error::internal_error("the scan gave other columns than were asked for"));
        };
        let count = |number: i64| u64::try_from(number).map_err(|_| Error::generic("a size or count is negative"));
        for row in (0..rows).filter(|row| self.selection.get(*row).is_none_or(|selected| *selected)) {
            let Some(path) = path.get_opt(row, "path")? else { continue };
            let storage_type: Option<String> = storage.get_opt(row, "storageType")?;
            let vector = match storage_type.filter(|storage_type| !storage_type.is_empty()) {
                Some(storage_type) => Some(DeletionVector {
                    storage_type,
                    path_or_inline_dv: vector.get(row, "pathOrInlineDv")?,
                    offset: offset.get_opt(row, "offset")?,
                    size_in_bytes: vector_size.get(row, "sizeInBytes")?,
                    cardinality: count(cardinality.get(row, "cardinality")?)?,
                }),
                None => None,
            };
            let values: Option<MapItem<'_>> = values.get_opt(row, "partitionValues")?;
            let time: Option<i64> = time.get_opt(row, "modificationTime")?;
            let mut file = DataFile::new(path, count(size.get(row, "size")?)?, time.unwrap_or_default())
                .with_partition_values(values.into_iter().flat_map(|values| values.materialize()).collect())
                .with_stats(stats.get_opt(row, "stats")?)
                .with_vector(vector);
            file.base_row_id = row_id.get_opt(row, "baseRowId")?;
            file.default_row_commit_version = row_version.get_opt(row, "defaultRowCommitVersion")?;
            let provider: Option<&str> = clustering.get_opt(row, "clusteringProvider")?;
            file.clustering_provider = provider.map(Into::into);
            self.files.push(file);
        }
        Ok(())
    }
}
