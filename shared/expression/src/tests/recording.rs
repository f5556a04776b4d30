//! Reads the files in which `make test-spark` records Spark's answers. Each line is a table, or a case over the tables
//! before it. A scalar is written as its cast to a string, a binary value in hexadecimal, and a nested one as a list.

use headgate_expression::{Expression, TextRules, Type, Value};
use serde_json::{Value as Json, json};

/// A column of a recorded table.
pub struct RecordedColumn {
    pub name: String,
    /// The type as Spark spells it, such as `char(4)`.
    pub declared: String,
    pub data_type: Type,
    pub values: Vec<Value>,
}

impl RecordedColumn {
    pub fn text_rules(&self) -> TextRules {
        let length = self.declared.strip_prefix("char(").and_then(|rest| rest.strip_suffix(')'));
        TextRules { padding: length.map(|own| own.parse().unwrap()), ..TextRules::default() }
    }
}

pub fn lines(text: &str) -> impl Iterator<Item = Json> {
    text.split('\n').filter(|line| !line.is_empty()).map(|line| serde_json::from_str(line).unwrap())
}

/// Reads the cases that `make test-spark` has just made.
pub fn fresh_cases() -> String {
    std::fs::read_to_string(std::env::var("SPARK_CASES").expect("SPARK_CASES names no file")).unwrap()
}

pub fn columns(table: &Json) -> Vec<RecordedColumn> {
    let column = |(position, column): (usize, &Json)| {
        let declared = column[1].as_str().unwrap().to_owned();
        let data_type = Type::parse(&declared).unwrap();
        let values = table["rows"].as_array().unwrap().iter().map(|row| decode(&row[position], &data_type)).collect();
        RecordedColumn { name: column[0].as_str().unwrap().to_owned(), declared, data_type, values }
    };
    table["columns"].as_array().unwrap().iter().enumerate().map(column).collect()
}

fn cast(value: Value, from: &Type, to: &Type) -> Value {
    Expression::literal(value, from.clone()).cast(to).unwrap().evaluate(&[]).unwrap()
}

/// The type of each member of a list, where a map's members are its entries.
fn member_types(data_type: &Type) -> impl Iterator<Item = Type> {
    let members = Vec::from_iter(data_type.members().into_iter().cloned());
    if matches!(data_type, Type::Map(..)) { vec![Type::tuple(members)] } else { members }.into_iter().cycle()
}

fn decode(recorded: &Json, data_type: &Type) -> Value {
    match recorded {
        Json::String(digits) if *data_type == Type::Binary => Value::Binary(const_hex::decode(digits).unwrap()),
        Json::String(text) => cast(text.as_str().into(), &Type::String, data_type),
        Json::Array(members) => members.iter().zip(member_types(data_type)).map(|(own, of)| decode(own, &of)).collect(),
        _ => Value::Null,
    }
}

pub fn encode(value: &Value, data_type: &Type) -> Json {
    match data_type {
        _ if value.is_null() => Json::Null,
        Type::Binary => json!(const_hex::encode(value.bytes())),
        _ if data_type.is_nested() => {
            value.list().iter().zip(member_types(data_type)).map(|(own, of)| encode(own, &of)).collect()
        }
        _ => json!(cast(value.clone(), data_type, &Type::String).text()),
    }
}

/// What became of the cases of one file.
#[derive(Default)]
pub struct Tally {
    pub equal: usize,
    /// The cases that Spark answers, and that are refused with what to write instead.
    pub unsupported: Vec<String>,
    pub different: Vec<String>,
}

impl Tally {
    /// Asserts that no case differs, and that few are refused.
    #[track_caller]
    pub fn assert_equal(&self, most_unsupported_percent: usize) {
        let total = self.equal + self.unsupported.len() + self.different.len();
        println!(
            "{}\n{} of {total} equal, {} refused",
            self.unsupported.join("\n"),
            self.equal,
            self.unsupported.len()
        );
        assert!(self.different.is_empty(), "{}\n{} of {total} differ", self.different.join("\n"), self.different.len());
        assert!(total > 0 && self.unsupported.len() * 100 <= total * most_unsupported_percent, "too many are refused");
    }
}
