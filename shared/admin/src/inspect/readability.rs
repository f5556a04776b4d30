//! Which kinds of client can read a table's latest version. It stores nothing.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use headgate_core::clients::python::Survey;
use headgate_core::clients::{python, sample};
use headgate_iceberg::{
    ConversionFailure, DescribedFile, EntryBuilder, Field, FieldSlots, Mapping, Misread, Pitfall, Schema, Stamp,
    schema_of,
};
use headgate_model::records::Table;
use headgate_model::{ErrorKind, Result};
use headgate_protocol::capabilities::Capabilities;
use headgate_snapshot::SourceTable;
use headgate_storage::DataReader;
use headgate_table::policy::PolicyPlan;
use headgate_table::{
    DataFile, FileKey, FileMode, InspectedFile, Roots, TableConfiguration, TableFeatures, Totals,
    check_binary_partition_values, outside_roots,
};
use headgate_worker::FOOTERS_IN_FLIGHT;

use super::inspector::Inspector;

const AUXILIARY: &str = "Credentials for its auxiliary locations would reach other tables.";
const SELECT_PARTITIONS: &str = "A scan must select each partition column that it filters on, or it gives wrong rows. \
    WITH COMPATIBLE COPIES prevents that.";

/// Whether one kind of client can read a table.
pub struct Readability {
    pub client: &'static str,
    pub verdict: Verdict,
}

/// How a client can read a table. The text is the reason, for the operator.
#[derive(Clone)]
pub enum Verdict {
    /// The client reads the table's own files.
    AsItIs,
    /// The client reads the table's own files, if the query avoids this fault of the client's.
    WithCare(String),
    /// The client reads the table only if it is shared `WITH COMPATIBLE COPIES`.
    WithCopies(String),
    /// The client cannot read the table, even from copies.
    Never(String),
}

impl Inspector {
    /// Gives a verdict for each kind of client. It reads the footer of every data file.
    pub async fn readability(&self, table: &Table) -> Result<Vec<Readability>> {
        let source = SourceTable::new(&self.storage, table);
        let replayed = source.log.replay(&source.log.latest(None).await?).await?;
        let files: Vec<DataFile> = replayed.files.collect::<Result<_>>()?;
        let config = Arc::new(replayed.config);
        let totals = Totals::of(&files, &source.roots);
        if totals.files_outside > 0 {
            return Err(outside_roots());
        }
        let own_features = TableFeatures::of(&config, &totals);
        let mut copy_features = TableFeatures::default();
        copy_features.note_configuration(&PolicyPlan::new(&Arc::default(), &config, FileMode::Plain)?.shown);

        let numbered = FieldSlots::of(&config, None).and_then(|slots| slots.numbered(&config, 0..));
        let iceberg_schema = match numbered.and_then(|numbered| Ok((schema_of(&numbered)?, numbered))) {
            Err(error) if error.kind != ErrorKind::Unsupported => return Err(error),
            outcome => outcome,
        };
        let data = DataReader { storage: &self.storage, roots: &source.roots };
        let mut iceberg =
            iceberg_schema.as_ref().map(|(schema, config)| IcebergSurvey::new(&source.roots, config, schema));
        let mut python = PythonSurveys::new(&config, &files);
        let inspections = stream::iter(&files).map(async |file| (file, data.inspect(&config, file, true).await));
        let mut inspections = inspections.buffered(FOOTERS_IN_FLIGHT);
        while let Some((file, inspected)) = inspections.next().await {
            let inspected = inspected?;
            python.add(file, &inspected);
            if let Ok(iceberg) = &mut iceberg {
                iceberg.add(file, &inspected)?;
            }
        }

        let unsendable = files.iter().find_map(|file| check_binary_partition_values(&config, file).err());
        let by_features = |capabilities: &Capabilities| match (
            own_features.obstacle(capabilities),
            copy_features.obstacle(capabilities),
        ) {
            _ if let Some(refusal) = &unsendable => Verdict::Never(refusal.message.clone()),
            (None, _) => Verdict::AsItIs,
            (Some(reason), None) => Verdict::WithCopies(reason),
            (_, Some(reason)) => Verdict::Never(reason),
        };
        let python_client = Capabilities::parse(python::CAPABILITIES)?;
        let for_python = match by_features(&python_client) {
            Verdict::AsItIs => python.verdict(&own_features, &python_client)?,
            other => other,
        };
        let (for_iceberg, for_pyiceberg) = match iceberg {
            Ok(survey) => survey.verdicts(table),
            Err(error) => (Verdict::Never(error.message.clone()), Verdict::Never(error.message.clone())),
        };
        let verdicts = [
            ("Parquet format (Power BI, Tableau, older Spark)", by_features(&Capabilities::parse("")?)),
            ("Python client", for_python),
            ("Delta format with every feature (recent Spark)", by_features(&TableFeatures::full_capabilities())),
            ("Iceberg (DuckDB, Spark, warehouses)", for_iceberg),
            ("PyIceberg", for_pyiceberg),
        ];
        Ok(verdicts.into_iter().map(|(client, verdict)| Readability { client, verdict }).collect())
    }
}

/// What the Python client makes of the sample, by which the server chooses its format, and of all files.
struct PythonSurveys<'a> {
    sampled: HashSet<FileKey>,
    of_sample: Survey<'a>,
    of_all: Survey<'a>,
}

impl<'a> PythonSurveys<'a> {
    fn new(config: &'a TableConfiguration, files: &[DataFile]) -> Self {
        let positions = sample::candidates(files.len() as u64);
        let sample = sample::choose(positions.iter().filter_map(|position| files.get(position as usize)));
        let sampled = sample.into_iter().map(DataFile::key).collect();
        let has_files = files.iter().any(|file| !file.is_empty());
        Self { sampled, of_sample: Survey::new(config, has_files), of_all: Survey::new(config, has_files) }
    }

    fn add(&mut self, file: &DataFile, inspected: &InspectedFile) {
        if file.is_empty() {
            return;
        }
        self.of_all.add(file, &inspected.footer);
        if self.sampled.contains(&file.key()) {
            self.of_sample.add(file, &inspected.footer);
        }
    }

    fn verdict(self, features: &TableFeatures, client: &Capabilities) -> Result<Verdict> {
        let has_choice = features.fits_both_formats(client);
        let usual = features.choose_format(client)?;
        let served = if has_choice { self.of_sample.finish().better_format(usual) } else { usual };
        let faults = self.of_all.finish();
        let Some(fault) = faults.worst(served) else { return Ok(Verdict::AsItIs) };
        Ok(match faults.worst(served.other()) {
            _ if !has_choice => Verdict::Never(fault),
            Some(other) => Verdict::Never(format!("{fault} {other}")),
            None => Verdict::WithCare(format!("{fault} {}", python::advice_to_read_in(served.other()))),
        })
    }
}

/// Whether Iceberg clients can be served the files as they are, and what PyIceberg alone makes of them. It goes on
/// past a file that would be misread, since a later one may have a pitfall that copies do not mend.
struct IcebergSurvey<'a> {
    schema: &'a Schema,
    builder: EntryBuilder<'a>,
    mapping: Mapping,
    misread: Option<Misread>,
    pitfalls: BTreeSet<Pitfall>,
    lacks_partition: bool,
}

impl<'a> IcebergSurvey<'a> {
    fn new(roots: &'a Roots, config: &'a TableConfiguration, schema: &'a Schema) -> Self {
        let builder = EntryBuilder::new(roots, config, schema);
        Self {
            schema,
            builder,
            mapping: Mapping::new(schema),
            misread: None,
            pitfalls: BTreeSet::new(),
            lacks_partition: false,
        }
    }

    fn add(&mut self, file: &DataFile, inspected: &InspectedFile) -> Result<()> {
        let misread = match self.builder.describe_own_file(file, inspected, Stamp { snapshot_id: 0, sequence: 0 }) {
            Ok(DescribedFile { layout: Some(layout), pitfalls, .. }) => {
                self.pitfalls.extend(pitfalls.into_iter().chain(Pitfall::in_names(&layout, self.schema)));
                self.mapping.admit(&layout).err()
            }
            Ok(_) => None,
            Err(ConversionFailure::Misread(reason)) => Some(reason),
            Err(ConversionFailure::Other(error)) => return Err(error),
        };
        self.misread = self.misread.take().or(misread);
        Ok(())
    }

    /// The verdict for Iceberg clients in general, and that for PyIceberg.
    fn verdicts(self, table: &Table) -> (Verdict, Verdict) {
        let general = match self.misread {
            Some(Misread(reason)) => Verdict::WithCopies(format!("Its own files would be misread: {reason}.")),
            None if table.auxiliary_locations.is_empty() => Verdict::AsItIs,
            None => Verdict::WithCopies(AUXILIARY.to_owned()),
        };
        if let Some(name) = repeated_full_name(&self.schema.fields, "", &mut HashSet::new()) {
            let reason = format!("two of its fields have the full name {name}. Leave one out with a column list.");
            let general = match general {
                Verdict::AsItIs => Verdict::WithCare(format!("Java's engines refuse it, since {reason}")),
                other => other,
            };
            return (general, Verdict::Never(format!("It refuses the table, since {reason}")));
        }
        let refused = self.pitfalls.into_iter().find_map(|pitfall| {
            let reason = format!("It would give wrong rows: {}.", pitfall.reason(self.schema)?);
            Some(if pitfall.is_mended_by_copies() { Verdict::WithCopies(reason) } else { Verdict::Never(reason) })
        });
        let for_pyiceberg = match (refused, &general) {
            (Some(refused), _) => refused,
            (None, Verdict::AsItIs) if self.lacks_partition => Verdict::WithCare(SELECT_PARTITIONS.to_owned()),
            (None, general) => general.clone(),
        };
        (general, for_pyiceberg)
    }
}

/// Iceberg's libraries index fields by their dotted paths, where a column `a.b` meets the field `b` of a struct `a`.
fn repeated_full_name(fields: &[Field], prefix: &str, seen: &mut HashSet<String>) -> Option<String> {
    fields.iter().find_map(|field| {
        let name = format!("{prefix}{}", field.name);
        match seen.insert(name.clone()) {
            true => repeated_full_name(&field.children, &format!("{name}."), seen),
            false => Some(name),
        }
    })
}
