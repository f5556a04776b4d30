//! Plans one `SELECT`, clause by clause.

use headgate_expression::operators::subscript;
use headgate_expression::{Analyzed, Expression, Scope, Type, unsupported};
use headgate_sql::excerpt;
use headgate_sql::syntax::implied_name;
use sqlparser::ast::{
    Distinct, Expr, GroupByExpr, Ident, Query, Select, SelectItem, SelectItemQualifiedWildcardKind,
    WildcardAdditionalOptions,
};

use super::grouping::in_terms_of;
use super::names::{Column, Relation, parts_of};
use super::plan::{Id, Plan, SortKey, reference};
use super::planner::{Outer, Planner};
use super::scope::{Preference, SelectScope};

/// The analyzed clauses that follow `WHERE` and `GROUP BY`.
struct Clauses {
    outputs: Vec<Column>,
    having: Option<Expression>,
    qualify: Option<Expression>,
    order: Vec<SortKey>,
}

impl Planner<'_> {
    /// Plans a `SELECT`, with the `ORDER BY` and `LIMIT` of the query whose body it is.
    pub(super) fn select(
        &mut self,
        select: &Select,
        query: Option<&Query>,
        mut outer: Option<&mut Outer<'_>>,
    ) -> Analyzed<Relation> {
        check_clauses(select)?;
        self.count_operators(1)?;
        let Relation { mut plan, columns } = self.from(&select.from, outer.as_deref_mut())?;
        let mut scope = SelectScope::new(self, &columns, outer);
        scope.named_windows = &select.named_window;
        if let Some(written) = &select.selection {
            plan = scope.filtered(plan, written, "WHERE")?;
        }
        let outputs = scope.outputs(&select.projection)?;
        let grouping = scope.grouping(&select.group_by, &outputs)?;
        scope.preference = Preference::Key(grouping.keys.clone());
        let having = select.having.as_ref().map(|own| scope.condition(own)).transpose()?;
        if having.as_ref().is_some_and(|own| scope.has_window(own)) {
            return Err("HAVING cannot have a window function".to_owned());
        }
        scope.preference = Preference::Column;
        let qualify = select.qualify.as_ref().map(|own| scope.condition(own)).transpose()?;
        let has_keys = !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
        let is_grouped = has_keys || having.is_some() || !scope.states.is_empty() || !scope.groupings.is_empty();
        let order = query.map_or(Ok(Vec::new()), |query| scope.sort_keys(query, &outputs))?;

        let mut keys = Vec::new();
        if is_grouped {
            (plan, keys) = scope.grouped(plan, &grouping)?;
        }
        let mut clauses = Clauses { outputs, having, qualify, order };
        plan = scope.after_grouping(plan, &keys, &mut clauses)?;
        if select.distinct == Some(Distinct::Distinct) {
            plan = scope.distinct(plan, &mut clauses)?;
        }
        if let Some(query) = query {
            plan = scope.sorted_and_limited(plan, clauses.order, query)?;
        }
        Ok(self.materialized(Relation { plan, columns: clauses.outputs }))
    }
}

fn check_clauses(select: &Select) -> Analyzed<()> {
    if !select.lateral_views.is_empty() {
        return Err(unsupported("LATERAL VIEW", "share the array as a column, or join ON array_contains"));
    }
    if !(select.cluster_by.is_empty() && select.distribute_by.is_empty() && select.sort_by.is_empty()) {
        return Err(unsupported("CLUSTER BY, DISTRIBUTE BY or SORT BY", "write ORDER BY"));
    }
    let has_other =
        select.top.is_some() || select.into.is_some() || select.prewhere.is_some() || !select.connect_by.is_empty();
    match select.distinct {
        Some(Distinct::On(_)) => Err(unsupported("DISTINCT ON", "write it with row_number")),
        _ if has_other => Err("Spark has no TOP, INTO, PREWHERE or CONNECT BY".to_owned()),
        _ => Ok(()),
    }
}

impl SelectScope<'_, '_, '_> {
    /// Keeps the rows that meet the condition of a clause that sees single rows.
    pub fn filtered(&mut self, plan: Plan, written: &Expr, clause: &str) -> Analyzed<Plan> {
        let condition = self.condition(written)?;
        self.require_single_row(&condition, clause)?;
        Ok(self.with_subqueries(plan, [&condition], &Clone::clone)?.filter(condition))
    }

    fn outputs(&mut self, items: &[SelectItem]) -> Analyzed<Vec<Column>> {
        let mut outputs = Vec::new();
        for item in items {
            match item {
                SelectItem::UnnamedExpr(written) => {
                    outputs.push(Column::new(implied_name(written), self.analyze(written)?))
                }
                SelectItem::ExprWithAlias { expr, alias } => {
                    let output = Column::new(Some(&alias.value), self.analyze(expr)?);
                    self.aliases.push(output.clone());
                    outputs.push(output);
                }
                SelectItem::Wildcard(options) => outputs.extend(self.star(&[], options)?),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                    outputs.extend(self.star(&parts_of(name), options)?);
                }
                other => return Err(unsupported(excerpt(other), "list the columns, each with one name")),
            }
        }
        Ok(outputs)
    }

    /// Lists the columns of all tables or of one, or else the fields of a struct.
    fn star(&mut self, qualifier: &[Ident], options: &WildcardAdditionalOptions) -> Analyzed<Vec<Column>> {
        let under = self.columns.iter().filter(|own| own.is_under(qualifier));
        let mut columns = Vec::from_iter(under.map(|own| Column::new(own.name.as_deref(), own.value.clone())));
        if columns.is_empty() {
            let field = |parent, name: &str| subscript(parent, Expression::literal(name, Type::String));
            let (root, taken) = self.column(qualifier)?;
            let parent = qualifier.iter().skip(taken).try_fold(root, |parent, name| field(parent, &name.value))?;
            let Type::Struct(fields) = &parent.data_type else { return Err("* needs a table or a struct".to_owned()) };
            for (name, _) in fields.iter() {
                columns.push(Column::new(Some(name), field(parent.clone(), name)?));
            }
        }
        for name in
            options.opt_except.iter().flat_map(|own| [&own.first_element].into_iter().chain(&own.additional_elements))
        {
            if columns.extract_if(.., |own| own.is_named(&name.value)).count() == 0 {
                return Err(format!("there is no column {} to leave out", excerpt(name)));
            }
        }
        Ok(columns)
    }

    /// Applies `HAVING`, the windows and `QUALIFY`, and restates the remaining clauses in terms of the result.
    fn after_grouping(&mut self, mut plan: Plan, keys: &[(Id, Expression)], clauses: &mut Clauses) -> Analyzed<Plan> {
        let adapt = |expression: &Expression| in_terms_of(keys, expression);
        if let Some(having) = &mut clauses.having {
            plan = self.provide(plan, vec![having], &adapt)?.filter(having.clone());
        }
        for mut window in std::mem::take(&mut self.windows) {
            window.partition.extend(self.outer_values().into_iter().map(|(_, value)| value));
            let order = window.order.iter_mut().map(|key| &mut key.value);
            plan = self.provide(
                plan,
                window.argument.iter_mut().chain(&mut window.partition).chain(order).collect(),
                &adapt,
            )?;
            plan = Plan::Window(Box::new(plan), Box::new(window));
        }
        if let Some(qualify) = &mut clauses.qualify {
            plan = self.provide(plan, vec![qualify], &adapt)?.filter(qualify.clone());
        }
        let order = clauses.order.iter_mut().map(|key| &mut key.value);
        self.provide(plan, clauses.outputs.iter_mut().map(|output| &mut output.value).chain(order).collect(), &adapt)
    }

    /// Restates expressions in terms of a plan, and joins the subqueries that they need to it.
    fn provide(
        &mut self,
        plan: Plan,
        mut users: Vec<&mut Expression>,
        adapt: &dyn Fn(&Expression) -> Expression,
    ) -> Analyzed<Plan> {
        users.iter_mut().for_each(|user| **user = adapt(user));
        let plan = self.with_subqueries(plan, users.iter().map(|user| &**user), adapt)?;
        let known = &plan.ids() | &self.outer_ids();
        match users.iter().flat_map(|user| user.inputs()).find(|id| !known.contains(id)) {
            None => Ok(plan),
            Some(id) => Err(match self.columns.iter().find(|own| own.value.inputs().contains(&id)) {
                Some(Column { name: Some(name), .. }) => format!("the column {name} is neither grouped nor aggregated"),
                _ => "ORDER BY or a window needs a value that the grouped rows lack".to_owned(),
            }),
        }
    }

    fn distinct(&mut self, plan: Plan, clauses: &mut Clauses) -> Analyzed<Plan> {
        let by_id = Vec::from_iter(clauses.outputs.iter().map(|output| (self.planner.new_id(), output.value.clone())));
        let mut keys = self.outer_values();
        for ((id, value), output) in by_id.iter().zip(&mut clauses.outputs) {
            keys.push((*id, value.clone().as_key("DISTINCT")?));
            output.value = reference(*id, value);
        }
        let plan = plan.aggregate(keys, Vec::new());
        for key in &mut clauses.order {
            key.value = in_terms_of(&by_id, &key.value);
            if !key.value.inputs().is_subset(&plan.ids()) {
                return Err("with DISTINCT, ORDER BY can use only the columns of the result".to_owned());
            }
        }
        Ok(plan)
    }
}
