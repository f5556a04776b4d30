//! Properties of the statement parser that must hold for any input. `make fuzz` searches for an input that breaks one.

use crate::statements::{LocatedStatement, Statement, parse_duration, parse_parameter, parse_script};

/// Plans and audit records show a change as it is spelled, so that text must mean the same change.
pub fn statements(script: &str) {
    drop((parse_duration(script), parse_parameter(script)));
    for spelled in changes_in(script).unwrap_or_default() {
        assert_eq!(changes_in(&spelled), Ok(vec![spelled.clone()]), "{spelled}");
    }
}

fn changes_in(script: &str) -> Result<Vec<String>, String> {
    let spell = |LocatedStatement { value, .. }| match value {
        Statement::Change(change) | Statement::ChangeIfNeeded(change) => Some(change.to_string()),
        _ => None,
    };
    Ok(parse_script(script).map_err(|error| error.message)?.into_iter().filter_map(spell).collect())
}

#[test]
fn the_seeds_and_findings_pass() {
    include_str!("../../../tests/fuzz/seeds/statements.txt").lines().for_each(statements);
}
