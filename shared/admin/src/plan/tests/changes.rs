//! The statements that a plan has for each kind of change, and their order.

use super::{KEEP, PRUNE, plan};

/// The catalog from which every case starts. Only the share `partners` is granted.
const CURRENT: &str = "
functions:
- {name: lake.security.unused, body: 'true'}
tables:
- {name: lake.sales.orders, location: 's3://lake/orders'}
views:
- {name: lake.sales.totals, query: SELECT id FROM lake.sales.orders}
shares:
- {name: partners, tables: [{table: lake.sales.orders, history: true}]}
- {name: drafts}
recipients:
- {name: acme, ipFilter: [192.0.2.0/24], shares: [partners]}
";

/// Checks each wanted configuration against the statements that lead to it.
#[track_caller]
fn assert_plans(prune: bool, cases: &[(&str, &[&str])]) {
    for (wanted, statements) in cases {
        assert_eq!(plan(CURRENT, wanted, prune), *statements, "{wanted}");
    }
}

/// Like [`assert_plans`] without pruning, and without regard to the removals that are skipped.
#[track_caller]
fn assert_additions(cases: &[(&str, &[&str])]) {
    for (wanted, statements) in cases {
        let mut steps = plan(CURRENT, wanted, KEEP);
        steps.retain(|step| !step.starts_with('?'));
        assert_eq!(steps, *statements, "{wanted}");
    }
}

#[test]
fn a_new_object_does_not_widen_access() {
    assert_additions(&[
        (
            "tables: [{name: lake.hr.people, location: 's3://lake/people'}]",
            &["+ CREATE TABLE lake.hr.people USING DELTA LOCATION 's3://lake/people'"],
        ),
        (
            "functions: [{name: lake.security.hide, parameters: [e STRING], body: upper(e)}]",
            &["+ CREATE FUNCTION lake.security.hide(e STRING) RETURN upper(e)"],
        ),
        (
            "views: [{name: lake.sales.ids, query: SELECT id FROM lake.sales.orders}]",
            &["+ CREATE VIEW lake.sales.ids AS SELECT id FROM lake.sales.orders"],
        ),
        ("shares: [{name: retail, comment: Daily}]", &["+ CREATE SHARE retail COMMENT 'Daily'"]),
        ("shares: [{name: partners, comment: Daily}]", &["+ ALTER SHARE partners SET COMMENT 'Daily'"]),
        ("recipients: [{name: globex}]", &["+ CREATE RECIPIENT globex"]),
    ]);
}

#[test]
fn a_grant_or_an_addition_to_a_granted_share_widens_access() {
    assert_additions(&[
        ("recipients: [{name: acme, shares: [drafts]}]", &["! GRANT SELECT ON SHARE drafts TO RECIPIENT acme"]),
        (
            "shares: [{name: partners, tables: [{table: lake.sales.orders, as: shop.recent}]}]",
            &["! ALTER SHARE partners ADD TABLE lake.sales.orders AS shop.recent"],
        ),
        (
            "shares: [{name: drafts, tables: [{table: lake.sales.orders}]}]",
            &["+ ALTER SHARE drafts ADD TABLE lake.sales.orders"],
        ),
        (
            "shares: [{name: partners, tables: [{view: lake.sales.totals}]}]",
            &["! ALTER SHARE partners ADD VIEW lake.sales.totals"],
        ),
        (
            "shares: [{name: drafts, tables: [{view: lake.sales.totals}]}]",
            &["+ ALTER SHARE drafts ADD VIEW lake.sales.totals"],
        ),
        (
            "shares: [{name: drafts, tables: [{table: lake.sales.orders}]}]\n\
             recipients: [{name: acme, shares: [drafts]}]",
            &["! ALTER SHARE drafts ADD TABLE lake.sales.orders", "! GRANT SELECT ON SHARE drafts TO RECIPIENT acme"],
        ),
    ]);
}

#[test]
fn only_prune_removes() {
    for (wanted, mark, statement) in [
        ("recipients: []", '-', "DROP RECIPIENT acme"),
        (
            "recipients: [{name: acme, ipFilter: [192.0.2.0/24]}]",
            '-',
            "REVOKE SELECT ON SHARE partners FROM RECIPIENT acme",
        ),
        ("recipients: [{name: acme, shares: [partners]}]", '!', "ALTER RECIPIENT acme SET IP FILTER ()"),
        ("shares: [{name: partners, tables: [{table: lake.sales.orders, history: true}]}]", '-', "DROP SHARE drafts"),
        ("shares: [{name: partners}, {name: drafts}]", '-', "ALTER SHARE partners REMOVE TABLE sales.orders"),
        ("views: []", '-', "DROP VIEW lake.sales.totals"),
        ("functions: []", '!', "DROP FUNCTION lake.security.unused"),
    ] {
        assert_eq!(plan(CURRENT, wanted, KEEP), [format!("? {statement}")]);
        assert_eq!(plan(CURRENT, wanted, PRUNE), [format!("{mark} {statement}")]);
    }
}

#[test]
fn a_dropped_or_moved_table_leaves_its_shares_first() {
    assert_plans(KEEP, &[("tables: []", &["? DROP TABLE lake.sales.orders"])]);
    assert_plans(
        PRUNE,
        &[
            ("tables: []", &["- ALTER SHARE partners REMOVE TABLE sales.orders", "- DROP TABLE lake.sales.orders"]),
            (
                "tables: [{name: lake.sales.orders, location: 's3://lake/moved'}]\n\
             shares: [{name: partners, tables: [{table: lake.sales.orders}]}, {name: drafts}]",
                &[
                    "- ALTER SHARE partners REMOVE TABLE sales.orders",
                    "- DROP TABLE lake.sales.orders",
                    "+ CREATE TABLE lake.sales.orders USING DELTA LOCATION 's3://lake/moved'",
                    "! ALTER SHARE partners ADD TABLE lake.sales.orders",
                ],
            ),
        ],
    );
}

#[test]
fn what_narrows_access_comes_before_what_widens_it() {
    assert_plans(
        PRUNE,
        &[(
            "shares: [{name: partners, tables: [{table: lake.sales.orders}]}]\n\
         recipients: [{name: acme, ipFilter: [], shares: [partners]}]",
            &[
                "- DROP SHARE drafts",
                "+ ALTER SHARE partners ADD TABLE lake.sales.orders WITHOUT HISTORY",
                "! ALTER RECIPIENT acme SET IP FILTER ()",
            ],
        )],
    );
}
