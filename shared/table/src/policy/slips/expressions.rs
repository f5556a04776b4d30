//! Finds the slips that only names and types show: a name in double quotes, and a time that is compared with a number.
//! A slip is valid SQL that shows more than its author meant.

use std::fmt::Display;
use std::ops::ControlFlow;
use std::rc::Rc;

use headgate_sql::excerpt;
use headgate_sql::syntax::{as_call, as_double_quoted};
use headgate_sql::walk::{Tree, walk};
use sqlparser::ast::{
    BinaryOperator, Expr, JoinConstraint, JoinOperator, Query, Select, SetExpr, SetOperator, TableFactor,
    TableWithJoins, Value, Visitor,
};

use super::scope::{Scope, ScopedColumn, parts_of};
use super::type_family::{TypeFamily, is_listed};

const RIGHT_SPELLING: &str = "write a time as DATE '2024-01-31' or TIMESTAMP '2024-01-31 12:00:00', or compare a \
                              part of it, such as year(...), with the number";

type Outcome = Result<(), String>;

/// Refuses the first slip in an expression or a query.
pub fn check(tree: &impl Tree, scope: Scope) -> Outcome {
    let scope = Rc::new(scope);
    let mut search = SlipSearch { query: Rc::clone(&scope), here: scope, outer: Vec::new(), is_property_next: false };
    walk(tree, &mut search).map_or(Ok(()), Err)
}

/// A visitor that tracks the names in scope, and stops at the first slip.
struct SlipSearch {
    /// The scope of the innermost query, in which each of its `SELECT`s starts.
    query: Rc<Scope>,
    here: Rc<Scope>,
    /// The values of `query` and `here` for each enclosing query.
    outer: Vec<(Rc<Scope>, Rc<Scope>)>,
    /// Whether the next expression is the argument of `current_recipient`, which names a property and never a column.
    is_property_next: bool,
}

impl Visitor for SlipSearch {
    type Break = String;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<String> {
        let inner = self.here.inside_query(query);
        let around = std::mem::replace(&mut self.query, Rc::clone(&inner));
        self.outer.push((around, std::mem::replace(&mut self.here, inner)));
        flow(check_set_operations(&self.query, &query.body))
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<String> {
        if let Some(around) = self.outer.pop() {
            (self.query, self.here) = around;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<String> {
        self.here = self.query.inside_select(select);
        flow(select.from.iter().try_for_each(|from| check_joins(&self.query, from)))
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<String> {
        let asks_for_property = as_call(expression).is_some_and(|(name, _)| name == "current_recipient");
        let is_property = std::mem::replace(&mut self.is_property_next, asks_for_property);
        match as_double_quoted(expression) {
            Some(text) if !is_property && self.here.has_name(text) => {
                let name = excerpt(text);
                let bare = name.replace('`', "");
                let spelled = if bare.contains('.') { bare } else { format!("`{}`", bare.trim()) };
                ControlFlow::Break(format!(
                    "\"{name}\" in double quotes is text, not the column or parameter of that name; \
                     write {spelled} for the name, or '{name}' for the text"
                ))
            }
            _ => flow(check_comparisons(&self.here, expression)),
        }
    }
}

fn flow(outcome: Outcome) -> ControlFlow<String> {
    outcome.err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
}

fn compared(one: &TypeFamily, other: &TypeFamily, place: impl Display) -> Outcome {
    match one.clashes_with(other) {
        true => Err(format!("{} compares a date or time with a number; {RIGHT_SPELLING}", excerpt(place))),
        false => Ok(()),
    }
}

fn check_comparisons(scope: &Rc<Scope>, expression: &Expr) -> Outcome {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq, Spaceship};
    let compare = |value: &Expr, others: Vec<&Expr>| {
        let own = scope.family_of(value);
        others.into_iter().try_for_each(|other| compared(&own, &scope.family_of(other), expression))
    };
    // The engine would make a time of a number among times. With text among them, all become text.
    let unite = |branches: Vec<&Expr>| {
        let families = branches.into_iter().map(|branch| scope.family_of(branch));
        let families =
            Vec::from_iter(families.filter(|family| !matches!(family, TypeFamily::Text(_) | TypeFamily::Other)));
        families.iter().zip(families.iter().skip(1)).try_for_each(|(one, other)| compared(one, other, expression))
    };
    match expression {
        Expr::BinaryOp { left, op: Eq | NotEq | Lt | LtEq | Gt | GtEq | Spaceship, right }
        | Expr::IsDistinctFrom(left, right)
        | Expr::IsNotDistinctFrom(left, right) => compare(left, vec![right]),
        Expr::Between { expr, low, high, .. } => compare(expr, vec![low, high]),
        Expr::InList { expr, list, .. } => compare(expr, list.iter().collect()),
        Expr::InSubquery { expr, subquery, .. } => {
            let own = scope.family_of(expr);
            scope.results_of_query(subquery).iter().try_for_each(|result| compared(&own, &result.family, expression))
        }
        Expr::Case { operand, conditions, else_result, .. } => {
            if let Some(operand) = operand {
                compare(operand, conditions.iter().map(|when| &when.condition).collect())?;
            }
            unite(conditions.iter().map(|when| &when.result).chain(else_result.as_deref()).collect())
        }
        Expr::Array(array) => unite(array.elem.iter().collect()),
        Expr::TypedString(literal) if matches!(literal.value.value, Value::Number(..)) => {
            Err(format!("{} is a literal without quotes; write it as in DATE '2024-01-31'", excerpt(expression)))
        }
        // A parameter of another type than its column is such a cast too.
        Expr::Cast { expr, data_type, .. } => match (scope.family_of(expr), TypeFamily::Other.cast(data_type)) {
            (TypeFamily::Time, TypeFamily::Number) | (TypeFamily::Number, TypeFamily::Time) => Err(format!(
                "{} is a cast between a time and a number, which is not supported; write unix_seconds(t) or \
                 timestamp_seconds(n), give a parameter the type of its column, or {RIGHT_SPELLING}",
                excerpt(expression)
            )),
            _ => Ok(()),
        },
        _ => {
            let Some((name, arguments)) = as_call(expression) else { return Ok(()) };
            match arguments[..] {
                [array, value] if name == "array_contains" => {
                    compared(&scope.family_of(array).member(None), &scope.family_of(value), expression)?;
                }
                [first, ref others @ ..] if is_listed(&name, "nullif greatest least datediff date_diff") => {
                    compare(first, others.to_vec())?;
                }
                _ => {}
            }
            TypeFamily::first_branch(&name).map_or(Ok(()), |first| unite(arguments.into_iter().skip(first).collect()))
        }
    }
}

/// Checks `INTERSECT` and `EXCEPT`, which compare the columns of their two sides.
fn check_set_operations(scope: &Rc<Scope>, body: &SetExpr) -> Outcome {
    let SetExpr::SetOperation { left, op, right, .. } = body else { return Ok(()) };
    if *op != SetOperator::Union {
        for (one, other) in scope.results_of(left).iter().zip(scope.results_of(right)) {
            compared(&one.family, &other.family, format_args!("{op} on {}", one.name))?;
        }
    }
    check_set_operations(scope, left).and_then(|()| check_set_operations(scope, right))
}

/// Checks joins with `USING` and `NATURAL`, which compare the columns that have the same name.
fn check_joins(scope: &Rc<Scope>, from: &TableWithJoins) -> Outcome {
    let columns_of = |table: &TableFactor| -> Result<Vec<ScopedColumn>, String> {
        if let TableFactor::NestedJoin { table_with_joins, .. } = table {
            check_joins(scope, table_with_joins)?;
        }
        Ok(scope.columns_of(table))
    };
    let mut left = columns_of(&from.relation)?;
    for join in &from.joins {
        let right = columns_of(&join.relation)?;
        for key in right.iter().filter(|column| is_key(&join.join_operator, &column.name)) {
            for own in left.iter().filter(|own| own.name == key.name) {
                compared(&own.family, &key.family, format_args!("the join on {}", key.name))?;
            }
        }
        left.extend(right);
    }
    Ok(())
}

fn is_key(join: &JoinOperator, column: &String) -> bool {
    use JoinOperator::{
        Anti, FullOuter, Inner, Join, Left, LeftAnti, LeftOuter, LeftSemi, Right, RightAnti, RightOuter, RightSemi,
        Semi,
    };
    let (Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on) | Semi(on)
    | LeftSemi(on) | RightSemi(on) | Anti(on) | LeftAnti(on) | RightAnti(on)) = join
    else {
        return false;
    };
    match on {
        JoinConstraint::Using(keys) => keys.iter().any(|key| parts_of(key).contains(column)),
        other => *other == JoinConstraint::Natural,
    }
}

#[cfg(test)]
mod tests {
    use headgate_model::{Name, Parameter, TableName};
    use serde_json::json;
    use sqlparser::parser::Parser;

    use super::*;
    use crate::schema::Field;
    use headgate_sql::parse;

    const COMPARED: &str = "compares a date or time with a number";
    const QUOTED: &str = "in double quotes is text";

    fn fields() -> Vec<Field> {
        let field = |name, data_type| json!({"name": name, "type": data_type});
        let columns =
            [("d", "date"), ("t", "timestamp"), ("ntz", "timestamp_ntz"), ("n", "long"), ("Region", "string")];
        let mut fields = Vec::from_iter(columns.map(|(name, data_type)| field(name, json!(data_type))));
        fields.push(field("price", json!("decimal(5,2)")));
        fields.push(field("days", json!({"type": "array", "elementType": "date"})));
        fields.push(field("home", json!({"type": "struct", "fields": [field("Since", json!("date"))]})));
        serde_json::from_value(json!(fields)).unwrap()
    }

    fn in_expression(text: &str) -> Outcome {
        check(&parse(text, Parser::parse_expr).unwrap(), Scope::of_table(&fields()))
    }

    fn in_query(text: &str) -> Outcome {
        let part = |text| Name::new(text).unwrap();
        let name = TableName { catalog: part("a"), schema: part("b"), table: part("Orders") };
        let fields = fields();
        let query = parse(&text.replace('@', "a.b.orders"), Parser::parse_query).unwrap();
        check(&query, Scope::of_sources([(&name, &fields[..])].into_iter()))
    }

    fn assert_refused(outcome: Outcome, cause: &str, text: &str) {
        assert!(outcome.as_ref().is_err_and(|message| message.contains(cause)), "{text}: {outcome:?}");
    }

    #[test]
    fn every_form_of_comparing_a_time_with_a_number_is_refused() {
        let forms = "$ = #; $ <> #; $ < #; # <= $; $ <=> #; $ IN (NULL, #); $ NOT BETWEEN NULL AND #; \
            CASE $ WHEN # THEN true END; $ IS DISTINCT FROM #; $ IS NOT DISTINCT FROM #; nullif($, #) IS NULL; \
            greatest($, #) IS NULL; least(NULL, #, $) IS NULL; coalesce($, #) IS NULL; if(true, $, #) IS NULL; \
            ($, 1) = (#, 1); array_contains(array($), #); CAST($ AS STRING) > #; $ > CAST(# AS STRING)";
        let times = "d; T; ntz; home.since; home['since']; days[0]; DATE '2024-01-01'; d + 1; t - INTERVAL 1 DAY; \
            date_add(d, 1); CAST(region AS DATE); coalesce(d, '2024-01-01'); CASE WHEN n > 0 THEN d END; max(t)";
        let numbers = "20240101; -1.5; (2024 - 1); n; price; n * 2; year(d); CAST(region AS INT); d - d; nvl(n, 0)";
        for form in forms.split("; ") {
            for (time, number) in times.split("; ").flat_map(|time| numbers.split("; ").map(move |own| (time, own))) {
                let text = form.replace('$', time).replace('#', number);
                assert_refused(in_expression(&text), COMPARED, &text);
                // The request path reads a schema only for a policy that may have a slip.
                assert!(check(&parse(&text, Parser::parse_expr).unwrap(), Scope::of_any_table()).is_err(), "{text}");
            }
        }
        assert_refused(in_expression("d > DATE 20240101"), "without quotes", "a literal");
        assert_refused(in_expression("CAST(d AS INT) > 5"), "a cast between a time and a number", "a cast");
    }

    #[test]
    fn comparisons_of_like_with_like_pass() {
        let honest = "d >= '2024-01-01'; t > d; year(d) >= 2024; d - DATE '2024-01-01' > 30; d - '2024-01-01' > 30; \
            datediff(d, t) < 7; d + 1 > d - 1; n > 2024 - 1; region > 5; d > current_recipient('since'); \
            to_date(CAST(n AS STRING)) > d; replace(CAST(d AS STRING), '-', '') > 20240101; nvl2(d, 1, 0) = 1; \
            coalesce(CAST(d AS STRING), 0) = 'x'; CASE WHEN d > t THEN 1 ELSE 0 END = 1; extract(YEAR FROM d) = 2024";
        for text in honest.split("; ") {
            assert_eq!(in_expression(text), Ok(()), "{text}");
        }
    }

    #[test]
    fn a_comparison_is_found_in_every_part_of_a_query() {
        for text in [
            "SELECT n FROM @ WHERE d > 5",
            "SELECT n FROM @ WHERE a.b.ORDERS.d > 5",
            "SELECT n FROM @ o WHERE o.days[0] > 5",
            "SELECT d > 5 AS late FROM @",
            "SELECT o.n FROM @ o JOIN @ p ON o.d = p.n",
            "SELECT 1 FROM @ o JOIN (SELECT n AS d FROM @) p USING (d)",
            "SELECT 1 FROM (SELECT d FROM @) NATURAL JOIN (SELECT n AS d FROM @)",
            "SELECT n FROM @ GROUP BY n HAVING max(d) > 5",
            "SELECT max(d) AS latest FROM @ GROUP BY n HAVING latest > 5",
            "SELECT n FROM @ ORDER BY d > 5 LIMIT 1",
            "SELECT n FROM @ WHERE d IN (SELECT n FROM @)",
            "SELECT n FROM @ WHERE n < (SELECT min(d) FROM @)",
            "SELECT n FROM @ o WHERE EXISTS (SELECT 1 FROM @ p WHERE p.n = o.t)",
            "SELECT x FROM (SELECT * FROM (SELECT d AS x FROM @)) WHERE x > 5",
            "WITH w (x) AS (SELECT d FROM @), v AS (SELECT w.* FROM w) SELECT x FROM v WHERE x > 5",
            "SELECT x FROM (SELECT NULL AS x UNION ALL SELECT d FROM @) WHERE x > 5",
            "SELECT n FROM @ JOIN (VALUES (5)) AS v (x) ON d > x",
            "SELECT d FROM @ EXCEPT SELECT n FROM @",
        ] {
            assert_refused(in_query(text), COMPARED, text);
        }
    }

    #[test]
    fn a_name_has_the_type_that_its_own_query_gives_it() {
        for text in [
            "SELECT d FROM (SELECT year(d) AS d FROM @) WHERE d > 2020",
            "SELECT year(d) AS d FROM @ WHERE d > DATE '2024-01-01'",
            "SELECT 1 FROM @ o JOIN (SELECT n AS d FROM @) p ON p.d = o.n AND o.d = o.t",
            "WITH w AS (SELECT n AS d FROM @) SELECT n FROM @ WHERE n IN (SELECT d FROM w WHERE d > 5) AND d > t",
        ] {
            assert_eq!(in_query(text), Ok(()), "{text}");
        }
    }

    #[test]
    fn a_name_in_double_quotes_is_refused_and_other_text_is_not() {
        for text in [r#""region" <> 'US'"#, r#"upper("REGION") = 'US'"#, r#"'US' NOT IN ("Region")"#] {
            assert_refused(in_expression(text), QUOTED, text);
        }
        for text in [r#""home.Since" IS NOT NULL"#, r#""`region`" <> 'US'"#, r#""region " <> 'US'"#] {
            assert_refused(in_expression(text), QUOTED, text);
        }
        assert_eq!(in_expression(r#"region IN ("region.com", "acme.n", "home.page")"#), Ok(()));
        let home = [Parameter { name: "h".into(), data_type: "STRUCT<Country: STRING>".into() }];
        let body = parse(r#""h.country" <> 'US'"#, Parser::parse_expr).unwrap();
        assert_refused(check(&body, Scope::of_parameters(&home)), QUOTED, "a parameter's field");
        for text in [r#"region <> "US""#, "region <> 'region'", r#"region = current_recipient("region")"#] {
            assert_eq!(in_expression(text), Ok(()), "{text}");
        }
        for text in [
            r#"SELECT n FROM @ WHERE "region" <> 'US'"#,
            r#"SELECT "region" AS region FROM @"#,
            r#"SELECT n FROM @ o WHERE "o.region" <> 'US'"#,
            r#"SELECT n FROM @ WHERE "a.b.orders.home.since" IS NOT NULL"#,
            r#"SELECT sum(n) AS total FROM @ GROUP BY d HAVING "total" <> '0'"#,
            r#"SELECT "area" AS area FROM (SELECT region AS area FROM @)"#,
        ] {
            assert_refused(in_query(text), QUOTED, text);
        }
        assert_eq!(in_query(r#"SELECT n FROM @ WHERE EXISTS (SELECT 1 FROM @ WHERE region IN ("1", ""))"#), Ok(()));
        assert_eq!(in_query(r#"SELECT "EU" AS eu FROM @ WHERE region = "US""#), Ok(()));
    }
}
