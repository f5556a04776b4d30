//! Properties of pruning that must hold for any hint. `make fuzz` searches for a hint that breaks one.

use std::sync::{Arc, LazyLock};

use headgate_protocol::request::{Hints, QueryRequest, parse_body};
use serde_json::json;

use crate::configuration::TableConfiguration;
use crate::file::DataFile;
use crate::prune::{Filter, Matches, Ranges};

/// A column of each kind, with its least and greatest value. The first two partition the table.
const COLUMNS: [(&str, &str, &str, &str); 10] = [
    ("p", "string", "null", "null"),
    ("q", "date", "null", "null"),
    ("i", "integer", "-1", "7"),
    ("l", "long", "1", "9223372036854775807"),
    ("s", "string", r#""a""#, r#""é""#),
    ("d", "decimal(9,2)", "-0.25", "1.5"),
    ("f", "double", "-0.0", "1e300"),
    ("b", "boolean", "false", "true"),
    ("t", "timestamp", r#""1970-01-01T00:00:00.000Z""#, r#""2024-02-29T01:02:03.456Z""#),
    ("n", "timestamp_ntz", r#""0001-01-01T00:00:00.000""#, r#""9999-12-31T23:59:59.999""#),
];

pub static CONFIGURATION: LazyLock<Option<Arc<TableConfiguration>>> = LazyLock::new(|| {
    let fields = COLUMNS.map(|(name, kind, ..)| json!({"name": name, "type": kind, "nullable": true, "metadata": {}}));
    let metadata = json!({
        "id": "fuzz",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json!({"type": "struct", "fields": fields}).to_string(),
        "partitionColumns": ["p", "q"],
        "configuration": {},
    });
    let config = json!([{"minReaderVersion": 1, "minWriterVersion": 2}, metadata]);
    TableConfiguration::from_text(&config.to_string()).ok().map(Arc::new)
});

pub static FILES: LazyLock<[DataFile; 2]> = LazyLock::new(|| {
    let least = COLUMNS.map(|(name, _, least, _)| format!(r#""{name}":{least}"#)).join(",");
    let most = COLUMNS.map(|(name, _, _, most)| format!(r#""{name}":{most}"#)).join(",");
    let stats =
        format!(r#"{{"numRecords":2,"minValues":{{{least}}},"maxValues":{{{most}}},"nullCount":{{"i":0,"s":1}}}}"#);
    [("EU", "2024-02-29"), ("", "0001-01-01")].map(|(text, date)| {
        let values = [("p", text), ("q", date)].map(|(name, value)| (name.to_owned(), value.to_owned()));
        DataFile::new(format!("{date}.parquet"), 1, 0)
            .with_partition_values(values.into())
            .with_stats(Some(stats.clone()))
    })
});

/// Checks a text as a request's body, and for a hint in each syntax.
pub fn hints(text: &str) {
    let sent = [
        parse_body::<QueryRequest>(text.as_bytes()).unwrap_or_default().hints,
        Hints { predicate_hints: text.into(), ..Hints::default() },
        Hints { json_predicate_hints: text.into(), ..Hints::default() },
    ];
    assert!(CONFIGURATION.is_some());
    for (config, hints) in CONFIGURATION.iter().flat_map(|config| sent.iter().map(move |hints| (config, hints))) {
        let Some(filter) = hints.check_limits().ok().and_then(|()| Filter::of(hints, config)) else { continue };
        // A segment is passed over, or taken whole, by its ranges alone.
        let of_segment = filter.judge_within(&Ranges::of(&config.schema, &*FILES, |_| {}));
        for file in &*FILES {
            let of_file = filter.judge(file);
            assert!(of_segment == Matches::SomeRows || of_segment == of_file, "{of_segment:?}, but {of_file:?}");
        }
    }
}

#[test]
fn the_seeds_and_findings_pass() {
    include_str!("../../../tests/fuzz/seeds/hints.txt").lines().for_each(hints);
}
