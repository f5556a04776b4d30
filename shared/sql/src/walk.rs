//! Walking a tree with any visitor, through one compiled copy of the parser's walk.
//!
//! The parser's own `visit` is generic, and compiles its whole grammar anew for each visitor and each closure. That
//! takes seconds of the build and most of a megabyte of each function, each time.

use std::ops::ControlFlow;

use sqlparser::ast::{
    DataType, Expr, ObjectName, Query, Select, Statement, TableFactor, ValueWithSpan, Visit, VisitMut, Visitor,
    VisitorMut,
};

/// A part of a statement that can be walked.
pub trait Tree {
    /// Walks the tree until the visitor breaks off. [`walk`] takes a visitor that breaks with a value.
    fn show_to(&self, visitor: &mut dyn Visitor<Break = ()>) -> ControlFlow<()>;

    fn lend_to(&mut self, visitor: &mut dyn VisitorMut<Break = ()>) -> ControlFlow<()>;
}

macro_rules! trees {
    ($($tree:ty),*) => {$(
        impl Tree for $tree {
            fn show_to(&self, visitor: &mut dyn Visitor<Break = ()>) -> ControlFlow<()> {
                Visit::visit(self, &mut Relay { visitor, outcome: None })
            }

            fn lend_to(&mut self, visitor: &mut dyn VisitorMut<Break = ()>) -> ControlFlow<()> {
                VisitMut::visit(self, &mut Relay { visitor, outcome: None })
            }
        }
    )*};
}

trees!(Box<Expr>, Box<Query>, DataType, Expr, Query, Select, Vec<Expr>);

/// A visitor that passes each call on to another, and keeps the value with which that one breaks off.
struct Relay<'a, V: ?Sized, B> {
    visitor: &'a mut V,
    outcome: Option<B>,
}

macro_rules! relayed {
    ($($hook:ident: $node:ty),*) => {
        impl<V: Visitor + ?Sized> Visitor for Relay<'_, V, V::Break> {
            type Break = ();

            $(fn $hook(&mut self, node: &$node) -> ControlFlow<()> {
                self.visitor.$hook(node).map_break(|outcome| self.outcome = Some(outcome))
            })*
        }

        impl<V: VisitorMut + ?Sized> VisitorMut for Relay<'_, V, V::Break> {
            type Break = ();

            $(fn $hook(&mut self, node: &mut $node) -> ControlFlow<()> {
                self.visitor.$hook(node).map_break(|outcome| self.outcome = Some(outcome))
            })*
        }
    };
}

relayed!(
    pre_visit_query: Query, post_visit_query: Query,
    pre_visit_select: Select, post_visit_select: Select,
    pre_visit_relation: ObjectName, post_visit_relation: ObjectName,
    pre_visit_table_factor: TableFactor, post_visit_table_factor: TableFactor,
    pre_visit_expr: Expr, post_visit_expr: Expr,
    pre_visit_statement: Statement, post_visit_statement: Statement,
    pre_visit_value: ValueWithSpan, post_visit_value: ValueWithSpan
);

/// Walks a tree, and returns the value with which the visitor broke off, if it did.
pub fn walk<V: Visitor>(tree: &impl Tree, visitor: &mut V) -> Option<V::Break> {
    let mut relay = Relay { visitor, outcome: None };
    tree.show_to(&mut relay).break_value().and(relay.outcome)
}

/// Does the same with a visitor that may change the tree.
pub fn walk_mut<V: VisitorMut>(tree: &mut impl Tree, visitor: &mut V) -> Option<V::Break> {
    let mut relay = Relay { visitor, outcome: None };
    tree.lend_to(&mut relay).break_value().and(relay.outcome)
}

/// A visitor that gives a function each expression: before its parts where it only looks, and else after them.
pub struct EachExpression<F>(pub F);

impl<B, F: FnMut(&Expr) -> ControlFlow<B>> Visitor for EachExpression<F> {
    type Break = B;

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<B> {
        self.0(expression)
    }
}

impl<B, F: FnMut(&mut Expr) -> ControlFlow<B>> VisitorMut for EachExpression<F> {
    type Break = B;

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<B> {
        self.0(expression)
    }
}
