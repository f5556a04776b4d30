//! The plans for functions, row filters, masks, views and restrictions.

use super::{KEEP, PRUNE, plan};
use crate::config::examples::{WITH_POLICIES, edited};

const ROW_FILTER: &str = "  rowFilter: {function: lake.security.own, columns: [region]}\n";
const MASKS: &str = "  masks:\n  - {column: e-mail, function: lake.security.hide, using: [id]}\n";
const COLUMNS: &str = "    columns: [id, e-mail]\n";
const PARTITIONS: &str = "    partitions: [\"year >= 2025, year < 2030\", year = 1999]\n";

#[test]
fn whatever_may_show_more_widens_access() {
    for (old, new, statement) in [
        ("body: r =", "body: r <>", "CREATE OR REPLACE FUNCTION"),
        ("columns: [region]", "columns: [e-mail]", "SET ROW FILTER"),
        ("using: [id]", "using: [year]", "SET MASK"),
        ("count(*)", "max(id)", "CREATE OR REPLACE VIEW"),
        ("[id, e-mail]", "[id, region]", "(id, region)"),
        ("year = 1999", "year = 2024", "PARTITION"),
        ("{region: eu}", "{region: us}", "SET PROPERTIES"),
    ] {
        let steps = plan(WITH_POLICIES, &edited(old, new), KEEP);
        assert!(matches!(&steps[..], [step] if step.starts_with("! ") && step.contains(statement)), "{new}: {steps:?}");
    }
}

#[test]
fn a_first_rule_or_restriction_does_not_widen_access() {
    for (lines, statement) in
        [(ROW_FILTER, "SET ROW FILTER"), (MASKS, "SET MASK"), (COLUMNS, "(id, `e-mail`)"), (PARTITIONS, "PARTITION")]
    {
        let steps = plan(&edited(lines, ""), WITH_POLICIES, KEEP);
        assert!(matches!(&steps[..], [step] if step.starts_with("+ ") && step.contains(statement)), "{steps:?}");
    }
}

#[test]
fn only_prune_lifts_what_the_file_leaves_out() {
    let cases: &[(&str, &str, &[&str])] = &[
        (ROW_FILTER, "DROP ROW FILTER", &["! ALTER TABLE lake.sales.people DROP ROW FILTER"]),
        (MASKS, "DROP MASK", &["! ALTER TABLE lake.sales.people ALTER COLUMN `e-mail` DROP MASK"]),
        (
            COLUMNS,
            "REMOVE TABLE",
            &[
                "- ALTER SHARE s REMOVE TABLE sales.people",
                "! ALTER SHARE s ADD TABLE lake.sales.people PARTITION (year >= 2025, year < 2030), (year = 1999) \
             WITH COMPATIBLE COPIES",
            ],
        ),
        (
            PARTITIONS,
            "REMOVE TABLE",
            &[
                "- ALTER SHARE s REMOVE TABLE sales.people",
                "! ALTER SHARE s ADD TABLE lake.sales.people (id, `e-mail`) WITH COMPATIBLE COPIES",
            ],
        ),
    ];
    for (lines, skipped, pruned) in cases {
        let lifted = edited(lines, "");
        let steps = plan(WITH_POLICIES, &lifted, KEEP);
        assert!(matches!(&steps[..], [step] if step.starts_with("? ") && step.contains(skipped)), "{steps:?}");
        assert_eq!(plan(WITH_POLICIES, &lifted, PRUNE), *pruned);
    }
}

#[test]
fn a_first_rule_comes_after_the_replaced_function_that_it_calls() {
    let steps = plan(&edited(ROW_FILTER, ""), &edited("body: r =", "body: r <>"), KEEP);
    assert_eq!(
        steps,
        [
            "! CREATE OR REPLACE FUNCTION lake.security.own(r STRING) RETURNS BOOLEAN \
         RETURN r <> current_recipient('region')",
            "! ALTER TABLE lake.sales.people SET ROW FILTER lake.security.own ON (region)",
        ]
    );
}

#[test]
fn a_configuration_does_not_differ_from_itself() {
    assert_eq!(plan(WITH_POLICIES, WITH_POLICIES, PRUNE), Vec::<String>::new());
}
