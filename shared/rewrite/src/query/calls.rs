//! Analyzes the calls of aggregate functions, and hands those with `OVER` on.

use headgate_expression::aggregates::{Aggregate, aggregate_function_names, analyze_aggregate};
use headgate_expression::operators::condition;
use headgate_expression::{Analyzed, Expression, Type, unsupported};
use headgate_sql::excerpt;
use sqlparser::ast::{DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::plan::{inline, reference};
use super::scope::SelectScope;
use super::windows::WINDOW_FUNCTIONS;

impl SelectScope<'_, '_, '_> {
    /// Analyzes a call that works on several rows. Returns `None` for any other.
    pub fn call(&mut self, function: &Function) -> Analyzed<Option<Expression>> {
        let name = function.name.to_string().replace('`', "").to_lowercase();
        let is_aggregate = aggregate_function_names().any(|own| own == name);
        if !is_aggregate && name != "grouping" && !WINDOW_FUNCTIONS.contains(&name.as_str()) {
            return Ok(None);
        }
        let FunctionArguments::List(list) = &function.args else { return Err(format!("{name} needs arguments")) };
        if !list.clauses.is_empty() || !function.within_group.is_empty() {
            let instead = "write sort_array, min_by, max_by or percentile, and IGNORE NULLS after the bracket";
            return Err(unsupported(format!("a clause among the arguments of {name}"), instead));
        }
        let is_distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
        // Inside such a call, a name means a column of the rows, and never an alias.
        let aliases = std::mem::take(&mut self.aliases);
        let arguments = list.args.iter().map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(own)) => self.analyze(own),
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if name == "count" && !is_distinct => {
                Ok(Expression::literal(1, Type::Int))
            }
            other => Err(unsupported(format!("the argument {}", excerpt(other)), "list the columns")),
        });
        let arguments = arguments.collect::<Analyzed<Vec<_>>>()?;
        let filter = function.filter.as_deref().map(|own| self.analyze(own).and_then(condition)).transpose()?;

        if is_aggregate && function.null_treatment.is_some() {
            return Err(format!("{name} takes no IGNORE NULLS"));
        }
        if let Some(over) = &function.over {
            if is_distinct || filter.is_some() {
                let instead = "write CASE WHEN in the argument, or size(collect_set(x) OVER ...)";
                return Err(unsupported("DISTINCT or FILTER in a window function", instead));
            }
            let window = self.window(&name, arguments, function.null_treatment, over);
            self.aliases = aliases;
            return window.map(Some);
        }
        self.aliases = aliases;
        arguments
            .iter()
            .chain(&filter)
            .try_for_each(|own| self.require_single_row(own, "the argument of an aggregate"))?;
        match &arguments[..] {
            [key] if name == "grouping" => {
                let id = self.planner.new_id();
                self.groupings.push((id, key.clone()));
                Ok(Some(Expression::input(id, Type::Byte)))
            }
            _ if is_aggregate => {
                let aggregate = analyze_aggregate(&name, arguments, is_distinct)?;
                self.aggregate(if let Some(filter) = filter { aggregate.filtered(filter)? } else { aggregate })
                    .map(Some)
            }
            _ => Err(unsupported(format!("{name} without OVER"), "give it a window, or write min_by or max_by")),
        }
    }

    fn aggregate(&mut self, Aggregate { state, reducer, result }: Aggregate) -> Analyzed<Expression> {
        if !state.inputs().is_disjoint(&self.outer_ids()) {
            return Err(unsupported("an aggregate of an outer column", "write it as a join"));
        }
        let known = self.states.iter().find(|(_, own_reducer, own)| (*own_reducer, own) == (reducer, &state));
        let id = match known {
            Some((id, ..)) => *id,
            None => {
                let id = self.planner.new_id();
                self.states.push((id, reducer, state.clone()));
                id
            }
        };
        Ok(inline(&result, &[(0, reference(id, &state))]).with_text_rules(result.text_rules))
    }

    /// Analyzes a number that must be known before any row is, such as that of a `LIMIT`.
    pub fn count(&mut self, written: &Expr, clause: &str) -> Analyzed<usize> {
        let number = self.analyze(written)?;
        let value = number.constant().filter(|own| number.data_type == Type::Int && !own.is_null());
        value
            .and_then(|own| own.integer().try_into().ok())
            .ok_or_else(|| format!("{clause} takes a constant INT that is not negative"))
    }
}
