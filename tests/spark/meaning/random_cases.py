"""Draws seeded random expressions and views, and writes them with Spark's answers."""

from contextlib import suppress
from itertools import islice
from random import Random

from spark.meaning.expression_tables import EDGE
from spark.meaning.grammar import Grammar
from spark.meaning.oracle import UnsettledError
from spark.meaning.record import write_lines
from spark.meaning.view_tables import CUSTOMERS, ORDERS

EXPRESSION_COUNT = 5000
VIEW_COUNT = 300
MOST_ROWS = 300


def write_random_expressions(oracle, folder, seed):
    random = Random(seed)
    grammar = Grammar("expression", random)
    table = oracle.table(EDGE)
    lines = answers(oracle.expression, lambda: grammar.draw_branch(random.randint(2, 4)))
    path = folder / "random-expressions.jsonl"
    write_lines(path, [table, *islice(filter(has_a_value, lines), EXPRESSION_COUNT)])
    return path


def write_random_views(oracle, folder, seed):
    random = Random(seed)
    grammar = Grammar("view", random)
    tables = [oracle.table(ORDERS), oracle.table(CUSTOMERS)]
    lines = answers(oracle.view, lambda: grammar.draw("view", random.randint(1, 2)))
    path = folder / "random-views.jsonl"
    write_lines(path, [*tables, *islice(filter(has_some_rows, lines), VIEW_COUNT)])
    return path


def answers(ask, draw):
    seen = set()
    while True:
        if (sql := draw()) not in seen:
            seen.add(sql)
            with suppress(UnsettledError):
                yield ask("random", sql)


def has_a_value(line):
    """An expression that is refused, or is null or fails on every row, would show little."""
    return any(value not in (None, {"error": True}) for value in line.get("values", [line.get("value")]))


def has_some_rows(line):
    return 0 < len(line.get("rows", [])) <= MOST_ROWS
