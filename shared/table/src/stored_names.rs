//! The columns that a schema accounts for in data files and in statistics. Any other was dropped, and must stay hidden
//! from a recipient who is not given the history.

use std::collections::BTreeMap;

use arrow_schema::{DataType as Arrow, Field as ArrowField, Fields};
use foldhash::HashMap;
use parquet::arrow::{PARQUET_FIELD_ID_META_KEY, parquet_to_arrow_schema};
use parquet::file::metadata::ParquetMetaData;
use serde_json::value::RawValue;

use crate::configuration::TableConfiguration;
use crate::schema::{DataType, Field, same_name};

/// The members of a file's statistics that have an entry for each column.
const BY_COLUMN: [&str; 3] = ["minValues", "maxValues", "nullCount"];
/// The starts of the names of the columns that writers add for their own use. They hold no values of the table.
const WRITERS_COLUMNS: [&str; 4] = ["_change_type", "__is_cdc", "_row-id-col-", "_row-commit-version-col-"];

/// The names under which statistics list the fields of a schema or of a struct, in lower case.
pub struct StoredNames(HashMap<String, Option<StoredNames>>);

impl StoredNames {
    pub fn of(config: &TableConfiguration) -> Self {
        Self::of_fields(&config.schema.fields, config.metadata.maps_columns())
    }

    fn of_fields(fields: &[Field], maps_columns: bool) -> Self {
        let entry = |field: &Field| {
            let inner = match &field.data_type {
                DataType::Struct { fields } => Some(Self::of_fields(fields, maps_columns)),
                _ => None,
            };
            (field.physical_name(maps_columns).to_lowercase(), inner)
        };
        Self(fields.iter().map(entry).collect())
    }

    /// Looks a name up. The inner value has the names of a struct's fields, and is `None` for any other type.
    fn find(&self, name: &str) -> Option<&Option<Self>> {
        self.0.get(name).or_else(|| self.0.get(&name.to_lowercase()))
    }

    /// Whether the schema accounts for this entry of a file's statistics. `json` is the entry's value.
    pub(crate) fn account_for(&self, name: &str, json: &str) -> bool {
        match self.find(name) {
            None => is_writers_column(name),
            Some(None) => true,
            Some(Some(inner)) => serde_json::from_str::<BTreeMap<String, &RawValue>>(json)
                .map_or(true, |fields| fields.iter().all(|(name, value)| inner.account_for(name, value.get()))),
        }
    }

    /// Returns a file's statistics with nothing but the counts of its rows and the entries of the schema's columns.
    /// Malformed statistics give `None`.
    pub fn filter_statistics(&self, statistics: &str) -> Option<String> {
        // The values stay text, since a number with many digits would lose some as a double.
        let mut members: BTreeMap<String, Box<RawValue>> = serde_json::from_str(statistics).ok()?;
        members.retain(|name, _| BY_COLUMN.contains(&name.as_str()) || name == "numRecords" || name == "tightBounds");
        for (_, columns) in members.iter_mut().filter(|(name, _)| BY_COLUMN.contains(&name.as_str())) {
            *columns = self.filtered(columns)?;
        }
        serde_json::to_string(&members).ok()
    }

    fn filtered(&self, columns: &RawValue) -> Option<Box<RawValue>> {
        let columns: BTreeMap<String, &RawValue> = serde_json::from_str(columns.get()).unwrap_or_default();
        let kept = columns.into_iter().filter_map(|(name, value)| {
            let value = match self.find(&name)? {
                Some(inner) => inner.filtered(value)?,
                None => value.to_owned(),
            };
            Some((name, value))
        });
        serde_json::value::to_raw_value(&BTreeMap::from_iter(kept)).ok()
    }
}

fn is_writers_column(name: &str) -> bool {
    WRITERS_COLUMNS.iter().any(|start| name.starts_with(start))
}

/// Whether a data file holds a column, or a field at any depth, that the schema does not have.
pub fn has_stray_columns(config: &TableConfiguration, footer: &ParquetMetaData) -> bool {
    let Ok(stored) = parquet_to_arrow_schema(footer.file_metadata().schema_descr(), None) else { return true };
    let fields = &config.schema.fields;
    let mut columns = stored.fields().iter().enumerate().filter(|(_, column)| !is_writers_column(column.name()));
    !columns.all(|(position, column)| is_among(column, fields, position, config))
}

/// Whether one of the fields covers a stored column. The search starts at the column's own position, near which it mostly ends.
fn is_among(stored: &ArrowField, fields: &[Field], position: usize, config: &TableConfiguration) -> bool {
    let id = stored.metadata().get(PARQUET_FIELD_ID_META_KEY).and_then(|id| id.parse::<i32>().ok());
    let is_same = |field: &&Field| match id {
        Some(id) if config.metadata.maps_columns_by_id() => field.mapping_id() == Some(id),
        _ => same_name(field.physical_name(config.metadata.maps_columns()), stored.name()),
    };
    fields
        .iter()
        .skip(position)
        .chain(fields.iter().take(position))
        .filter(is_same)
        .any(|field| is_covered(stored.data_type(), &field.data_type, config))
}

fn is_covered(stored: &Arrow, by: &DataType, config: &TableConfiguration) -> bool {
    let covers_members = |members: &Fields| {
        members.iter().zip(by.members()).all(|(member, (_, by))| is_covered(member.data_type(), by, config))
    };
    match (stored, by) {
        (Arrow::Struct(inner), DataType::Struct { fields }) => {
            inner.iter().enumerate().all(|(position, own)| is_among(own, fields, position, config))
        }
        (Arrow::List(element), DataType::Array { element_type, .. }) => {
            is_covered(element.data_type(), element_type, config)
        }
        (Arrow::Map(entry, _), DataType::Map { .. }) => {
            matches!(entry.data_type(), Arrow::Struct(members) if covers_members(members))
        }
        (stored, DataType::Primitive(name)) => !stored.is_nested() || name == "variant",
        _ => false,
    }
}
