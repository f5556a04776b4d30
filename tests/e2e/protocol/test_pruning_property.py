"""For random tables and predicates, hints never cost a matching row, and they do save files."""

import json
from itertools import product
from random import Random
from urllib.parse import urlsplit

import pytest

from support.clients.answers import AS_SPARK
from support.clients.partner import DELTA, actions
from support.oracles.random_predicates import ORDERS, column, compare, literal, random_predicate
from support.stack.internals import all_but, in_work_bucket
from support.tables.random_data import COLUMNS, PARTITIONS, random_files, write_like_spark, write_with_deltalake

WRITERS = ["deltalake", "deltalake with struct statistics", "spark", "spark with mapped columns"]
SMALL_SEGMENTS = {"HEADGATE_SEGMENT_FILES": "2"}
UNUSED = all_but("query-table")
PREDICATES = 30


def write(writer, random, lake, folder):
    if writer.startswith("spark"):
        return write_like_spark(lake, random, list(random_files(random, 120)), mapped="mapped" in writer)
    return write_with_deltalake(lake, folder, list(random_files(random, 24)), struct_statistics="struct" in writer)


def share(server, writer, location):
    """Without history, a file with deleted rows would be copied, and these tables have no data files to copy."""
    return server.share(location, "WITH HISTORY" if writer.startswith("spark") else "")


def served(table, **hints):
    """Spark reads inline deletion vectors, so it is sent the table's own files."""
    files = actions(table.query(DELTA | AS_SPARK, **hints))
    return [urlsplit(file["deltaSingleAction"]["add"]["path"]).path.rpartition("/")[2] for file in files]


def in_both_syntaxes(predicate):
    return [{"predicateHints": [predicate.sql]}, {"jsonPredicateHints": json.dumps(predicate.tree)}]


@pytest.mark.parametrize("segments", ["one list", "small segments"])
@pytest.mark.parametrize("writer", WRITERS)
def test_no_file_with_a_matching_row_is_pruned(server, lake, new_functions, tmp_path, writer, segments):
    random = Random(f"{writer}, {segments}")
    location, files = write(writer, random, lake, tmp_path)
    table = share(server, writer, location)
    if segments == "small segments":
        table = table.via(new_functions(SMALL_SEGMENTS, without=UNUSED))
    assert sorted(served(table)) == sorted(files)

    predicates = [random_predicate(random, list(COLUMNS)) for _ in range(PREDICATES)]
    for requests in zip(*map(in_both_syntaxes, predicates), strict=True):
        pruned = prunable = 0
        for predicate, hints in zip(predicates, requests, strict=True):
            kept = served(table, **hints)
            needed = {
                path
                for path, rows in files.items()
                if any(predicate.matches(row, order) for row in rows for order in ORDERS)
            }
            assert not {path: files[path] for path in needed - set(kept)}, hints
            pruned += len(files) - len(kept)
            prunable += len(files) - len(needed)
        assert pruned > 0.4 * prunable, f"only {pruned} of {prunable} files without a match were pruned"


@pytest.mark.parametrize("writer", WRITERS)
def test_every_column_prunes_and_none_loses_a_row(server, lake, tmp_path, writer):
    random = Random(f"{writer}, by column")
    location, files = write(writer, random, lake, tmp_path)
    table = share(server, writer, location)

    pruning_by_value = set()
    for (name, kind), (attempt, sign) in product(COLUMNS.items(), enumerate("=<>" * 4)):
        # Some draws can prune nothing, such as NaN or a time without a zone, so a column gets further ones.
        if attempt >= 3 and name in pruning_by_value:
            continue
        predicate = compare(column(name), sign, literal(random, kind))
        for path in files.keys() - served(table, predicateHints=[predicate.sql]):
            assert not any(predicate.matches(row, order) for row in files[path] for order in ORDERS), predicate.sql
            if any(row[name] is not None for row in files[path]):
                pruning_by_value.add(name)
    # Struct statistics have no bounds for booleans.
    assert pruning_by_value == COLUMNS.keys() - ({"flag"} if "struct" in writer else set())


@pytest.mark.parametrize("writer", ["deltalake", "spark"])
def test_a_limit_never_gives_too_few_matching_rows(server, lake, new_functions, tmp_path, writer):
    random = Random(f"{writer}, with a limit")
    location, files = write(writer, random, lake, tmp_path)
    table = share(server, writer, location).via(new_functions(SMALL_SEGMENTS, without=UNUSED))
    predicates = [random_predicate(random, list(random.choice([COLUMNS, PARTITIONS]))) for _ in range(PREDICATES)]
    requests = [random.choice(in_both_syntaxes(each)) | {"limitHint": random.randint(1, 12)} for each in predicates]

    cut_short = 0
    for predicate, hints in zip(predicates, requests, strict=True):
        kept = served(table, **hints)
        for order in ORDERS:
            matching = {path: sum(predicate.matches(row, order) for row in rows) for path, rows in files.items()}
            given = sum(matching[path] for path in kept)
            assert given >= min(hints["limitHint"], sum(matching.values())), hints
        cut_short += given < sum(matching.values())
    assert cut_short > PREDICATES / 4


def test_segments_whose_ranges_rule_out_a_match_are_not_fetched(server, lake, new_functions, tmp_path):
    location, files = write("spark", Random("segment ranges"), lake, tmp_path)
    table = share(server, "spark", location)
    assert len(served(table.via(new_functions(SMALL_SEGMENTS, without=UNUSED)))) == len(files)

    cold = new_functions(SMALL_SEGMENTS, proxied=True, without=UNUSED)
    kept = served(table.via(cold), predicateHints=["p_small = 7"])
    assert set(kept) == {path for path, rows in files.items() if rows[0]["p_small"] == 7}
    fetched = list(filter(in_work_bucket, cold.s3_proxy.calls))
    assert 0 < len(fetched) < len(files) / 2 / 2
