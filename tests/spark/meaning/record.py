"""Records Spark's answers to the fixed cases."""

import sys
from pathlib import Path

from spark.meaning.case_list import read_cases
from spark.meaning.expression_tables import EDGE, EVERYDAY, REPORT
from spark.meaning.oracle import UnsettledError, as_json
from spark.meaning.view_tables import CUSTOMERS, EXTREMES, ORDERS, PRICED, T, U

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
EXPRESSIONS = ROOT / "shared/expression/recorded/expressions.jsonl"
VIEWS = ROOT / "shared/rewrite/recorded/views.jsonl"


def record_expressions(oracle):
    lines = []
    for table in (EDGE, EVERYDAY, REPORT):
        lines.append(oracle.table(table))
        lines += answers(oracle.expression, HERE / "expressions" / table.name)
    write_lines(EXPRESSIONS, lines)


def record_views(oracle):
    tables = [oracle.table(table) for table in (ORDERS, CUSTOMERS, EXTREMES, PRICED, T, U)]
    write_lines(VIEWS, [*tables, *answers(oracle.view, HERE / "views")])


def answers(ask, folder):
    cases = [case for path in sorted(folder.glob("*.txt")) for case in read_cases(path)]
    for function, sql in dict.fromkeys(cases):
        try:
            yield ask(function, sql)
        except UnsettledError as reason:
            print(f"Left out {reason}", file=sys.stderr)


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{as_json(line)}\n" for line in lines), encoding="utf-8")
