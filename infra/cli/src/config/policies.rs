//! A file's functions, views, row filters and masks, and the steps that lead to them.

use anyhow::{Error, Result};
use headgate_catalog::records::{Function, View};
use headgate_catalog::{Parameter, TableName, TablePolicy};
use headgate_core::policy::{body_of, parse, tables_in};
use headgate_statements::{Change, Object, Rule, check_expression, check_query};
use serde::{Deserialize, Serialize};
use sqlparser::parser::Parser;

use super::plan::{Plan, State, by_name};
use super::written::trimmed;
use super::{Configuration, TableEntry, Written, is_default};

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FunctionEntry {
    pub name: Written<TableName>,
    #[serde(default)]
    pub parameters: Vec<Written<Parameter>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub returns: Option<String>,
    pub body: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ViewEntry {
    pub name: Written<TableName>,
    pub query: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FilterEntry {
    pub function: Written<TableName>,
    #[serde(default)]
    pub columns: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MaskEntry {
    pub column: String,
    pub function: Written<TableName>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub using: Vec<String>,
}

impl From<Function> for FunctionEntry {
    fn from(Function { name, parameters, returns, body }: Function) -> Self {
        Self { name: Written(name), parameters: parameters.into_iter().map(Written).collect(), returns, body }
    }
}

impl From<View> for ViewEntry {
    fn from(view: View) -> Self {
        Self { name: Written(view.name), query: view.query }
    }
}

impl FunctionEntry {
    fn function(&self) -> Function {
        let parameters = self.parameters.iter().map(|parameter| parameter.0.clone()).collect();
        Function { name: self.name.0.clone(), parameters, returns: self.returns.clone(), body: trimmed(&self.body) }
    }
}

impl TableEntry {
    pub fn with_policy(mut self, policy: &TablePolicy) -> Self {
        for Rule { function, masks, columns } in Rule::all_of(policy) {
            match masks {
                Some(column) => self.masks.push(MaskEntry { column, function: Written(function), using: columns }),
                None => self.row_filter = Some(FilterEntry { function: Written(function), columns }),
            }
        }
        self
    }

    fn rules(&self) -> Vec<Rule> {
        let filter = self.row_filter.iter().cloned().map(|filter| Rule {
            function: filter.function.0,
            masks: None,
            columns: filter.columns,
        });
        let masks = self.masks.iter().cloned().map(|mask| Rule {
            function: mask.function.0,
            masks: Some(mask.column),
            columns: mask.using,
        });
        filter.chain(masks).collect()
    }
}

impl Configuration {
    /// Leaves out directory access that a later restriction has shut off, and Iceberg that a dropped one has:
    /// neither could be stated again.
    pub fn in_effect(mut self) -> Self {
        let ruled = Vec::from_iter(
            self.tables().iter().filter(|table| !table.rules().is_empty()).map(|table| table.name.clone()),
        );
        let tables = Vec::from_iter(self.tables().iter().map(|table| table.name.clone()));
        for shared in self.shares.iter_mut().flatten().flat_map(|share| &mut share.tables) {
            let is_whole = shared.columns.is_empty() && shared.partitions.is_empty() && !ruled.contains(&shared.table);
            let has_all_history = shared.history.unwrap_or(shared.change_data_feed) && shared.from_version == 0;
            shared.directory_access &= is_whole;
            shared.iceberg &=
                !is_whole || has_all_history || shared.compatible_copies || !tables.contains(&shared.table);
        }
        self
    }

    /// Every function's body, view's query and partition's conditions.
    pub fn sql_texts(&self) -> impl Iterator<Item = &String> {
        let partitions = self.shares().iter().flat_map(|share| &share.tables).flat_map(|shared| &shared.partitions);
        let bodies = self.functions.iter().flatten().map(|function| &function.body);
        bodies.chain(self.views().iter().map(|view| &view.query)).chain(partitions)
    }

    /// Whether a recipient's properties can decide what it sees.
    pub fn has_policies(&self) -> bool {
        let has_partitions =
            self.shares().iter().flat_map(|share| &share.tables).any(|shared| !shared.partitions.is_empty());
        has_partitions || !self.views().is_empty() || self.tables().iter().any(|table| !table.rules().is_empty())
    }
}

impl Plan {
    /// Nobody can tell whether new SQL shows more than the old, so any change to it counts as widening.
    /// Returns the changes that lift a rule or drop a function, which come last.
    pub(super) fn converge_policies(
        &mut self,
        now: &State<'_>,
        then: &State<'_>,
        wanted: &Configuration,
    ) -> Result<Vec<Change>> {
        let (mut replaced, mut lifts) = (Vec::new(), Vec::new());
        for (key, entry) in &then.functions {
            let (function, before) = (entry.function(), now.functions.get(key));
            check_expression(&function.body)
                .and_then(|()| body_of(&function))
                .map_err(|error| Error::msg(error).context(format!("function {}", function.name)))?;
            if before.is_none_or(|before| before.function() != function) {
                replaced.extend(before.map(|_| function.name.clone()));
                self.step(Change::CreateFunction { function, replace: before.is_some() }, before.is_some());
            }
        }
        for (key, entry) in &then.tables {
            let (table, rules) = (&entry.name.0, entry.rules());
            let had = now.tables.get(key).map(|before| before.rules()).unwrap_or_default();
            let (had, rules) = (by_name("mask", &had, Rule::place)?, by_name("mask", &rules, Rule::place)?);
            for (place, rule) in &rules {
                let before = had.get(place);
                if before.is_none_or(|before| !before.is_same(rule)) {
                    let is_late = before.is_some() || replaced.contains(&rule.function);
                    self.step(Change::SetRule { table: table.clone(), rule: Rule::clone(rule) }, is_late);
                }
            }
            let gone = had.iter().filter(|(place, _)| !rules.contains_key(*place));
            lifts.extend(gone.map(|(_, rule)| Change::DropRule { table: table.clone(), masks: rule.masks.clone() }));
        }
        for (key, view) in &then.views {
            let (name, query, before) = (view.name.0.clone(), trimmed(&view.query), now.views.get(key));
            check_query(&query).map_err(|error| Error::msg(error).context(format!("view {name}")))?;
            let sources = parse(&query, Parser::parse_query).and_then(|query| tables_in(&query)).map_err(Error::msg)?;
            let has_new_source = sources.iter().any(|source| !now.tables.contains_key(&source.folded()));
            if has_new_source || before.is_none_or(|before| before.query != query) {
                self.step(Change::CreateView { name, query, replace: before.is_some() }, before.is_some());
            }
        }
        let gone =
            now.functions.iter().filter(|(key, _)| wanted.functions.is_some() && !then.functions.contains_key(*key));
        lifts.extend(gone.map(|(_, function)| Change::Drop(Object::Function(function.name.0.clone()))));
        Ok(lifts)
    }
}
