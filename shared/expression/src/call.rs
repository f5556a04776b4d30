//! A call of a function while it is analyzed: its arguments get their implicit casts, and then it is given a kernel.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::coercion::common_type;
use crate::error::{Analyzed, Failure, Outcome, unsupported};
use crate::expression::{Expression, Row};
use crate::types::Type;
use crate::value::Value;

/// The most bytes or elements that a function such as `repeat` makes of one row.
const LARGEST_RESULT: i64 = 1 << 26;

/// A scalar function's names, with spaces between them, and the way to analyze a call of it.
pub type Function = (&'static str, fn(Call) -> Analyzed<Expression>);

/// What a function takes at one position.
#[derive(Clone)]
pub enum Parameter {
    Exactly(Type),
    /// Any type that passes the test. An argument of another type is cast to the one that is given, if it can be.
    Like(fn(&Type) -> bool, Type),
    /// Any type that passes the test, and a bare null as the type that is given. The text says what passes.
    Only(fn(&Type) -> bool, Type, &'static str),
    AnyDecimal,
    AnyArray,
    AnyMap,
}

pub const BOOLEAN: Parameter = Parameter::Exactly(Type::Boolean);
pub const INT: Parameter = Parameter::Exactly(Type::Int);
pub const LONG: Parameter = Parameter::Exactly(Type::Long);
pub const DOUBLE: Parameter = Parameter::Exactly(Type::Double);
pub const TEXT: Parameter = Parameter::Exactly(Type::String);
pub const BINARY: Parameter = Parameter::Exactly(Type::Binary);
pub const DATE: Parameter = Parameter::Exactly(Type::Date);
pub const TIMESTAMP: Parameter = Parameter::Exactly(Type::Timestamp);
pub const ANY_TIMESTAMP: Parameter = Parameter::Like(Type::is_timestamp, Type::Timestamp);
pub const NUMBER: Parameter = Parameter::Like(Type::is_numeric, Type::Double);
pub const TEXT_OR_BINARY: Parameter = Parameter::Like(|own| *own == Type::Binary, Type::String);
pub const INTEGRAL: Parameter = Parameter::Only(Type::is_integral, Type::Int, "an integer");
/// Some functions take a string, and do not cast another type to one.
pub const ONLY_TEXT: Parameter = Parameter::Only(|own| *own == Type::String, Type::String, "string");
pub const ANY: Parameter = Parameter::Only(|_| true, Type::Null, "any value");
pub const ORDERABLE: Parameter = Parameter::Only(Type::is_orderable, Type::Null, "a value that can be ordered");
pub const ARRAY: Parameter = Parameter::AnyArray;
pub const MAP: Parameter = Parameter::AnyMap;

impl Parameter {
    /// The type that an argument is cast to, or a description of what it should have been.
    fn accept(&self, given: &Type) -> Result<Type, String> {
        match self {
            Self::Like(test, _) | Self::Only(test, ..) if test(given) => Ok(given.clone()),
            Self::Exactly(own) | Self::Like(_, own) if casts_implicitly(given, own) => Ok(own.clone()),
            Self::Exactly(own) | Self::Like(_, own) => Err(own.to_string()),
            Self::Only(_, own, _) if *given == Type::Null => Ok(own.clone()),
            Self::Only(_, _, description) => Err((*description).to_owned()),
            Self::AnyDecimal if matches!(given, Type::Null | Type::String) => Ok(Type::Decimal(38, 18)),
            Self::AnyDecimal => given.digits().map(|(all, after)| Type::Decimal(all, after)).ok_or("a number".into()),
            Self::AnyArray if *given == Type::Null => Ok(Type::array(Type::Null)),
            Self::AnyArray => matches!(given, Type::Array(_)).then(|| given.clone()).ok_or("an array".into()),
            Self::AnyMap if *given == Type::Null => Ok(Type::map(Type::Null, Type::Null)),
            Self::AnyMap => matches!(given, Type::Map(..)).then(|| given.clone()).ok_or("a map".into()),
        }
    }
}

fn casts_implicitly(from: &Type, to: &Type) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Type::Null, _) => true,
        (Type::String, _) => to.is_numeric() || to.is_datetime() || *to == Type::Binary,
        (_, Type::String) => from.is_atomic(),
        (Type::Array(from), Type::Array(to)) => casts_implicitly(from, to),
        _ => (from.is_numeric() && to.is_numeric()) || (from.is_datetime() && to.is_datetime()),
    }
}

/// The values of most calls' arguments fit on the stack.
type Values<'a> = SmallVec<[Cow<'a, Value>; 4]>;

/// The values of a call's arguments for one row. A position past the last has a null.
#[derive(Clone, Copy)]
pub struct Arguments<'a>(&'a [Cow<'a, Value>]);

impl<'a> Arguments<'a> {
    pub fn get(self, position: usize) -> &'a Value {
        self.0.get(position).map_or(&Value::Null, |own| own)
    }

    pub fn iter(self) -> impl Iterator<Item = &'a Value> {
        self.0.iter().map(|own| &**own)
    }

    pub fn integer(self, position: usize) -> i64 {
        self.get(position).integer()
    }

    pub fn real(self, position: usize) -> f64 {
        self.get(position).real()
    }

    pub fn text(self, position: usize) -> &'a str {
        self.get(position).text()
    }

    pub fn bytes(self, position: usize) -> &'a [u8] {
        self.get(position).bytes()
    }

    pub fn list(self, position: usize) -> &'a [Value] {
        self.get(position).list()
    }
}

/// A pattern or a format among the arguments, which is compiled once if it is a constant.
pub struct Compiled<T> {
    position: usize,
    constant: Option<Arc<T>>,
    compile: fn(&str) -> Analyzed<T>,
}

impl<T> Compiled<T> {
    pub fn constant(&self) -> Option<&T> {
        self.constant.as_deref()
    }

    pub fn get(&self, arguments: Arguments<'_>) -> Outcome<Arc<T>> {
        match &self.constant {
            Some(compiled) => Ok(Arc::clone(compiled)),
            None => (self.compile)(arguments.text(self.position)).map(Arc::new).map_err(Failure::Invalid),
        }
    }
}

/// A function's name and its analyzed arguments.
#[derive(Clone)]
pub struct Call {
    pub name: &'static str,
    pub arguments: Vec<Expression>,
}

impl Call {
    pub fn new(name: &'static str, arguments: impl Into<Vec<Expression>>) -> Self {
        Self { name, arguments: arguments.into() }
    }

    pub fn count(&self) -> usize {
        self.arguments.len()
    }

    pub fn type_at(&self, position: usize) -> Type {
        self.arguments.get(position).map_or(Type::Null, |own| own.data_type.clone())
    }

    pub fn types(&self) -> Vec<Type> {
        self.arguments.iter().map(|own| own.data_type.clone()).collect()
    }

    /// Words the refusal of arguments whose types do not go together.
    pub fn misfit(&self) -> String {
        let types = Vec::from_iter(self.arguments.iter().map(|own| own.data_type.to_string()));
        format!("{} cannot be applied to ({})", self.name, types.join(", "))
    }

    /// Takes the arguments apart, and refuses another number of them.
    pub fn split<const COUNT: usize>(self) -> Analyzed<[Expression; COUNT]> {
        let message = self.wrong_count();
        self.arguments.try_into().map_err(|_| message)
    }

    fn wrong_count(&self) -> String {
        format!("{} does not take {} arguments", self.name, self.count())
    }

    /// Casts each argument to its parameter.
    pub fn of(self, parameters: &[Parameter]) -> Analyzed<Self> {
        if parameters.len() != self.count() {
            return Err(self.wrong_count());
        }
        let name = self.name;
        let accept = |((argument, parameter), position): ((Expression, &Parameter), usize)| {
            let given = &argument.data_type;
            let to = parameter.accept(given);
            let to = to.map_err(|wanted| format!("argument {position} of {name} must be {wanted}, and is {given}"))?;
            argument.cast(&to)
        };
        Ok(Self::new(
            name,
            self.arguments.into_iter().zip(parameters).zip(1..).map(accept).collect::<Analyzed<Vec<_>>>()?,
        ))
    }

    /// Does the same as [`Self::of`] for a function whose last parameter repeats, or is left out.
    pub fn of_many(self, first: &[Parameter], rest: &Parameter) -> Analyzed<Self> {
        let parameters = first.iter().chain(std::iter::repeat(rest)).take(self.count().max(first.len()));
        let parameters = Vec::from_iter(parameters.cloned());
        self.of(&parameters)
    }

    /// Appends a default if the call ends just before this position.
    pub fn or_default(mut self, position: usize, default: impl Into<Value>) -> Self {
        if self.count() == position {
            let default = default.into();
            let data_type = match default {
                Value::Boolean(_) => Type::Boolean,
                Value::Integer(_) => Type::Int,
                Value::Binary(_) => Type::Binary,
                _ => Type::String,
            };
            self.arguments.push(Expression::literal(default, data_type));
        }
        self
    }

    pub fn cast_all(self, to: &Type) -> Analyzed<Self> {
        Ok(Self::new(self.name, self.arguments.into_iter().map(|own| own.cast(to)).collect::<Analyzed<Vec<_>>>()?))
    }

    pub fn cast_each(self, types: &[Type]) -> Analyzed<Self> {
        if types.len() != self.count() {
            return Err(self.wrong_count());
        }
        let arguments = self.arguments.into_iter().zip(types).map(|(own, to)| own.cast(to));
        Ok(Self::new(self.name, arguments.collect::<Analyzed<Vec<_>>>()?))
    }

    /// Casts all arguments to their common type.
    pub fn in_common_type(self) -> Analyzed<Self> {
        let common = common_type(&self.types()).map_err(|cause| format!("in {}, {cause}", self.name))?;
        self.cast_all(&common)
    }

    pub fn constant(&self, position: usize) -> Analyzed<Value> {
        let value = self.arguments.get(position).and_then(Expression::constant).cloned();
        value.ok_or_else(|| format!("argument {} of {} must be a constant", position + 1, self.name))
    }

    pub fn compiled<T>(&self, position: usize, compile: fn(&str) -> Analyzed<T>) -> Analyzed<Compiled<T>> {
        let constant = self.constant(position).ok().filter(|own| !own.is_null());
        Ok(Compiled { position, constant: constant.map(|own| compile(own.text()).map(Arc::new)).transpose()?, compile })
    }

    /// Refuses a constant integer on which the call would fail whatever the row is. `wanted` describes those that work.
    pub fn requiring(self, position: usize, works: impl Fn(i64) -> bool, wanted: &str) -> Analyzed<Self> {
        match self.constant(position) {
            Ok(Value::Integer(given)) if !works(given) => {
                Err(unsupported(format!("this argument {} of {}", position + 1, self.name), format!("write {wanted}")))
            }
            _ => Ok(self),
        }
    }

    /// Refuses the constant position 0, where positions count from 1.
    pub fn counting_from_one(self, position: usize) -> Analyzed<Self> {
        self.requiring(position, |own| own != 0, "1 for the first, or -1 for the last")
    }

    /// Finishes a call that cannot fail, and that is null if an argument is.
    pub fn gives<T: Into<Value>>(
        self,
        data_type: Type,
        kernel: impl Fn(Arguments<'_>) -> T + Send + Sync + 'static,
    ) -> Analyzed<Expression> {
        self.tries(data_type, move |arguments| Ok(kernel(arguments)))
    }

    /// Finishes a call that can fail, and that is null if an argument is.
    pub fn tries<T: Into<Value>>(
        self,
        data_type: Type,
        kernel: impl Fn(Arguments<'_>) -> Outcome<T> + Send + Sync + 'static,
    ) -> Analyzed<Expression> {
        self.lazily(data_type, move |arguments, row| {
            let mut values = Values::new();
            for argument in arguments {
                let value = argument.value(row)?;
                if value.is_null() {
                    return Ok(Value::Null);
                }
                values.push(value);
            }
            kernel(Arguments(&values)).map(Into::into)
        })
    }

    /// Does the same as [`Self::tries`] for a result of the first argument's type.
    pub fn like_first(
        self,
        kernel: impl Fn(Arguments<'_>) -> Outcome<Value> + Send + Sync + 'static,
    ) -> Analyzed<Expression> {
        let data_type = self.type_at(0);
        self.tries(data_type, kernel)
    }

    /// Finishes a call whose kernel is also given nulls.
    pub fn sees_nulls<T: Into<Value>>(
        self,
        data_type: Type,
        kernel: impl Fn(Arguments<'_>) -> Outcome<T> + Send + Sync + 'static,
    ) -> Analyzed<Expression> {
        self.lazily(data_type, move |arguments, row| {
            let mut values = Values::new();
            for argument in arguments {
                values.push(argument.value(row)?);
            }
            kernel(Arguments(&values)).map(Into::into)
        })
    }

    /// Finishes a call whose kernel evaluates the arguments that it needs.
    pub fn lazily(
        self,
        data_type: Type,
        kernel: impl Fn(&[Expression], Row<'_>) -> Outcome<Value> + Send + Sync + 'static,
    ) -> Analyzed<Expression> {
        Ok(Expression::operation(self.name, self.arguments, data_type, kernel))
    }
}

/// Evaluates the argument at a position, for a kernel that is lazy.
pub fn value_at<'a>(arguments: &'a [Expression], position: usize, row: Row<'a>) -> Outcome<Cow<'a, Value>> {
    arguments.get(position).map_or(Ok(Cow::Owned(Value::Null)), |argument| argument.value(row))
}

/// Checks how often something of a size is to be repeated. A negative count is none.
pub fn repetitions(count: i64, size: usize) -> Outcome<usize> {
    match count.saturating_mul(size.max(1) as i64) {
        ..=LARGEST_RESULT => Ok(count.max(0) as usize),
        _ => Err(Failure::invalid("a value would have more than 64 MiB")),
    }
}
