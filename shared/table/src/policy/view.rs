//! A view's query and the policies of its sources, resolved for one recipient.

use std::ops::ControlFlow;
use std::sync::Arc;

use chrono::NaiveDate;
use headgate_model::records::{Function, Table, View};
use headgate_model::{Digest, Name, Restriction, Result, TableName, clock};
use headgate_sql::parse_policy;
use headgate_sql::syntax::fingerprint;
use headgate_sql::walk::walk;
use sqlparser::ast::{ObjectName, Query, Visitor};
use sqlparser::parser::Parser;

use super::bind::PolicySubject;
use super::current_date::put_date;
use super::resolved::ResolvedPolicy;
use super::slips::Scope;
use super::{refusal, slips};
use crate::configuration::TableConfiguration;

/// A view's query and sources, with one recipient's values put in.
#[derive(Clone)]
pub struct ResolvedView {
    pub view: View,
    pub query: Box<Query>,
    pub sources: Vec<ViewSource>,
    /// The query before a recipient's values went in.
    declared: Box<Query>,
    /// The fingerprint of the query before the day went in.
    undated: String,
    /// The day for which the view is computed, if its query or a source's policy asks for it.
    pub today: Option<NaiveDate>,
}

/// A table that a view reads, with its policy resolved for the recipient.
#[derive(Clone)]
pub struct ViewSource {
    pub table: Table,
    pub policy: Arc<ResolvedPolicy>,
}

impl ResolvedView {
    pub fn resolve(view: &View, tables: &[Table], functions: &[Function], subject: PolicySubject<'_>) -> Result<Self> {
        let declared = parse_policy(&view.query, Parser::parse_query).map_err(refusal)?;
        let mut query = declared.clone();
        subject.bind_keeping_branches(&mut query).map_err(refusal)?;
        let source = |name: &TableName| {
            let table = tables.iter().find(|table| table.name == *name);
            let table =
                table.ok_or_else(|| refusal(format!("the view reads {name}, which is not a registered table")))?;
            if !view.source_ids.contains(&table.id) {
                return Err(refusal(format!("{name} was registered anew; check its policy, then replace the view")));
            }
            let policy = ResolvedPolicy::resolve(&table.policy, &Restriction::default(), functions, subject)?;
            Ok(ViewSource { table: table.clone(), policy: Arc::new(policy) })
        };
        let sources: Vec<_> = view.sources.iter().map(source).collect::<Result<_>>()?;
        let undated = fingerprint(&*query);
        // The earliest day counts, so that what is computed across midnight is not kept for the new day.
        let of_sources = sources.iter().filter_map(|source| source.policy.today).min();
        let day = of_sources.unwrap_or_else(|| clock::now().date_naive());
        let today = of_sources.or(put_date(&mut query, day).then_some(day));
        Ok(Self { view: view.clone(), query, sources, declared, undated, today })
    }

    /// Refuses a slip, which is valid SQL that shows more than its author meant, in the query or in a source's policy.
    /// `configs` are those of the sources, in their order.
    pub fn check_for_slips(&self, configs: &[Arc<TableConfiguration>]) -> Result<()> {
        let sources = || self.sources.iter().zip(configs);
        sources().try_for_each(|(source, config)| source.policy.check_for_slips(config))?;
        let tables = sources().map(|(source, config)| (&source.table.name, &config.schema.fields[..]));
        slips::check(&self.declared, Scope::of_sources(tables)).map_err(refusal)
    }

    pub fn digest(&self) -> Result<Digest> {
        let sources = self.sources.iter().map(|source| Ok((source.table.id, source.policy.digest()?)));
        Digest::of(&(&self.undated, &self.view.columns, sources.collect::<Result<Vec<_>>>()?))
    }
}

/// The registered tables that a query names. A name of one part is that of a common table expression.
pub fn tables_in(query: &Query) -> std::result::Result<Vec<TableName>, String> {
    let mut tables = Vec::new();
    let problem = walk(query, &mut TableNames(&mut tables));
    tables.sort_by_key(TableName::folded);
    tables.dedup();
    problem.map_or(Ok(tables), Err)
}

/// A visitor that collects the names of tables.
struct TableNames<'a>(&'a mut Vec<TableName>);

impl Visitor for TableNames<'_> {
    type Break = String;

    fn pre_visit_relation(&mut self, relation: &ObjectName) -> ControlFlow<String> {
        let parts = Vec::from_iter(relation.0.iter().filter_map(|part| Name::new(&part.as_ident()?.value).ok()));
        match <[Name; 3]>::try_from(parts) {
            Ok([catalog, schema, table]) => self.0.push(TableName { catalog, schema, table }),
            Err(_) if relation.0.len() == 1 => {}
            Err(_) => return ControlFlow::Break(format!("{relation} is not a name of the form catalog.schema.table")),
        }
        ControlFlow::Continue(())
    }
}
