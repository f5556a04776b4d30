"""This module generates random predicates: as SQL, as the protocol's JSON, and as a function of a row."""

import json
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from support.tables.random_data import COLUMNS, spark_order

COMPARISONS = {
    "=": ("equal", operator.eq),
    "<": ("lessThan", operator.lt),
    "<=": ("lessThanOrEqual", operator.le),
    ">": ("greaterThan", operator.gt),
    ">=": ("greaterThanOrEqual", operator.ge),
}
# Clients disagree about NaN, and pruning must suit them all: Spark's order, and that of pandas.
ORDERS = [spark_order, lambda value: value]


@dataclass
class Expression:
    """An expression is held as SQL, as a JSON predicate, and as a function that evaluates it on a row."""

    sql: str
    tree: dict
    # Of a row and an order. None is SQL's null.
    value: Callable

    def matches(self, row, order):
        return self.value(row, order) is True


def node(op, *children):
    return {"op": op, "children": [child.tree for child in children]}


def column(name):
    tree = {"op": "column", "name": name, "valueType": COLUMNS[name].value_type or "decimal"}
    return Expression(name, tree, lambda row, order: row[name])


def literal(random, kind):
    value = random.choice(kind.values)
    if isinstance(value, Decimal) and random.random() < 0.3 and abs(value) < 10:
        value += Decimal("0.005")
    if isinstance(value, datetime):
        sql = f"TIMESTAMP '{value.replace(tzinfo=None)}{random.choice(['', 'Z']) if value.tzinfo else ''}'"
        # Spark cuts the literal that it sends, but not the one that it filters by.
        text = value.isoformat(timespec=random.choice(["milliseconds", "microseconds"])).replace("+00:00", "Z")
    elif isinstance(value, date):
        sql = f"{random.choice(['DATE ', ''])}'{value}'"
        text = str(value)
    elif isinstance(value, str):
        sql = f"'{value}'"
        text = value
    else:
        text = f"{value:f}" if isinstance(value, Decimal) else json.dumps(value)
        sql = text if math.isfinite(value) else f"'{text}'"
    tree = {"op": "literal", "value": text, "valueType": kind.value_type or "decimal"}
    return Expression(sql, tree, lambda row, order: value)


def compare(left, sign, right):
    op, holds = COMPARISONS[sign]

    def value(row, order):
        sides = left.value(row, order), right.value(row, order)
        return None if None in sides else holds(*map(order, sides))

    return Expression(f"{left.sql} {sign} {right.sql}", node(op, left, right), value)


def negate(inner):
    def value(row, order):
        return {True: False, False: True, None: None}[inner.value(row, order)]

    return Expression(f"NOT ({inner.sql})", node("not", inner), value)


def join(op, parts):
    decisive = op == "or"

    def value(row, order):
        values = [part.value(row, order) for part in parts]
        return decisive if decisive in values else None if None in values else not decisive

    return Expression(f" {op.upper()} ".join(f"({part.sql})" for part in parts), node(op, *parts), value)


def spelled(sql, expression):
    return Expression(sql, expression.tree, expression.value)


def random_test(random, names):
    name = random.choice(names)
    kind = COLUMNS[name]
    subject = column(name)
    sign = random.choice(list(COMPARISONS))
    one, other = literal(random, kind), literal(random, kind)
    match random.randrange(12):
        case 0 | 1:
            is_null = Expression(f"{name} IS NULL", node("isNull", subject), lambda row, order: row[name] is None)
            return random.choice([is_null, spelled(f"{name} IS NOT NULL", negate(is_null))])
        case 2:
            return spelled(f"{name} <> {one.sql}", negate(compare(subject, "=", one)))
        case 3:
            choices = [compare(subject, "=", one), compare(subject, "=", other)]
            return spelled(f"{name} IN ({one.sql}, {other.sql})", join("or", choices))
        case 4:
            ends = [compare(subject, ">=", one), compare(subject, "<=", other)]
            return spelled(f"{name} BETWEEN {one.sql} AND {other.sql}", join("and", ends))
        case 5:
            return compare(subject, sign, column(random.choice([peer for peer in names if COLUMNS[peer] is kind])))
        case 6:
            return compare(one, sign, subject)
        case _:
            return compare(subject, sign, one)


def unknown_to_the_server(random):
    remainder = random.randrange(2)
    return Expression(f"id % 2 = {remainder}", {"op": "parity"}, lambda row, order: row["id"] % 2 == remainder)


def random_predicate(random, names, depth=2):
    choice = random.random()
    if choice < 0.03:
        return unknown_to_the_server(random)
    if depth == 0 or choice < 0.5:
        return random_test(random, names)
    if choice < 0.7:
        return negate(random_predicate(random, names, depth - 1))
    return join(random.choice(["and", "or"]), [random_predicate(random, names, depth - 1) for _ in range(2)])
