//! Which changes to a shared table's options and to a recipient's settings widen access.

use super::{PRUNE, plan};

/// Returns a configuration in which one recipient reads one table, each with these further keys.
fn configuration(options: &str, settings: &str) -> String {
    format!(
        "tables: [{{name: lake.sales.orders, location: 's3://lake/orders'}}]\n\
         shares: [{{name: partners, tables: [{{table: lake.sales.orders, {options}}}]}}]\n\
         recipients: [{{name: acme, shares: [partners], {settings}}}]"
    )
}

#[track_caller]
fn assert_one_step(current: &str, wanted: &str, start: &str) {
    let steps = plan(current, wanted, PRUNE);
    assert!(matches!(&steps[..], [step] if step.starts_with(start)), "from\n{current}\nto\n{wanted}\n{steps:?}");
}

#[test]
fn an_option_widens_access_in_one_direction() {
    for (narrow, wide) in [
        ("", "history: true"),
        ("history: true, fromVersion: 1", "history: true"),
        ("history: true", "changeDataFeed: true"),
        ("history: true", "history: true, directoryAccess: true"),
        ("history: true", "history: true, iceberg: true"),
    ] {
        let narrow = configuration(narrow, "");
        let wide = configuration(wide, "");
        assert_one_step(&narrow, &wide, "! ALTER SHARE");
        assert_one_step(&wide, &narrow, "+ ALTER SHARE");
    }
}

#[test]
fn a_setting_widens_access_in_one_direction() {
    for (narrow, wide) in [
        ("ipFilter: [192.0.2.0/25]", "ipFilter: [192.0.2.0/24]"),
        ("ipFilter: [192.0.2.0/24]", "ipFilter: [192.0.2.0/24, '2001:db8::/32']"),
        ("ipFilter: [192.0.2.0/24]", "ipFilter: []"),
        ("ipFilter: [192.0.2.0/24]", "ipFilter: [192.0.2.0/24], ipFilterApiOnly: true"),
        ("tokenLifetime: 30 days", ""),
    ] {
        let narrow = configuration("", narrow);
        let wide = configuration("", wide);
        assert_one_step(&narrow, &wide, "! ALTER RECIPIENT");
        assert_one_step(&wide, &narrow, "+ ALTER RECIPIENT");
    }
}

#[test]
fn other_options_and_settings_widen_access_in_neither_direction() {
    let plain = configuration("", "");
    for other in [
        configuration("compatibleCopies: true", ""),
        configuration("", "comment: Analytics"),
        configuration("", "authentication: oauth"),
        configuration("", "requestsPerMinute: 60"),
        // No policy reads the property here.
        configuration("", "properties: {region: eu}"),
    ] {
        assert_one_step(&plain, &other, "+ ALTER");
        assert_one_step(&other, &plain, "+ ALTER");
    }
}
