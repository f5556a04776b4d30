//! This module finds what PyIceberg silently reads wrongly in a file that other readers get right.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType as Arrow, FieldRef};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{Repetition, Type as Physical};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::Statistics;
use parquet::schema::types::Type;
use serde::{Deserialize, Serialize};

use crate::schema::FieldFinder;
use crate::{Field, Kind, Schema, Stored, Table};

/// A `Pitfall` is one way in which PyIceberg misreads a file. Each has the field id of the top-level column concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Pitfall {
    /// PyIceberg reads a null list or map of structs as an empty one.
    NullCollection(i32),
    /// The file stores a long as an int. PyIceberg takes a filter's value outside the range of an int for the end of
    /// that range, or lets the filter pass even a null.
    IntAsLong(i32),
    /// PyIceberg matches the fields of a struct by name and not by id, if the struct is in a map's key or in a
    /// collection of collections.
    RenamedInCollection(i32),
    /// The file lacks a partition column. PyIceberg takes that as null in a filter, unless the scan also selects it.
    LacksPartition(i32),
    /// The file asks for one of Arrow's view types, on which PyIceberg fails.
    ViewType(i32),
}

impl Pitfall {
    /// Lists the pitfalls in a file's values that its footer does not rule out.
    pub fn all_in(footer: &ParquetMetaData, schema: &Schema) -> Vec<Self> {
        let mut visitor = FooterVisitor { footer, column: 0, found: Vec::new() };
        let (mut leaf, mut finder) = (0, FieldFinder::among(&schema.fields));
        for node in footer.file_metadata().schema().get_fields() {
            if let Some(column) = finder.stored_as(node.name()) {
                visitor.column = column.id;
                visitor.visit(node, column, leaf, 0);
            }
            leaf += leaves(node);
        }
        let mut found = visitor.found;
        found.extend(columns_with_view_types(footer, schema).into_iter().map(Self::ViewType));
        found
    }

    /// Lists the pitfalls that come from a file's column names alone. A later schema can cause these in an old file.
    pub fn in_names(file: &Stored, schema: &Schema) -> Vec<Self> {
        let mismatched =
            file.columns_in(schema).filter(|(stored, column)| is_cast_by_other_names(stored, column, false));
        let lacking = schema.partition_fields().map(|(column, _)| column).filter(|column| !file.holds(column));
        let renamed = mismatched.map(|(_, column)| Self::RenamedInCollection(column.id));
        renamed.chain(lacking.map(|column| Self::LacksPartition(column.id))).collect()
    }

    /// Tells whether a rewritten copy of the file is free of this pitfall.
    pub fn is_mended_by_copies(self) -> bool {
        !matches!(self, Self::NullCollection(_))
    }

    /// Describes the pitfall for an error message. Returns `None` if the schema does not have its column.
    pub fn reason(self, schema: &Schema) -> Option<String> {
        let (id, fault) = match self {
            Self::NullCollection(id) => (id, "may hold a null list or map of structs, which PyIceberg reads as empty"),
            Self::LacksPartition(id) => {
                (id, "is a partition column that its files lack, which PyIceberg's filters take as null")
            }
            Self::ViewType(id) => (id, "is stored with one of Arrow's view types, on which PyIceberg fails"),
            Self::IntAsLong(id) => {
                (id, "was widened to long, and PyIceberg's filters can keep other rows of older files")
            }
            Self::RenamedInCollection(id) => {
                (id, "has nested fields with other names in its files, which PyIceberg reads as null")
            }
        };
        schema.fields.iter().find(|field| field.id == id).map(|column| format!("the column {} {fault}", column.name))
    }
}

impl Field {
    /// Tells whether this is a list of structs, or a map whose values are structs.
    pub fn is_collection_of_structs(&self) -> bool {
        matches!(self.kind, Kind::List | Kind::Map)
            && self.children.last().is_some_and(|last| last.kind == Kind::Struct)
    }
}

impl Table {
    /// Returns the table without the last snapshot in which a current name stood for another field, and without those
    /// before it. PyIceberg binds a filter's names in the current schema, whichever snapshot it reads, so it must not
    /// see them. Returns `None` if no name was reused.
    pub fn since_names_were_reused(&self) -> Option<Self> {
        let older = self.schemas().filter(|then| then.id != self.schema.id);
        let misleading = older.filter(|then| has_reused_name(&then.fields, &self.schema.fields));
        let misleading = Vec::from_iter(misleading.map(|schema| schema.id));
        let last = self.snapshots.iter().rfind(|snapshot| misleading.contains(&snapshot.schema_id))?.stamp.sequence;
        let mut shorter = self.clone();
        shorter.snapshots.retain(|snapshot| snapshot.stamp.sequence > last);
        Some(shorter)
    }
}

fn columns_with_view_types(footer: &ParquetMetaData, schema: &Schema) -> Vec<i32> {
    let description = footer.file_metadata();
    // Only Arrow's own note can ask for such a type.
    if description.key_value_metadata().into_iter().flatten().all(|note| note.key != ARROW_SCHEMA_META_KEY) {
        return Vec::new();
    }
    let Ok(noted) = parquet_to_arrow_schema(description.schema_descr(), description.key_value_metadata()) else {
        return Vec::new();
    };
    let has_view_type = |column: &&FieldRef| {
        let alone = arrow_schema::Schema::new(vec![Arc::clone(column)]);
        alone.flattened_fields().iter().any(|field| matches!(field.data_type(), Arrow::Utf8View | Arrow::BinaryView))
    };
    let columns = noted.fields().iter().filter(has_view_type);
    columns.filter_map(|column| Some(stored_as(&schema.fields, column.name())?.id)).collect()
}

fn has_reused_name(then: &[Field], now: &[Field]) -> bool {
    let now = HashMap::<_, _>::from_iter(now.iter().map(|field| (field.name.to_lowercase(), field)));
    then.iter().any(|old| {
        let new = now.get(&old.name.to_lowercase());
        new.is_some_and(|new| new.id != old.id || has_reused_name(&old.children, &new.children))
    })
}

/// A `FooterVisitor` walks a file's Parquet schema beside the table's, and collects the pitfalls.
struct FooterVisitor<'a> {
    footer: &'a ParquetMetaData,
    /// This is the field id of the top-level column that is being visited.
    column: i32,
    found: Vec<Pitfall>,
}

impl FooterVisitor<'_> {
    /// Visits a node whose first leaf column has the index `leaf`. `level` is the definition level of the node's
    /// parent, which is also the level that a null in this node has.
    fn visit(&mut self, node: &Type, field: &Field, mut leaf: usize, level: usize) {
        let info = node.get_basic_info();
        let is_optional = info.has_repetition() && info.repetition() == Repetition::OPTIONAL;
        if node.is_primitive() {
            let is_narrower = field.kind == Kind::Long && node.get_physical_type() == Physical::INT32;
            if is_narrower && self.may_hold(leaf, 1, is_safe_to_widen) {
                self.found.push(Pitfall::IntAsLong(self.column));
            }
            return;
        }
        if is_optional
            && field.is_collection_of_structs()
            && self.may_hold(leaf, leaves(node), |chunk| lacks_level(chunk, level))
        {
            self.found.push(Pitfall::NullCollection(self.column));
        }
        let level = level + usize::from(is_optional);
        let (members, level) = match (field.kind, node.get_fields()) {
            (Kind::List | Kind::Map, [repeated]) if repeated.is_group() => (repeated.get_fields(), level + 1),
            (_, members) => (members, level),
        };
        let mut finder = FieldFinder::among(&field.children);
        for (position, member) in members.iter().enumerate() {
            let child = match field.kind {
                Kind::Struct => finder.stored_as(member.name()),
                _ => field.children.get(position),
            };
            if let Some(child) = child {
                self.visit(member, child, leaf, level);
            }
            leaf += leaves(member);
        }
    }

    /// Tells whether some row group with rows has no chunk, among these leaf columns, that rules the pitfall out.
    fn may_hold(&self, first_leaf: usize, leaves: usize, rules_out: impl Fn(&ColumnChunkMetaData) -> bool) -> bool {
        let mut groups = self.footer.row_groups().iter().filter(|group| group.num_rows() > 0);
        groups.any(|group| !group.columns().iter().skip(first_leaf).take(leaves).any(&rules_out))
    }
}

/// Tells whether PyIceberg, where it matches a struct's fields by name, would match other fields than the ids do.
fn is_cast_by_other_names(stored: &Stored, field: &Field, is_by_name: bool) -> bool {
    if field.kind != Kind::Struct {
        let mut members = stored.children.iter().zip(&field.children).enumerate();
        return members.any(|(position, (member, child))| {
            let is_key = field.kind == Kind::Map && position == 0;
            is_cast_by_other_names(member, child, is_by_name || is_key || child.kind != Kind::Struct)
        });
    }
    stored.children.iter().any(|member| {
        let own = stored_as(&field.children, &member.name);
        (is_by_name && own != field.children.iter().find(|child| child.name == member.name))
            || own.is_some_and(|child| is_cast_by_other_names(member, child, is_by_name))
    })
}

/// Tells whether every filter gives the same rows for this chunk of ints as it would for longs.
fn is_safe_to_widen(chunk: &ColumnChunkMetaData) -> bool {
    // No filter reaches into a list or map.
    if chunk.column_descr().max_rep_level() > 0 {
        return true;
    }
    let Some(Statistics::Int32(statistics)) = chunk.statistics() else { return false };
    let is_inside = |bound: Option<&i32>| bound.is_some_and(|bound| ![i32::MIN, i32::MAX].contains(bound));
    is_inside(statistics.min_opt()) && is_inside(statistics.max_opt()) && has_no_nulls(chunk)
}

fn has_no_nulls(chunk: &ColumnChunkMetaData) -> bool {
    chunk.statistics().and_then(|stats| stats.null_count_opt()) == Some(0)
}

/// Tells whether the chunk certainly has no value at this definition level. Without a histogram, only a null count of
/// zero shows that, since the count includes the null and empty collections above the leaf.
fn lacks_level(chunk: &ColumnChunkMetaData, level: usize) -> bool {
    let counted = chunk.definition_level_histogram().and_then(|levels| levels.get(level));
    counted.map_or_else(|| has_no_nulls(chunk), |count| count == 0)
}

fn stored_as<'a>(fields: &'a [Field], name: &str) -> Option<&'a Field> {
    fields.iter().find(|field| field.is_stored_as(name))
}

fn leaves(node: &Type) -> usize {
    if node.is_primitive() { 1 } else { node.get_fields().iter().map(|member| leaves(member)).sum() }
}
