//! The forms that Spark accepts in a `schemaString`, rewritten to the ones that the Delta protocol defines.
//!
//! A user-defined type, such as Spark ML's vector, is served as the type that it is stored as, and `CHAR` and `VARCHAR`
//! are served as strings. A version whose `metaData` has no schema, as Delta Live Tables first writes it, is a table
//! without columns. If a checkpoint was written of such a version, the table is refused until it has a newer one.

use serde_json::{Map, Value, json};

use super::Field;

/// Column mapping ids for fields that the writer did not map begin here, far above a table's own.
const FIRST_SPARE_ID: i32 = 1 << 30;

/// The schema in the protocol's own forms. A text that needs no change, or is no JSON, is returned as it is.
pub fn standard_schema(text: String, maps_columns: bool) -> String {
    let Ok(written) = serde_json::from_str::<Value>(&text) else { return text };
    let mut standard = written.clone();
    Rewrite { maps_columns, next_id: FIRST_SPARE_ID }.data_type(&mut standard, false);
    if standard == written { text } else { standard.to_string() }
}

/// The state of one pass that rewrites a schema to its standard form.
struct Rewrite {
    maps_columns: bool,
    next_id: i32,
}

impl Rewrite {
    fn data_type(&mut self, data_type: &mut Value, is_user_defined: bool) {
        match data_type {
            Value::String(name) if is_bounded_text(name) => "string".clone_into(name),
            Value::String(name) if name == "decimal" => "decimal(10,0)".clone_into(name),
            Value::String(name) if name == "null" => "void".clone_into(name),
            // A user-defined type is stored as its `sqlType`, and only its writer has the class that it names.
            Value::Object(parts) if parts.contains_key("sqlType") => {
                *data_type = parts.remove("sqlType").unwrap_or_default();
                self.data_type(data_type, true);
            }
            Value::Object(parts) => {
                for (key, part) in parts {
                    match (key.as_str(), part) {
                        ("elementType" | "keyType" | "valueType", member) => self.data_type(member, is_user_defined),
                        ("fields", Value::Array(fields)) => {
                            for field in fields.iter_mut().filter_map(Value::as_object_mut) {
                                self.field(field, is_user_defined);
                            }
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    fn field(&mut self, field: &mut Map<String, Value>, is_user_defined: bool) {
        let mut added = Map::new();
        if let Some(declared) = field.get("type").and_then(Value::as_str).filter(|name| is_bounded_text(name)) {
            added.insert(Field::DECLARED_TEXT_TYPE.to_owned(), declared.into());
        }
        // Column mapping does not extend into a user-defined type, whose fields are stored under their own names.
        if is_user_defined && self.maps_columns {
            added.insert(Field::ID.to_owned(), self.next_id.into());
            added.insert(Field::PHYSICAL_NAME.to_owned(), field.get("name").cloned().unwrap_or_default());
            self.next_id = self.next_id.saturating_add(1);
        }
        field.entry("nullable").or_insert(true.into());
        if let Value::Object(metadata) = field.entry("metadata").or_insert(json!({})) {
            for (key, value) in added {
                metadata.entry(key).or_insert(value);
            }
        }
        if let Some(data_type) = field.get_mut("type") {
            self.data_type(data_type, is_user_defined);
        }
    }
}

fn is_bounded_text(type_name: &str) -> bool {
    type_name.starts_with("char(") || type_name.starts_with("varchar(")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(data_type: Value, metadata: Value) -> Value {
        json!({"type": "struct", "fields": [{"name": "c", "type": data_type, "nullable": true, "metadata": metadata}]})
    }

    fn standard(schema: &Value, maps_columns: bool) -> Value {
        serde_json::from_str(&standard_schema(schema.to_string(), maps_columns)).unwrap()
    }

    fn user_defined(stored: Value) -> Value {
        json!({"type": "udt", "class": "a.B", "pyClass": "a.B", "sqlType": stored})
    }

    #[test]
    fn each_of_sparks_forms_becomes_the_protocols() {
        let list = |element: Value| json!({"type": "array", "elementType": element, "containsNull": true});
        let map = |member: Value| json!({"type": "map", "keyType": member, "valueType": member});
        for (written, expected) in [
            (user_defined(list("double".into())), list("double".into())),
            (list(user_defined("long".into())), list("long".into())),
            (map(user_defined(user_defined("long".into()))), map("long".into())),
            (list("varchar(3)".into()), list("string".into())),
            ("decimal".into(), "decimal(10,0)".into()),
            ("null".into(), "void".into()),
            (json!({"type": "struct", "fields": [{"name": "c", "type": "long"}]}), schema("long".into(), json!({}))),
        ] {
            assert_eq!(standard(&schema(written, json!({})), false), schema(expected, json!({})));
        }
    }

    #[test]
    fn a_padded_column_stays_marked_as_one() {
        let expected = schema("string".into(), json!({Field::DECLARED_TEXT_TYPE: "char(4)"}));
        assert_eq!(standard(&schema("char(4)".into(), json!({})), false), expected);
    }

    #[test]
    fn the_fields_of_a_user_defined_type_are_mapped_to_their_own_names() {
        let own = json!({Field::ID: 1, Field::PHYSICAL_NAME: "col-1"});
        let written = schema(user_defined(schema("long".into(), json!({}))), own.clone());
        let inner = schema("long".into(), json!({Field::ID: FIRST_SPARE_ID, Field::PHYSICAL_NAME: "c"}));
        assert_eq!(standard(&written, true), schema(inner, own));
    }

    #[test]
    fn a_standard_schema_keeps_its_bytes() {
        let text = r#"{"type": "struct", "fields": [
            {"name": "sqlType", "type": "long", "nullable": false, "metadata": {"sqlType": "null"}}]}"#;
        assert_eq!(standard_schema(text.to_owned(), true), text);
    }
}
