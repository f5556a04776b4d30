//! Faults that show only when the rows of several files become one pandas column.

use std::collections::BTreeSet;

use headgate_protocol::capabilities::Format;
use headgate_table::{Field, TableConfiguration};
use serde::{Deserialize, Serialize};

use super::Faults;
use super::faults::Harm;

/// The forms in which the files hold one top-level column.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ColumnForms {
    /// The names that the parquet reader gives the column: the file's, or the schema's where the file lacks it.
    pub names: BTreeSet<String>,
    /// The zones of the column's times, where `None` stands for times without one.
    pub zones: BTreeSet<Option<String>>,
    pub has_nanoseconds: bool,
    /// Whether the column has a time that 64 bits of nanoseconds do not hold.
    pub has_far_time: bool,
    /// Whether the column has an integer that a double does not hold.
    pub has_large_integer: bool,
    pub has_null: bool,
    /// Whether a file with nulls has no note that makes pandas keep its integers.
    pub has_null_as_float: bool,
    pub is_missing_from_a_file: bool,
}

impl ColumnForms {
    /// Adds the form in which a copy holds the column.
    pub fn add_copy(&mut self, field: &Field, config: &TableConfiguration) {
        if !config.is_partition_column(&field.name) {
            self.names.insert(field.physical_name(config.metadata.maps_columns()).to_owned());
        }
        if field.data_type.primitive() == Some("timestamp") {
            self.zones.insert(Some("UTC".to_owned()));
        }
    }

    pub fn judge(&self, name: &str, faults: &mut Faults) {
        if self.names.len() > 1 {
            let what = format!("gives nulls for the column {name}, which its files spell in different letter cases");
            faults.in_parquet(Harm::Misreads, what);
        }
        if self.zones.len() > 1 {
            let harm = if self.zones.contains(&None) { Harm::Misreads } else { Harm::AltersType };
            faults.in_parquet(harm, format!("mixes times of different zones, or of none, in the column {name}"));
        }
        if self.has_nanoseconds && self.has_far_time {
            faults
                .in_parquet(Harm::Fails, format!("fails on the column {name}, whose times do not all fit nanoseconds"));
        }
        if self.has_large_integer && self.has_null_as_float {
            faults.also_in_copies(Format::Parquet, Harm::Misreads, rounds_integers(name));
        }
        if self.has_large_integer && (self.has_null || self.is_missing_from_a_file) {
            faults.also_in_copies(Format::Delta, Harm::Misreads, rounds_integers(name));
        }
    }
}

/// Describes the rounding of a column's large integers. pandas holds integers beside a null as doubles.
pub fn rounds_integers(column: &str) -> String {
    format!("rounds the integers past 2^53 in the column {column}, since it also has nulls")
}
