//! A view's query, over its sources as their policies leave them.

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{FutureExt, TryStreamExt};
use headgate_expression::{Analyzed, Type};
use headgate_model::{ApiError, Result};
use headgate_table::Field;
use headgate_table::policy::{PolicyPlan, ResolvedView, refusal};

use crate::conform::{Naming, conform};
use crate::engine::{Lowering, column_name, session};
use crate::errors::{failed, failed_to_plan, too_large};
use crate::input::{StagedSource, ViewRows};
use crate::query::{Id, Plan, Planner, Scan, SourceColumns, push_conditions_down};
use crate::read::batch;
use crate::stack::polled_on_large_stack;
use crate::text_rules::text_rules;
use crate::types::{arrow_field, delta_type, spark_type, without_void};
use crate::write::Writer;

/// A result of the largest size is cut into this many files, which by default have 256 MiB each.
const MOST_FILES: u64 = 8;

/// Writes the view's rows into `folder`. `sources` are in the order of the view's.
pub async fn run_view(
    view: &ResolvedView,
    sources: Vec<StagedSource>,
    folder: &Path,
    most_bytes: u64,
) -> Result<ViewRows> {
    let outcome = AssertUnwindSafe(polled_on_large_stack(write_rows(view, sources, folder, most_bytes)))
        .catch_unwind()
        .boxed()
        .await;
    outcome.unwrap_or_else(|_| Err(ApiError::internal("the engine panicked in a view")))
}

async fn write_rows(
    view: &ResolvedView,
    sources: Vec<StagedSource>,
    folder: &Path,
    most_bytes: u64,
) -> Result<ViewRows> {
    let planned = PlannedView::new(view, &Vec::from_iter(sources.iter().map(|own| Arc::clone(&own.policy_plan))))?;
    let (plan, session) = planned.execution_plan(sources).await?;
    let columns = planned.columns;
    let schema =
        Arc::new(Schema::new(columns.iter().map(|(_, field)| arrow_field(field)).collect::<Result<Vec<_>>>()?));
    let mut results = execute_stream(plan, session.task_ctx()).map_err(failed)?;
    let mut files = Vec::new();
    let mut writer = None::<Writer>;
    let mut finished_bytes = 0;
    while let Some(rows) = results.try_next().await.map_err(failed)? {
        if rows.num_rows() == 0 {
            continue;
        }
        let stored = columns.iter().zip(schema.fields()).filter_map(|((id, field), target)| {
            Some(
                conform(rows.column_by_name(&column_name(*id))?, &field.data_type, target.data_type(), Naming::Logical)
                    .map_err(failed),
            )
        });
        let stored = batch(&schema, stored.collect::<Result<_>>()?, rows.num_rows())?;
        let mut current = match writer.take() {
            Some(current) => current,
            None => {
                let path = folder.join(format!("rows-{}", files.len()));
                files.push(path.clone());
                Writer::create(&path, Arc::clone(&schema))?
            }
        };
        current.write(&stored)?;
        if finished_bytes + current.bytes() > most_bytes {
            return Err(too_large(format!("its rows have more than {most_bytes} bytes")));
        }
        if current.bytes() < most_bytes / MOST_FILES {
            writer = Some(current);
        } else {
            finished_bytes += current.bytes();
            current.finish()?;
        }
    }
    writer.map(Writer::finish).transpose()?;
    Ok(ViewRows { fields: columns.into_iter().map(|(_, field)| field).collect(), files })
}

/// A view's plan, and the columns of its result.
pub struct PlannedView {
    plan: Plan,
    pub columns: Vec<(Id, Field)>,
    /// Why a constant in the query always fails, if one does.
    pub failing_constant: Option<String>,
}

impl PlannedView {
    /// `plans` are the policies of the view's sources, in their order.
    pub fn new(view: &ResolvedView, plans: &[Arc<PolicyPlan>]) -> Result<Self> {
        view.check_for_slips(&Vec::from_iter(plans.iter().map(|plan| Arc::clone(&plan.source))))?;
        Self::plan(view, plans).map_err(refusal)
    }

    fn plan(view: &ResolvedView, plans: &[Arc<PolicyPlan>]) -> Analyzed<Self> {
        let sources = view.sources.iter().zip(plans).map(|(source, plan)| {
            let fields = plan.source.schema.fields.iter();
            let columns =
                fields.map(|field| Ok((field.name.clone(), spark_type(&field.data_type)?, text_rules(field))));
            Ok(SourceColumns { name: source.table.name.clone(), columns: columns.collect::<Analyzed<_>>()? })
        });
        let sources = sources.collect::<Analyzed<Vec<_>>>()?;
        let mut planner = Planner::new(&sources);
        let result = planner.query(&view.query)?;
        let names: Vec<String> = match view.view.columns.is_empty() {
            true => (result.columns.iter().zip(1..))
                .map(|(own, number)| {
                    own.name.clone().ok_or(format!("column {number} needs a name; give it one with AS"))
                })
                .collect::<Analyzed<_>>()?,
            false => view.view.columns.clone(),
        };
        let (mut columns, mut values) = (Vec::new(), Vec::new());
        for name in names {
            let mut found = result.columns.iter().filter(|own| own.is_named(&name));
            let value = &found.next().ok_or_else(|| format!("the query no longer gives the column {name}"))?.value;
            if found.next().is_some() {
                return Err(format!("the query gives two columns named {name}; rename one with AS"));
            }
            // Parquet has no type for a bare null.
            let stored = without_void(&value.data_type, &Type::String);
            let id = planner.new_id();
            columns.push((id, Field::new(name, delta_type(&stored)?)));
            values.push((id, value.clone().cast(&stored)?));
        }
        Ok(Self {
            plan: push_conditions_down(result.plan.extend(values))?,
            columns,
            failing_constant: planner.failing_constant,
        })
    }

    fn lowered(&self, sources: Vec<StagedSource>) -> Result<(LogicalPlan, Vec<Scan>)> {
        let sources = Vec::from_iter(sources.into_iter().map(Arc::new));
        let mut lowering = Lowering::new(&sources);
        let rows = lowering.lower(&self.plan, &self.columns.iter().map(|(id, _)| *id).collect());
        Ok((rows.and_then(LogicalPlanBuilder::build).map_err(failed_to_plan)?, lowering.scans))
    }

    /// Each place where the view reads a source, with the columns that it needs there.
    pub fn scans(&self, plans: &[Arc<PolicyPlan>]) -> Result<Vec<Scan>> {
        Ok(self.lowered(plans.iter().map(StagedSource::without_files).collect())?.1)
    }

    pub async fn execution_plan(&self, sources: Vec<StagedSource>) -> Result<(Arc<dyn ExecutionPlan>, SessionState)> {
        let (plan, _) = self.lowered(sources)?;
        let session = session().map_err(failed_to_plan)?;
        Ok((session.query_planner().create_physical_plan(&plan, &session).await.map_err(failed_to_plan)?, session))
    }
}
