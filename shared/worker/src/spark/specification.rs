//! What a Spark job is told to compute, and the views that it cannot.

use std::collections::BTreeMap;
use std::convert::Infallible;

use headgate_model::{ApiError, ErrorKind, Result};
use headgate_sql::syntax::rewrite;
use headgate_sql::{Parameters, may_read_column};
use headgate_table::policy::{PolicyPlan, ResolvedPolicy, ResolvedView, refusal};
use headgate_table::{DataType, Field, Kind, LogFile, TableConfiguration};
use serde::Serialize;
use sqlparser::ast::{CastKind, DataType as SqlType, Expr};

use super::query::{over_temporary_views, source_name};
use crate::view_sources::PrunedSource;

/// The document that the job's script reads. Its SQL has no string, but only the names of parameters.
#[derive(Serialize)]
pub struct Specification {
    pub sources: Vec<SourceSpecification>,
    query: String,
    parameters: BTreeMap<String, String>,
    /// Whether the query orders its rows, so that they must not be shuffled into files of even size.
    is_ordered: bool,
    /// The view's columns, as a Delta schema.
    schema: DataType,
    /// The URI of the folder for the rows and the report.
    output: String,
}

/// One source of the view, at one version and under its resolved policy.
#[derive(Serialize)]
pub struct SourceSpecification {
    /// The name by which the query reads it.
    name: String,
    location: String,
    /// The id in the table's metadata, which shows a table that was created anew.
    table_id: String,
    version: u64,
    /// The URIs of the registered locations. No file outside them may be read.
    pub roots: Vec<String>,
    /// The URIs of the lists of the files that may match.
    pub file_lists: Vec<String>,
    pub file_count: usize,
    conditions: Vec<String>,
    /// The expression of each mask, by the name of its column.
    masks: BTreeMap<String, String>,
}

impl Specification {
    /// Describes the view without its sources' files, or refuses it if Spark would not give it its meaning.
    pub fn new(
        view: &ResolvedView,
        sources: &[PrunedSource<'_>],
        commits: &[LogFile],
        fields: Vec<Field>,
        output: String,
    ) -> Result<Self> {
        let mut parameters = Parameters::default();
        let tables = view.sources.iter().map(|source| &source.table.name).collect();
        let query = parameters.print(&over_temporary_views(&view.query, tables)).map_err(refusal)?;
        let mut described = Vec::new();
        for (position, ((own, source), commit)) in view.sources.iter().zip(sources).zip(commits).enumerate() {
            let PolicyPlan { policy, source: config, .. } = &*source.plan;
            let (conditions, masks) = print_policy(policy, config, &mut parameters).map_err(refusal)?;
            let texts = Vec::from_iter(conditions.iter().chain(masks.values()).chain([&query]));
            check_columns(config, &texts).map_err(|error| error.within(&own.table.name))?;
            described.push(SourceSpecification {
                name: source_name(position),
                location: own.table.location.prefix.to_string(),
                table_id: config.metadata.id.clone(),
                version: commit.version,
                roots: Vec::new(),
                file_lists: Vec::new(),
                file_count: 0,
                conditions,
                masks,
            });
        }
        Ok(Self {
            sources: described,
            query,
            parameters: parameters.into_values(),
            is_ordered: view.query.order_by.is_some(),
            schema: DataType::Struct { fields },
            output,
        })
    }
}

/// The refusal of a view that is too large for the worker, and that Spark cannot compute.
pub fn not_for_spark(cause: String) -> ApiError {
    let message = "The view is past the size limit for views, and cannot be computed on Spark. The provider can share \
                   its rows as a table.";
    ApiError::new(ErrorKind::Unsupported, message).because(cause)
}

/// Prints a policy's conditions, and its masks by the names that their columns have in the table.
fn print_policy(
    policy: &ResolvedPolicy,
    config: &TableConfiguration,
    parameters: &mut Parameters,
) -> std::result::Result<(Vec<String>, BTreeMap<String, String>), String> {
    let ResolvedPolicy { unfolded_conditions: conditions, unfolded_masks: masks, .. } = policy;
    let mut print = |expression: &Expr| parameters.print(&with_padded_columns(expression, config));
    let conditions = conditions.iter().map(&mut print).collect::<std::result::Result<_, _>>()?;
    let mask = |(column, mask): (&String, &Expr)| {
        let field = config.field(column).ok_or_else(|| format!("the table has no column {column}"))?;
        Ok((field.name.clone(), print(mask)?))
    };
    Ok((conditions, masks.iter().map(mask).collect::<std::result::Result<_, String>>()?))
}

/// Drops the cast that stands for a function's parameter around each `CHAR` column. Spark pads the other side of a
/// comparison only for the bare column.
fn with_padded_columns(expression: &Expr, config: &TableConfiguration) -> Expr {
    let is_padded = |name: &str| {
        let declared = config.field(name).and_then(|field| field.text(Field::DECLARED_TEXT_TYPE));
        declared.is_some_and(|declared| declared.to_lowercase().starts_with("char"))
    };
    let mut expression = expression.clone();
    let Ok(()) = rewrite(&mut expression, |part| {
        Ok::<_, Infallible>(match part {
            Expr::Cast {
                kind: CastKind::Cast,
                expr,
                data_type: SqlType::String(_) | SqlType::Varchar(_) | SqlType::Char(_),
                ..
            } if matches!(&**expr, Expr::Identifier(name) if is_padded(&name.value)) => {
                // The brackets keep a cast of the author's own around this one from being dropped too.
                Some(Expr::Nested(expr.clone()))
            }
            _ => None,
        })
    });
    expression
}

/// Refuses a table that Spark 3.5 cannot open, and a collated column that any of the SQL may read.
fn check_columns(config: &TableConfiguration, texts: &[&String]) -> Result<()> {
    if config.schema.columns.iter().any(|column| column.kind == Kind::Variant) {
        return Err(not_for_spark("a column is a VARIANT, which Spark 3.5 cannot read".to_owned()));
    }
    for field in &config.schema.fields {
        let mut is_collated = false;
        field.clone().visit(&mut |part| is_collated |= part.metadata.contains_key(Field::COLLATIONS));
        if is_collated && texts.iter().any(|sql| may_read_column(sql, &field.name)) {
            return Err(not_for_spark(format!(
                "the column {} has a collation, which Spark 3.5 ignores. The view and the policy must not name it, \
                 and the view must have no * or NATURAL",
                field.name
            )));
        }
    }
    Ok(())
}
