//! The predicate tree, and its evaluation in SQL's three-valued logic.

use super::bounds::Bounds;

/// Which rows of a file or a segment a predicate can hold for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matches {
    NoRow,
    SomeRows,
    EveryRow,
}

/// The greatest depth of a predicate. Deeper trees are cut off, not followed.
pub const DEEPEST: usize = 100;

/// A condition on a table's rows, parsed from a hint.
#[derive(Debug)]
pub enum Predicate {
    And(Vec<Self>),
    Or(Vec<Self>),
    Not(Box<Self>),
    IsNull(Operand),
    Compare(Operand, Comparison, Operand),
    /// A part of a hint that was not understood, with the reason. It can have any result.
    Skipped(String),
}

/// A column or a literal in a predicate.
#[derive(Debug)]
pub enum Operand {
    /// An index into the schema's columns.
    Column(usize),
    /// A long column that the client casts to 32 bits.
    NarrowedColumn(usize),
    Literal(Bounds),
}

/// A comparison operator.
#[derive(Clone, Copy, Debug)]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// The results that some row may give.
#[derive(Clone, Copy)]
struct Possible {
    yes: bool,
    no: bool,
    null: bool,
}

impl Possible {
    fn negated(self) -> Self {
        Self { yes: self.no, no: self.yes, null: self.null }
    }

    fn all(parts: impl Iterator<Item = Self>) -> Self {
        parts.fold(Self { yes: true, no: false, null: false }, |all, part| Self {
            yes: all.yes && part.yes,
            no: all.no || part.no,
            null: all.null || part.null,
        })
    }
}

type ColumnBounds<'a> = &'a dyn Fn(usize) -> Bounds;

impl Predicate {
    pub fn skipped(reason: impl Into<String>) -> Self {
        Self::Skipped(reason.into())
    }

    pub fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub fn first_skipped(&self) -> Option<&str> {
        match self {
            Self::And(parts) | Self::Or(parts) => parts.iter().find_map(Self::first_skipped),
            Self::Not(inner) => inner.first_skipped(),
            Self::IsNull(_) | Self::Compare(..) => None,
            Self::Skipped(reason) => Some(reason),
        }
    }

    pub fn matches(&self, columns: ColumnBounds<'_>) -> Matches {
        match self.possible(columns) {
            Possible { yes: false, .. } => Matches::NoRow,
            Possible { no: false, null: false, .. } => Matches::EveryRow,
            _ => Matches::SomeRows,
        }
    }

    fn possible(&self, columns: ColumnBounds<'_>) -> Possible {
        match self {
            Self::And(parts) => Possible::all(parts.iter().map(|part| part.possible(columns))),
            Self::Or(parts) => Possible::all(parts.iter().map(|part| part.possible(columns).negated())).negated(),
            Self::Not(inner) => inner.possible(columns).negated(),
            Self::IsNull(operand) => {
                let bounds = operand.bounds(columns);
                Possible { yes: bounds.may_be_null, no: bounds.may_have_value, null: false }
            }
            Self::Compare(left, comparison, right) => comparison.possible(left.bounds(columns), right.bounds(columns)),
            Self::Skipped(_) => Possible { yes: true, no: true, null: true },
        }
    }
}

impl Operand {
    fn bounds(&self, columns: ColumnBounds<'_>) -> Bounds {
        match self {
            Self::Column(index) => columns(*index),
            Self::NarrowedColumn(index) => {
                Some(columns(*index)).filter(Bounds::fits_32_bits).unwrap_or(Bounds::UNKNOWN)
            }
            Self::Literal(bounds) => bounds.clone(),
        }
    }
}

impl Comparison {
    fn possible(self, left: Bounds, right: Bounds) -> Possible {
        let null = left.may_be_null || right.may_be_null;
        if !(left.may_have_value && right.may_have_value) {
            return Possible { yes: false, no: false, null };
        }
        let (left, right) = left.on_one_clock(right);
        // To Spark, NaN equals itself and exceeds all else. To pandas, it fails every comparison.
        let less = left.may_be_below(&right) || right.may_be_nan;
        let greater = right.may_be_below(&left) || left.may_be_nan;
        let equal = left.may_equal(&right) || (left.may_be_nan && right.may_be_nan);
        let (yes, no) = match self {
            Self::Equal => (equal, less || greater),
            Self::Less => (less, equal || greater),
            Self::LessOrEqual => (less || equal, greater),
            Self::Greater => (greater, less || equal),
            Self::GreaterOrEqual => (greater || equal, less),
        };
        Possible { yes, no: no || left.may_be_nan || right.may_be_nan, null }
    }
}
