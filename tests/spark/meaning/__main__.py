"""Records Spark's answers to the fixed cases, or writes random cases with its answers."""

from argparse import ArgumentParser
from pathlib import Path

from spark.meaning.oracle import started
from spark.meaning.random_cases import write_random_expressions, write_random_views
from spark.meaning.record import record_expressions, record_views

parser = ArgumentParser(prog="python -m spark.meaning", description=__doc__)
commands = parser.add_subparsers(dest="command", required=True)
commands.add_parser("record", help="Rewrite the two recorded files.")
drawing = commands.add_parser("random", help="Write random-expressions.jsonl and random-views.jsonl.")
drawing.add_argument("folder", type=Path)
drawing.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()

with started() as oracle:
    if arguments.command == "record":
        record_expressions(oracle)
        record_views(oracle)
    else:
        write_random_expressions(oracle, arguments.folder, arguments.seed)
        write_random_views(oracle, arguments.folder, arguments.seed)
