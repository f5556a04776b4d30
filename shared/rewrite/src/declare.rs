//! The checks that a function, a policy or a view passes before it is stored.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field as ArrowField, Schema};
use headgate_model::records::Function;
use headgate_model::{AppliedFunction, ColumnRef, Result};
use headgate_table::policy::{PolicyPlan, PolicySubject, ResolvedPolicy, ResolvedView, call, refusal};
use headgate_table::{Field, FileMode, TableConfiguration, same_name};

use crate::errors::failed_to_plan;
use crate::input::StagedSource;
use crate::plan::FileRewriter;
use crate::spark::Session;
use crate::types::arrow_type;

pub fn check_function(function: &Function) -> Result<()> {
    let session = Session::new()?;
    let mut fields = Vec::<ArrowField>::new();
    for parameter in &function.parameters {
        if fields.iter().any(|field| same_name(field.name(), &parameter.name)) {
            return Err(refusal(format!("the parameter {} is given twice", parameter.name)));
        }
        fields.push(ArrowField::new(parameter.name.to_lowercase(), session.data_type(&parameter.data_type)?, true));
    }
    let columns =
        function.parameters.iter().map(|parameter| ColumnRef { name: parameter.name.clone(), physical: String::new() });
    let applied = AppliedFunction { function: function.name.clone(), columns: columns.collect() };
    let mut body = call(&applied, std::slice::from_ref(function), false).map_err(refusal)?;
    PolicySubject::Anyone.bind(&mut body).map_err(refusal)?;
    let returns = function.returns.as_deref().map(|returns| session.data_type(returns)).transpose()?;
    session.compile(&body, &Arc::new(Schema::new(fields)), returns.as_ref()).map(drop)
}

/// Checks that a mask fits its column. A mask gets its own column as it is, so its parameter must be able to hold every
/// value of it.
pub fn check_mask_type(function: &Function, column: &Field) -> Result<()> {
    let Some(parameter) = function.parameters.first() else { return Ok(()) };
    let wanted = Session::new()?.data_type(&parameter.data_type)?;
    let given = arrow_type(&column.data_type)?;
    let is_wider = wanted.is_integer() && given.is_integer() && wanted.primitive_width() >= given.primitive_width();
    if wanted == given || is_wider || (wanted.is_nested() && given.is_nested()) {
        return Ok(());
    }
    let own = column.data_type.primitive().unwrap_or("a nested type");
    Err(refusal(format!(
        "{} masks a value of type {}, and the column {} is {own}",
        function.name, parameter.data_type, column.name
    )))
}

pub fn check_policy(policy: ResolvedPolicy, config: &Arc<TableConfiguration>) -> Result<()> {
    FileRewriter::new(&Arc::new(PolicyPlan::new(&Arc::new(policy), config, FileMode::Selected)?)).map(drop)
}

/// Plans a view without running it, and returns its columns. `configs` are those of its sources, in their order.
pub async fn view_fields(view: &ResolvedView, configs: &[Arc<TableConfiguration>]) -> Result<Vec<Field>> {
    let sources = view.sources.iter().zip(configs).map(|(source, config)| {
        Ok(StagedSource {
            policy_plan: Arc::new(PolicyPlan::new(&source.policy, config, FileMode::Flat)?),
            inputs: Vec::new(),
        })
    });
    let (frame, columns) = crate::view::plan(view, sources.collect::<Result<_>>()?).await?;
    frame.create_physical_plan().await.map_err(failed_to_plan)?;
    Ok(columns.into_iter().map(|(_, field)| field).collect())
}
