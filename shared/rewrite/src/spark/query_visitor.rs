//! This module puts a query's names into lower case, and refuses the clauses that DataFusion would answer with other
//! rows than Spark.

use std::ops::ControlFlow;

use headgate_sql::excerpt;
use sqlparser::ast::{
    Expr, Ident, JoinConstraint, JoinOperator, ObjectName, ObjectNamePart, Query, Select, SelectItem, SetExpr,
    SetOperator, SetQuantifier, TableFactor, TableWithJoins, Visit, Visitor, VisitorMut,
};

/// A `QueryVisitor` walks a syntax tree, and breaks off with a message at a clause that is not supported. It puts every
/// name into lower case, because Spark ignores a name's case even in backquotes.
#[derive(Default)]
pub struct QueryVisitor {
    is_nested: bool,
    has_inner_order: bool,
    has_limit_without_order: bool,
}

fn lower(name: &mut Ident) {
    name.value = name.value.to_lowercase();
}

/// Spark counts a row's duplicates in these operations. DataFusion would keep either all of them or none.
fn has_except_or_intersect_all(body: &SetExpr) -> bool {
    let SetExpr::SetOperation { op, set_quantifier, left, right } = body else { return false };
    (*op != SetOperator::Union && *set_quantifier == SetQuantifier::All)
        || has_except_or_intersect_all(left)
        || has_except_or_intersect_all(right)
}

/// Finds an outer join with `USING` or `NATURAL` whose key could be wrong. DataFusion does not merge the keys of the
/// two sides, and can take the one that is null.
fn loses_join_key(from: &TableWithJoins, has_star: bool) -> bool {
    use JoinOperator::{FullOuter, Left, LeftOuter, Right, RightOuter};
    let nests = |table: &TableFactor| match table {
        TableFactor::NestedJoin { table_with_joins, .. } => loses_join_key(table_with_joins, has_star),
        _ => false,
    };
    let by_name = |on: &JoinConstraint| matches!(on, JoinConstraint::Using(_) | JoinConstraint::Natural);
    nests(&from.relation)
        || from.joins.iter().any(|join| match &join.join_operator {
            _ if nests(&join.relation) => true,
            Right(on) | RightOuter(on) | FullOuter(on) => by_name(on),
            Left(on) | LeftOuter(on) => has_star && by_name(on),
            _ => false,
        })
}

impl VisitorMut for QueryVisitor {
    type Break = String;

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<String> {
        match expression {
            Expr::Identifier(name) => lower(name),
            Expr::CompoundIdentifier(path) => path.iter_mut().for_each(lower),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, relation: &mut ObjectName) -> ControlFlow<String> {
        for part in &mut relation.0 {
            if let ObjectNamePart::Identifier(name) = part {
                lower(name);
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<String> {
        let has_star = select.projection.iter().any(|item| matches!(item, SelectItem::Wildcard(_)));
        if select.from.iter().any(|from| loses_join_key(from, has_star)) {
            return ControlFlow::Break(
                "this outer join with USING or NATURAL is not supported; write it with ON".to_owned(),
            );
        }
        for item in &mut select.projection {
            match item {
                SelectItem::ExprWithAlias { alias, .. } => lower(alias),
                SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) => {
                    if let Some(except) = &mut options.opt_except {
                        except.additional_elements.iter_mut().chain([&mut except.first_element]).for_each(lower);
                    }
                }
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<String> {
        if has_except_or_intersect_all(&query.body) {
            return ControlFlow::Break("EXCEPT ALL and INTERSECT ALL are not supported; leave out ALL".to_owned());
        }
        // DataFusion drops a subquery's ORDER BY, which a LIMIT outside the subquery may depend on.
        let is_ordered = query.order_by.is_some();
        let is_limited = query.limit_clause.is_some();
        self.has_inner_order |= self.is_nested && is_ordered && !is_limited;
        self.is_nested = true;
        self.has_limit_without_order |= is_limited && !is_ordered;
        if self.has_inner_order && self.has_limit_without_order {
            return ControlFlow::Break("a subquery's ORDER BY is not kept; write it beside the LIMIT".to_owned());
        }
        if let Some(with) = &mut query.with {
            if with.recursive {
                return ControlFlow::Break("a view cannot be recursive".to_owned());
            }
            with.cte_tables.iter_mut().for_each(|table| lower(&mut table.alias.name));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<String> {
        match table {
            // DataFusion would ignore the sample, and give more rows than were meant.
            TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
                return ControlFlow::Break("TABLESAMPLE is not deterministic".to_owned());
            }
            TableFactor::Derived { lateral: true, .. } => {
                return ControlFlow::Break("LATERAL is not supported; write it as a join".to_owned());
            }
            TableFactor::Table { alias, args: None, version: None, .. }
            | TableFactor::Derived { alias, .. }
            | TableFactor::NestedJoin { alias, .. } => {
                alias.iter_mut().for_each(|alias| lower(&mut alias.name));
            }
            other => {
                return ControlFlow::Break(format!(
                    "a view reads registered tables at their latest versions, not {}",
                    excerpt(other)
                ));
            }
        }
        ControlFlow::Continue(())
    }
}

/// Lists a query's column aliases as they are spelled, those of the outermost query first.
pub fn aliases_in(query: &Query) -> Vec<String> {
    struct Aliases(Vec<String>);
    impl Visitor for Aliases {
        type Break = ();

        fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
            self.0.extend(select.projection.iter().filter_map(|item| match item {
                SelectItem::ExprWithAlias { alias, .. } => Some(alias.value.clone()),
                _ => None,
            }));
            ControlFlow::Continue(())
        }

        fn post_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
            let tables = query.with.iter().flat_map(|with| &with.cte_tables);
            self.0.extend(tables.flat_map(|table| &table.alias.columns).map(|column| column.name.value.clone()));
            ControlFlow::Continue(())
        }
    }
    let mut aliases = Aliases(Vec::new());
    let _: ControlFlow<()> = query.visit(&mut aliases);
    aliases.0
}
