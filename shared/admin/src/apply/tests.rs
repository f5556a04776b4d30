//! The faults for which a file is refused before any table is opened.

use super::ConfigurationFile;
use crate::abbreviate;
use crate::config::examples::{WITH_POLICIES, edited};

/// Returns the message with which the file `wanted` is refused, or an empty text if it has a plan.
fn refusal(current: &str, wanted: &str, prune: bool) -> String {
    let current = serde_norway::from_str(current).unwrap();
    let plan = ConfigurationFile::parse(wanted.to_owned())
        .and_then(|file| file.compare(&current, &file.configuration()?, prune));
    plan.err().map(|error| abbreviate::error(&error).to_string()).unwrap_or_default()
}

/// Returns a file that registers `a.b.orders` and has a share with this entry.
fn sharing(entry: &str) -> String {
    format!("tables: [{{name: a.b.orders, location: 's3://lake/t'}}]\nshares: [{{name: s, tables: [{entry}]}}]")
}

#[test]
fn a_faulty_file_is_refused_with_its_cause() {
    let current = "{shares: [{name: earlier}], recipients: [{name: earlier}]}";
    let faults: &[(&str, &str, &[&str])] = &[
        ("empty", "# nothing yet\n", &["none of the sections"]),
        ("misspelt key", "recipients:\n- name: r\n  ipfilter: [192.0.2.1]", &["ipfilter", "ipFilter", "line 3"]),
        ("misspelt section", "recipient: []", &["recipients"]),
        ("repeated key", "recipients:\n- name: r\n  ipFilter: [192.0.2.1]\n  ipFilter: []", &["duplicate", "ipFilter"]),
        ("repeated name", "shares: [{name: s}, {name: S}]", &["share s is listed twice"]),
        ("bad network", "recipients:\n- name: r\n  ipFilter: [192.0.2.7/24]", &["192.0.2.0/24", "line 3"]),
        ("bare number", "recipients:\n- name: r\n  tokenLifetime: 30", &["not a duration", "line 3"]),
        ("unknown table", &sharing("{table: a.b.order}"), &["Did you mean a.b.orders?"]),
        ("unknown share", "shares: [{name: sales}]\nrecipients: [{name: r, shares: [sale]}]", &["Did you mean sales?"]),
        ("version without history", &sharing("{table: a.b.orders, fromVersion: 1}"), &["needs history"]),
        (
            "one location twice",
            "tables: [{name: a.b.c, location: 's3://lake/t'}, {name: a.b.d, location: 's3://lake/t/'}]",
            &["listed twice"],
        ),
        (
            "negation read as a tag",
            "functions:\n- name: a.b.f\n  parameters: [hidden BOOLEAN]\n  body: ! hidden",
            &["line 4", "write NOT"],
        ),
        (
            "nested",
            "tables: [{name: a.b.c, location: 's3://lake/t'}, {name: a.b.d, location: 's3://lake/t/inner'}]",
            &["nest"],
        ),
    ];
    assert_eq!(refusal(current, &sharing("{table: a.b.orders}"), true), "");
    for (fault, file, causes) in faults {
        let message = refusal(current, file, true);
        assert!(causes.iter().all(|cause| message.contains(cause)), "{fault}: {message}");
    }
}

#[test]
fn a_faulty_policy_is_refused_with_its_cause() {
    assert_eq!(refusal("{}", WITH_POLICIES, false), "");
    for (old, new, cause) in [
        ("body: r =", "body: r = =", "lake.security.own"),
        ("[r STRING]", "[r]", "functions[1]"),
        ("rowFilter", "rowfilter", "unknown field"),
        ("[id, e-mail]", "[]", "cannot be empty"),
        ("columns: [id, e-mail]", "columns:", "cannot be empty"),
        ("year = 1999", "''", "partition"),
        ("  - table: lake.sales.totals\n", "  - {view: lake.sales.totals, columns: [n]}\n", "a view has no"),
    ] {
        let message = refusal("{}", &edited(old, new), false);
        assert!(message.contains(cause), "{new}: {message}");
    }
}

#[test]
fn replacing_a_table_is_refused_without_prune() {
    let current = sharing("{table: a.b.orders}");
    for (wanted, cause) in [
        ("tables: [{name: a.b.orders, location: 's3://lake/moved'}]", "replacing it needs --prune"),
        ("tables: [{name: a.b.renamed, location: 's3://lake/t'}]", "use that name, or --prune"),
        (
            "tables: [{name: a.b.other, location: 's3://lake/other'}]\n\
             shares: [{name: s, tables: [{table: a.b.other, as: b.orders}]}]",
            "b.orders is now the table a.b.orders",
        ),
    ] {
        let message = refusal(&current, wanted, false);
        assert!(message.contains(cause), "{wanted}: {message}");
        assert_eq!(refusal(&current, wanted, true), "");
    }
}
