//! This module lists the functions that an expression may call. A function that DataFusion has under the same name with
//! another meaning is translated here, or left out.

use std::collections::HashSet;
use std::sync::LazyLock;

use headgate_sql::excerpt;

/// These functions mean the same in the session as in Spark.
const SAME_AS_SPARK: &str = "acos array_distinct array_join array_max array_min asin atan bit_and bit_length bit_or bit_xor \
    bool_and bool_or btrim cbrt coalesce contains corr cos count covar_pop covar_samp cume_dist degrees dense_rank \
    exp first_value flatten greatest grouping instr lag last_value lead least levenshtein \
    lower make_date map_keys map_values max md5 min named_struct nanvl nth_value ntile nullif \
    octet_length percent_rank pi radians rank repeat replace reverse row_number signum sin split_part \
    sqrt stddev stddev_pop stddev_samp substring_index sum tan translate upper var_pop var_samp \
    mask regexp_extract regexp_like regexp_replace split";

const NOT_DETERMINISTIC: &str = "any_value curdate current_catalog current_database current_date current_schema \
    current_time current_timestamp current_timezone current_user first input_file_name last localtimestamp \
    monotonically_increasing_id now rand randn random randstr session_user shuffle uniform user uuid";

/// Each entry has a function's name, its number of arguments, and the SQL that replaces a call. In that SQL, `_1`, `_2`
/// and so on stand for the arguments.
const TRANSLATED: &[(&str, usize, &str)] = &[
    ("left", 2, "left(_1, CASE WHEN _2 < 0 THEN 0 ELSE _2 END)"),
    ("right", 2, "right(_1, CASE WHEN _2 < 0 THEN 0 ELSE _2 END)"),
    ("lpad", 2, "lpad(_1, CASE WHEN _2 < 0 THEN 0 ELSE _2 END)"),
    ("lpad", 3, "lpad(_1, CASE WHEN _2 < 0 THEN 0 ELSE _2 END, _3)"),
    ("rpad", 2, "rpad(_1, CASE WHEN _2 < 0 THEN 0 ELSE _2 END)"),
    ("rpad", 3, "rpad(_1, CASE WHEN _2 < 0 THEN 0 ELSE _2 END, _3)"),
    ("nvl", 2, "coalesce(_1, _2)"),
    ("nvl2", 3, "CASE WHEN _1 IS NOT NULL THEN _2 ELSE _3 END"),
    ("ifnull", 2, "coalesce(_1, _2)"),
    ("ltrim", 1, "ltrim(_1)"),
    ("rtrim", 1, "rtrim(_1)"),
    ("lcase", 1, "lower(_1)"),
    ("ucase", 1, "upper(_1)"),
    ("startswith", 2, "starts_with(_1, _2)"),
    ("endswith", 2, "ends_with(_1, _2)"),
    ("locate", 2, "strpos(_2, _1)"),
    ("isnan", 1, "coalesce(isnan(_1), false)"),
    ("isnull", 1, "_1 IS NULL"),
    ("isnotnull", 1, "_1 IS NOT NULL"),
    // Adding zero gives a decimal one more digit, which rounding up may need.
    ("round", 1, "round(_1 + CAST(0 AS TINYINT))"),
    ("round", 2, "round(_1 + CAST(0 AS TINYINT), _2)"),
    ("chr", 1, "char(_1)"),
    ("sign", 1, "signum(CAST(_1 AS DOUBLE))"),
    ("ln", 1, "ln(CASE WHEN _1 > 0 THEN _1 END)"),
    ("log", 1, "ln(CASE WHEN _1 > 0 THEN _1 END)"),
    ("log", 2, "log(CASE WHEN _1 > 0 THEN _1 END, CASE WHEN _2 > 0 THEN _2 END)"),
    ("log2", 1, "log2(CASE WHEN _1 > 0 THEN _1 END)"),
    ("log10", 1, "log10(CASE WHEN _1 > 0 THEN _1 END)"),
    ("date_add", 2, "date_add(exactly(CAST(_1 AS DATE), _1), CAST(_2 AS INT))"),
    ("date_sub", 2, "date_sub(exactly(CAST(_1 AS DATE), _1), CAST(_2 AS INT))"),
    ("add_months", 2, "add_months(exactly(CAST(_1 AS DATE), _1), CAST(_2 AS INT))"),
    ("date_trunc", 2, "date_trunc(_1, exactly(CAST(_2 AS TIMESTAMP), _2))"),
    ("year", 1, "date_part('year', exactly(CAST(_1 AS DATE), _1))"),
    ("quarter", 1, "date_part('quarter', exactly(CAST(_1 AS DATE), _1))"),
    ("month", 1, "date_part('month', exactly(CAST(_1 AS DATE), _1))"),
    ("day", 1, "date_part('day', exactly(CAST(_1 AS DATE), _1))"),
    ("dayofmonth", 1, "date_part('day', exactly(CAST(_1 AS DATE), _1))"),
    ("dayofweek", 1, "date_part('dow', exactly(CAST(_1 AS DATE), _1))"),
    ("weekofyear", 1, "date_part('week', exactly(CAST(_1 AS DATE), _1))"),
    ("date", 1, "exactly(CAST(_1 AS DATE), _1)"),
    ("to_date", 1, "exactly(CAST(_1 AS DATE), _1)"),
    ("to_timestamp", 1, "exactly(CAST(_1 AS TIMESTAMP), _1)"),
    ("string", 1, "spark_string(_1)"),
    ("element_at", 2, "array_element(_1, _2)"),
    ("array_size", 1, "array_length(_1)"),
    ("count_if", 1, "count(CASE WHEN _1 THEN 1 END)"),
    ("variance", 1, "var_samp(_1)"),
    ("median", 1, "median(CAST(_1 AS DOUBLE))"),
];

/// These are the names and aliases of the functions in the crate `datafusion_spark`.
static IN_DATAFUSION_SPARK: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let names = |name: &str, aliases: &[String]| [&[name.to_owned()], aliases].concat();
    let scalars = datafusion_spark::all_default_scalar_functions();
    let aggregates = datafusion_spark::all_default_aggregate_functions();
    let scalar_names = scalars.iter().flat_map(|function| names(function.name(), function.aliases()));
    let aggregate_names = aggregates.iter().flat_map(|function| names(function.name(), function.aliases()));
    scalar_names.chain(aggregate_names).collect()
});

/// Returns the SQL that replaces a call, or `None` if the call can stay. Refuses a function that is not supported.
pub fn look_up(name: &str, arguments: usize) -> Result<Option<&'static str>, String> {
    let is_in = |names: &str| names.split_whitespace().any(|own| own == name);
    if is_in(NOT_DETERMINISTIC) {
        return Err(format!("{name} is not deterministic: a policy or view must give the same rows every time"));
    }
    if matches!(name, "first_value" | "last_value") && arguments != 1 {
        return Err(format!("{name} takes one argument here; write IGNORE NULLS after it"));
    }
    match TRANSLATED.iter().find(|(own, count, _)| (*own, *count) == (name, arguments)) {
        Some((_, _, text)) => Ok(Some(text)),
        None if is_in(SAME_AS_SPARK) || IN_DATAFUSION_SPARK.contains(name) => Ok(None),
        None if name.contains('.') => {
            Err(format!("{name} cannot be called here: only a row filter or a mask calls a registered function"))
        }
        None => Err(format!(
            "there is no function {} with {arguments} arguments that has Spark's meaning here",
            excerpt(name)
        )),
    }
}
