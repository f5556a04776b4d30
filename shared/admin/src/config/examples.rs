//! An example configuration that tests vary.

/// A file with functions, a row filter, a mask, a view and a restricted table.
pub const WITH_POLICIES: &str = r#"
functions:
- name: lake.security.hide
  parameters: [e STRING, n BIGINT]
  body: |-
    CASE
      WHEN is_member('Zürich; all') THEN e -- a comment; 'with a quote
      ELSE concat(left(e, 1), '\'', n) END
- name: lake.security.own
  parameters: [r STRING]
  returns: BOOLEAN
  body: r = current_recipient('region')
tables:
- name: lake.sales.people
  location: s3://lake/people
  rowFilter: {function: lake.security.own, columns: [region]}
  masks:
  - {column: e-mail, function: lake.security.hide, using: [id]}
views:
- name: lake.sales.totals
  query: |-
    SELECT count(*) AS n
      FROM lake.sales.people
shares:
- name: s
  tables:
  - table: lake.sales.people
    compatibleCopies: true
    columns: [id, e-mail]
    partitions: ["year >= 2025, year < 2030", year = 1999]
  - table: lake.sales.totals
recipients:
- name: acme
  properties: {region: eu}
  shares: [s]
"#;

/// Returns [`WITH_POLICIES`] with its only occurrence of `old` replaced.
pub fn edited(old: &str, new: &str) -> String {
    assert_eq!(WITH_POLICIES.matches(old).count(), 1, "{old}");
    WITH_POLICIES.replace(old, new)
}
