//! Functions that providers know from Spark or Databricks and that cannot be called, each with the reason.

use headgate_sql::excerpt;

use crate::error::{Analyzed, unsupported};

const NOT_DETERMINISTIC: &str = "any_value curdate current_catalog current_database current_date current_schema \
    current_time current_timestamp current_timezone current_user first input_file_name last localtimestamp \
    monotonically_increasing_id now rand randn random randstr session_user shuffle uniform user uuid";

const INSTEAD: [(&str, &str); 17] = [
    ("monthname", "date_format(d, 'MMM')"),
    ("dayname", "date_format(d, 'E')"),
    ("json_tuple from_json", "get_json_object(json, '$.key') for each value"),
    ("is_valid_utf8", "encode(decode(b, 'UTF-8'), 'UTF-8') = b"),
    ("make_valid_utf8", "decode(b, 'UTF-8')"),
    ("quote", r"concat('\'', replace(s, '\'', '\\\''), '\'')"),
    ("time_trunc", "date_trunc"),
    ("try_parse_url", "parse_url, which gives null for a malformed URL"),
    ("try_url_decode", "url_decode inside a CASE that tests the text"),
    ("spark_cast", "CAST"),
    ("iff", "if"),
    ("try_mod", "%, which gives null for a divisor of 0"),
    ("approx_count_distinct", "count(DISTINCT x)"),
    ("approx_percentile percentile_approx", "percentile"),
    ("string_agg listagg", "array_join(sort_array(collect_list(x)), ',')"),
    ("explode posexplode inline", "transform, filter or aggregate on the array"),
    ("aes_encrypt aes_decrypt", "sha2(concat(secret, x), 256) for a pseudonym"),
];

pub fn check(name: &str) -> Analyzed<()> {
    let is_in = |names: &str| names.split_whitespace().any(|own| own == name);
    if is_in(NOT_DETERMINISTIC) {
        return Err(format!("{name} is not deterministic: a policy or view must give the same rows every time"));
    }
    if name.contains('.') {
        return Err(format!("{} cannot be called here; write its body in its place", excerpt(name)));
    }
    match INSTEAD.iter().find(|(names, _)| is_in(names)) {
        Some((_, instead)) => Err(unsupported(name, format!("write {instead}"))),
        None => Ok(()),
    }
}
