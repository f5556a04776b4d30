//! Field ids: a mapped table's own, and otherwise those that the catalog keeps for it.

use std::collections::HashSet;
use std::sync::Arc;

use headgate_api::{ApiError, ErrorKind, Result};
use headgate_iceberg::{self as iceberg, Kind, Schema};
use headgate_protocol::delta::Metadata;
use serde_json::Value;

use crate::digest::Digest;
use crate::offer::{Content, Offer};
use crate::policy::{Layout, Shape};
use crate::table::{DataType, Field, Header, past_limit, same_name, unreadable};

/// In a field's metadata: its id, then those of the lists' and maps' members in it, depth first.
pub const IDS: &str = "headgate.ids";
/// Written for UniForm.
const NESTED_IDS: &str = "delta.columnMapping.nested.ids";
/// Out of the way of the ids that a mapped table has or will have.
const FIRST_BESIDE_OWN: i32 = 1_000_000;
/// The keys of a table's fields are one item in the catalog, which holds 400 KB.
const MOST_NUMBERED_FIELDS: usize = 10_000;

/// The fields and members of a schema, in the order in which they are numbered.
pub struct Slots {
    fields: Vec<Field>,
    slots: Vec<Slot>,
    uses_own: bool,
}

struct Slot {
    /// Stays the same through a rename, and changes with the type unless Iceberg can promote it.
    key: String,
    own: Option<i32>,
}

impl Slots {
    /// `shown` hides the columns that are to get no id. Its ids have no gaps that would tell of them.
    pub fn of(source: &Header, shown: Option<&Header>) -> Result<Self> {
        let mut fields = source.schema.fields.clone();
        fields.retain(|field| shown.is_none_or(|shown| shown.field(&field.name).is_some()));
        let mut slots = Vec::new();
        collect(&fields, "", source.metadata.maps_columns(), &mut slots, &mut HashSet::new())?;
        let uses_own = shown.is_none()
            && source.metadata.maps_columns()
            && slots.iter().filter_map(|slot| slot.own).all(|id| (1..FIRST_BESIDE_OWN).contains(&id));
        slots.iter_mut().for_each(|slot| slot.own = slot.own.filter(|_| uses_own));
        if slots.iter().filter(|slot| slot.own.is_none()).count() > MOST_NUMBERED_FIELDS {
            return Err(past_limit(&format!(
                "as Iceberg, it can have {MOST_NUMBERED_FIELDS} fields, nested ones included"
            )));
        }
        Ok(Self { fields, slots, uses_own })
    }

    pub fn keys(&self) -> Vec<String> {
        self.slots.iter().filter(|slot| slot.own.is_none()).map(|slot| slot.key.clone()).collect()
    }

    /// `source`, with ids on these fields. `numbers` count from 0, one for each of the keys.
    pub fn numbered(mut self, source: &Header, numbers: impl IntoIterator<Item = i32>) -> Result<Arc<Header>> {
        let (first, mut numbers) = (if self.uses_own { FIRST_BESIDE_OWN } else { 1 }, numbers.into_iter());
        let mut ids = self.slots.iter().filter_map(|slot| slot.own.or_else(|| Some(first + numbers.next()?)));
        for field in &mut self.fields {
            field.visit(&mut |field| {
                let own = ids.by_ref().take(1 + members(&field.data_type, "").len());
                field.metadata.insert(IDS.to_owned(), own.collect());
            });
        }
        let numbered = |field: &Field| self.fields.iter().find(|own| own.name == field.name).unwrap_or(field).clone();
        let schema_string = Field::schema_text(source.schema.fields.iter().map(numbered).collect())?;
        Header::new(source.protocol.clone(), Metadata { schema_string, ..source.metadata.clone() }).map(Arc::new)
    }
}

/// The members of lists and maps down to the next struct, depth first.
fn members<'a>(data_type: &'a DataType, path: &str) -> Vec<(String, &'a DataType)> {
    let with_own = |(name, member): (&str, &'a DataType)| {
        let path = format!("{path}.{name}");
        std::iter::once((path.clone(), member)).chain(members(member, &path))
    };
    data_type.members().into_iter().flat_map(with_own).collect()
}

/// In the order of [`Field::visit`].
fn collect(
    fields: &[Field],
    parent: &str,
    mapped: bool,
    slots: &mut Vec<Slot>,
    taken: &mut HashSet<String>,
) -> Result<()> {
    for field in fields {
        let name = field.physical_name(mapped);
        let inside = members(&field.data_type, name);
        let own_of = |path: &str| field.metadata.get(NESTED_IDS)?.get(path)?.as_i64()?.try_into().ok();
        let all = std::iter::once((name.to_owned(), &field.data_type, field.mapping_id()))
            .chain(inside.iter().map(|(path, member)| (path.clone(), *member, own_of(path))));
        let mut structs = Vec::new();
        for (path, data_type, own) in all {
            let family = match kind_of(data_type, &field.name)? {
                Kind::Int => Kind::Long,
                Kind::Float => Kind::Double,
                Kind::Decimal { scale, .. } => Kind::Decimal { precision: 38, scale },
                same => same,
            };
            let mut key = Digest::of(&(parent, path.to_lowercase(), family.to_string()))?.to_string();
            // A column named `a.element` has the same path as the element of the list `a`.
            while !taken.insert(key.clone()) {
                key = Digest::of(&key)?.to_string();
            }
            if let DataType::Struct { fields } = data_type {
                structs.push((key.clone(), fields));
            }
            slots.push(Slot { key, own });
        }
        structs.into_iter().try_for_each(|(key, fields)| collect(fields, &key, mapped, slots, taken))?;
    }
    Ok(())
}

pub fn kind_of(data_type: &DataType, column: &str) -> Result<Kind> {
    let name = match data_type {
        DataType::Struct { fields } if fields.is_empty() => "empty struct",
        DataType::Struct { .. } => return Ok(Kind::Struct),
        DataType::Array { .. } => return Ok(Kind::List),
        DataType::Map { .. } => return Ok(Kind::Map),
        DataType::Primitive(name) => name,
    };
    Ok(match (name, data_type.decimal()) {
        (_, Some((precision, scale))) => Kind::Decimal { precision, scale },
        ("boolean", _) => Kind::Boolean,
        ("byte" | "short" | "integer", _) => Kind::Int,
        ("long", _) => Kind::Long,
        ("float", _) => Kind::Float,
        ("double", _) => Kind::Double,
        ("string", _) => Kind::String,
        ("binary", _) => Kind::Binary,
        ("date", _) => Kind::Date,
        ("timestamp", _) => Kind::TimestampTz,
        ("timestamp_ntz", _) => Kind::Timestamp,
        _ => {
            let message = format!(
                "Iceberg v2 has no type for the column {column}, which is {name}. The provider can leave it out with a column list."
            );
            return Err(ApiError::new(ErrorKind::Unsupported, message));
        }
    })
}

/// From a header whose fields are numbered.
pub fn schema_of(header: &Header) -> Result<Schema> {
    let fields = fields_of(&header.schema.fields, header.metadata.maps_columns())?;
    let id_of = |name: &String| Some(fields.iter().find(|field| same_name(&field.name, name))?.id);
    let partition = header.metadata.partition_columns.iter().filter_map(id_of).collect();
    let schema = Schema { id: 0, fields, partition };
    let mut ids = HashSet::new();
    if !schema.all_fields().all(|field| ids.insert(field.id)) {
        return Err(unreadable("two of its columns have the same column mapping id"));
    }
    Ok(schema)
}

fn fields_of(fields: &[Field], mapped: bool) -> Result<Vec<iceberg::Field>> {
    let convert = |field: &Field| {
        let converted = member_of(&field.name, &field.data_type, mapped, &mut field.ids())?;
        let (stored_as, doc) = (field.physical_name(mapped).to_owned(), field.text("comment").map(str::to_owned));
        Ok(iceberg::Field { stored_as, doc, ..converted })
    };
    fields.iter().map(convert).collect()
}

fn member_of(
    name: &str,
    data_type: &DataType,
    mapped: bool,
    ids: &mut dyn Iterator<Item = i32>,
) -> Result<iceberg::Field> {
    let id = ids.next().ok_or_else(|| ApiError::internal("a field has no id"))?;
    let children = match data_type {
        DataType::Struct { fields } => fields_of(fields, mapped),
        _ => data_type.members().into_iter().map(|(name, member)| member_of(name, member, mapped, ids)).collect(),
    };
    Ok(iceberg::Field {
        id,
        name: name.to_owned(),
        stored_as: name.to_owned(),
        doc: None,
        kind: kind_of(data_type, name)?,
        children: children?,
    })
}

impl Field {
    /// None unless it was numbered for Iceberg.
    pub fn ids(&self) -> impl Iterator<Item = i32> {
        self.metadata
            .get(IDS)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(|id| id.as_i64()?.try_into().ok())
    }
}

impl Offer {
    /// The header with ids on the fields that the recipient sees. As it is for a Delta Sharing client.
    pub(crate) async fn numbered(&self, source: &Arc<Header>) -> Result<Arc<Header>> {
        let Some(site) = &self.site else { return Ok(Arc::clone(source)) };
        let shown = match &self.content {
            Content::Table { slice, .. } if !slice.is_whole() => Some(Shape::new(slice, source, Layout::Flat)?.shown),
            _ => None,
        };
        let slots = Slots::of(source, shown.as_deref())?;
        let register = Digest::of(&(site.identity, &source.metadata.id, slots.uses_own))?.uuid();
        let numbers = self.tables.service.catalog.field_numbers(register, &slots.keys()).await?;
        slots.numbered(source, numbers)
    }
}
