//! Row filters and masks compare values as Spark does, and take a recipient's properties as plain values.

use std::sync::Arc;

use datafusion::arrow::array::Float64Array;

use super::columns::{longs, strings};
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
