//! A single value, and Spark's order of values.

use std::cmp::Ordering;

use compact_str::CompactString;

/// A value, which means something only beside its type.
#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Boolean(bool),
    /// An integer, a date in days since 1970, a timestamp in microseconds, or an interval in months or microseconds.
    Integer(i64),
    /// A double, or a float at its exact value.
    Real(f64),
    /// The digits of a decimal, without its point.
    Decimal(i128),
    Text(CompactString),
    Binary(Vec<u8>),
    /// An array's elements, a struct's fields, a map's entries as pairs, or the three parts of a calendar interval.
    List(Vec<Self>),
}

/// Each reader gives its type's zero for a value of another variant, which a typed expression never has.
impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Boolean(true))
    }

    pub fn integer(&self) -> i64 {
        if let Self::Integer(own) = self { *own } else { 0 }
    }

    pub fn real(&self) -> f64 {
        if let Self::Real(own) = self { *own } else { 0.0 }
    }

    /// The digits of a decimal or an integer.
    pub fn unscaled(&self) -> i128 {
        if let Self::Decimal(own) = self { *own } else { self.integer().into() }
    }

    pub fn text(&self) -> &str {
        if let Self::Text(own) = self { own } else { "" }
    }

    /// The bytes of a binary or a string.
    pub fn bytes(&self) -> &[u8] {
        if let Self::Binary(own) = self { own } else { self.text().as_bytes() }
    }

    pub fn list(&self) -> &[Self] {
        if let Self::List(own) = self { own } else { &[] }
    }

    pub fn into_list(self) -> Vec<Self> {
        if let Self::List(own) = self { own } else { Vec::new() }
    }

    /// A list's member, or null if it has none at that position.
    pub fn at(&self, position: usize) -> &Self {
        self.list().get(position).unwrap_or(&Self::Null)
    }

    pub fn pair(one: impl Into<Self>, other: impl Into<Self>) -> Self {
        Self::List(vec![one.into(), other.into()])
    }

    /// Orders two values of one type. Null is the least value, NaN is the greatest number, and the two zeros are equal.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Boolean(one), Self::Boolean(other)) => one.cmp(other),
            (Self::Integer(one), Self::Integer(other)) => one.cmp(other),
            (Self::Decimal(one), Self::Decimal(other)) => one.cmp(other),
            (Self::Real(one), Self::Real(other)) => {
                one.partial_cmp(other).unwrap_or_else(|| one.is_nan().cmp(&other.is_nan()))
            }
            (Self::List(one), Self::List(other)) => {
                let mut members = one.iter().zip(other).map(|(one, other)| one.compare(other));
                members.find(|order| order.is_ne()).unwrap_or_else(|| one.len().cmp(&other.len()))
            }
            (Self::Null, _) | (_, Self::Null) => other.is_null().cmp(&self.is_null()),
            _ => self.bytes().cmp(other.bytes()),
        }
    }

    pub fn equals(&self, other: &Self) -> bool {
        self.compare(other).is_eq()
    }

    /// Orders values as [`Self::compare`] does, but tells a bare -0.0 from 0.0, as Spark's hash sets do.
    pub(crate) fn compare_exactly(&self, other: &Self) -> Ordering {
        let is_negative_zero = |own: &Self| own.real() == 0.0 && own.real().is_sign_negative();
        self.compare(other).then_with(|| is_negative_zero(other).cmp(&is_negative_zero(self)))
    }

    /// The one value that stands for all that are equal to this one, so that equal keys have equal bits.
    pub fn normalized(&self) -> Self {
        match self {
            Self::Real(own) if own.is_nan() => Self::Real(f64::NAN),
            Self::Real(own) => Self::Real(own + 0.0),
            Self::List(members) => Self::List(members.iter().map(Self::normalized).collect()),
            other => other.clone(),
        }
    }

    /// Estimates the bytes that the value takes in memory, judging a list by its last member.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.bytes().len() + self.list().last().map_or(0, Self::size) * self.list().len()
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.compare_exactly(other).is_eq()
    }
}

/// A value as a member of a set.
#[derive(PartialEq)]
pub(crate) struct Exact<'a>(pub &'a Value);

impl Eq for Exact<'_> {}

impl Ord for Exact<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.compare_exactly(other.0)
    }
}

impl PartialOrd for Exact<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {
        $(impl From<$source> for Value {
            fn from(own: $source) -> Self {
                Self::$variant(own.into())
            }
        })*
    };
}

value_from!(bool => Boolean, i32 => Integer, i64 => Integer, f32 => Real, f64 => Real, i128 => Decimal);
value_from!(String => Text, &str => Text, Vec<u8> => Binary, Vec<Value> => List);

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Integer(count as i64)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(own: Option<T>) -> Self {
        own.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(members: I) -> Self {
        Self::List(members.into_iter().map(Into::into).collect())
    }
}
