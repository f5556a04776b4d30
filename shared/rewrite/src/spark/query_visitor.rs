//! A query's names, and the clauses that DataFusion would answer with other rows.

use std::ops::ControlFlow;

use headgate_core::policy::excerpt;
use sqlparser::ast::{
    Expr, Ident, JoinConstraint, JoinOperator, ObjectName, ObjectNamePart, Query, Select, SelectItem, SetExpr,
    SetOperator, SetQuantifier, TableFactor, TableWithJoins, Visit, Visitor, VisitorMut,
};

/// Spark ignores the case of a name even in backquotes.
#[derive(Default)]
pub struct Names {
    is_nested: bool,
    has_inner_order: bool,
    has_limit_without_order: bool,
}

fn lower(name: &mut Ident) {
    name.value = name.value.to_lowercase();
}

/// DataFusion would give each row's duplicates either all or none.
fn counts_duplicates(body: &SetExpr) -> bool {
    let SetExpr::SetOperation { op, set_quantifier, left, right } = body else { return false };
    (*op != SetOperator::Union && *set_quantifier == SetQuantifier::All)
        || counts_duplicates(left)
        || counts_duplicates(right)
}

/// DataFusion does not merge the two sides' keys, and can take the one that is null.
fn loses_key(from: &TableWithJoins, has_star: bool) -> bool {
    use JoinOperator::{FullOuter, Left, LeftOuter, Right, RightOuter};
    let nests = |table: &TableFactor| match table {
        TableFactor::NestedJoin { table_with_joins, .. } => loses_key(table_with_joins, has_star),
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

impl VisitorMut for Names {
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
        if select.from.iter().any(|from| loses_key(from, has_star)) {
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
        if counts_duplicates(&query.body) {
            return ControlFlow::Break("EXCEPT ALL and INTERSECT ALL are not supported; leave out ALL".to_owned());
        }
        // DataFusion drops the order of a subquery, on which a LIMIT outside it may count.
        let (is_ordered, is_limited) = (query.order_by.is_some(), query.limit_clause.is_some());
        self.has_inner_order |= std::mem::replace(&mut self.is_nested, true) && is_ordered && !is_limited;
        self.has_limit_without_order |= is_limited && !is_ordered;
        if self.has_inner_order && self.has_limit_without_order {
            return ControlFlow::Break("a subquery's ORDER BY is not kept; write it beside the LIMIT".to_owned());
        }
        match &mut query.with {
            Some(with) if with.recursive => return ControlFlow::Break("a view cannot be recursive".to_owned()),
            with => {
                with.iter_mut().flat_map(|with| &mut with.cte_tables).for_each(|table| lower(&mut table.alias.name))
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<String> {
        match table {
            // DataFusion would pass over these, and give more rows than were meant.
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

/// As they are spelled, the outermost first.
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
