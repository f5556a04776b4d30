//! Spark's data types.

use std::fmt;
use std::sync::Arc;

use headgate_sql::{excerpt, parse, type_text};
use sqlparser::ast::{ArrayElemTypeDef, DataType, ExactNumberInfo, TimezoneInfo};
use sqlparser::parser::Parser;

use crate::error::{Analyzed, unsupported};

/// The most digits that a decimal has.
pub const MOST_DIGITS: u8 = 38;

/// A field of an interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

/// The type of a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The type of a bare `NULL`.
    Null,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    /// A decimal, with its precision and scale.
    Decimal(u8, u8),
    String,
    Binary,
    Date,
    Timestamp,
    TimestampNtz,
    /// An interval of months, with its first and last field.
    YearMonth(Unit, Unit),
    /// An interval of microseconds, with its first and last field.
    DayTime(Unit, Unit),
    /// An interval of months, days and microseconds, as `make_interval` gives it.
    Calendar,
    Array(Arc<Self>),
    Map(Arc<Self>, Arc<Self>),
    Struct(Arc<[(String, Self)]>),
    /// Delta's variant, which Spark 3.5 lacks. It can only be passed on.
    Variant,
}

impl Unit {
    /// The unit's length in months for a year or month, and otherwise in microseconds.
    pub(crate) fn length(self) -> i64 {
        match self {
            Self::Year => 12,
            Self::Month => 1,
            Self::Day => 86_400_000_000,
            Self::Hour => 3_600_000_000,
            Self::Minute => 60_000_000,
            Self::Second => 1_000_000,
        }
    }
}

impl Type {
    pub fn array(element: Self) -> Self {
        Self::Array(Arc::new(element))
    }

    pub fn map(key: Self, value: Self) -> Self {
        Self::Map(Arc::new(key), Arc::new(value))
    }

    /// A struct whose fields are named by their positions.
    pub fn tuple(fields: impl IntoIterator<Item = Self>) -> Self {
        Self::Struct(fields.into_iter().zip(1..).map(|(own, position)| (format!("col{position}"), own)).collect())
    }

    /// Parses the name of a type, such as `ARRAY<INT>`.
    pub fn parse(text: &str) -> Analyzed<Self> {
        Self::of_sql(&parse(text, Parser::parse_data_type)?)
    }

    pub fn of_sql(written: &DataType) -> Analyzed<Self> {
        let unknown = || unsupported(format!("the type {}", excerpt(type_text(written))), "use one of Delta's types");
        Ok(match written {
            DataType::Boolean => Self::Boolean,
            DataType::TinyInt(None) => Self::Byte,
            DataType::SmallInt(None) => Self::Short,
            DataType::Int(None) | DataType::Integer(None) => Self::Int,
            DataType::BigInt(None) => Self::Long,
            DataType::Float(ExactNumberInfo::None) | DataType::Real => Self::Float,
            DataType::Double(ExactNumberInfo::None) => Self::Double,
            DataType::Decimal(digits) | DataType::Dec(digits) | DataType::Numeric(digits) => {
                let (precision, scale) = match *digits {
                    ExactNumberInfo::None => (10, 0),
                    ExactNumberInfo::Precision(precision) => (precision, 0),
                    ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
                };
                match (u8::try_from(precision), u8::try_from(scale)) {
                    (Ok(precision @ 1..=MOST_DIGITS), Ok(scale)) if scale <= precision => {
                        Self::Decimal(precision, scale)
                    }
                    _ => return Err(format!("{written} needs a precision of 1 to 38, and a scale within it")),
                }
            }
            // A cast neither pads nor cuts text.
            DataType::String(None)
            | DataType::Varchar(Some(_))
            | DataType::Char(Some(_))
            | DataType::Character(Some(_)) => Self::String,
            DataType::Binary(None) => Self::Binary,
            DataType::Date => Self::Date,
            DataType::Timestamp(None, TimezoneInfo::None) => Self::Timestamp,
            DataType::TimestampNtz(None) => Self::TimestampNtz,
            DataType::Array(ArrayElemTypeDef::AngleBracket(element)) => Self::array(Self::of_sql(element)?),
            DataType::Map(key, value) => Self::map(Self::of_sql(key)?, Self::of_sql(value)?),
            DataType::Struct(fields, _) => {
                let fields = fields.iter().map(|field| {
                    Ok((field.field_name.clone().ok_or_else(unknown)?.value, Self::of_sql(&field.field_type)?))
                });
                Self::Struct(fields.collect::<Analyzed<_>>()?)
            }
            DataType::Custom(name, modifiers) if modifiers.is_empty() => {
                match name.to_string().to_lowercase().as_str() {
                    "byte" => Self::Byte,
                    "short" => Self::Short,
                    "long" => Self::Long,
                    "timestamp_ltz" => Self::Timestamp,
                    "void" => Self::Null,
                    "variant" => Self::Variant,
                    _ => return Err(unknown()),
                }
            }
            _ => return Err(unknown()),
        })
    }

    pub fn is_integral(&self) -> bool {
        self.bits().is_some()
    }

    /// The width of an integer type.
    pub fn bits(&self) -> Option<u32> {
        match self {
            Self::Byte => Some(8),
            Self::Short => Some(16),
            Self::Int => Some(32),
            Self::Long => Some(64),
            _ => None,
        }
    }

    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub fn is_decimal(&self) -> bool {
        matches!(self, Self::Decimal(..))
    }

    pub fn is_numeric(&self) -> bool {
        self.is_integral() || self.is_floating() || self.is_decimal()
    }

    pub fn is_timestamp(&self) -> bool {
        matches!(self, Self::Timestamp | Self::TimestampNtz)
    }

    pub fn is_datetime(&self) -> bool {
        self.is_timestamp() || *self == Self::Date
    }

    /// Whether this is one of the standard's intervals, and so not [`Self::Calendar`].
    pub fn is_interval(&self) -> bool {
        matches!(self, Self::YearMonth(..) | Self::DayTime(..))
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Struct(_))
    }

    pub fn is_atomic(&self) -> bool {
        !self.is_nested() && !matches!(self, Self::Null | Self::Calendar | Self::Variant)
    }

    pub fn is_orderable(&self) -> bool {
        !self.contains(&|own| matches!(own, Self::Map(..) | Self::Calendar | Self::Variant))
    }

    /// Whether this type, or one inside it, passes the test.
    pub fn contains(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.members().into_iter().any(|member| member.contains(test))
    }

    /// The types of an array's element, of a map's key and value, or of a struct's fields.
    pub fn members(&self) -> Vec<&Self> {
        match self {
            Self::Array(element) => vec![element],
            Self::Map(key, value) => vec![key, value],
            Self::Struct(fields) => fields.iter().map(|(_, own)| own).collect(),
            _ => Vec::new(),
        }
    }

    /// One of the [`Self::members`], or the type of null if there is none at that position.
    pub fn member(&self, position: usize) -> Self {
        self.members().get(position).map_or(Self::Null, |own| Self::clone(own))
    }

    pub fn scale(&self) -> u8 {
        if let Self::Decimal(_, scale) = self { *scale } else { 0 }
    }

    /// The precision and scale of the decimal that Spark makes of a number of this type.
    pub(crate) fn digits(&self) -> Option<(u8, u8)> {
        Some(match self {
            Self::Byte => (3, 0),
            Self::Short => (5, 0),
            Self::Int => (10, 0),
            Self::Long => (20, 0),
            Self::Float => (14, 7),
            Self::Double => (30, 15),
            Self::Decimal(precision, scale) => (*precision, *scale),
            _ => return None,
        })
    }

    /// A decimal type that is cut to the most digits, at the cost of those before the point.
    pub(crate) fn bounded_decimal(precision: u8, scale: u8) -> Self {
        Self::Decimal(precision.min(MOST_DIGITS), scale.min(MOST_DIGITS))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lower = |own: &dyn fmt::Debug| format!("{own:?}").to_lowercase();
        match self {
            Self::Null => out.write_str("void"),
            Self::Byte => out.write_str("tinyint"),
            Self::Short => out.write_str("smallint"),
            Self::Long => out.write_str("bigint"),
            Self::TimestampNtz => out.write_str("timestamp_ntz"),
            Self::Calendar => out.write_str("interval"),
            Self::Decimal(precision, scale) => write!(out, "decimal({precision},{scale})"),
            Self::YearMonth(first, last) | Self::DayTime(first, last) if first == last => {
                write!(out, "interval {}", lower(first))
            }
            Self::YearMonth(first, last) | Self::DayTime(first, last) => {
                write!(out, "interval {} to {}", lower(first), lower(last))
            }
            Self::Array(element) => write!(out, "array<{element}>"),
            Self::Map(key, value) => write!(out, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let fields = Vec::from_iter(fields.iter().map(|(name, own)| format!("{name}:{own}")));
                write!(out, "struct<{}>", fields.join(","))
            }
            plain => out.write_str(&lower(plain)),
        }
    }
}
