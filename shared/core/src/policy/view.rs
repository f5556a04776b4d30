//! A view's query and the policies of its sources, resolved for one recipient.

use std::ops::ControlFlow;
use std::sync::Arc;

use headgate_api::Result;
use headgate_catalog::records::{Function, Table, View};
use headgate_catalog::{Catalog, Name, Restriction, TableName};
use sqlparser::ast::{Query, visit_relations};
use sqlparser::parser::Parser;

use super::slips::{self, Scope};
use super::syntax::fingerprint;
use super::{Reader, Slice, parse_policy, refusal};
use crate::digest::Digest;
use crate::table::Header;

#[derive(Clone)]
pub struct BoundView {
    pub view: View,
    pub query: Box<Query>,
    pub sources: Vec<ViewSource>,
    /// The query before a recipient's values went in.
    declared: Box<Query>,
}

#[derive(Clone)]
pub struct ViewSource {
    pub table: Table,
    pub slice: Arc<Slice>,
}

impl BoundView {
    pub async fn load(catalog: &Catalog, view: &View, reader: Reader<'_>) -> Result<Self> {
        let tables = Vec::from_iter(catalog.tables_named(&view.sources).await?.into_iter().flatten());
        let called = tables.iter().flat_map(|table| table.policy.applied()).map(|applied| &applied.function);
        Self::resolve(view, &tables, &catalog.functions_named(called.collect()).await?, reader)
    }

    pub fn resolve(view: &View, tables: &[Table], functions: &[Function], reader: Reader<'_>) -> Result<Self> {
        let declared = parse_policy(&view.query, Parser::parse_query).map_err(refusal)?;
        let mut query = declared.clone();
        reader.bind_keeping_branches(&mut query).map_err(refusal)?;
        let source = |name: &TableName| {
            let table = tables.iter().find(|table| table.name == *name);
            let table =
                table.ok_or_else(|| refusal(format!("the view reads {name}, which is not a registered table")))?;
            if !view.source_ids.contains(&table.id) {
                return Err(refusal(format!("{name} was registered anew; check its policy, then replace the view")));
            }
            let slice = Slice::resolve(&table.policy, &Restriction::default(), functions, reader)?;
            Ok(ViewSource { table: table.clone(), slice: Arc::new(slice) })
        };
        let sources = view.sources.iter().map(source).collect::<Result<_>>()?;
        Ok(Self { view: view.clone(), query, sources, declared })
    }

    /// Refuses a slip in the query or in a source's policy. `headers` are those of the sources, in their order.
    pub fn check_for_slips(&self, headers: &[Arc<Header>]) -> Result<()> {
        let sources = || self.sources.iter().zip(headers);
        sources().try_for_each(|(source, header)| source.slice.check_for_slips(header))?;
        let tables = sources().map(|(source, header)| (&source.table.name, &header.schema.fields[..]));
        slips::check(&self.declared, Scope::of_sources(tables)).map_err(refusal)
    }

    pub fn digest(&self) -> Result<Digest> {
        let sources = self.sources.iter().map(|source| Ok((source.table.id, source.slice.digest()?)));
        Digest::of(&(fingerprint(&*self.query), &self.view.columns, sources.collect::<Result<Vec<_>>>()?))
    }
}

/// The registered tables that a query names. A name of one part is that of a common table expression.
pub fn tables_in(query: &Query) -> std::result::Result<Vec<TableName>, String> {
    let mut tables = Vec::new();
    let walk = visit_relations(query, |relation| {
        let parts = Vec::from_iter(relation.0.iter().filter_map(|part| Name::new(&part.as_ident()?.value).ok()));
        match <[Name; 3]>::try_from(parts) {
            Ok([catalog, schema, table]) => tables.push(TableName { catalog, schema, table }),
            Err(_) if relation.0.len() == 1 => {}
            Err(_) => return ControlFlow::Break(format!("{relation} is not a name of the form catalog.schema.table")),
        }
        ControlFlow::Continue(())
    });
    tables.sort_by_key(TableName::folded);
    tables.dedup();
    walk.break_value().map_or(Ok(tables), Err)
}
