//! This module declares policies and views with the checks of the `headgate` command, and runs them as the worker
//! does, over local Parquet files. A refusal is the text that the operator is shown.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{DataType as Arrow, Field as ArrowField};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use headgate_expression::Value;
use headgate_model::records::{Function, Table, View};
use headgate_model::{
    ApiError, AppliedFunction, ColumnRef, Location, Name, Prefix, Restriction, TableName, TablePolicy,
};
use headgate_protocol::delta::{FileFormat, Metadata};
use headgate_sql::syntax::columns_in;
use headgate_sql::{Change, Statement, parse, parse_script, partition_condition};
use headgate_table::parquet_validation::Chunk;
use headgate_table::policy::{PolicyPlan, PolicySubject, ResolvedPolicy, ResolvedView, tables_in};
use headgate_table::{DataFile, DataType, Field, FileMode, TableConfiguration, copy_statistics};
use parquet::arrow::ArrowWriter;
use roaring::RoaringTreemap;
use sqlparser::parser::Parser;
use tempfile::{TempDir, tempdir};
use tokio::runtime::Runtime;

use crate::copies::{WantedCopy, write_copies};
use crate::declare::{check_function, check_mask_type, check_policy, view_fields};
use crate::input::{RewriteOutcome, RowSelection, StagedFile, StagedSource};
use crate::plan::FileRewriter;
use crate::read::{open, read_written};
use crate::scan::{SourceScan, source_scans};
use crate::types::{PRIMITIVES, arrow_of};
use crate::values::values_of;
use crate::view;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// A `TestTable` is a table in local files, with its policy and the properties of the recipient who reads it.
#[derive(Clone)]
pub struct TestTable {
    record: Table,
    config: Arc<TableConfiguration>,
    functions: Vec<Function>,
    restriction: Restriction,
    properties: BTreeMap<String, String>,
    folder: Arc<TempDir>,
    files: Vec<DataFile>,
}

/// A `TestView` is a view that has passed the checks of its declaration.
pub struct TestView {
    record: View,
    sources: Vec<TestTable>,
    pub fields: Vec<Field>,
}

/// An `Output` holds the rows that a recipient reads.
pub struct Output {
    batches: Vec<RecordBatch>,
    /// Whether the recipient is given the table's own files, chosen without reading any of them.
    pub is_from_own_files: bool,
}

impl TestTable {
    /// Writes the columns into one file. A view's query calls the table `{name}`, with the braces.
    pub fn new(name: &str, columns: &[(&str, ArrayRef)]) -> Self {
        Self::partitioned(name, columns, &[])
    }

    /// Writes each row into a file of its own, unless there is no partition column.
    pub fn partitioned(name: &str, columns: &[(&str, ArrayRef)], partition_columns: &[&str]) -> Self {
        let nullable = columns.iter().map(|(name, values)| (name, Arc::clone(values), true));
        let rows = RecordBatch::try_from_iter_with_nullable(nullable).unwrap();
        let parts = match partition_columns {
            [] => vec![rows.clone()],
            _ => (0..rows.num_rows()).map(|row| rows.slice(row, 1)).collect(),
        };
        let folder = tempdir().unwrap();
        let files = parts.into_iter().enumerate();
        let files = files.map(|(number, part)| write_file(folder.path(), number, part, partition_columns)).collect();
        let fields = rows.schema().fields().iter().map(|field| delta_field(field)).collect();
        let metadata = Metadata {
            id: name.to_owned(),
            name: None,
            description: None,
            format: FileFormat::parquet(),
            schema_string: Field::schema_text(fields).unwrap(),
            partition_columns: partition_columns.iter().map(ToString::to_string).collect(),
            configuration: BTreeMap::new(),
            created_time: None,
        };
        let [catalog, schema, table] = ["lake", "sales", name].map(|part| Name::new(part).unwrap());
        let location = Location::new(Prefix::parse("s3://lake/table").unwrap(), "us-east-1");
        Self {
            record: Table::new(TableName { catalog, schema, table }, location, Vec::new()),
            config: Arc::new(TableConfiguration::plain(metadata).unwrap()),
            functions: Vec::new(),
            restriction: Restriction::default(),
            properties: BTreeMap::new(),
            folder: Arc::new(folder),
            files,
        }
    }

    pub fn with_property(&self, key: &str, value: &str) -> Self {
        let mut table = self.clone();
        table.properties.insert(key.to_owned(), value.to_owned());
        table
    }

    pub fn with_metadata(&self, column: &str, key: &str, value: serde_json::Value) -> Self {
        let mut fields = self.config.schema.fields.clone();
        fields.iter_mut().find(|field| field.name == column).unwrap().metadata.insert(key.to_owned(), value);
        let metadata = Metadata { schema_string: Field::schema_text(fields).unwrap(), ..self.config.metadata.clone() };
        Self { config: Arc::new(TableConfiguration::plain(metadata).unwrap()), ..self.clone() }
    }

    /// Declares a function, and sets it as the row filter on these columns.
    pub fn with_filter(&self, definition: &str, columns: &[&str]) -> Result<Self, String> {
        let mut table = self.clone();
        table.record.policy.row_filter = Some(table.add_function(definition, columns)?);
        table.checked()
    }

    /// Declares a function, and sets it as the mask of the first column. The others are its `USING COLUMNS`.
    pub fn with_mask(&self, definition: &str, columns: &[&str]) -> Result<Self, String> {
        let mut table = self.clone();
        let mask = table.add_function(definition, columns)?;
        table.record.policy.masks.push(mask);
        check_mask_type(table.functions.last().unwrap(), self.config.field(columns[0]).unwrap()).map_err(cause)?;
        table.checked()
    }

    /// Shares the table with `PARTITION` and this clause.
    pub fn with_partitions(&self, clause: &str) -> Result<Self, String> {
        let statement = format!("ALTER SHARE s ADD TABLE {} PARTITION {clause}", self.record.name);
        let Change::AddTable { limits, .. } = parse_change(&statement)? else { panic!("{statement}") };
        let named = columns_in(&partition_condition(&limits.partitions)?);
        let restriction = Restriction {
            partitions: limits.partitions,
            partition_columns: named.iter().map(|name| self.column(name)).collect(),
            ..Restriction::default()
        };
        Self { restriction, ..self.clone() }.checked()
    }

    /// Applies the policy to each file. Partition columns are not in the output.
    pub fn read(&self) -> Output {
        let policy = self.resolve(PolicySubject::Recipient(&self.properties)).unwrap();
        let policy_plan = Arc::new(PolicyPlan::new(&Arc::new(policy), &self.config, FileMode::Selected).unwrap());
        let is_from_own_files = policy_plan.mode == FileMode::Selected;
        let plan = Arc::new(FileRewriter::new(&policy_plan).unwrap());
        let copies = tempdir().unwrap();
        let mut paths = Vec::new();
        for input in self.inputs(&plan) {
            let copy = copies.path().join(&*input.file.path);
            let outcome =
                if is_from_own_files { RewriteOutcome::Original } else { plan.rewrite(&input, &copy).unwrap() };
            match outcome {
                RewriteOutcome::NoRows => {}
                RewriteOutcome::Original => paths.push(input.path),
                RewriteOutcome::Written { .. } => paths.push(copy),
            }
        }
        Output::read(&paths, is_from_own_files)
    }

    /// Copies the first file for a recipient with each of these values of a property, in one reading and with this much room.
    pub fn copy_for_each(&self, key: &str, values: &[&str], room: u64) -> Vec<Option<Vec<i64>>> {
        let copies = tempdir().unwrap();
        let wanted = Vec::from_iter(values.iter().map(|value| {
            let policy = self.resolve(PolicySubject::Recipient(&self.with_property(key, value).properties)).unwrap();
            let plan = Arc::new(PolicyPlan::new(&Arc::new(policy), &self.config, FileMode::Selected).unwrap());
            let rewriter = Arc::new(FileRewriter::new(&plan).unwrap());
            WantedCopy { rewriter, may_stay: false, output: copies.path().join(value) }
        }));
        let outcomes = write_copies(&self.inputs(&wanted[0].rewriter)[0], &wanted, room).unwrap();
        let ids = |(outcome, own): (Result<_, _>, &WantedCopy)| {
            outcome.ok().map(|_| Output::read(std::slice::from_ref(&own.output), false).ids())
        };
        outcomes.into_iter().zip(&wanted).map(ids).collect()
    }

    fn add_function(&mut self, definition: &str, columns: &[&str]) -> Result<AppliedFunction, String> {
        let function = named_function(&format!("rule{}", self.functions.len()), definition)?;
        let columns = columns.iter().map(|name| self.column(name)).collect();
        let applied = AppliedFunction { function: function.name.clone(), columns };
        self.functions.push(function);
        Ok(applied)
    }

    fn column(&self, name: &str) -> ColumnRef {
        let field = self.config.field(name).unwrap();
        ColumnRef { name: field.name.clone(), physical: field.name.clone() }
    }

    fn resolve(&self, reader: PolicySubject<'_>) -> Result<ResolvedPolicy, String> {
        ResolvedPolicy::resolve(&self.record.policy, &self.restriction, &self.functions, reader).map_err(cause)
    }

    fn checked(self) -> Result<Self, String> {
        check_policy(self.resolve(PolicySubject::Anyone)?, &self.config).map_err(cause)?;
        Ok(self)
    }

    /// Lists the files whose partition values the plan admits.
    fn inputs(&self, plan: &FileRewriter) -> Vec<StagedFile> {
        let input = |file: &DataFile| StagedFile {
            kms_key: None,
            path: self.folder.path().join(&*file.path),
            file: file.clone(),
            rows: RowSelection::Live(RoaringTreemap::new()),
        };
        self.files.iter().filter(|file| plan.admits(file).unwrap()).map(input).collect()
    }
}

/// Declares a function. `definition` is what follows its name in `CREATE FUNCTION`.
pub fn declare_function(definition: &str) -> Result<(), String> {
    named_function("rule", definition).map(drop)
}

fn named_function(name: &str, definition: &str) -> Result<Function, String> {
    let statement = format!("CREATE FUNCTION lake.security.{name}{definition}");
    let Change::CreateFunction { function, .. } = parse_change(&statement)? else { panic!("{statement}") };
    check_function(&function).map_err(cause)?;
    Ok(function)
}

/// Declares a view over some of these tables.
pub fn declare_view(query: &str, tables: &[&TestTable]) -> Result<TestView, String> {
    let mut statement = format!("CREATE VIEW lake.reporting.result AS {query}");
    for TestTable { record, .. } in tables {
        statement = statement.replace(&format!("{{{}}}", record.name.table.as_str()), &record.name.to_string());
    }
    let Change::CreateView { name, query, .. } = parse_change(&statement)? else { panic!("{statement}") };
    let source_names = tables_in(&*parse(&query, Parser::parse_query)?)?;
    let find = |name: &TableName| TestTable::clone(tables.iter().find(|table| table.record.name == *name).unwrap());
    let sources = Vec::from_iter(source_names.iter().map(find));
    let mut record = View {
        id: Default::default(),
        name,
        query,
        columns: Vec::new(),
        sources: source_names,
        source_ids: sources.iter().map(|source| source.record.id).collect(),
        created_at: Default::default(),
    };
    let without_policy = |source: &TestTable| Table { policy: TablePolicy::default(), ..source.record.clone() };
    let records = Vec::from_iter(sources.iter().map(without_policy));
    let configs = Vec::from_iter(sources.iter().map(|source| Arc::clone(&source.config)));
    let bound = ResolvedView::resolve(&record, &records, &[], PolicySubject::Anyone).map_err(cause)?;
    let fields = RUNTIME.block_on(view_fields(&bound, &configs)).map_err(cause)?;
    record.columns = fields.iter().map(|field| field.name.clone()).collect();
    Ok(TestView { record, sources, fields })
}

impl TestView {
    /// Runs the view for a recipient without properties.
    pub fn read(&self) -> Output {
        self.try_read().unwrap_or_else(|cause| panic!("{}: {cause}", self.record.query))
    }

    pub fn try_read(&self) -> Result<Output, String> {
        let (bound, sources) = self.staged();
        run(&bound, sources)
    }

    /// Runs the view on only the files that may match, in which all bytes that it does not ask for are zeros.
    pub fn read_pruned(&self) -> Output {
        let (bound, mut sources) = self.staged();
        let folder = tempdir().unwrap();
        let (scan, inputs) = (self.first_scan(), &mut sources[0].inputs);
        inputs.retain(|input| scan.may_match(&input.file).unwrap());
        for input in inputs {
            let footer = open(input).unwrap();
            let wanted = scan.byte_ranges(footer.metadata());
            let mut bytes = std::fs::read(&input.path).unwrap();
            for chunk in Chunk::all_in(footer.metadata()).unwrap().iter().filter(|own| !wanted.contains(&own.bytes)) {
                bytes[chunk.bytes.start as usize..chunk.bytes.end as usize].fill(0);
            }
            input.path = folder.path().join(&*input.file.path);
            std::fs::write(&input.path, bytes).unwrap();
        }
        run(&bound, sources).unwrap()
    }

    /// The positions of those files of the first source that may match.
    pub fn needed_files(&self) -> Vec<usize> {
        let (scan, files) = (self.first_scan(), &self.sources[0].files);
        (0..files.len()).filter(|position| scan.may_match(&files[*position]).unwrap()).collect()
    }

    /// The number of column chunks that the view needs of its first file.
    pub fn needed_chunks(&self) -> usize {
        self.first_scan().byte_ranges(open(&self.staged().1[0].inputs[0]).unwrap().metadata()).len()
    }

    fn first_scan(&self) -> SourceScan {
        let (bound, sources) = self.staged();
        source_scans(&bound, &Vec::from_iter(sources.into_iter().map(|own| own.policy_plan))).unwrap().remove(0)
    }

    fn staged(&self) -> (ResolvedView, Vec<StagedSource>) {
        let records = Vec::from_iter(self.sources.iter().map(|source| source.record.clone()));
        let functions = Vec::from_iter(self.sources.iter().flat_map(|source| source.functions.clone()));
        let bound =
            ResolvedView::resolve(&self.record, &records, &functions, PolicySubject::Recipient(&BTreeMap::new()))
                .unwrap();
        let staged = bound.sources.iter().zip(&self.sources).map(|(source, table)| {
            let policy_plan = Arc::new(PolicyPlan::new(&source.policy, &table.config, FileMode::Flat).unwrap());
            StagedSource { inputs: table.inputs(&FileRewriter::new(&policy_plan).unwrap()), policy_plan }
        });
        let staged = staged.collect();
        (bound, staged)
    }
}

fn run(bound: &ResolvedView, sources: Vec<StagedSource>) -> Result<Output, String> {
    let folder = tempdir().unwrap();
    let result = RUNTIME.block_on(view::run_view(bound, sources, folder.path(), u64::MAX)).map_err(cause)?;
    Ok(Output::read(&result.files, false))
}

impl Output {
    fn read(paths: &[PathBuf], is_from_own_files: bool) -> Self {
        Self { batches: read_written(paths, usize::MAX).unwrap(), is_from_own_files }
    }

    /// Gives a column's values as text, in the order of the rows. A null is the text `NULL`.
    pub fn texts(&self, column: &str) -> Vec<String> {
        self.batches.iter().flat_map(|rows| texts(rows.column_by_name(column).unwrap())).collect()
    }

    pub fn rows(&self) -> Vec<Vec<Value>> {
        let rows = |batch: &RecordBatch| {
            let columns = Vec::from_iter(batch.columns().iter().map(|column| values_of(column).unwrap()));
            Vec::from_iter((0..batch.num_rows()).map(|row| columns.iter().map(|column| column[row].clone()).collect()))
        };
        self.batches.iter().flat_map(rows).collect()
    }

    /// Gives the values of the column `id`, sorted.
    pub fn ids(&self) -> Vec<i64> {
        let mut ids = Vec::from_iter(self.texts("id").iter().map(|id| id.parse::<i64>().unwrap()));
        ids.sort_unstable();
        ids
    }
}

/// Asserts that the declaration of `case` was refused with a message that contains `words`.
#[track_caller]
pub fn assert_refused<T>(outcome: Result<T, String>, words: &str, case: &str) {
    let Err(message) = outcome else { panic!("{case} was accepted") };
    assert!(message.contains(words), "{case} was refused with {message:?}, which lacks {words:?}");
}

fn cause(error: ApiError) -> String {
    let error = error.revealed();
    error.cause.unwrap_or(error.message)
}

fn parse_change(statement: &str) -> Result<Change, String> {
    match parse_script(statement).map_err(|error| error.message)?.remove(0).value {
        Statement::Change(change) => Ok(change),
        _ => panic!("{statement} changes nothing"),
    }
}

fn delta_field(stored: &ArrowField) -> Field {
    let inner = |field: &ArrowField| Box::new(delta_field(field).data_type);
    let data_type = match stored.data_type() {
        Arrow::Struct(members) => DataType::Struct { fields: members.iter().map(|field| delta_field(field)).collect() },
        Arrow::List(element) => DataType::Array { element_type: inner(element), contains_null: true },
        Arrow::Map(entry, _) if let Arrow::Struct(parts) = entry.data_type() => {
            DataType::Map { key_type: inner(&parts[0]), value_type: inner(&parts[1]), value_contains_null: true }
        }
        Arrow::Decimal128(precision, scale) => DataType::Primitive(format!("decimal({precision},{scale})")),
        other => DataType::Primitive(PRIMITIVES.iter().find(|(_, own)| arrow_of(own) == *other).unwrap().0.to_owned()),
    };
    let mut field = Field::new(stored.name(), data_type);
    field.nullable = stored.is_nullable();
    field
}

/// Writes the rows without their partition columns, whose values go into the returned description.
fn write_file(folder: &Path, number: usize, mut rows: RecordBatch, partition_columns: &[&str]) -> DataFile {
    let mut partition_values = BTreeMap::new();
    for name in partition_columns {
        let values = rows.remove_column(rows.schema().index_of(name).unwrap());
        if values.is_valid(0) {
            partition_values.insert(name.to_string(), texts(&values).remove(0));
        }
    }
    let name = format!("part-{number}.parquet");
    let file = File::create(folder.join(&name)).unwrap();
    let mut writer = ArrowWriter::try_new(&file, rows.schema(), None).unwrap();
    writer.write(&rows).unwrap();
    let footer = writer.close().unwrap();
    let fields = Vec::from_iter(rows.schema().fields().iter().map(|field| delta_field(field)));
    let file = DataFile::new(name, file.metadata().unwrap().len(), 0).with_partition_values(partition_values);
    file.with_stats(Some(copy_statistics(&footer, &Vec::from_iter(&fields))))
}

fn texts(values: &ArrayRef) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let formatter = ArrayFormatter::try_new(values, &options).unwrap();
    (0..values.len()).map(|row| formatter.value(row).to_string()).collect()
}
