//! Row filters and masks compare values as Spark does, and take a recipient's properties as plain values.

use std::sync::Arc;

use datafusion::arrow::array::Float64Array;
use datafusion::arrow::datatypes::DataType::Int32;

use super::columns::{longs, parsed, string_lists, strings};
use super::support::TestTable;

#[test]
fn a_nan_of_either_sign_is_above_every_number() {
    const CASES: &[(&str, &[i64])] = &[
        ("x < 5", &[1]),
        ("x >= 5", &[2, 3, 4]),
        ("greatest(-x, 0) < 5", &[1, 4]),
        ("greatest(pow(5 - x, 0.5), 0) < 5", &[1]),
    ];
    let numbers = Float64Array::from(vec![1.0, f64::NAN.copysign(-1.0), f64::NAN.copysign(1.0), 9.0]);
    let table = TestTable::new("t", &[("id", longs(1..=4)), ("x", Arc::new(numbers))]);
    for (condition, ids) in CASES {
        let filtered = table.with_filter(&format!("(x DOUBLE) RETURN {condition}"), &["x"]).expect(condition);
        assert_eq!(filtered.read().ids(), *ids, "{condition}");
    }
}

#[test]
fn groups_come_from_the_comma_separated_property() {
    let emails = ["anna@example.org", "bob@example.com", "NULL", "di@example.net"];
    let masked = ["xxxx@xxxxxxx.xxx", "xxx@xxxxxxx.xxx", "NULL", "xx@xxxxxxx.xxx"];
    let mask = "(e STRING) RETURN IF(is_account_group_member('full'), e, mask(e))";
    let people = TestTable::new("people", &[("id", longs(1..=4)), ("email", strings(&emails))]);
    let people = people.with_mask(mask, &["email"]).unwrap();

    assert_eq!(people.read().texts("email"), masked);
    for groups in ["", "fuller,ful", "Full", "full staff"] {
        assert_eq!(people.with_property("groups", groups).read().texts("email"), masked, "{groups}");
    }
    for groups in ["full", "staff, full ,"] {
        let output = people.with_property("groups", groups).read();
        assert_eq!(output.texts("email"), emails, "{groups}");
        assert!(output.is_from_own_files, "{groups}");
    }
}

#[test]
fn a_property_is_a_value_and_never_sql() {
    let values =
        ["x' OR '1'='1", "x'' OR ''1''=''1", r"x\' OR true --", "region", "%", "current_recipient('region')", "é"];
    let columns = [("id", longs(0..7)), ("region", strings(&values))];
    for partition_columns in [&[][..], &["region"]] {
        let table = TestTable::partitioned("t", &columns, partition_columns);
        let table = table.with_filter("(r STRING) RETURN r = current_recipient('region')", &["region"]).unwrap();
        for (id, value) in (0..).zip(values) {
            let ids = table.with_property("region", value).read().ids();
            assert_eq!(ids, [id], "{value}, partitioned by {partition_columns:?}");
        }
    }
}

#[test]
fn a_branch_that_a_recipient_never_takes_still_gives_its_type() {
    let table = TestTable::new("t", &[("id", longs([1])), ("note", strings(&["x"]))]).with_property("groups", "all");
    let mask = "(v STRING) RETURN CASE WHEN is_member('all') THEN 1 ELSE 2.5 END || v";
    assert_eq!(table.with_mask(mask, &["note"]).unwrap().read().texts("note"), ["1.0x"]);
}

#[test]
fn a_mask_computes_in_the_type_of_its_parameter() {
    let table = TestTable::new("t", &[("id", parsed(Int32, &["2000000000"]))]);
    assert_eq!(table.with_mask("(v BIGINT) RETURN v * 4 DIV 8", &["id"]).unwrap().read().ids(), [1_000_000_000]);
}

#[test]
fn a_lambdas_variable_hides_no_column_and_a_field_is_no_parameter() {
    let columns = [("id", longs([1, 2])), ("x", strings(&["a", "z"])), ("tags", string_lists(&[&["a"], &["b"]]))];
    let filter = "(v STRING, choices ARRAY<STRING>) RETURN exists(transform(choices, x -> struct(x, v)), x -> array(x)[0].x = x.v)";
    assert_eq!(TestTable::new("t", &columns).with_filter(filter, &["x", "tags"]).unwrap().read().ids(), [1]);
}

#[test]
fn escapes_are_read_as_in_spark() {
    let table = TestTable::new("t", &[("id", longs(1..=5)), ("v", strings(&["Zürich", "😀", "A", "af", "O'Brien"]))]);
    for (id, literal) in (1..).zip([r"'Z\u00fcrich'", r"'\U0001F600'", r"'\101'", r"'\a\f'", r"'O\'Brien'"]) {
        assert_eq!(table.with_filter(&format!("(v STRING) RETURN v = {literal}"), &["v"]).unwrap().read().ids(), [id]);
    }
}

#[test]
fn copies_that_are_made_together_fail_alone_and_stay_within_their_room() {
    let table = TestTable::new("t", &[("id", longs(1..=4))]);
    let table =
        table.with_filter("(n BIGINT) RETURN n * bigint(current_recipient('factor')) % 2 = 0", &["id"]).unwrap();
    let copies = |room| table.copy_for_each("factor", &["1", "9000000000000000000", "2"], room);
    assert_eq!(copies(u64::MAX), [Some(vec![2, 4]), None, Some(vec![1, 2, 3, 4])]);
    assert_eq!(copies(1), [Some(vec![2, 4]), None, None]);
}
