//! Turns `jsonPredicateHints` into a predicate.

use serde::Deserialize;
use serde_json::Value;

use super::predicate::{Comparison, Operand, Predicate};
use super::text;
use crate::schema::{Kind, Schema};

/// One node of the hint's tree, whose depth `serde_json` limits.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    op: String,
    children: Option<Vec<Node>>,
    name: Option<String>,
    value: Option<String>,
    value_type: Option<String>,
}

/// Parses the hint, or returns `None` if there is none.
pub fn parse(hint: &Value, schema: &Schema) -> Option<Predicate> {
    let tree = match hint {
        Value::Null => return None,
        Value::String(text) if text.is_empty() => return None,
        Value::String(text) => serde_json::from_str(text).unwrap_or_default(),
        tree => tree.clone(),
    };
    Some(match Node::deserialize(&tree) {
        Ok(node) if tree.is_object() => node.predicate(schema),
        _ => Predicate::skipped("jsonPredicateHints is not a tree of ops"),
    })
}

impl Node {
    fn predicate(&self, schema: &Schema) -> Predicate {
        self.try_predicate(schema).unwrap_or_else(Predicate::Skipped)
    }

    fn try_predicate(&self, schema: &Schema) -> Result<Predicate, String> {
        let children = self.children.as_deref().unwrap_or_default();
        let parts = || children.iter().map(|child| child.predicate(schema)).collect();
        let compare = |left: &Self, comparison, right: &Self| {
            let kind = left.column(schema).or_else(|reason| right.column(schema).map_err(|_| reason))?.1;
            Ok(Predicate::Compare(left.operand(schema, kind)?, comparison, right.operand(schema, kind)?))
        };
        match (self.op.as_str(), children) {
            ("and", [_, ..]) => Ok(Predicate::And(parts())),
            ("or", [_, ..]) => Ok(Predicate::Or(parts())),
            ("not", [inner]) => Ok(inner.predicate(schema).negated()),
            ("isNull", [column]) => Ok(Predicate::IsNull(column.operand(schema, column.column(schema)?.1)?)),
            ("equal", [left, right]) => compare(left, Comparison::Equal, right),
            ("lessThan", [left, right]) => compare(left, Comparison::Less, right),
            ("lessThanOrEqual", [left, right]) => compare(left, Comparison::LessOrEqual, right),
            ("greaterThan", [left, right]) => compare(left, Comparison::Greater, right),
            ("greaterThanOrEqual", [left, right]) => compare(left, Comparison::GreaterOrEqual, right),
            (op, _) => Err(format!("there is no op {op:?} with {} children", children.len())),
        }
    }

    /// Returns the index and kind of the column that this node names. A dot may be part of a name or lead into a
    /// struct. If both fit, neither is assumed.
    fn column<'a>(&self, schema: &'a Schema) -> Result<(usize, &'a Kind), String> {
        let name = self.name.as_deref().filter(|_| self.op == "column").ok_or("no column is compared")?;
        let nested: Vec<_> = name.split('.').map(|part| part.trim_matches('`')).collect();
        let index = match (schema.find(&[name]), schema.find(&nested)) {
            (Some(whole), Some(nested)) if whole != nested => None,
            (whole, nested) => whole.or(nested),
        };
        let found = index.and_then(|index| Some((index, &schema.columns.get(index)?.kind)));
        found.ok_or_else(|| format!("{name:?} names no single column"))
    }

    /// Reads this node as an operand. Spark folds casts into `valueType` and DuckDB may call anything a string, so only
    /// a type that keeps the column's values and order is followed.
    fn operand(&self, schema: &Schema, kind: &Kind) -> Result<Operand, String> {
        let value_type = self.value_type.as_deref().unwrap_or_default();
        let is_whole = |kind: &Kind| matches!(kind, Kind::Integer | Kind::Long);
        let fits = match value_type {
            "bool" => *kind == Kind::Boolean,
            "int" | "long" => is_whole(kind),
            "float" => *kind == Kind::Float,
            "double" => matches!(kind, Kind::Float | Kind::Double),
            "string" => *kind == Kind::String,
            "date" => *kind == Kind::Date,
            "timestamp" => matches!(kind, Kind::Timestamp | Kind::TimestampNtz),
            _ => false,
        };
        if !fits {
            return Err(format!("valueType {value_type:?} does not fit a column of kind {kind:?}"));
        }
        if self.op == "literal" {
            let literal = self.value.as_deref().and_then(|value| text::literal(kind, value));
            return literal.map(Operand::Literal).ok_or_else(|| format!("a literal is not a {value_type}"));
        }
        match self.column(schema)? {
            (index, Kind::Long) if value_type == "int" => Ok(Operand::NarrowedColumn(index)),
            (index, own) if own == kind || (is_whole(own) && is_whole(kind)) => Ok(Operand::Column(index)),
            _ => Err("columns of two types are compared".into()),
        }
    }
}
