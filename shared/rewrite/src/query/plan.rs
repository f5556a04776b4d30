//! The relational operators that a view is made of.

use std::collections::BTreeSet;

use headgate_expression::aggregates::Reducer;
use headgate_expression::{Expression, Type, Value};

/// The number of a column, which is unique in its view. An expression's inputs are such numbers.
pub type Id = usize;

/// An operator with its inputs.
#[derive(Clone)]
pub enum Plan {
    /// One row without columns.
    OneRow,
    /// The distinct values of the outer query's columns that a subquery uses. It is replaced once they are known.
    OuterValues,
    Scan(Scan),
    /// Adds computed columns.
    Extend(Box<Self>, Vec<(Id, Expression)>),
    Filter(Box<Self>, Expression),
    /// Every combination of rows. Pushing conditions down turns it into joins.
    Product(Vec<Self>),
    Join(Box<Join>),
    /// Groups by keys, and merges the states of each group's rows.
    Aggregate {
        input: Box<Self>,
        keys: Vec<(Id, Expression)>,
        states: Vec<(Id, Reducer, Expression)>,
    },
    Window(Box<Self>, Box<Window>),
    /// The rows of all branches, each of which has these columns.
    Union(Vec<Self>, Vec<Id>),
    Sort(Box<Self>, Vec<SortKey>),
    Limit {
        input: Box<Self>,
        skip: usize,
        take: Option<usize>,
    },
}

/// A reading of one of the view's sources.
#[derive(Clone)]
pub struct Scan {
    /// The source's position among the view's.
    pub source: usize,
    /// The id and the name of each column.
    pub columns: Vec<(Id, String)>,
    /// Conditions that every row meets that matters to the view.
    pub conditions: Vec<Expression>,
}

/// Which rows a join keeps. A right join is a left join with its sides exchanged.
#[derive(Clone, Copy, PartialEq)]
pub enum JoinKind {
    Inner,
    Left,
    Full,
    Semi,
    Anti,
}

/// A join of two inputs.
#[derive(Clone)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Plan,
    pub right: Plan,
    pub condition: Option<Expression>,
    /// Pairs of a left and a right value that must be equal for two rows to match.
    pub keys: Vec<[Expression; 2]>,
    /// Whether a null key finds a null. The condition, or a filter above, then decides whether that counts.
    pub nulls_match: bool,
}

/// A value to sort by.
#[derive(Clone)]
pub struct SortKey {
    pub value: Expression,
    pub is_ascending: bool,
    pub nulls_first: bool,
}

/// A column that is computed from the rows around each row.
#[derive(Clone)]
pub struct Window {
    pub id: Id,
    pub function: WindowFunction,
    pub argument: Option<Expression>,
    pub partition: Vec<Expression>,
    pub order: Vec<SortKey>,
    pub frame: Frame,
}

/// What a window computes. The functions that pick a row's value pass over rows whose argument is null.
#[derive(Clone, Copy)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumulativeDistribution,
    Tile(i64),
    /// The value this many rows before, or after if the number is negative.
    Lag(i64),
    Nth(i64),
    Last,
    Merge(Reducer),
}

/// The rows of a partition that a window looks at.
#[derive(Clone)]
pub struct Frame {
    /// Whether the bounds are distances between values of the sort key, and not numbers of rows.
    pub is_range: bool,
    pub start: Bound,
    pub end: Bound,
}

/// One end of a frame.
#[derive(Clone)]
pub enum Bound {
    Unbounded,
    Current,
    Preceding(Value, Type),
    Following(Value, Type),
}

impl Plan {
    pub fn extend(self, columns: Vec<(Id, Expression)>) -> Self {
        if columns.is_empty() { self } else { Self::Extend(Box::new(self), columns) }
    }

    pub fn filter(self, condition: Expression) -> Self {
        Self::Filter(Box::new(self), condition)
    }

    pub fn join(self, kind: JoinKind, right: Self, condition: Option<Expression>) -> Self {
        Self::Join(Box::new(Join { kind, left: self, right, condition, keys: Vec::new(), nulls_match: false }))
    }

    pub fn aggregate(self, keys: Vec<(Id, Expression)>, states: Vec<(Id, Reducer, Expression)>) -> Self {
        Self::Aggregate { input: Box::new(self), keys, states }
    }

    pub fn inputs(&self) -> Vec<&Self> {
        match self {
            Self::OneRow | Self::OuterValues | Self::Scan(_) => Vec::new(),
            Self::Extend(input, _) | Self::Filter(input, _) | Self::Window(input, _) | Self::Sort(input, _) => {
                vec![input]
            }
            Self::Aggregate { input, .. } | Self::Limit { input, .. } => vec![input],
            Self::Product(inputs) | Self::Union(inputs, _) => inputs.iter().collect(),
            Self::Join(join) => vec![&join.left, &join.right],
        }
    }

    fn inputs_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::OneRow | Self::OuterValues | Self::Scan(_) => Vec::new(),
            Self::Extend(input, _) | Self::Filter(input, _) | Self::Window(input, _) | Self::Sort(input, _) => {
                vec![input]
            }
            Self::Aggregate { input, .. } | Self::Limit { input, .. } => vec![input],
            Self::Product(inputs) | Self::Union(inputs, _) => inputs.iter_mut().collect(),
            Self::Join(join) => vec![&mut join.left, &mut join.right],
        }
    }

    /// The number of operators in the plan.
    pub fn size(&self) -> usize {
        1 + self.inputs().into_iter().map(Self::size).sum::<usize>()
    }

    /// The columns that the plan gives.
    pub fn ids(&self) -> BTreeSet<Id> {
        let inherited = || self.inputs().into_iter().flat_map(Self::ids);
        match self {
            Self::Scan(scan) => scan.columns.iter().map(|(id, _)| *id).collect(),
            Self::Extend(_, columns) => inherited().chain(columns.iter().map(|(id, _)| *id)).collect(),
            Self::Join(join) if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) => join.left.ids(),
            Self::Aggregate { keys, states, .. } => {
                keys.iter().map(|(id, _)| *id).chain(states.iter().map(|(id, ..)| *id)).collect()
            }
            Self::Window(_, window) => inherited().chain([window.id]).collect(),
            Self::Union(_, ids) => ids.iter().copied().collect(),
            _ => inherited().collect(),
        }
    }

    /// Takes out the sort that gives the rows their order, if one does, and returns its keys.
    pub fn take_sort(&mut self) -> Vec<SortKey> {
        match self {
            Self::Extend(input, _) | Self::Filter(input, _) => input.take_sort(),
            Self::Sort(input, keys) => {
                let keys = std::mem::take(keys);
                *self = std::mem::replace(input, Self::OneRow);
                keys
            }
            // The rows of an inner limit keep the order by which they were chosen.
            Self::Limit { input, .. } => Self::clone(input).take_sort(),
            _ => Vec::new(),
        }
    }

    pub fn replace_outer_values(&mut self, values: &Self) {
        match self {
            Self::OuterValues => *self = values.clone(),
            _ => self.inputs_mut().into_iter().for_each(|input| input.replace_outer_values(values)),
        }
    }
}

/// Puts the definitions of columns in their places.
pub fn inline(expression: &Expression, columns: &[(Id, Expression)]) -> Expression {
    expression.replacing(&mut |part| {
        let id = part.as_input()?;
        columns.iter().find(|(own, _)| *own == id).map(|(_, definition)| definition.clone())
    })
}

/// A reference to the column that holds an expression's value.
pub fn reference(id: Id, value: &Expression) -> Expression {
    Expression::input(id, value.data_type.clone()).with_text_rules(value.text_rules.clone())
}
