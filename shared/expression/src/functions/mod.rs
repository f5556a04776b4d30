//! The scalar functions. Each family lists its own, and together they are the one list of what may be called.

mod arrays;
mod bits;
mod conditional;
mod dates;
mod encodings;
mod formatting;
mod hashes;
mod higher_order;
mod json;
mod list;
mod maps;
mod math;
mod patterns;
mod refused;
mod rounding;
mod searching;
mod strict_math;
mod strings;
mod time_fields;
mod timestamps;
mod urls;

pub use higher_order::Lambdas;
pub use list::{call, call_with_lambdas, check_name, scalar_function_names};
