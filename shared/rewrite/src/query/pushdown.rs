//! Carries each condition down the plan as far as it holds, so that it rules out rows early, gives joins their keys and
//! prunes files. The condition itself stays where it was written. Further down it is only a hint: it may meet rows that
//! an earlier condition would have kept from it, so a row on which it fails there is let through.

use std::collections::BTreeSet;

use headgate_expression::operators::{and, conjuncts, true_on_failure, without_dead_branches};
use headgate_expression::{Analyzed, Expression, TextRules};

use super::plan::{Id, Join, JoinKind, Plan, inline};

pub fn push_conditions_down(plan: Plan) -> Analyzed<Plan> {
    push(plan, Vec::new())
}

fn hints_of(condition: &Expression) -> Vec<Expression> {
    conjuncts(&without_dead_branches(condition))
}

/// Takes the hints that need only these columns.
fn take_within(hints: &mut Vec<Expression>, ids: &BTreeSet<Id>) -> Vec<Expression> {
    hints.extract_if(.., |hint| hint.inputs().is_subset(ids)).collect()
}

/// Puts the definitions of columns into hints, and drops those that grow too large by it.
fn inlined(hints: Vec<Expression>, columns: &[(Id, Expression)]) -> Vec<Expression> {
    hints
        .iter()
        .map(|hint| inline(hint, columns))
        .filter(|hint| !hint.is_too_large())
        .flat_map(|own| hints_of(&own))
        .collect()
}

fn push(plan: Plan, mut hints: Vec<Expression>) -> Analyzed<Plan> {
    let below = |input: Box<Plan>, hints| push(*input, hints).map(Box::new);
    let plan = match plan {
        Plan::OneRow | Plan::OuterValues => plan,
        Plan::Scan(mut scan) => {
            scan.conditions.clone_from(&hints);
            Plan::Scan(scan)
        }
        Plan::Extend(input, columns) => return Ok(Plan::Extend(below(input, inlined(hints, &columns))?, columns)),
        Plan::Filter(input, condition) => {
            let is_alone = hints.is_empty();
            return Ok(match push(*input, [hints_of(&condition), hints].concat())? {
                // Right above its own hints, a condition would only be evaluated twice.
                Plan::Filter(input, own)
                    if is_alone && own.as_operation().is_some_and(|(name, _)| name == "true on failure") =>
                {
                    input.filter(condition)
                }
                input => input.filter(condition),
            });
        }
        Plan::Product(inputs) => join_all(inputs, &mut hints)?,
        Plan::Join(join) => push_into_join(*join, &mut hints)?,
        Plan::Aggregate { input, keys, states } => {
            // A total has its row whatever rows it is made from.
            let ids = keys.iter().map(|(id, _)| *id).collect();
            let on_keys = if keys.is_empty() { Vec::new() } else { take_within(&mut hints, &ids) };
            Plan::Aggregate { input: below(input, inlined(on_keys, &keys))?, keys, states }
        }
        Plan::Window(input, window) => {
            let on_partition =
                take_within(&mut hints, &window.partition.iter().filter_map(Expression::as_input).collect());
            Plan::Window(below(input, on_partition)?, window)
        }
        Plan::Union(branches, ids) => {
            return Ok(Plan::Union(
                branches.into_iter().map(|own| push(own, hints.clone())).collect::<Analyzed<_>>()?,
                ids,
            ));
        }
        Plan::Sort(input, keys) => return Ok(Plan::Sort(below(input, hints)?, keys)),
        Plan::Limit { input, skip, take } => Plan::Limit { input: below(input, Vec::new())?, skip, take },
    };
    Ok(if hints.is_empty() { plan } else { plan.filter(true_on_failure(and(hints)?)) })
}

/// Joins the inputs of a product one by one, and takes next one that a key links to those before it.
fn join_all(inputs: Vec<Plan>, hints: &mut Vec<Expression>) -> Analyzed<Plan> {
    let mut waiting = Vec::new();
    for input in inputs.into_iter().filter(|input| !matches!(input, Plan::OneRow)) {
        let own = take_within(hints, &input.ids());
        waiting.push(push(input, own)?);
    }
    let mut joined = if waiting.is_empty() { Plan::OneRow } else { waiting.remove(0) };
    while !waiting.is_empty() {
        let known = joined.ids();
        let is_linked = |next: &Plan| hints.iter().any(|hint| key_in(hint, &known, &next.ids()).is_some());
        let next = waiting.remove(waiting.iter().position(is_linked).unwrap_or(0));
        let join = Join {
            kind: JoinKind::Inner,
            left: joined,
            right: next,
            condition: None,
            keys: Vec::new(),
            nulls_match: false,
        };
        joined = with_keys(join, hints)?;
    }
    Ok(joined)
}

fn push_into_join(mut join: Join, hints: &mut Vec<Expression>) -> Analyzed<Plan> {
    let mut own = join.condition.as_ref().map(hints_of).unwrap_or_default();
    let (mut left, mut right) = (Vec::new(), Vec::new());
    if join.kind != JoinKind::Full {
        left = take_within(hints, &join.left.ids());
        right = take_within(&mut own, &join.right.ids());
    }
    join.left = push(join.left, left)?;
    join.right = push(join.right, right)?;
    with_keys(join, &own)
}

fn with_keys(mut join: Join, conditions: &[Expression]) -> Analyzed<Plan> {
    let (left, right) = (join.left.ids(), join.right.ids());
    for (sides, nulls_match) in conditions.iter().filter_map(|condition| key_in(condition, &left, &right)) {
        // A comparison has given its operands the form in which their bytes decide.
        let [one, other] = sides.map(|side| side.clone().with_text_rules(TextRules::default()).as_key("a join"));
        join.keys.push([one?, other?]);
        join.nulls_match |= nulls_match;
    }
    Ok(Plan::Join(Box::new(join)))
}

/// Reads a condition as the equality of a left and a right value, and says whether nulls are equal in it.
fn key_in<'a>(
    condition: &'a Expression,
    left: &BTreeSet<Id>,
    right: &BTreeSet<Id>,
) -> Option<([&'a Expression; 2], bool)> {
    let (operator @ ("=" | "<=>"), [one, other]) = condition.as_operation()? else { return None };
    let is_from = |side: &Expression, ids| !side.inputs().is_empty() && side.inputs().is_subset(ids);
    let sides =
        [[one, other], [other, one]].into_iter().find(|[one, other]| is_from(one, left) && is_from(other, right));
    Some((sides?, operator == "<=>"))
}
