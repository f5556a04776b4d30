//! An expression as a function of DataFusion's.

use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use datafusion::arrow::datatypes::DataType as Arrow;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility};
use headgate_expression::Type;
use headgate_model::ApiError;

use crate::evaluate::Evaluator;
use crate::types::{arrow_of, without_void};

pub static ANY_ARGUMENTS: LazyLock<Signature> = LazyLock::new(|| Signature::user_defined(Volatility::Immutable));

/// The type in which the engine holds values. It cannot group or join by Arrow's type for nulls.
pub fn engine_type(data_type: &Type) -> Arrow {
    arrow_of(&without_void(data_type, &Type::Boolean))
}

/// Carries an error of ours through DataFusion.
pub fn carried(error: ApiError) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// A function whose arguments are the inputs of an expression.
#[derive(Debug)]
pub struct Evaluate(pub Evaluator);

impl PartialEq for Evaluate {
    fn eq(&self, other: &Self) -> bool {
        self.0.expression == other.0.expression
    }
}

impl Eq for Evaluate {}

impl Hash for Evaluate {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.expression.data_type.hash(state);
    }
}

impl ScalarUDFImpl for Evaluate {
    fn name(&self) -> &str {
        "evaluate"
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn coerce_types(&self, given: &[Arrow]) -> Result<Vec<Arrow>> {
        Ok(given.to_vec())
    }

    fn return_type(&self, _: &[Arrow]) -> Result<Arrow> {
        Ok(engine_type(&self.0.expression.data_type))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let inputs = call.args.iter().map(|own| own.to_array(call.number_rows)).collect::<Result<Vec<_>>>()?;
        self.0.on_inputs(&inputs, call.number_rows, call.return_type()).map(ColumnarValue::Array).map_err(carried)
    }
}
