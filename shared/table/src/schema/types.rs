//! A Delta schema as the tree that the log writes.

use headgate_model::{ApiError, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::errors::{schema_too_deep, unreadable};

/// A Delta data type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum DataType {
    Struct {
        fields: Vec<Field>,
    },
    Array {
        element_type: Box<DataType>,
        #[serde(default = "yes")]
        contains_null: bool,
    },
    Map {
        key_type: Box<DataType>,
        value_type: Box<DataType>,
        #[serde(default = "yes")]
        value_contains_null: bool,
    },
    #[serde(untagged)]
    Primitive(String),
}

/// A column of a table, or a field of a struct.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: DataType,
    #[serde(default = "yes")]
    pub nullable: bool,
    #[serde(default)]
    pub metadata: Map<String, Value>,
}

fn yes() -> bool {
    true
}

impl Field {
    pub const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";
    pub const ID: &str = "delta.columnMapping.id";
    /// Spark keeps a `CHAR` or `VARCHAR` column as a string, with the declared type under this key of its metadata.
    pub const DECLARED_TEXT_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";
    pub const COLLATIONS: &str = "__COLLATIONS";
    /// The key of a field's Iceberg ids: its own, then those of the lists' and maps' members in it, depth first.
    pub const ICEBERG_IDS: &str = "headgate.ids";

    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self { name: name.into(), data_type, nullable: true, metadata: Map::new() }
    }

    pub fn parse_schema(text: &str) -> Result<Vec<Self>> {
        match serde_json::from_str(text) {
            Ok(DataType::Struct { fields }) => Ok(fields),
            Ok(_) => Err(unreadable("its schema is malformed")),
            // The parser has no typed error for its limit.
            Err(cause) if cause.to_string().starts_with("recursion limit") => Err(schema_too_deep()),
            Err(cause) => Err(unreadable("its schema is malformed").because(cause)),
        }
    }

    pub fn schema_text(fields: Vec<Self>) -> Result<String> {
        serde_json::to_string(&DataType::Struct { fields }).map_err(ApiError::internal)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.metadata.get(key)?.as_str()
    }

    /// The name by which Parquet files, statistics and partition values know the field.
    pub fn physical_name(&self, maps_columns: bool) -> &str {
        self.text(Self::PHYSICAL_NAME).filter(|_| maps_columns).unwrap_or(&self.name)
    }

    /// The field's Iceberg ids. There are none unless it was numbered for Iceberg.
    pub fn iceberg_ids(&self) -> impl Iterator<Item = i32> {
        let ids = self.metadata.get(Self::ICEBERG_IDS).and_then(Value::as_array);
        ids.into_iter().flatten().filter_map(|id| id.as_i64()?.try_into().ok())
    }

    pub fn mapping_id(&self) -> Option<i32> {
        self.metadata.get(Self::ID)?.as_i64()?.try_into().ok()
    }

    /// Returns the field with only the metadata whose keys `keeps` accepts, at every depth.
    pub fn keeping(mut self, keeps: &impl Fn(&str) -> bool) -> Self {
        self.visit(&mut |field| field.metadata.retain(|key, _| keeps(key)));
        self
    }

    /// Visits this field, and then each one inside it.
    pub fn visit(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        self.data_type.visit_fields(visit);
    }
}

impl DataType {
    fn visit_fields(&mut self, visit: &mut impl FnMut(&mut Field)) {
        match self {
            Self::Primitive(_) => {}
            Self::Struct { fields } => fields.iter_mut().for_each(|field| field.visit(visit)),
            Self::Array { element_type, .. } => element_type.visit_fields(visit),
            Self::Map { key_type, value_type, .. } => {
                key_type.visit_fields(visit);
                value_type.visit_fields(visit);
            }
        }
    }

    /// A list's element, or a map's key and value.
    pub fn members(&self) -> Vec<(&'static str, &Self)> {
        match self {
            Self::Array { element_type, .. } => vec![("element", element_type)],
            Self::Map { key_type, value_type, .. } => vec![("key", key_type), ("value", value_type)],
            _ => Vec::new(),
        }
    }

    pub fn primitive(&self) -> Option<&str> {
        match self {
            Self::Primitive(name) => Some(name),
            _ => None,
        }
    }

    /// The precision and scale of a decimal type.
    pub fn decimal(&self) -> Option<(u8, u8)> {
        let (precision, scale) = self.primitive()?.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
        Some((precision.trim().parse().ok()?, scale.trim().parse().ok()?))
    }
}

/// Whether two column names are the same. Delta compares them without regard to case.
pub fn same_name(one: &str, other: &str) -> bool {
    one == other || one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}
