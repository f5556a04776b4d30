//! The names that an expression can use, and the type family of its result.

use std::collections::HashSet;
use std::rc::Rc;

use headgate_model::{Parameter, TableName};
use headgate_sql::parse;
use headgate_sql::syntax::{as_call, as_double_quoted, as_text, bare, find};
use sqlparser::ast::{
    AccessExpr, BinaryOperator, Expr, Ident, ObjectName, Query, Select, SelectItem, SelectItemQualifiedWildcardKind,
    SetExpr, Subscript, TableAlias, TableFactor, TableWithJoins, UnaryOperator, Value,
};
use sqlparser::parser::Parser;

use super::type_family::TypeFamily;
use crate::schema::{Field, same_name};

/// A column or a parameter. Its names are in lower case.
#[derive(Clone)]
pub struct ScopedColumn {
    table: Option<String>,
    pub name: String,
    pub family: TypeFamily,
}

/// The columns, parameters and tables that are in sight at one place in an expression or a query.
#[derive(Default)]
pub struct Scope {
    columns: Vec<ScopedColumn>,
    tables: Vec<(String, Vec<ScopedColumn>)>,
    outer: Option<Rc<Scope>>,
    /// Whether every name may be a column, of any family.
    is_open: bool,
}

impl ScopedColumn {
    fn new(name: &str, family: TypeFamily) -> Self {
        Self { table: None, name: name.to_lowercase(), family }
    }

    /// Whether a path names this column, after its table or not, and then nothing but fields that it may have.
    fn is_at(&self, path: &[&str]) -> bool {
        let after_table =
            path.iter().position(|name| Some(*name) == self.table.as_deref()).and_then(|at| path.get(at + 1..));
        [Some(path), after_table].into_iter().flatten().any(|path| match path {
            [name] => *name == self.name,
            [name, field, ..] => *name == self.name && self.family.has_field(field),
            [] => false,
        })
    }

    fn all_of(fields: &[Field]) -> Vec<Self> {
        fields.iter().map(|field| Self::new(&field.name, TypeFamily::of_column(&field.data_type))).collect()
    }
}

impl Scope {
    pub fn of_any_table() -> Self {
        Self { is_open: true, ..Self::default() }
    }

    pub fn of_table(fields: &[Field]) -> Self {
        Self { columns: ScopedColumn::all_of(fields), ..Self::default() }
    }

    pub fn of_parameters(parameters: &[Parameter]) -> Self {
        let named = |Parameter { name, data_type }: &Parameter| {
            ScopedColumn::new(
                name,
                parse(data_type, Parser::parse_data_type).map_or(TypeFamily::Other, |to| TypeFamily::Other.cast(&to)),
            )
        };
        Self { columns: parameters.iter().map(named).collect(), ..Self::default() }
    }

    pub fn of_sources<'a>(sources: impl Iterator<Item = (&'a TableName, &'a [Field])>) -> Self {
        let tables = sources.map(|(name, fields)| (name.to_string().to_lowercase(), ScopedColumn::all_of(fields)));
        Self { tables: tables.collect(), ..Self::default() }
    }

    fn inner(self: &Rc<Self>, columns: Vec<ScopedColumn>, tables: Vec<(String, Vec<ScopedColumn>)>) -> Rc<Self> {
        Rc::new(Self { columns, tables, outer: Some(Rc::clone(self)), is_open: self.is_open })
    }

    fn outwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.outer.as_deref())
    }

    /// Whether a text is a name or a dotted path, such as `o.region` or `home.country`. The columns of every table
    /// count, also of one that this part of a query does not read.
    pub fn has_name(&self, text: &str) -> bool {
        let whole = text.to_lowercase();
        let path = Vec::from_iter(whole.split('.').map(|name| name.trim().trim_matches('`')));
        let in_sight = self
            .outwards()
            .flat_map(|scope| scope.columns.iter().chain(scope.tables.iter().flat_map(|(_, columns)| columns)));
        let mut in_sight = in_sight.filter(|column| !column.name.is_empty());
        self.is_open || in_sight.any(|column| column.name == whole || column.is_at(&path))
    }

    /// Adds the query's common table expressions.
    pub fn inside_query(self: &Rc<Self>, query: &Query) -> Rc<Self> {
        query.with.iter().flat_map(|with| &with.cte_tables).fold(Rc::clone(self), |scope, table| {
            let columns = aliased(scope.results_of_query(&table.query), Some(&table.alias));
            scope.inner(Vec::new(), vec![(table.alias.name.value.to_lowercase(), columns)])
        })
    }

    /// Adds the columns that the `SELECT` reads, and behind them those that it gives.
    pub fn inside_select(self: &Rc<Self>, select: &Select) -> Rc<Self> {
        // In `"EU" AS eu` the text is no use of the name.
        let named_after_text = Vec::from_iter(select.projection.iter().filter_map(|item| {
            let SelectItem::ExprWithAlias { expr, alias } = item else { return None };
            find(expr, |part| {
                as_double_quoted(part).filter(|text| same_name(text, &alias.value)).map(str::to_lowercase)
            })
        }));
        let results = self.results_of_select(select).into_iter().filter(|own| !named_after_text.contains(&own.name));
        let read = select.from.iter().flat_map(|from| self.columns_of_join(from));
        self.inner(read.chain(results).collect(), Vec::new())
    }

    pub fn results_of_query(self: &Rc<Self>, query: &Query) -> Vec<ScopedColumn> {
        self.inside_query(query).results_of(&query.body)
    }

    pub fn results_of(self: &Rc<Self>, body: &SetExpr) -> Vec<ScopedColumn> {
        match body {
            SetExpr::Select(select) => self.results_of_select(select),
            SetExpr::Query(query) => self.results_of_query(query),
            SetExpr::SetOperation { left, right, .. } => {
                let pairs = self.results_of(left).into_iter().zip(self.results_of(right));
                pairs
                    .map(|(one, other)| ScopedColumn { family: TypeFamily::common([one.family, other.family]), ..one })
                    .collect()
            }
            SetExpr::Values(values) => {
                let column = |position: usize| {
                    let cells = values.rows.iter().filter_map(|row| row.content.get(position));
                    ScopedColumn::new(
                        &format!("column{}", position + 1),
                        TypeFamily::common(cells.map(|cell| self.family_of(cell))),
                    )
                };
                (0..values.rows.first().map_or(0, |row| row.content.len())).map(column).collect()
            }
            _ => Vec::new(),
        }
    }

    fn results_of_select(self: &Rc<Self>, select: &Select) -> Vec<ScopedColumn> {
        let scope = self.inner(select.from.iter().flat_map(|from| self.columns_of_join(from)).collect(), Vec::new());
        let mut results = Vec::new();
        let mut starred = HashSet::new();
        for item in &select.projection {
            let (table, options) = match item {
                SelectItem::Wildcard(options) => (None, options),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                    (parts_of(table).pop(), options)
                }
                SelectItem::ExprWithAlias { expr, alias } => {
                    results.push(ScopedColumn::new(&alias.value, scope.family_of(expr)));
                    continue;
                }
                SelectItem::UnnamedExpr(expr) => {
                    let name = path_of(bare(expr)).and_then(<[Ident]>::last).map(|name| name.value.clone());
                    results.push(ScopedColumn::new(&name.unwrap_or_default(), scope.family_of(expr)));
                    continue;
                }
                _ => continue,
            };
            let excepted =
                options.opt_except.iter().flat_map(|own| own.additional_elements.iter().chain([&own.first_element]));
            let excepted = Vec::from_iter(excepted.map(|name| name.value.to_lowercase()));
            let shown = scope.columns.iter().filter(|column| table.is_none() || column.table == table);
            let shown = shown.filter(|column| !excepted.contains(&column.name) && starred.insert(column.name.clone()));
            results.extend(shown.map(|column| ScopedColumn::new(&column.name, column.family.clone())));
        }
        results
    }

    fn columns_of_join(self: &Rc<Self>, from: &TableWithJoins) -> Vec<ScopedColumn> {
        let tables = std::iter::once(&from.relation).chain(from.joins.iter().map(|join| &join.relation));
        tables.flat_map(|table| self.columns_of(table)).collect()
    }

    pub fn columns_of(self: &Rc<Self>, table: &TableFactor) -> Vec<ScopedColumn> {
        match table {
            TableFactor::Table { name, alias, .. } => {
                let mut parts = parts_of(name);
                let whole = parts.join(".");
                let last = parts.pop();
                let found = self.outwards().flat_map(|scope| &scope.tables).find(|(own, _)| *own == whole);
                let columns = found.into_iter().flat_map(|(_, columns)| columns.clone());
                aliased(columns.map(|column| ScopedColumn { table: last.clone(), ..column }).collect(), alias.as_ref())
            }
            TableFactor::Derived { subquery, alias, .. } => aliased(self.results_of_query(subquery), alias.as_ref()),
            TableFactor::NestedJoin { table_with_joins, alias } => {
                aliased(self.columns_of_join(table_with_joins), alias.as_ref())
            }
            _ => Vec::new(),
        }
    }

    pub fn family_of(self: &Rc<Self>, expression: &Expr) -> TypeFamily {
        if let Some(path) = path_of(expression) {
            return self.family_of_path(path);
        }
        match expression {
            Expr::Value(value) if matches!(value.value, Value::Number(..)) => TypeFamily::Number,
            Expr::Extract { .. } | Expr::Ceil { .. } | Expr::Floor { .. } | Expr::Position { .. } => TypeFamily::Number,
            Expr::AtTimeZone { .. } => TypeFamily::Time,
            Expr::TypedString(literal) => TypeFamily::Other.cast(&literal.data_type),
            Expr::Cast { expr, data_type, .. } => self.family_of(expr).cast(data_type),
            Expr::Nested(expr) | Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::Plus, expr } => {
                self.family_of(expr)
            }
            Expr::BinaryOp { left, op, right } => self.family_of_operation(left, op, right),
            Expr::Case { conditions, else_result, .. } => {
                let branches = conditions.iter().map(|when| &when.result).chain(else_result.as_deref());
                TypeFamily::common(branches.map(|branch| self.family_of(branch)))
            }
            Expr::Subquery(query) => {
                self.results_of_query(query).pop().map_or(TypeFamily::Other, |result| result.family)
            }
            Expr::Tuple(parts) => {
                TypeFamily::Struct(parts.iter().map(|part| (String::new(), self.family_of(part))).collect())
            }
            Expr::Array(array) => {
                TypeFamily::of_call("array", array.elem.iter().map(|part| self.family_of(part)).collect())
            }
            Expr::CompoundFieldAccess { root, access_chain } => self.family_of_access(root, access_chain),
            _ => as_call(expression).map_or(TypeFamily::Other, |(name, arguments)| {
                TypeFamily::of_call(&name, arguments.into_iter().map(|argument| self.family_of(argument)).collect())
            }),
        }
    }

    fn family_of_operation(self: &Rc<Self>, left: &Expr, op: &BinaryOperator, right: &Expr) -> TypeFamily {
        use BinaryOperator::{
            BitwiseAnd, BitwiseOr, BitwiseXor, Divide, Minus, Modulo, Multiply, MyIntegerDivide, Plus,
        };
        match op {
            Multiply | Divide | Modulo | MyIntegerDivide | BitwiseAnd | BitwiseOr | BitwiseXor => TypeFamily::Number,
            Plus | Minus => match (self.family_of(left), self.family_of(right)) {
                (TypeFamily::Unknown, _) | (_, TypeFamily::Unknown) => TypeFamily::Unknown,
                (TypeFamily::Time, TypeFamily::Time) | (TypeFamily::Number, TypeFamily::Number) => TypeFamily::Number,
                (TypeFamily::Time, _) | (_, TypeFamily::Time) if *op == Plus => TypeFamily::Time,
                (TypeFamily::Time, TypeFamily::Number) => TypeFamily::Time,
                (TypeFamily::Time, _) if matches!(bare(right), Expr::Interval(_)) => TypeFamily::Time,
                _ => TypeFamily::Other,
            },
            _ => TypeFamily::Other,
        }
    }

    fn family_of_access(self: &Rc<Self>, root: &Expr, chain: &[AccessExpr]) -> TypeFamily {
        let mut steps = chain.iter().peekable();
        let start = match path_of(root).map(<[Ident]>::to_vec) {
            // The parser keeps the first name of `table.column[0]` apart from the second.
            Some(mut path) => {
                while let Some(AccessExpr::Dot(Expr::Identifier(name))) = steps.peek() {
                    path.push(name.clone());
                    steps.next();
                }
                self.family_of_path(&path)
            }
            None => self.family_of(root),
        };
        steps.fold(start, |family, step| match step {
            AccessExpr::Dot(Expr::Identifier(name)) => family.member(Some(&name.value)),
            AccessExpr::Dot(key) | AccessExpr::Subscript(Subscript::Index { index: key }) => {
                family.member(as_text(key))
            }
            AccessExpr::Subscript(Subscript::Slice { .. }) => family,
        })
    }

    /// Returns the type family of a dotted name. A column's name may follow that of its table, and be followed by those
    /// of its fields.
    fn family_of_path(&self, path: &[Ident]) -> TypeFamily {
        let names = Vec::from_iter(path.iter().map(|name| name.value.to_lowercase()));
        let found = self.outwards().find_map(|scope| {
            names.iter().enumerate().rev().find_map(|(position, name)| {
                let table = position.checked_sub(1).and_then(|before| names.get(before));
                let mut named = scope.columns.iter().filter(|column| column.name == *name);
                let column = named.find(|column| table.is_none() || column.table.as_ref() == table)?;
                Some(
                    names
                        .iter()
                        .skip(position + 1)
                        .fold(column.family.clone(), |family, field| family.member(Some(field))),
                )
            })
        });
        found.unwrap_or(if self.is_open { TypeFamily::Unknown } else { TypeFamily::Other })
    }
}

fn path_of(expression: &Expr) -> Option<&[Ident]> {
    match expression {
        Expr::Identifier(name) => Some(std::slice::from_ref(name)),
        Expr::CompoundIdentifier(path) => Some(path),
        _ => None,
    }
}

/// Returns the parts of a dotted name, in lower case.
pub fn parts_of(name: &ObjectName) -> Vec<String> {
    name.0.iter().filter_map(|part| Some(part.as_ident()?.value.to_lowercase())).collect()
}

fn aliased(mut columns: Vec<ScopedColumn>, alias: Option<&TableAlias>) -> Vec<ScopedColumn> {
    let Some(alias) = alias else { return columns };
    for (position, column) in columns.iter_mut().enumerate() {
        column.table = Some(alias.name.value.to_lowercase());
        if let Some(renamed) = alias.columns.get(position) {
            column.name = renamed.name.value.to_lowercase();
        }
    }
    columns
}
