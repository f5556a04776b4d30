//! An expression means what it means in Spark SQL, with the time zone at UTC.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType::{Date32, Decimal128, Float64, Int32};

use super::columns::{maps, parsed, string_lists, strings, structs, timestamps};
use super::support::{TestTable, declare_view};

/// Gives the name, SQL type and value of each column of the one row that the expressions read.
fn row() -> Vec<(&'static str, &'static str, ArrayRef)> {
    vec![
        ("s", "STRING", strings(&["Spark SQL"])),
        ("nothing", "STRING", strings(&["NULL"])),
        ("n", "INT", parsed(Int32, &["7"])),
        ("zero", "INT", parsed(Int32, &["0"])),
        ("x", "DOUBLE", parsed(Float64, &["2.5"])),
        ("price", "DECIMAL(5,2)", parsed(Decimal128(5, 2), &["10.25"])),
        ("d", "DATE", parsed(Date32, &["2009-07-30"])),
        ("t", "TIMESTAMP", timestamps(&["2009-07-30 12:58:59"])),
        ("tags", "ARRAY<STRING>", string_lists(&[&["a", "b", "c"]])),
        ("sizes", "MAP<STRING, INT>", maps("k", parsed(Int32, &["1"]))),
        ("home", "STRUCT<City: STRING>", structs("City", strings(&["Oslo"]))),
    ]
}

/// Each expression stands beside its result, as Spark casts that to text.
const CASES: &[(&str, &str)] = &[
    // Arrays, maps and structs.
    ("split('a@b', '@')[1]", "b"),
    ("split('oneAtwoBthreeC', '[ABC]')[2]", "three"),
    ("split('oneAtwoBthreeC', '[ABC]', 2)[1]", "twoBthreeC"),
    ("size(split('oneAtwoBthreeC', '[ABC]'))", "4"),
    (r"split('a.b', '\\.')[0]", "a"),
    ("split_part('11.12.13', '.', 3)", "13"),
    ("tags[0]", "a"),
    ("tags[n]", "NULL"),
    ("element_at(tags, 2)", "b"),
    ("element_at(tags, -1)", "c"),
    ("array_contains(tags, 'b')", "true"),
    ("array_size(array())", "0"),
    ("array_join(tags, '-')", "a-b-c"),
    ("sizes['k']", "1"),
    ("sizes['other']", "NULL"),
    ("home.city", "Oslo"),
    // Strings.
    ("concat(s, nothing)", "NULL"),
    ("concat('n', n)", "n7"),
    ("concat_ws('-', s, nothing, 'x')", "Spark SQL-x"),
    ("s || nothing", "NULL"),
    ("n || n", "77"),
    ("'at ' || t", "at 2009-07-30 12:58:59"),
    ("left(s, 3)", "Spa"),
    ("left(s, -1)", ""),
    ("right(s, 3)", "SQL"),
    ("substring(s, 5)", "k SQL"),
    ("substring(s, -3)", "SQL"),
    ("substring(s, 0, 2)", "Sp"),
    ("substring(s FROM 5 FOR 1)", "k"),
    ("substr(s, -3, 2)", "SQ"),
    ("substring_index('www.apache.org', '.', 2)", "www.apache"),
    ("length('Zürich ')", "7"),
    ("trim('  a ')", "a"),
    ("trim(BOTH 'SL' FROM 'SSparkSQLS')", "parkSQ"),
    ("lpad('hi', 5, '?')", "???hi"),
    ("rpad('hi', 1, '?')", "h"),
    ("instr(s, 'SQL')", "7"),
    ("locate('bar', 'foobarbar')", "4"),
    ("position('bar' IN 'foobarbar')", "4"),
    ("replace('ABCabc', 'abc', 'DEF')", "ABCDEF"),
    ("replace(s, '', 'x')", "Spark SQL"),
    ("translate('AaBbCc', 'abc', '123')", "A1B2C3"),
    ("repeat('123', 2)", "123123"),
    ("reverse(s)", "LQS krapS"),
    ("chr(65)", "A"),
    ("chr(321)", "A"),
    (r"regexp_replace('100-200', '(\\d+)', 'num')", "num-num"),
    ("regexp_replace('ab', '(a)', '$1x')", "axb"),
    (r"regexp_extract('100-200', '(\\d+)-(\\d+)', 1)", "100"),
    ("regexp_extract(s, '(z)')", ""),
    ("mask('AbCD123-@$#')", "XxXXnnn-@$#"),
    ("mask('AbCD123-@$#', 'Q', 'q', 'd', 'o')", "QqQQdddoooo"),
    ("mask('AbCD123-@$#', NULL, 'q', 'd', 'o')", "AqCDdddoooo"),
    ("md5('Spark')", "8cde774d6f7333752ed72cacddb05126"),
    ("sha1('Spark')", "85f5955f4b27a9a4c2aab6ffe5d7189fc298b92c"),
    ("sha2('Spark', 256)", "529bc3b07127ecb7e53a4dcf1991d9152c24537d919178022b2c42657f79a26b"),
    ("crc32('Spark')", "1557323817"),
    ("base64('Spark SQL')", "U3BhcmsgU1FM"),
    ("hex(17)", "11"),
    ("s LIKE '_park%'", "true"),
    ("s LIKE 'spark%'", "false"),
    ("s ILIKE 'spark%'", "true"),
    (r"'a_b' LIKE 'a\_b' AND 'axb' NOT LIKE 'a\_b'", "true"),
    ("s RLIKE 'k S'", "true"),
    (r"'it\'s'", "it's"),
    (r#""text""#, "text"),
    // Arithmetic.
    ("n / 2", "3.5"),
    ("n DIV 2", "3"),
    ("-n DIV 2", "-3"),
    ("-n % 3", "-1"),
    ("pmod(-n, 3)", "2"),
    ("n / zero", "NULL"),
    ("n % zero", "NULL"),
    ("n ^ 2", "5"),
    ("n & 2", "2"),
    ("0.1 + 0.2 = 0.3", "true"),
    ("price * 2", "20.50"),
    ("price > 10.245", "true"),
    ("price = '10.250'", "true"),
    ("round(x)", "3.0"),
    ("round(2.5) = 3", "true"),
    ("round(price, 1) = 10.3", "true"),
    ("round(1234, -2)", "1200"),
    ("floor(x)", "2"),
    ("ceil(x)", "3"),
    ("floor(-0.1)", "-1"),
    ("abs(-n)", "7"),
    ("pow(2, 3)", "8.0"),
    ("log(2, 8)", "3.0"),
    ("ln(zero)", "NULL"),
    ("log10(-n)", "NULL"),
    ("isnan(CAST(nothing AS DOUBLE))", "false"),
    ("sign(-n)", "-1.0"),
    ("greatest(n, NULL, 2)", "7"),
    // Casts.
    ("CAST(x AS INT)", "2"),
    ("CAST(10.75 AS INT)", "10"),
    ("CAST(' 12 ' AS INT)", "12"),
    ("TRY_CAST(s AS INT)", "NULL"),
    ("CAST(x AS DECIMAL)", "3"),
    // The optimizer must not move these casts to the other side of the comparison.
    ("CAST(price AS INT) = 10", "true"),
    ("CAST(price AS BIGINT) <> 10", "false"),
    ("CAST(price AS DECIMAL(5,0)) > 10", "false"),
    ("CAST(price AS INT) IN (7, 8, 9, 10, 11)", "true"),
    ("TRY_CAST(n * 100 AS TINYINT) > 1", "NULL"),
    ("CAST(t AS DATE) = '2009-07-30'", "true"),
    // Comparisons and nulls.
    ("n < '10'", "true"),
    ("'9' < '10'", "false"),
    ("n IN ('07', '8')", "true"),
    ("n == 7", "true"),
    ("n NOT IN (1, NULL)", "NULL"),
    ("n IN (7, 8) AND n NOT IN (1, NULL)", "NULL"),
    ("nothing NOT IN ('a', 'b') OR nothing NOT IN ('c', 'd')", "NULL"),
    ("nothing RLIKE '.*'", "NULL"),
    ("s RLIKE '^Spark_SQL'", "false"),
    ("startswith(s, 'Spark_')", "false"),
    ("nothing <=> NULL", "true"),
    ("nothing = nothing", "NULL"),
    ("nothing IS DISTINCT FROM s", "true"),
    ("!(n = 7)", "false"),
    ("if(nothing = 'a', 1, 2)", "2"),
    ("nvl(nothing, 'x')", "x"),
    ("nullif(n, 7)", "NULL"),
    ("CASE n WHEN '07' THEN 'seven' END", "seven"),
    // Dates and times.
    ("t", "2009-07-30 12:58:59"),
    ("year(d)", "2009"),
    ("year('2016-07-30')", "2016"),
    ("date_trunc('MONTH', d)", "2009-07-01 00:00:00"),
    ("dayofweek(d)", "5"),
    ("weekday(d)", "3"),
    ("extract(DOW FROM d)", "5"),
    ("weekofyear(DATE '2008-02-20')", "8"),
    ("hour(t)", "12"),
    ("date_add(d, 2)", "2009-08-01"),
    ("datediff(DATE '2009-07-31', d)", "1"),
    ("add_months(DATE '2016-08-31', 1)", "2016-09-30"),
    ("last_day(d)", "2009-07-31"),
    ("trunc(d, 'MM')", "2009-07-01"),
    ("date_trunc('HOUR', t)", "2009-07-30 12:00:00"),
    ("to_date(t)", "2009-07-30"),
    ("to_date('2009-07-30 04:17:52')", "2009-07-30"),
    ("d + INTERVAL 2 DAYS", "2009-08-01"),
    ("t > '2009-07-30 12:00:00'", "true"),
    ("t > d", "true"),
    ("d + INTERVAL 12 HOURS", "2009-07-30 12:00:00"),
    ("d - INTERVAL 1 HOUR", "2009-07-29 23:00:00"),
    ("d + make_interval(0, 0, 0, 0, 12)", "2009-07-30 12:00:00"),
    ("-n + -(-zero)", "-7"),
    ("d + INTERVAL 1 DAY", "2009-07-31"),
    // Places where DataFusion, left to itself, differs from Spark.
    ("(n = 7) IS DISTINCT FROM true AND n = 8", "false"),
    ("n IS NOT DISTINCT FROM 8 OR zero = 0", "true"),
    (r"concat('CORP\\', s) RLIKE '^CORP\\\\'", "true"),
    (r"concat(s, 'b') RLIKE '\\\\b$'", "false"),
    ("pow(-x, 0.5) <= 100", "false"),
    ("left(string(round(9.5)), 2)", "10"),
    ("lpad(s, zero - 1, '*')", ""),
    ("rpad(s, zero - 1)", ""),
    ("CASE WHEN n = 0 THEN 0 ELSE price END", "10.25"),
    ("CASE WHEN n = 0 THEN d ELSE t END > '2009-07-30 13:00:00'", "false"),
    ("nvl(t, TIMESTAMP '2000-01-01 00:00:00') >= '2009-07-30 13:00:00'", "false"),
    ("ifnull(9007199254740993, 0.5)", "9007199254740993.0"),
    ("coalesce(x / 3, 0.0) = x / 3", "true"),
    ("if(n = 7, x / 3, 0.0) = greatest(x / 3, 0.0)", "true"),
    ("coalesce(t, DATE '9999-12-31') < DATE '9999-12-31'", "true"),
    ("nvl(d, '2000-01-01') < '2009-08-01'", "true"),
    ("99999999.99 / CAST(0.5 AS DECIMAL(38,18)) > 1", "true"),
    ("price / 3", "3.416667"),
    ("-price / n", "-1.4642857142857"),
    ("price / (price - price)", "NULL"),
    ("1 / CAST(12345678.12 AS DECIMAL(38,18)) = 0.0000000810000058547", "true"),
    ("(1 + price / 100) * (1 + price / 100) * (1 + price / 100)", "1.340095640625000000"),
    ("CAST(price AS DECIMAL(38,18)) * CAST(99999999.99 AS DECIMAL(38,18))", "1024999999.897500"),
    ("nvl2(d, 1, 0)", "1"),
    ("nvl2(nothing, 0, price)", "10.25"),
    ("nvl('01', 0)", "01"),
    ("coalesce(n, 'none')", "7"),
    ("from_utc_timestamp('2021-01-03T23:30:00-05:00', 'Asia/Tokyo')", "2021-01-04 13:30:00"),
    ("TRY_CAST('2021-01-03 11:30:00 PM' AS TIMESTAMP_NTZ)", "NULL"),
    ("to_date('2021-01-03T23:30:00-05:00')", "2021-01-03"),
    ("'2021-01-03T23:30:00-05:00' > DATE '2021-01-03'", "false"),
    ("CAST('2021-01-03T23:30:00.5-05:00' AS TIMESTAMP_NTZ)", "2021-01-03 23:30:00.5"),
    ("CAST('2021-01-03T23:30:00-05:00' AS TIMESTAMP)", "2021-01-04 04:30:00"),
    ("CAST(t AS VARCHAR(20)) > '2009-07-30 13:00:00'", "false"),
    ("TRY_CAST(t AS STRING)", "2009-07-30 12:58:59"),
    ("concat('at ', t)", "at 2009-07-30 12:58:59"),
    ("left(t, 13)", "2009-07-30 12"),
    (r"regexp_replace('a+b$c', '\\p{Punct}', '')", "abc"),
    (r"regexp_replace('é1 a', '[\\P{Alnum}a]', '_')", "_1__"),
    ("overlay(s PLACING '***' FROM 2 FOR -1)", "S***k SQL"),
    ("overlay(s PLACING '***' FROM 2 FOR 0)", "S***park SQL"),
    ("1 / (-x * zero)", "NULL"),
    ("round(2 / 3.0 * 100, 2) = 66.67", "true"),
    ("n * 1.0 / 10000000 > 0", "true"),
];

fn table() -> TestTable {
    let mut columns = Vec::from_iter(row().into_iter().map(|(name, _, values)| (name, values)));
    columns.push(("result", strings(&[""])));
    TestTable::new("t", &columns)
}

fn expressions_as_text() -> impl Iterator<Item = String> {
    CASES.iter().map(|(expression, _)| format!("coalesce(CAST(({expression}) AS STRING), 'NULL')"))
}

#[track_caller]
fn assert_results(results: &[String]) {
    assert_eq!(results.len(), CASES.len());
    let mut differences = Vec::new();
    for ((expression, expected), result) in CASES.iter().zip(results) {
        if result != expected {
            differences.push(format!("{expression} gives {result:?}, and in Spark {expected:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn an_expression_in_a_mask_gives_sparks_result() {
    let mut columns = vec!["result"];
    let mut parameters = vec!["own STRING".to_owned()];
    for (name, sql_type, _) in row() {
        columns.push(name);
        parameters.push(format!("{name} {sql_type}"));
    }
    let expressions = Vec::from_iter(expressions_as_text()).join(", ");
    let definition = format!("({}) RETURN concat_ws('|', {expressions})", parameters.join(", "));
    let joined = table().with_mask(&definition, &columns).unwrap().read().texts("result").concat();
    assert_results(&Vec::from_iter(joined.split('|').map(str::to_owned)));
}

#[test]
fn an_expression_in_a_view_gives_sparks_result() {
    let columns = expressions_as_text().enumerate().map(|(number, expression)| format!("{expression} AS c{number}"));
    let query = format!("SELECT {} FROM {{t}}", Vec::from_iter(columns).join(", "));
    let output = declare_view(&query, &[&table()]).unwrap().read();
    assert_results(&Vec::from_iter((0..CASES.len()).flat_map(|number| output.texts(&format!("c{number}")))));
}
