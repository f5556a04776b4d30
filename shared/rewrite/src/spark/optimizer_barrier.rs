//! This module defines the function `exactly`, which keeps the optimizer from rewriting an expression. DataFusion would
//! turn `CAST(price AS INT) = 10` into `price = 10.00`, and it simplifies `IN` lists as if no value could be null.

use std::sync::LazyLock;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, exec_datafusion_err, plan_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, cast,
};

use crate::conform::canonical;

/// `Exactly` is a scalar function that returns its first argument in canonical form, and that the optimizer cannot look
/// through. If the first argument is a cast, a second argument is the value that is cast, for [`check_cast`].
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Exactly;

/// Wraps a value in a call of [`Exactly`].
pub fn exactly(value: Expr) -> Expr {
    ScalarUDF::from(Exactly).call(vec![value])
}

/// Makes a cast that the optimizer can neither move nor remove.
pub fn exact_cast(value: Expr, to: DataType) -> Expr {
    exactly(cast(value, to))
}

/// Refuses a cast between a time and a number. Spark counts seconds in such a cast, and Arrow the time's own unit.
pub fn check_cast(from: &DataType, to: &DataType) -> Result<()> {
    if (to.is_temporal() && from.is_numeric()) || (to.is_numeric() && from.is_temporal()) {
        return plan_err!(
            "a cast between a time and a number is not supported; compare with a TIMESTAMP or DATE literal"
        );
    }
    Ok(())
}

impl ScalarUDFImpl for Exactly {
    fn name(&self) -> &str {
        "exactly"
    }

    fn signature(&self) -> &Signature {
        static ANY: LazyLock<Signature> = LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));
        &ANY
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        match arguments {
            [to, from] => check_cast(from, to).map(|()| to.clone()),
            [own, ..] => Ok(own.clone()),
            [] => plan_err!("exactly takes an argument"),
        }
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        match call.args.into_iter().next().ok_or_else(|| exec_datafusion_err!("exactly takes an argument"))? {
            ColumnarValue::Array(values) => Ok(ColumnarValue::Array(canonical(&values)?)),
            ColumnarValue::Scalar(number) if number.data_type().is_floating() => {
                ScalarValue::try_from_array(&canonical(&number.to_array()?)?, 0).map(ColumnarValue::Scalar)
            }
            scalar => Ok(scalar),
        }
    }
}
