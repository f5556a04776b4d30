//! Points a view's query at the temporary views under which the Spark job has its sources.

use std::convert::Infallible;
use std::ops::ControlFlow;

use headgate_model::TableName;
use headgate_sql::walk::walk_mut;
use headgate_table::same_name;
use sqlparser::ast::{
    Expr, Ident, ObjectName, Query, Select, SelectItem, SelectItemQualifiedWildcardKind, TableAlias, TableFactor,
    VisitorMut,
};

/// The name of the temporary view of the source at this position.
pub fn source_name(position: usize) -> String {
    format!("headgate_source_{position}")
}

/// Returns the query with each table's name replaced. `tables` are in the order of the view's sources.
pub fn over_temporary_views(query: &Query, tables: Vec<&TableName>) -> Query {
    let mut query = query.clone();
    walk_mut(&mut query, &mut Renamer { tables });
    query
}

/// A visitor that gives each table the last part of its name as an alias, and shortens longer qualifiers to that.
struct Renamer<'a> {
    tables: Vec<&'a TableName>,
}

impl Renamer<'_> {
    /// The position of the table whose name ends in these two or three parts.
    fn position(&self, parts: &[Ident]) -> Option<usize> {
        self.tables.iter().position(|name| {
            let own = [&name.table, &name.schema, &name.catalog];
            parts.iter().rev().zip(own).all(|(part, own)| same_name(&part.value, own.as_str()))
        })
    }

    /// The number of parts at the start of a qualifier that name a table's catalog and schema.
    fn parts_before_table(&self, qualifier: &[Ident]) -> usize {
        let is_table = |length: &usize| qualifier.get(..*length).is_some_and(|parts| self.position(parts).is_some());
        [3, 2].into_iter().find(is_table).map_or(0, |length| length - 1)
    }
}

fn parts_of(name: &ObjectName) -> Vec<Ident> {
    name.0.iter().filter_map(|part| part.as_ident().cloned()).collect()
}

impl VisitorMut for Renamer<'_> {
    type Break = Infallible;

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Table { name, alias, .. } = factor
            && let parts @ [_, _, last] = &parts_of(name)[..]
            && let Some(position) = self.position(parts)
        {
            let own = Ident::with_quote('`', &last.value);
            alias.get_or_insert(TableAlias { explicit: true, name: own, columns: Vec::new(), at: None });
            *name = ObjectName::from(vec![Ident::new(source_name(position))]);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        for item in &mut select.projection {
            if let SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) = item {
                name.0.drain(..self.parts_before_table(&parts_of(name)));
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Infallible> {
        if let Expr::CompoundIdentifier(path) = expression {
            path.drain(..path.split_last().map_or(0, |(_, qualifier)| self.parts_before_table(qualifier)));
        }
        ControlFlow::Continue(())
    }
}

#[test]
fn every_way_to_qualify_a_column_still_names_its_table() {
    let name = |table| {
        let [catalog, schema, table] = ["lake", "sales", table].map(|part| headgate_model::Name::new(part).unwrap());
        TableName { catalog, schema, table }
    };
    let sql = "WITH c AS (SELECT u.id FROM lake.sales.users u) \
               SELECT Lake.sales.orders.id, sales.orders.a.b, orders.c, lake.sales.orders.* FROM LAKE.sales.orders, c";
    let query = headgate_sql::parse(sql, sqlparser::parser::Parser::parse_query).unwrap();
    assert_eq!(
        over_temporary_views(&query, vec![&name("orders"), &name("users")]).to_string(),
        "WITH c AS (SELECT u.id FROM headgate_source_1 u) \
         SELECT orders.id, orders.a.b, orders.c, orders.* FROM headgate_source_0 AS `orders`, c"
    );
}
