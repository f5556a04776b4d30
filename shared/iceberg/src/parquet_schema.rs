//! This module describes a Parquet file's schema, as far as it decides whether Iceberg readers read the file rightly.

use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::Type;
use serde::{Deserialize, Serialize};

use crate::schema::FieldFinder;
use crate::{Field, Kind, Schema};

/// A `Stored` is a node of a Parquet file's schema, in Iceberg's types. The root node stands for the whole file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stored {
    pub(crate) name: String,
    pub(crate) id: Option<i32>,
    /// This is `None` for a type that Iceberg does not have, or that its readers disagree on.
    pub(crate) kind: Option<Kind>,
    pub(crate) is_int96: bool,
    pub(crate) children: Vec<Stored>,
}

impl Stored {
    /// Converts the root of a footer's schema, or any node in it.
    pub fn of(node: &Type) -> Self {
        let info = node.get_basic_info();
        let (kind, members) = match (node, info.converted_type()) {
            (Type::PrimitiveType { .. }, _) => (primitive(node), &[][..]),
            (_, ConvertedType::LIST) => collection(node, Kind::List, "list", 1),
            (_, ConvertedType::MAP) => collection(node, Kind::Map, "key_value", 2),
            (_, ConvertedType::NONE) => (Some(Kind::Struct), node.get_fields()),
            _ => (None, node.get_fields()),
        };
        let children = members.iter().map(|member| {
            let child = Self::of(member);
            Self { kind: child.kind.filter(|_| !is_repeated(member)), ..child }
        });
        Self {
            name: info.name().to_owned(),
            id: info.has_id().then(|| info.id()),
            kind,
            is_int96: node.is_primitive() && node.get_physical_type() == Physical::INT96,
            children: children.collect(),
        }
    }

    /// Tells whether the file has a column for this top-level field.
    pub fn holds(&self, field: &Field) -> bool {
        self.children.iter().any(|child| field.is_stored_as(&child.name))
    }

    /// Pairs each of the file's columns that the schema has with its field.
    pub(crate) fn columns_in<'a>(&'a self, schema: &'a Schema) -> impl Iterator<Item = (&'a Self, &'a Field)> {
        let mut finder = FieldFinder::among(&schema.fields);
        self.children.iter().filter_map(move |child| Some((child, finder.stored_as(&child.name)?)))
    }

    /// Tells whether any node below this one passes the test.
    pub(crate) fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        self.children.iter().any(|child| test(child) || child.any(test))
    }
}

fn is_repeated(node: &Type) -> bool {
    let info = node.get_basic_info();
    info.has_repetition() && info.repetition() == Repetition::REPEATED
}

/// Gives the kind and the members of a list or map. Only Parquet's standard form with three levels gets a kind, because
/// readers apply a name mapping to no other.
fn collection<'a>(
    node: &'a Type,
    kind: Kind,
    middle: &str,
    members: usize,
) -> (Option<Kind>, &'a [std::sync::Arc<Type>]) {
    match node.get_fields() {
        [group] if group.is_group() && is_repeated(group) && group.get_fields().len() == members => {
            ((group.name() == middle).then_some(kind), group.get_fields())
        }
        others => (None, others),
    }
}

fn primitive(node: &Type) -> Option<Kind> {
    let info = node.get_basic_info();
    if let Some(LogicalType::Timestamp(time)) = info.logical_type_ref() {
        let kind = if time.is_adjusted_to_u_t_c { Kind::TimestampTz } else { Kind::Timestamp };
        return (time.unit != TimeUnit::NANOS).then_some(kind);
    }
    Some(match (node.get_physical_type(), info.converted_type()) {
        (_, ConvertedType::NONE) if info.logical_type_ref().is_some() => return None,
        (_, ConvertedType::DECIMAL) => {
            Kind::Decimal { precision: node.get_precision().try_into().ok()?, scale: node.get_scale().try_into().ok()? }
        }
        (Physical::BOOLEAN, _) => Kind::Boolean,
        (Physical::INT32, ConvertedType::DATE) => Kind::Date,
        (
            Physical::INT32,
            ConvertedType::NONE | ConvertedType::INT_8 | ConvertedType::INT_16 | ConvertedType::INT_32,
        ) => Kind::Int,
        (Physical::INT64, ConvertedType::NONE | ConvertedType::INT_64) => Kind::Long,
        (Physical::INT64, ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIMESTAMP_MICROS) | (Physical::INT96, _) => {
            Kind::TimestampTz
        }
        (Physical::FLOAT, _) => Kind::Float,
        (Physical::DOUBLE, _) => Kind::Double,
        (Physical::BYTE_ARRAY, ConvertedType::UTF8) => Kind::String,
        (Physical::BYTE_ARRAY, ConvertedType::NONE) => Kind::Binary,
        _ => return None,
    })
}
