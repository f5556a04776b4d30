//! A table's schema, also flattened to its primitive columns.

use headgate_model::Result;
use headgate_protocol::delta::Metadata;

use super::{DataType, Field, same_name};
use crate::errors::unreadable;

/// The type of a primitive column, as far as it matters for parsing and ordering its values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    /// An integer of up to 32 bits.
    Integer,
    Long,
    Decimal {
        scale: u32,
    },
    Float,
    Double,
    String,
    Binary,
    Date,
    Timestamp,
    TimestampNtz,
    Variant,
    /// A type about whose order nothing is known.
    Other,
}

/// A primitive column, which may lie inside a struct, a list or a map.
#[derive(Clone, Debug)]
pub struct Column {
    pub logical_path: Vec<String>,
    /// The path by which Parquet files, statistics and partition values name the column.
    pub physical_path: Vec<String>,
    pub kind: Kind,
    pub type_name: String,
    pub is_partition: bool,
    in_collection: bool,
    /// Whether older files hold the column as a narrower type.
    pub widened: bool,
    /// Whether the column has a collation or padding, so that it does not compare byte by byte.
    collated: bool,
}

/// A table's schema, both as a tree of fields and as a list of primitive columns.
#[derive(Debug)]
pub struct Schema {
    pub fields: Vec<Field>,
    pub columns: Vec<Column>,
    /// The physical names of the partition columns.
    pub partition_columns: Vec<String>,
    /// The kind of each partition column, in the same order.
    pub partition_kinds: Vec<Kind>,
}

impl Column {
    /// Whether data files hold this column's dates or times, which Spark has its own ways to store.
    pub fn is_stored_time(&self) -> bool {
        matches!(self.kind, Kind::Date | Kind::Timestamp) && !self.is_partition
    }
}

impl Schema {
    pub fn of(metadata: &Metadata) -> Result<Self> {
        let fields = Field::parse_schema(&metadata.schema_string)?;
        let top = Column {
            logical_path: Vec::new(),
            physical_path: Vec::new(),
            kind: Kind::Other,
            type_name: String::new(),
            is_partition: false,
            in_collection: false,
            widened: false,
            collated: false,
        };
        let mut columns = Vec::new();
        flatten(&DataType::Struct { fields: fields.clone() }, top, metadata.maps_columns(), &mut columns);
        let mut partition_columns = Vec::new();
        let mut partition_kinds = Vec::new();
        for name in &metadata.partition_columns {
            let column = columns.iter_mut().find(|column| same_path(&column.logical_path, &[name]));
            let column = column.ok_or_else(|| unreadable("a partition column is not in its schema"))?;
            column.is_partition = true;
            partition_columns.extend(column.physical_path.clone());
            partition_kinds.push(column.kind.clone());
        }
        Ok(Self { fields, columns, partition_columns, partition_kinds })
    }

    /// The index of the column that a hint names.
    pub fn find(&self, path: &[impl AsRef<str>]) -> Option<usize> {
        self.columns.iter().position(|column| !column.in_collection && same_path(&column.logical_path, path))
    }

    /// Whether files written under `older` lose nothing when read with this schema.
    pub fn can_read(&self, older: &Self) -> bool {
        let survives = |old: &Column| {
            self.columns.iter().any(|new| {
                same_path(&new.physical_path, &old.physical_path) && (new.type_name == old.type_name || new.widened)
            })
        };
        let is_partitioned_alike = self.partition_columns == older.partition_columns || older.fields.is_empty();
        is_partitioned_alike && older.columns.iter().all(survives)
    }
}

fn same_path(path: &[String], other: &[impl AsRef<str>]) -> bool {
    path.len() == other.len() && path.iter().zip(other).all(|(one, other)| same_name(one, other.as_ref()))
}

fn flatten(data_type: &DataType, at: Column, mapped: bool, columns: &mut Vec<Column>) {
    let child = |logical: &str, physical: &str| {
        let mut child = at.clone();
        child.logical_path.push(logical.to_owned());
        child.physical_path.push(physical.to_owned());
        child
    };
    let member = |name| Column { in_collection: true, ..child(name, name) };
    match data_type {
        DataType::Primitive(name) => {
            let kind = if at.collated && name == "string" { Kind::Other } else { Kind::named(name) };
            columns.push(Column { kind, type_name: name.clone(), ..at });
        }
        DataType::Array { element_type, .. } => flatten(element_type, member("element"), mapped, columns),
        DataType::Map { key_type, value_type, .. } => {
            flatten(key_type, member("key"), mapped, columns);
            flatten(value_type, member("value"), mapped, columns);
        }
        DataType::Struct { fields } => {
            for field in fields {
                let padded = field.text(Field::DECLARED_TEXT_TYPE).is_some_and(|name| name.starts_with("char"));
                let column = Column {
                    widened: field.metadata.contains_key("delta.typeChanges"),
                    collated: padded || field.metadata.contains_key(Field::COLLATIONS),
                    ..child(&field.name, field.physical_name(mapped))
                };
                flatten(&field.data_type, column, mapped, columns);
            }
        }
    }
}

impl Kind {
    pub fn named(name: &str) -> Self {
        let scale = || name.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?.1.trim().parse().ok();
        match name {
            "boolean" => Self::Boolean,
            "byte" | "short" | "integer" => Self::Integer,
            "long" => Self::Long,
            "float" => Self::Float,
            "double" => Self::Double,
            "string" => Self::String,
            "binary" => Self::Binary,
            "date" => Self::Date,
            "timestamp" => Self::Timestamp,
            "timestamp_ntz" => Self::TimestampNtz,
            "variant" => Self::Variant,
            _ => scale().filter(|scale| *scale <= 38).map_or(Self::Other, |scale| Self::Decimal { scale }),
        }
    }
}
