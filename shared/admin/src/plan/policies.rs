//! This module plans the changes to functions, row filters, masks and views.
//!
//! Nobody can tell whether new SQL shows more than the old, so any change to it counts as widening access.

use anyhow::{Error, Result};
use headgate_model::TableName;
use headgate_sql::{CatalogObject, Change, Rule, check_expression, check_query, parse};
use headgate_table::policy::{body_of, tables_in};
use sqlparser::parser::Parser;

use super::state::{State, by_name};
use super::steps::Plan;
use crate::config::trimmed;

impl Plan {
    /// Adds the steps that create or replace policies, and returns the changes that drop a rule or a function.
    pub(super) fn plan_policies(&mut self, stored: &State<'_>, wanted: &State<'_>) -> Result<Vec<Change>> {
        let replaced = self.plan_functions(stored, wanted)?;
        let mut removals = self.plan_rules(stored, wanted, &replaced)?;
        self.plan_views(stored, wanted)?;
        let gone =
            stored.functions.iter().filter(|(key, _)| wanted.manages.functions && !wanted.functions.contains_key(*key));
        removals.extend(gone.map(|(_, function)| Change::Drop(CatalogObject::Function(function.name.clone()))));
        Ok(removals)
    }

    /// Creates and replaces functions, and returns the names of those that are replaced.
    fn plan_functions(&mut self, stored: &State<'_>, wanted: &State<'_>) -> Result<Vec<TableName>> {
        let mut replaced = Vec::new();
        for (key, entry) in &wanted.functions {
            let function = entry.function();
            let before = stored.functions.get(key);
            check_expression(&function.body)
                .and_then(|()| body_of(&function))
                .map_err(|error| Error::msg(error).context(format!("function {}", function.name)))?;
            if before.is_none_or(|before| before.function() != function) {
                replaced.extend(before.map(|_| function.name.clone()));
                self.push(Change::CreateFunction { function, replace: before.is_some() }, before.is_some());
            }
        }
        Ok(replaced)
    }

    /// Sets row filters and masks, and returns the changes that drop those that are no longer wanted.
    fn plan_rules(&mut self, stored: &State<'_>, wanted: &State<'_>, replaced: &[TableName]) -> Result<Vec<Change>> {
        let mut removals = Vec::new();
        for (key, entry) in &wanted.tables {
            let table = &entry.name;
            let rules = entry.rules();
            let had = stored.tables.get(key).map(|before| before.rules()).unwrap_or_default();
            let had = by_name("mask", &had, Rule::place)?;
            let rules = by_name("mask", &rules, Rule::place)?;
            for (place, rule) in &rules {
                let before = had.get(place);
                if before.is_none_or(|before| !before.is_same(rule)) {
                    // A new rule that calls a replaced function must wait for that function, whose step comes late.
                    let is_late = before.is_some() || replaced.contains(&rule.function);
                    self.push(Change::SetRule { table: table.clone(), rule: Rule::clone(rule) }, is_late);
                }
            }
            let gone = had.iter().filter(|(place, _)| !rules.contains_key(*place));
            removals.extend(gone.map(|(_, rule)| Change::DropRule { table: table.clone(), masks: rule.masks.clone() }));
        }
        Ok(removals)
    }

    fn plan_views(&mut self, stored: &State<'_>, wanted: &State<'_>) -> Result<()> {
        for (key, view) in &wanted.views {
            let name = view.name.clone();
            let query = trimmed(&view.query);
            let before = stored.views.get(key);
            check_query(&query).map_err(|error| Error::msg(error).context(format!("view {name}")))?;
            let sources = parse(&query, Parser::parse_query).and_then(|query| tables_in(&query)).map_err(Error::msg)?;
            let has_new_source = sources.iter().any(|source| !stored.tables.contains_key(&source.folded()));
            if has_new_source || before.is_none_or(|before| before.query != query) {
                self.push(Change::CreateView { name, query, replace: before.is_some() }, before.is_some());
            }
        }
        Ok(())
    }
}
