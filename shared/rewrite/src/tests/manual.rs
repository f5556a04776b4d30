//! The manual's list of functions is made from the lists in the code.

use std::path::Path;

use headgate_expression::aggregates::aggregate_function_names;
use headgate_expression::scalar_function_names;

use crate::query::WINDOW_FUNCTIONS;

const HEADING: &str = "## Functions\n";

#[test]
fn the_manual_lists_the_functions_that_are_allowed() {
    let mut families = scalar_function_names();
    families.push(("Aggregates, in views", aggregate_function_names().chain(["grouping"]).collect()));
    families.push(("Windows, in views", WINDOW_FUNCTIONS.to_vec()));
    let mut table = String::from("\n| Family | Functions |\n|---|---|\n");
    for (title, mut names) in families {
        names.sort_unstable();
        table += &format!("| {title} | `{}` |\n", names.join("`, `"));
    }

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference/expressions.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let (before, listed) = page.split_once(HEADING).unwrap();
    if listed != table {
        std::fs::write(&path, format!("{before}{HEADING}{table}")).unwrap();
        panic!("docs/reference/expressions.md had another list, and has been rewritten. Review and commit it.");
    }
}
