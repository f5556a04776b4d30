//! The stored policies that limit the rows and columns of a table. Expressions are kept as the operator wrote them.

use serde::{Deserialize, Serialize};

use crate::name::TableName;

/// A column as it was when a policy named it. If either name changes, the policy no longer fits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnRef {
    pub name: String,
    /// The column's physical name, which the data files use.
    pub physical: String,
}

/// A function, and the columns that it is called with. A mask's first column is the column that it masks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AppliedFunction {
    pub function: TableName,
    pub columns: Vec<ColumnRef>,
}

/// A table's row filter and column masks. They apply in every share of the table, and in every view of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TablePolicy {
    pub row_filter: Option<AppliedFunction>,
    pub masks: Vec<AppliedFunction>,
}

/// The partition list and column list that limit a table in one share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restriction {
    /// A partition is shared if it meets all the comma-separated conditions of one of these.
    pub partitions: Vec<String>,
    /// The columns that those conditions name.
    pub partition_columns: Vec<ColumnRef>,
    /// The shared columns. An empty list shares every column.
    pub columns: Vec<ColumnRef>,
}

/// A parameter of a SQL function, with its type as SQL text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub data_type: String,
}

impl AppliedFunction {
    pub fn masks(&self, column: &str) -> bool {
        self.columns.first().is_some_and(|first| first.name.to_lowercase() == column.to_lowercase())
    }
}

impl TablePolicy {
    pub fn is_empty(&self) -> bool {
        self.applied().next().is_none()
    }

    pub fn applied(&self) -> impl Iterator<Item = &AppliedFunction> {
        self.row_filter.iter().chain(&self.masks)
    }
}

impl Restriction {
    pub fn is_empty(&self) -> bool {
        self.partitions.is_empty() && self.columns.is_empty()
    }

    /// Replaces the lists that `stated` has, and keeps the others.
    pub fn with(mut self, stated: &Self) -> Self {
        if !stated.partitions.is_empty() {
            self.partitions = stated.partitions.clone();
            self.partition_columns = stated.partition_columns.clone();
        }
        if !stated.columns.is_empty() {
            self.columns = stated.columns.clone();
        }
        self
    }
}
