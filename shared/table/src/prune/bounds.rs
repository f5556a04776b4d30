//! The bounds of a set of values, which may be too wide but are never too narrow.

use std::cmp::Ordering;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The largest offset of any time zone from UTC.
const WIDEST_ZONE_MICROS: i128 = 14 * 3600 * 1_000_000;

/// A value in a form that can be ordered. Only values of one variant are ever compared.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Scalar {
    /// Integers, booleans, days, microseconds, and decimals at their column's scale.
    Whole(i128),
    Float(f64),
    Text(#[serde(serialize_with = "write_bytes", deserialize_with = "read_bytes")] TextBytes),
}

/// The bytes of a text. Most bounds are short, and a large table has millions, so those take no allocation.
pub type TextBytes = smallvec::SmallVec<[u8; 16]>;

fn write_bytes<S: Serializer>(bytes: &TextBytes, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_bytes(bytes)
}

fn read_bytes<'de, D: Deserializer<'de>>(input: D) -> Result<TextBytes, D::Error> {
    Vec::deserialize(input).map(TextBytes::from_vec)
}

/// The range in which a set of values lies, and whether the set may hold nulls or NaN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    /// The lower bound. Both bounds are inclusive, and `None` means unbounded.
    pub min: Option<Scalar>,
    pub max: Option<Scalar>,
    pub may_be_null: bool,
    pub may_have_value: bool,
    /// Whether a value may be NaN, which lies outside the bounds because statistics leave it out.
    pub may_be_nan: bool,
    /// Whether the values are times without a zone, which the reader takes to be in its own.
    pub wall_clock: bool,
}

impl Bounds {
    pub const UNKNOWN: Self =
        Self { min: None, max: None, may_be_null: true, may_have_value: true, may_be_nan: true, wall_clock: false };
    pub const NULL: Self =
        Self { min: None, max: None, may_be_null: true, may_have_value: false, may_be_nan: false, wall_clock: false };
    pub const NO_ROWS: Self =
        Self { min: None, max: None, may_be_null: false, may_have_value: false, may_be_nan: false, wall_clock: false };

    pub fn between(min: Scalar, max: Scalar) -> Self {
        Self { min: Some(min), max: Some(max), may_have_value: true, ..Self::NO_ROWS }
    }

    pub fn exactly(value: Scalar) -> Self {
        Self::between(value.clone(), value)
    }

    pub fn widened(mut self, by: i128) -> Self {
        for (bound, step) in [(&mut self.min, -by), (&mut self.max, by)] {
            if let Some(Scalar::Whole(value)) = bound {
                *value = value.saturating_add(step);
            }
        }
        self
    }

    /// Makes two sets of times comparable, where only one has a zone.
    pub fn on_one_clock(self, other: Self) -> (Self, Self) {
        let in_any_zone = |bounds: Self| Self { wall_clock: false, ..bounds.widened(WIDEST_ZONE_MICROS) };
        match (self.wall_clock, other.wall_clock) {
            (true, false) => (in_any_zone(self), other),
            (false, true) => (self, in_any_zone(other)),
            _ => (self, other),
        }
    }

    pub fn include(&mut self, other: Self) {
        let may_be_null = self.may_be_null || other.may_be_null;
        if !self.may_have_value {
            *self = other;
        } else if other.may_have_value && self.wall_clock == other.wall_clock {
            extend(&mut self.min, other.min, Ordering::Less);
            extend(&mut self.max, other.max, Ordering::Greater);
            self.may_be_nan |= other.may_be_nan;
        } else if other.may_have_value {
            let (own, other) = std::mem::replace(self, Self::UNKNOWN).on_one_clock(other);
            *self = own;
            self.include(other);
        }
        self.may_be_null = may_be_null;
    }

    pub fn fits_32_bits(&self) -> bool {
        let fits =
            |bound: &Option<Scalar>| matches!(bound, Some(Scalar::Whole(value)) if i32::try_from(*value).is_ok());
        !self.may_have_value || (fits(&self.min) && fits(&self.max))
    }

    /// Whether one of these values can be less than one of `other`'s.
    pub fn may_be_below(&self, other: &Self) -> bool {
        self.min.as_ref().zip(other.max.as_ref()).is_none_or(|(min, max)| min < max)
    }

    pub fn may_equal(&self, other: &Self) -> bool {
        let extends_to =
            |low: &Self, high: &Self| low.max.as_ref().zip(high.min.as_ref()).is_none_or(|(max, min)| max >= min);
        extends_to(self, other) && extends_to(other, self)
    }
}

/// Moves a bound out to another that lies on this side of it.
fn extend(bound: &mut Option<Scalar>, other: Option<Scalar>, side: Ordering) {
    if bound.as_ref().is_some_and(|own| other.as_ref().is_none_or(|other| other.partial_cmp(own) == Some(side))) {
        *bound = other;
    }
}
