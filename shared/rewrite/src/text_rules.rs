//! Reads from a column's metadata how its text compares.

use headgate_expression::TextRules;
use headgate_sql::parse;
use headgate_table::{DataType, Field};
use sqlparser::ast::{self, CharacterLength};
use sqlparser::parser::Parser;

/// Stands for a collation where the padding of `CHAR` cannot be followed, so that comparisons are refused.
const NESTED_PADDING: &str = "the padding of a CHAR inside an array or a map";

pub fn text_rules(field: &Field) -> TextRules {
    rules_of(field, None)
}

/// Spark declares a nested `CHAR` on the top column, whose type for this field is `inherited`.
fn rules_of(field: &Field, inherited: Option<&ast::DataType>) -> TextRules {
    let written = field.text(Field::DECLARED_TEXT_TYPE);
    let parsed = written.and_then(|text| parse(text, Parser::parse_data_type).ok());
    let declared = parsed.as_ref().or(inherited);
    let mut rules = TextRules { collation: collation(field), ..TextRules::default() };
    match (&field.data_type, declared) {
        (DataType::Primitive(_), Some(ast::DataType::Char(Some(CharacterLength::IntegerLength { length, .. })))) => {
            rules.padding = usize::try_from(*length).ok();
        }
        (DataType::Struct { fields }, Some(ast::DataType::Struct(members, _))) if fields.len() == members.len() => {
            rules.fields = fields.iter().zip(members).map(|(own, of)| rules_of(own, Some(&of.field_type))).collect();
        }
        _ if declared.map(ToString::to_string).as_deref().or(written).is_some_and(has_char) => {
            rules.collation.get_or_insert(NESTED_PADDING.to_owned());
        }
        (DataType::Struct { fields }, _) => rules.fields = fields.iter().map(text_rules).collect(),
        // The structs inside an array or a map have metadata of their own.
        _ => field.clone().visit(&mut |inner| {
            let has_padding = inner.text(Field::DECLARED_TEXT_TYPE).is_some_and(has_char);
            let found = collation(inner).or(has_padding.then(|| NESTED_PADDING.to_owned()));
            if found.is_some() && found != rules.collation {
                rules.collation = if rules.collation.is_some() { Some("two collations".to_owned()) } else { found };
            }
        }),
    }
    rules
}

fn has_char(declared: &str) -> bool {
    declared.to_lowercase().replace("varchar(", "").contains("char(")
}

/// Names the collations of a field, and of its elements, keys and values. Each is stored as `provider.NAME.version`.
fn collation(field: &Field) -> Option<String> {
    let stored = field.metadata.get(Field::COLLATIONS)?;
    let Some(by_path) = stored.as_object() else { return Some(stored.to_string()) };
    let name = |own: &str| own.split('.').nth(1).unwrap_or(own).to_uppercase();
    let mut names = Vec::from_iter(by_path.values().map(|own| own.as_str().map_or_else(|| own.to_string(), name)));
    names.retain(|own| own != "UTF8_BINARY");
    names.dedup();
    // Only some of a map's text may ignore case, so its collation must not pass for that of a plain string.
    let suffix = if matches!(field.data_type, DataType::Map { .. }) { " in a map" } else { "" };
    (!names.is_empty()).then(|| names.join(" and ") + suffix)
}
