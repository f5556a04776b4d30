//! `current_date()`, which is the day in UTC.
//!
//! The day goes only into the expressions that are evaluated. A policy's digest keeps the call, so the ids that rest on it
//! stay at midnight, and streams and change feeds go on.

use std::convert::Infallible;

use chrono::NaiveDate;
use headgate_sql::syntax::{as_call, find, rewrite, text};
use headgate_sql::walk::Tree;
use sqlparser::ast::{CastKind, DataType, Expr};

fn is_current_date(expression: &Expr) -> bool {
    let is_named = |name: &str| ["current_date", "curdate"].contains(&name);
    as_call(expression).is_some_and(|(name, arguments)| is_named(&name) && arguments.is_empty())
}

pub fn reads_date(tree: &impl Tree) -> bool {
    find(tree, |part| is_current_date(part).then_some(())).is_some()
}

/// Puts a day in place of each call, and returns whether there was one.
pub fn put_date(tree: &mut impl Tree, today: NaiveDate) -> bool {
    let has_call = reads_date(tree);
    let date = || Expr::Cast {
        kind: CastKind::Cast,
        expr: Box::new(text(today.to_string())),
        data_type: DataType::Date,
        array: false,
        format: None,
    };
    let Ok(()) = rewrite(tree, |part| Ok::<_, Infallible>(is_current_date(part).then(date)));
    has_call
}
