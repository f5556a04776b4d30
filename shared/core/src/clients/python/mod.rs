//! What the Python client's two readers get wrong, as far as a table's schema and Parquet footers show it.
//!
//! Its parquet reader turns each file into a pandas frame as the file is, and concatenates the frames. Its delta
//! reader is the Delta kernel 0.22, which fits each file to the schema. The rules hold for `delta-sharing` 1.4.2, and
//! `tests/e2e/protocol/test_python_readers.py` holds each of them against that client.

mod across_files;
mod in_one_file;
mod pandas;

use std::collections::{BTreeMap, BTreeSet};

use deltalake::parquet::file::metadata::ParquetMetaData;
use headgate_api::{ApiError, ErrorKind, Result};
use headgate_protocol::capabilities::Format;

use self::across_files::ColumnForms;
use crate::table::{DataFile, DataType, Header, Kind};

/// What the client offers when it asks which format to read.
pub const CAPABILITIES: &str = "responseformat=delta,parquet;readerfeatures=deletionvectors,columnmapping,timestampntz";

/// What a fault does to a partner, from the least harm to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    /// The values are there, but in another shape or type than the schema's.
    Reshapes,
    Fails,
    /// The values are wrong, and nothing says so.
    Misreads,
}

/// One thing that a reader gets wrong. `what` completes the sentence "The reader ...".
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Fault {
    harm: Harm,
    what: String,
}

/// The faults of each reader on one table.
#[derive(Debug, Default)]
pub struct Faults {
    parquet: BTreeSet<Fault>,
    delta: BTreeSet<Fault>,
}

impl Faults {
    fn in_parquet(&mut self, harm: Harm, what: String) {
        self.parquet.insert(Fault { harm, what });
    }

    fn in_delta(&mut self, harm: Harm, what: String) {
        self.delta.insert(Fault { harm, what });
    }

    fn of(&self, format: Format) -> &BTreeSet<Fault> {
        match format {
            Format::Parquet => &self.parquet,
            Format::Delta => &self.delta,
        }
    }

    /// The usual format, unless the other one does less harm. Faults that both readers have decide nothing.
    pub fn better_format(&self, usual: Format) -> Format {
        let own_harm = |format: Format| self.of(format).difference(self.of(format.other())).map(|own| own.harm).max();
        if own_harm(usual.other()) < own_harm(usual) { usual.other() } else { usual }
    }

    /// A sentence about the worst fault of the reader of this format, if it has any.
    pub fn worst(&self, format: Format) -> Option<String> {
        self.of(format).last().map(|fault| format!("Its {} reader {}.", format.name(), fault.what))
    }

    /// Refuses the reader of this format if it would give wrong values that the other reader would not.
    pub fn refuse_avoidable_misreading(&self, format: Format) -> Result<()> {
        let other = self.of(format.other());
        let avoidable = self.of(format).difference(other).find(|fault| fault.harm == Harm::Misreads);
        let Some(fault) = avoidable.filter(|_| self.better_format(format) != format) else { return Ok(()) };
        let remedy = match other.iter().any(|fault| fault.harm == Harm::Fails) {
            true => "Its other reader fails on them, so read them with Spark.".to_owned(),
            false => advice_to_read_in(format.other()),
        };
        let message = format!("On these files the Python client's {} reader {}. {remedy}", format.name(), fault.what);
        Err(ApiError::new(ErrorKind::Unsupported, message))
    }
}

pub fn advice_to_read_in(format: Format) -> String {
    format!("Read it with use_delta_format={}.", if format == Format::Delta { "True" } else { "False" })
}

/// Gathers the faults from a table's schema and from one footer after another.
pub struct Survey<'a> {
    header: &'a Header,
    faults: Faults,
    /// By the name of a top-level column.
    columns: BTreeMap<&'a str, ColumnForms>,
    /// `None` before the first footer.
    has_rows: Option<bool>,
}

impl<'a> Survey<'a> {
    /// `has_files` also counts copies, whose footers are not read.
    pub fn new(header: &'a Header, has_files: bool) -> Self {
        let mut survey = Self { header, faults: Faults::default(), columns: BTreeMap::new(), has_rows: None };
        survey.judge_schema();
        if has_files {
            survey.judge_partition_columns();
        }
        survey
    }

    pub fn add(&mut self, file: &DataFile, footer: &ParquetMetaData) {
        self.has_rows = self.has_rows.max(Some(footer.file_metadata().num_rows() > 0));
        in_one_file::judge(self.header, file, footer, &mut self.faults, &mut self.columns);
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
        let Header { metadata, schema, .. } = self.header;
        if metadata.partition_columns.len() == schema.fields.len() {
            self.faults.in_delta(Harm::Fails, "fails on a table whose columns are all partition columns".to_owned());
        }
        for column in schema.columns.iter().filter(|column| column.is_partition && column.kind == Kind::Binary) {
            let what = format!("fails on the binary partition column {}", column.logical_path.join("."));
            self.faults.in_parquet(Harm::Fails, what);
        }
    }

    fn judge_schema(&mut self) {
        let Header { protocol, schema, .. } = self.header;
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

#[test]
fn the_usual_format_gives_way_only_to_one_that_does_less_harm() {
    use Harm::{Fails, Misreads, Reshapes};
    type Listed = &'static [(Harm, &'static str)];
    let cases: [(Listed, Listed, [Format; 2]); 6] = [
        (&[], &[], [Format::Parquet, Format::Delta]),
        (&[(Reshapes, "a")], &[], [Format::Delta; 2]),
        (&[(Reshapes, "a")], &[(Fails, "b")], [Format::Parquet; 2]),
        (&[(Misreads, "a")], &[(Fails, "b")], [Format::Delta; 2]),
        (&[(Fails, "a")], &[(Fails, "b")], [Format::Parquet, Format::Delta]),
        (&[(Misreads, "a"), (Reshapes, "b")], &[(Misreads, "a")], [Format::Delta; 2]),
    ];
    for (parquet, delta, chosen) in cases {
        let set =
            |faults: &[(Harm, &str)]| faults.iter().map(|&(harm, what)| Fault { harm, what: what.into() }).collect();
        let faults = Faults { parquet: set(parquet), delta: set(delta) };
        assert_eq!([Format::Parquet, Format::Delta].map(|usual| faults.better_format(usual)), chosen, "{faults:?}");
    }
}
