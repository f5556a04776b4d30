//! Gathering the readers' faults from a table's schema and from its footers.

use std::collections::BTreeMap;

use headgate_table::{DataFile, DataType, Kind, TableConfiguration};
use parquet::file::metadata::ParquetMetaData;

use super::across_files::ColumnForms;
use super::faults::{Faults, Harm};
use super::in_one_file;

/// A survey that gathers the faults from a table's schema and from one footer after another.
pub struct Survey<'a> {
    config: &'a TableConfiguration,
    faults: Faults,
    /// The forms of each top-level column, by its name.
    columns: BTreeMap<&'a str, ColumnForms>,
    /// Whether any file has rows. That is unknown before the first footer.
    has_rows: Option<bool>,
}

impl<'a> Survey<'a> {
    /// Starts with the faults that the schema shows. `has_files` also counts copies, whose footers are not read.
    pub fn new(config: &'a TableConfiguration, has_files: bool) -> Self {
        let mut survey = Self { config, faults: Faults::default(), columns: BTreeMap::new(), has_rows: None };
        survey.judge_schema();
        if has_files {
            survey.judge_partition_columns();
        }
        survey
    }

    pub fn add(&mut self, file: &DataFile, footer: &ParquetMetaData) {
        self.has_rows = self.has_rows.max(Some(footer.file_metadata().num_rows() > 0));
        in_one_file::judge(self.config, file, footer, &mut self.faults, &mut self.columns);
    }

    /// Notes that a file has an INT96 time that 64 bits of nanoseconds do not hold. A footer does not show that.
    pub fn add_far_int96_time(&mut self) {
        let what = "gives other values for INT96 times outside the years 1678 to 2261";
        self.faults.in_parquet(Harm::Misreads, what.to_owned());
        self.faults.in_delta(Harm::Misreads, what.to_owned());
    }

    pub fn finish(mut self) -> Faults {
        if self.has_rows == Some(false) {
            self.faults.in_delta(Harm::Fails, "fails on a table whose files have no rows".to_owned());
        }
        for (name, forms) in &self.columns {
            forms.judge(name, &mut self.faults);
        }
        self.faults
    }

    fn judge_partition_columns(&mut self) {
        let TableConfiguration { metadata, schema, .. } = self.config;
        if metadata.partition_columns.len() == schema.fields.len() {
            self.faults.in_delta(Harm::Fails, "fails on a table whose columns are all partition columns".to_owned());
        }
        for column in schema.columns.iter().filter(|column| column.is_partition && column.kind == Kind::Binary) {
            let what = format!("fails on the binary partition column {}", column.logical_path.join("."));
            self.faults.in_parquet(Harm::Fails, what);
        }
    }

    fn judge_schema(&mut self) {
        let TableConfiguration { protocol, schema, .. } = self.config;
        for column in &schema.columns {
            let what =
                || format!("fails on the type {} of the column {}", column.type_name, column.logical_path.join("."));
            let is_unknown = column.kind == Kind::Other && column.type_name != "string";
            if is_unknown {
                self.faults.in_delta(Harm::Fails, what());
            }
            // The parquet reader looks at the types of top-level columns only.
            let is_top_level = column.logical_path.len() == 1;
            if is_top_level && (is_unknown || matches!(column.kind, Kind::TimestampNtz | Kind::Variant)) {
                self.faults.in_parquet(Harm::Fails, what());
            }
        }
        for field in schema.fields.iter().filter(|field| has_empty_struct(&field.data_type)) {
            self.faults
                .in_delta(Harm::Fails, format!("fails on the struct without fields in the column {}", field.name));
        }
        if protocol.implied_reader_features().contains(&"variantShredding") {
            self.faults.in_delta(Harm::Fails, "fails on the table feature variantShredding".to_owned());
        }
    }
}

fn has_empty_struct(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct { fields } => {
            fields.is_empty() || fields.iter().any(|field| has_empty_struct(&field.data_type))
        }
        other => other.members().into_iter().any(|(_, member)| has_empty_struct(member)),
    }
}
