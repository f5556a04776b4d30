//! The faults of each reader on one table, and the format that does less harm.

use std::collections::BTreeSet;

use headgate_model::{ApiError, ErrorKind, Result};
use headgate_protocol::capabilities::Format;
use headgate_table::choice::PythonReading;
use serde::{Deserialize, Serialize};

/// The capabilities that the client sends when it asks which format to read.
pub const CAPABILITIES: &str = "responseformat=delta,parquet;readerfeatures=deletionvectors,columnmapping,timestampntz";

/// The harm that a fault does to a partner, from the least harm to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Harm {
    /// The values are there, but in another structure or type than the schema's.
    AltersType,
    Fails,
    /// The values are wrong, and nothing says so.
    Misreads,
}

/// One thing that a reader gets wrong. `what` completes the sentence "The reader ...".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Fault {
    harm: Harm,
    what: String,
    /// Whether the fault lies in how the files are written, so that copies of them do not have it.
    is_mended_by_copies: bool,
}

/// The faults of each reader on one table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Faults {
    parquet: BTreeSet<Fault>,
    delta: BTreeSet<Fault>,
}

impl Faults {
    pub(super) fn in_parquet(&mut self, harm: Harm, what: String) {
        self.parquet.insert(Fault { harm, what, is_mended_by_copies: true });
    }

    pub(super) fn in_delta(&mut self, harm: Harm, what: String) {
        self.delta.insert(Fault { harm, what, is_mended_by_copies: true });
    }

    /// Adds a fault that lies in the table's schema or values, so that copies have it too.
    pub(super) fn also_in_copies(&mut self, format: Format, harm: Harm, what: String) {
        let faults = if format == Format::Parquet { &mut self.parquet } else { &mut self.delta };
        faults.insert(Fault { harm, what, is_mended_by_copies: false });
    }

    /// How the parquet reader and the delta reader do, as far as copies can make a difference.
    pub fn readings(&self) -> [PythonReading; 2] {
        [&self.parquet, &self.delta].map(|faults| {
            if faults.iter().any(|fault| fault.harm == Harm::Fails && !fault.is_mended_by_copies) {
                PythonReading::Fails
            } else if faults.iter().any(|fault| fault.is_mended_by_copies) {
                PythonReading::RightFromCopies
            } else {
                PythonReading::Right
            }
        })
    }

    /// Whether either reader has a fault that copies do not have.
    pub(super) fn call_for_copies(&self) -> bool {
        self.parquet.iter().chain(&self.delta).any(|fault| fault.is_mended_by_copies)
    }

    /// Returns the faults that remain once the files that cause the others are copied.
    pub fn left_in_copies(mut self) -> Self {
        self.parquet.retain(|fault| !fault.is_mended_by_copies);
        self.delta.retain(|fault| !fault.is_mended_by_copies);
        self
    }

    /// Returns these faults and the other's together.
    pub fn with(&self, other: &Self) -> Self {
        Self { parquet: &self.parquet | &other.parquet, delta: &self.delta | &other.delta }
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

#[test]
fn the_usual_format_gives_way_only_to_one_that_does_less_harm() {
    use Harm::{AltersType, Fails, Misreads};
    type Listed = &'static [(Harm, &'static str)];
    let cases: [(Listed, Listed, [Format; 2]); 6] = [
        (&[], &[], [Format::Parquet, Format::Delta]),
        (&[(AltersType, "a")], &[], [Format::Delta; 2]),
        (&[(AltersType, "a")], &[(Fails, "b")], [Format::Parquet; 2]),
        (&[(Misreads, "a")], &[(Fails, "b")], [Format::Delta; 2]),
        (&[(Fails, "a")], &[(Fails, "b")], [Format::Parquet, Format::Delta]),
        (&[(Misreads, "a"), (AltersType, "b")], &[(Misreads, "a")], [Format::Delta; 2]),
    ];
    for (parquet, delta, chosen) in cases {
        let set = |faults: &[(Harm, &str)]| {
            faults.iter().map(|&(harm, what)| Fault { harm, what: what.into(), is_mended_by_copies: true }).collect()
        };
        let faults = Faults { parquet: set(parquet), delta: set(delta) };
        assert_eq!([Format::Parquet, Format::Delta].map(|usual| faults.better_format(usual)), chosen, "{faults:?}");
    }
}
