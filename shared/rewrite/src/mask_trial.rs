//! Tries a mask on sample values, to refuse one whose result never fits its column, such as a hash's text on an `INT`.

use headgate_expression::operators::branches;
use headgate_expression::{Analyzed, Expression, Type};

/// Each of these is a value of some types of numbers, dates and times.
const SAMPLES: [&str; 5] = ["1", "100", "20240115", "1234567890123456", "2024-01-15 12:30:45"];

/// Checks each branch of a mask that ends in a cast to its column's type.
pub fn check_result_fits(column: &str, mask: &Expression) -> Analyzed<()> {
    let Some(("cast", [result])) = mask.as_operation() else { return Ok(()) };
    // No sample stands for what a column of text or a nested one holds.
    let has_samples = |own: &Expression| own.data_type.is_numeric() || own.data_type.is_datetime();
    for branch in branches(result) {
        if !branch.parts().into_iter().all(|part| part.as_input().is_none() || has_samples(part)) {
            continue;
        }
        let outcomes = Vec::from_iter(SAMPLES.iter().filter_map(|sample| fits(branch, sample, &mask.data_type)));
        if !outcomes.is_empty() && !outcomes.contains(&true) {
            return Err(format!(
                "the mask of {column} gives a {} that cannot be cast to {}; write NULL or another value of that type, \
                 such as pmod(xxhash64(v), 1000000) for a number",
                branch.data_type, mask.data_type
            ));
        }
    }
    Ok(())
}

/// Whether the value that a branch has for a sample can be cast. There is no answer if it has no value.
fn fits(branch: &Expression, sample: &str, to: &Type) -> Option<bool> {
    let sampled = branch.replacing(&mut |part| {
        part.as_input().and_then(|_| Expression::literal(sample, Type::String).cast(&part.data_type).ok())
    });
    sampled.evaluate(&[]).ok().filter(|value| !value.is_null())?;
    Some(sampled.cast(to).ok()?.evaluate(&[]).is_ok())
}
