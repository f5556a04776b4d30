//! The columns of a relation, and how a query's names find them.

use headgate_expression::{Analyzed, Expression};
use headgate_sql::excerpt;
use headgate_table::same_name;
use sqlparser::ast::{Ident, ObjectName, TableAlias};

use super::plan::Plan;

/// A column under its name.
#[derive(Clone)]
pub struct Column {
    /// The table's alias, or the parts of its name.
    pub qualifier: Vec<String>,
    /// A computed column without an alias has no name.
    pub name: Option<String>,
    pub value: Expression,
    /// Whether it is one side's key of a join with `USING`, which only its qualified name finds.
    pub is_hidden: bool,
}

/// A plan with the names of its columns.
#[derive(Clone)]
pub struct Relation {
    pub plan: Plan,
    pub columns: Vec<Column>,
}

impl Column {
    pub fn new(name: Option<&str>, value: Expression) -> Self {
        Self { qualifier: Vec::new(), name: name.map(str::to_owned), value, is_hidden: false }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.as_ref().is_some_and(|own| same_name(own, name))
    }

    /// Whether `qualifier` is the end of this column's. A hidden column needs one that is not empty.
    pub fn is_under(&self, qualifier: &[Ident]) -> bool {
        let mut pairs = self.qualifier.iter().rev().zip(qualifier.iter().rev());
        qualifier.len() <= self.qualifier.len()
            && pairs.all(|(own, given)| same_name(own, &given.value))
            && !(self.is_hidden && qualifier.is_empty())
    }
}

impl Relation {
    pub fn with_alias(mut self, alias: Option<&TableAlias>) -> Analyzed<Self> {
        let Some(alias) = alias else { return Ok(self) };
        self.columns.retain(|column| !column.is_hidden);
        if !alias.columns.is_empty() && alias.columns.len() != self.columns.len() {
            return Err(format!("{} names {} columns of {}", alias.name, alias.columns.len(), self.columns.len()));
        }
        for (position, column) in self.columns.iter_mut().enumerate() {
            column.qualifier = vec![alias.name.value.clone()];
            if let Some(new) = alias.columns.get(position) {
                column.name = Some(new.name.value.clone());
            }
        }
        Ok(self)
    }
}

/// Finds the column that a dotted name starts with, and says how many parts of the name that took.
pub fn find<'a>(columns: &'a [Column], path: &[Ident]) -> Analyzed<Option<(&'a Column, usize)>> {
    for (length, name) in path.iter().enumerate().rev() {
        let qualifier = path.split_at(length).0;
        let mut found = columns.iter().filter(|column| column.is_named(&name.value) && column.is_under(qualifier));
        if let Some(first) = found.next() {
            if found.any(|other| other.value != first.value) {
                return Err(format!("the name {} is ambiguous; put its table's name before it", excerpt(name)));
            }
            return Ok(Some((first, length + 1)));
        }
    }
    Ok(None)
}

pub fn parts_of(name: &ObjectName) -> Vec<Ident> {
    name.0.iter().filter_map(|part| part.as_ident().cloned()).collect()
}
