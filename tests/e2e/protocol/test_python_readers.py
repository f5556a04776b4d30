"""The Python client gets the format whose reader gives the table's rows, and copies where it offers no such format."""

import json
import re
from collections import Counter
from dataclasses import replace
from datetime import datetime
from functools import partial

import delta_sharing
import pyarrow as pa
import pytest
import requests
from delta_sharing.rest_client import DataSharingRestClient

from support.clients.answers import AS_SPARK, BOTH, format_of
from support.clients.partner import SharedTable, error
from support.stack.policies import copies_in
from support.stack.server import unique
from support.tables.actions import FEED, add, field, protocol, remove
from support.tables.handwritten import Handwritten
from support.tables.lake import plain, rows
from support.tables.reader_cases import CASES, from_pandas, holding

each_case = pytest.mark.parametrize("name", CASES)
# On these the client's delta reader aborts the whole process.
ABORTS = {"partition columns only"}
AS_PYTHON = {"User-Agent": DataSharingRestClient.USER_AGENT}
RIGHT, RAISES, REFUSED, DIFFERS = "gives the rows", "raises", "is refused", "gives other values"
# What the client does with its parquet reader, with its delta reader and when left to choose, where not all are right.
REMAINING_FAULTS = {
    # A reader raises on these schemas or values, in copies too.
    "binary partition": (RAISES, RIGHT, RIGHT),
    "timestamp_ntz, added later": (RAISES, RIGHT, RIGHT),
    "timestamp_ntz partition": (RAISES, RIGHT, RIGHT),
    "void": (RAISES, RAISES, RAISES),
    "void in a struct": (RIGHT, RAISES, RIGHT),
    "struct without fields": (RIGHT, RAISES, RIGHT),
    "shredding declared": (RIGHT, RAISES, RIGHT),
    "required column that a file lacks": (RIGHT, RAISES, RIGHT),
    "required column with a null": (RIGHT, RAISES, RIGHT),
    "partition columns only": (RIGHT, None, RIGHT),
    # pandas holds integers beside a null as doubles, whatever the files.
    "large integers and nulls": (DIFFERS, DIFFERS, DIFFERS),
    "large integers, added later": (RIGHT, REFUSED, RIGHT),
    "large integers and nulls from pandas": (RIGHT, REFUSED, RIGHT),
    "large integers and a null struct": (DIFFERS, DIFFERS, DIFFERS),
    "large integers and a null partition": (DIFFERS, DIFFERS, DIFFERS),
}


def write(lake, case, *features):
    features += case.features + (("timestampNtz",) if case.kind == "timestamp_ntz" else ())
    columns = [*([] if case.alone else [field("id", "long")]), field("c", case.kind) | {"nullable": case.nullable}]
    partition_by = ["c"] if case.partitioned else []
    log = Handwritten(lake, columns, partition_by=partition_by, protocol=protocol(*features) if features else None)
    return log.commit(*(store(log, f"{number}.parquet", file) for number, file in enumerate(case.files))).location


def store(log, path, file):
    log.lake.put(f"{log.location}/{path}", file.body)
    return add(path, size=len(file.body), partitionValues=file.partition_values)


def share_all(server, lake, *features):
    share = unique("share")
    names = {case: unique("table") for case in CASES}
    script = "CREATE TABLE lake.sales.{0} LOCATION '{1}'; ALTER SHARE {2} ADD TABLE lake.sales.{0} WITH HISTORY;"
    tables = "".join(script.format(names[name], write(lake, case, *features), share) for name, case in CASES.items())
    partner = server.partner(share, after=f"CREATE SHARE {share}; {tables}")
    return {case: SharedTable(partner, share, "sales", name) for case, name in names.items()}


@pytest.fixture(scope="module")
def tables(server, lake):
    """By their features alone, these are served in parquet format."""
    return share_all(server, lake)


@pytest.fixture(scope="module")
def tables_with_vectors(server, lake):
    """These declare deletion vectors and have none, so by their features alone they are served in delta format."""
    return share_all(server, lake, "deletionVectors")


@pytest.fixture(scope="module")
def tables_without_history(server, tables):
    share = unique("share")
    adding = "".join(f"ALTER SHARE {share} ADD TABLE {table.registered_name};" for table in tables.values())
    partner = server.partner(share, after=f"CREATE SHARE {share}; {adding}")
    return {name: replace(table, partner=partner, share=share) for name, table in tables.items()}


def gives_the_rows(table, case, **options):
    return outcome(table, case, **options) == RIGHT


def outcome(table, case, **options):
    try:
        frame = table.load(**options)
    except (ValueError, KeyError, AttributeError, pa.ArrowException):
        return RAISES
    except requests.HTTPError as refusal:
        assert "Read it with use_delta_format=" in error(refusal.response, 400)
        return REFUSED
    [values] = [frame[name].astype(object).tolist() for name in frame.columns if name.lower() == "c"]
    # `plain` drops a time's zone, and pandas cannot work with a column whose times are in several.
    zones = {value.utcoffset() for value in values if isinstance(value, datetime) and plain(value)}
    is_right = len(zones) <= 1 and Counter(map(plain, values)) == Counter(map(plain, case.values))
    return RIGHT if is_right else DIFFERS


@each_case
def test_each_case_names_the_readers_that_give_its_rows(tables, monkeypatch, name):
    # Under Spark's name, and with the whole history, the client gets the table's own files.
    monkeypatch.setattr(DataSharingRestClient, "USER_AGENT", AS_SPARK["User-Agent"])
    table, case = tables[name], CASES[name]
    assert not copies_in(table.query(AS_SPARK))
    tried = {"parquet"} if name in ABORTS else {"parquet", "delta"}
    assert {own for own in tried if gives_the_rows(table, case, use_delta_format=own == "delta")} == case.readers


@each_case
def test_the_usual_format_is_kept_unless_only_the_other_reader_gives_the_rows(tables, tables_with_vectors, name):
    case = CASES[name]
    for usual, table in [("parquet", tables[name]), ("delta", tables_with_vectors[name])]:
        chosen = format_of(table.get("/metadata", BOTH))
        assert format_of(table.query(BOTH)) == chosen
        if case.readers:
            assert {chosen} == ({usual} if usual in case.readers else case.readers)
            assert gives_the_rows(table, case)
            assert not copies_in(table.query(BOTH | AS_PYTHON))


@each_case
def test_under_its_own_name_each_reader_gives_the_rows_but_for_the_listed_faults(tables_without_history, name):
    table, case = tables_without_history[name], CASES[name]
    found = tuple(
        None if forced and name in ABORTS else outcome(table, case, use_delta_format=forced)
        for forced in (False, True, None)
    )
    assert found == REMAINING_FAULTS.get(name, (RIGHT, RIGHT, RIGHT))


def python_verdict(server, table):
    done = server.cli("check", table.registered_name, "--with-history", "--json")
    assert done.returncode == 0, done.stderr
    [verdict] = [row for row in json.loads(done.stdout) if row["client"] == "Python client"]
    return verdict


@each_case
def test_check_says_no_exactly_where_the_client_does_not_get_the_rows(server, tables, name):
    verdict = python_verdict(server, tables[name])
    if CASES[name].readers:
        assert verdict["reads"] == "yes", verdict
    elif name in REMAINING_FAULTS:
        assert verdict["reads"] == "no", verdict
        assert "parquet reader" in verdict["reason"] and "delta reader" in verdict["reason"]
    else:
        assert verdict["reads"] == "from copies", verdict
        assert verdict["copied_files"] == len(copies_in(tables[name].query(BOTH | AS_PYTHON)))


def test_spark_keeps_its_format(tables):
    assert format_of(tables["pandas index"].get("/metadata", BOTH | AS_SPARK)) == "parquet"


def indexed(code):
    return from_pandas([code], lambda frame: frame.set_index("c"))


def test_the_choice_follows_the_commits_and_holds_under_a_partition_list(server, lake):
    log = Handwritten(lake, {"id": "long", "c": "string", "day": "integer"}, partition_by=["day"])

    def on_day(day, file):
        return {"add": store(log, f"{day}.parquet", file)["add"] | {"partitionValues": {"day": str(day)}}}

    table = server.share(log.commit(on_day(1, holding(["a"]))).location, "PARTITION (day < 3)")
    assert format_of(table.get("/metadata", BOTH)) == "parquet"
    log.commit(on_day(3, indexed("hidden")))
    assert format_of(table.get("/metadata", BOTH)) == "parquet"
    log.commit(on_day(2, indexed("b")))
    assert rows(table.load()) == rows(pa.table({"id": [1, 1], "c": ["a", "b"], "day": [1, 2]}))


def test_one_file_decides_among_many_that_look_alike_in_the_log(server, lake):
    log = Handwritten(lake, {"id": "long", "c": "string"})
    files = [indexed("b") if number == 50 else holding(["a"]) for number in range(100)]
    log.commit(*(store(log, f"part-{number:03}.parquet", file) for number, file in enumerate(files)))
    table = server.share(log.location)
    assert format_of(table.get("/metadata", BOTH | AS_PYTHON)) == "delta"
    for options in ({}, {"use_delta_format": False}):
        assert sorted(table.load(**options)["c"]) == ["a"] * 99 + ["b"]
    assert len(copies_in(table.query(AS_PYTHON))) == 1


def test_a_column_list_leaves_the_choice_that_the_partition_columns_make(server, lake):
    log = Handwritten(lake, {"id": "long", "key": "binary", "secret": "long"}, partition_by=["key"])
    log.commit(log.file({"id": [1], "secret": [2]}, partitionValues={"key": "red"}))
    assert rows(server.share(log.location, "(id, key)").load()) == rows(pa.table({"id": [1], "key": [b"red"]}))


@pytest.mark.parametrize(
    ("features", "column", "first", "uses_delta"),
    [((), "c", indexed("a"), True), (("deletionVectors",), "C", holding(["a"]), False)],
    ids=["pandas index", "letter case"],
)
def test_an_earlier_version_is_copied_or_refused_for_the_reader_that_would_misread_it(
    server, lake, without_copies, features, column, first, uses_delta
):
    log = Handwritten(lake, {"id": "long", column: "string"}, protocol=protocol(*features) if features else None)
    added = store(log, "first.parquet", first)
    log.commit(added).commit(remove(added), log.file({"id": [1], column: ["a"]}))
    table = server.share(log.location, "WITH HISTORY")
    limited = table.via(without_copies)
    with pytest.raises(requests.HTTPError) as refused:
        limited.load(version=0)
    assert re.search("Python client would misread .* WITH COMPATIBLE COPIES", error(refused.value.response, 400))
    own = (limited.load(version=0, use_delta_format=uses_delta), limited.load(version=1), limited.load())
    for frame in (*own, table.load(version=0)):
        assert frame.iloc[0].tolist() == [1, "a"]
    assert limited.query(version=0).ok, "a client that is not known to have the fault is served"


def test_a_change_feed_is_copied_or_refused_for_the_reader_that_would_misread_it(server, lake, without_copies):
    with_feed = {"minReaderVersion": 1, "minWriterVersion": 4}
    log = Handwritten(lake, {"id": "long", "c": "string"}, configuration=FEED, protocol=with_feed)
    log.commit(store(log, "0.parquet", indexed("a"))).commit(store(log, "1.parquet", holding(["b"])))
    table = server.share(log.location, "WITH CHANGE DATA FEED")
    read = partial(delta_sharing.load_table_changes_as_pandas, table.via(without_copies).url)
    with pytest.raises(requests.HTTPError) as refused:
        read(starting_version=0)
    assert re.search("Python client would misread .* WITH COMPATIBLE COPIES", error(refused.value.response, 400))
    assert sorted(read(starting_version=0, use_delta_format=True)["c"]) == ["a", "b"]
    assert list(read(starting_version=1)["c"]) == ["b"]
    assert sorted(delta_sharing.load_table_changes_as_pandas(table.url, starting_version=0)["c"]) == ["a", "b"]


def test_an_earlier_version_is_refused_to_the_reader_that_would_misread_its_copies_too(server, lake):
    case = CASES["large integers, added later"]
    table = server.share(write(lake, case), "WITH HISTORY")
    with pytest.raises(requests.HTTPError) as refused:
        table.load(version=0, use_delta_format=True)
    assert re.search("rounds the integers .* use_delta_format=False", error(refused.value.response, 400))
    assert gives_the_rows(table, case, version=0, use_delta_format=False)
