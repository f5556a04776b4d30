//! A struct's fields never change places on their way into a function or out of it.

use std::sync::Arc;

use datafusion::arrow::array::StructArray;

use super::columns::{longs, string_lists, strings};
use super::support::{TestTable, assert_refused};

const PERSON: &str = "STRUCT<name: STRING, ssn: STRING>";
const TURNED: &str = "STRUCT<ssn: STRING, name: STRING>";

fn table() -> TestTable {
    let person = StructArray::try_from(vec![("name", strings(&["Ann"])), ("ssn", strings(&["123-45"]))]).unwrap();
    TestTable::new("t", &[("id", longs([1])), ("person", Arc::new(person)), ("tags", string_lists(&[&["7"]]))])
}

#[test]
fn a_mask_with_fields_in_another_order_is_refused() {
    for (mask, words) in [
        (format!("(v {TURNED}) RETURN named_struct('name', v.name, 'ssn', '***')"), "declare it as struct<name:"),
        (format!("(v {PERSON}) RETURNS {TURNED} RETURN ('***', v.name)"), "declare it as struct<name:"),
        (format!("(v {PERSON}) RETURN named_struct('ssn', v.ssn, 'name', '***')"), "in the order of"),
        (format!("(v {PERSON}) RETURN struct(v.ssn, '***')"), "in the order of"),
    ] {
        assert_refused(table().with_mask(&mask, &["person"]), words, &mask);
    }
    for body in ["named_struct('NAME', v.name, 'ssn', '***')", "struct(v.name, '***')", "(upper(v.name), '***')"] {
        let masked = table().with_mask(&format!("(v {PERSON}) RETURN {body}"), &["person"]).unwrap();
        assert_eq!(masked.read().texts("person")[0].to_lowercase(), "{name: ann, ssn: ***}", "{body}");
    }
}

#[test]
fn a_parameter_has_its_columns_types_but_may_leave_fields_out() {
    for (parameter, column) in
        [(TURNED, "person"), ("STRUCT<x: INT>", "person"), ("ARRAY<INT>", "tags"), (PERSON, "id")]
    {
        let filtered = table().with_filter(&format!("(v {parameter}) RETURN v IS NOT NULL"), &[column]);
        assert_refused(filtered, "declare it as", parameter);
    }
    let filtered = table().with_filter("(v STRUCT<SSN: STRING>) RETURN v.ssn = '123-45'", &["person"]);
    assert_eq!(filtered.unwrap().read().ids(), [1]);
}
