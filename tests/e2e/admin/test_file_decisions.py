"""`ADD TABLE`, `check`, `preview` and `doctor` report one decision about files, and the server keeps to it."""

import json
import re
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from support.clients.answers import AS_SPARK, CAPABILITIES, files
from support.clients.iceberg_rest import WHOLE, ask, body, data_files, refusal
from support.clients.partner import DELTA, PARQUET, error
from support.stack.operations import DOCTOR_FUNCTIONS, deployed, doctor
from support.stack.policies import adding_again, full_name, rewrites, set_filter, set_properties
from support.stack.server import unique
from support.tables.actions import add, inline_deletion_vector, mapped, protocol, stats, with_deletion_vector
from support.tables.handwritten import Handwritten, log_of, mapped_log
from support.tables.parquet import parquet_bytes

LIMIT = 10_000
QUICK_FOOTERS = 2000
BOTH_FORMATS = "responseformat=delta,parquet;readerfeatures=deletionvectors,columnmapping"
# The headers of each kind of client, in the order of the rows of `check`, under the names that the sentences use.
SHARING_CLIENTS = {
    "Parquet-only clients": PARQUET,
    "Power BI": {"User-Agent": "Delta-Sharing-PowerBI/1.0.4", CAPABILITIES: BOTH_FORMATS},
    "Python client": {"User-Agent": "Delta-Sharing-Python/1.4.2", CAPABILITIES: f"{BOTH_FORMATS},timestampntz"},
    "Spark": DELTA | AS_SPARK,
}
ICEBERG_CLIENTS = {"Iceberg engines": "duckdb/v1.4.0", "PyIceberg": "PyIceberg/0.10.0"}


@pytest.fixture(scope="module")
def own(server, tmp_path_factory):
    folder, functions = tmp_path_factory.mktemp("decisions"), (*DOCTOR_FUNCTIONS, "iceberg-load-table")
    with deployed(server, folder, *functions, HEADGATE_COPY_LIMIT_BYTES=str(LIMIT)) as running:
        yield running


def with_vectors(lake):
    log = Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors"))
    [stored] = log.deletion_vectors([0])
    inline = log.file({"id": [1, 2]}, "inline.parquet", deletionVector=inline_deletion_vector(1))
    return log.commit(
        inline,
        log.file({"id": [3, 4, 5]}, "stored.parquet", deletionVector=stored),
        log.file({"id": [6]}, "no.parquet"),
    )


def with_dropped_column(lake):
    log = mapped_log(lake, mapped("id", "long", 1))
    return log.commit(
        log.file({"col-1": [1], "col-2": ["dropped"]}, "old.parquet"), log.file({"col-1": [2]}, "new.parquet")
    )


def with_column_mapping(lake):
    log = mapped_log(lake, mapped("id", "long", 1))
    return log.commit(log.file({"col-1": [1]}, "old.parquet"), log.file({"col-1": [2, 3]}, "new.parquet"))


def with_int96_times(lake):
    def file(name, year):
        times = pa.array([datetime(year, 1, 1, tzinfo=UTC)], pa.timestamp("us", "UTC"))
        return log.file(
            {"at": times}, f"{name}.parquet", {"use_deprecated_int96_timestamps": True, "store_schema": False}
        )

    log = Handwritten(lake, {"at": "timestamp"})
    return log.commit(file("near", 2020), file("far", 9999))


def partitioned(lake):
    log = Handwritten(lake, {"id": "long", "region": "string"}, partition_by=["region"])
    lacking = log.file({"id": [1]}, "lacking.parquet", partitionValues={"region": "eu"})
    return log.commit(
        lacking, log.file({"id": [2], "region": ["us"]}, "holding.parquet", partitionValues={"region": "us"})
    )


def sizes_in(log):
    added = (action["add"] for action in log.lake.actions(log.location, 0) if "add" in action)
    return {file["path"]: file["size"] for file in added}


def check(own, table, *options, env=None):
    done = own.cli("check", table.registered_name, "--json", *options, env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def sentences(printed):
    """The lines of a report, without its heading and whatever is printed before it."""
    return [line.strip() for line in printed.partition("Files of ")[2].splitlines()[1:]]


def amounts_in(lines, clients):
    """The files and bytes that the sentences give for each client."""
    found = {}
    for names, _, text in (line.partition(": ") for line in lines):
        amount = re.search(r"copies of (\d+) files? \((\d+) bytes", text)
        assert amount or text == "the table's own files."
        amount = tuple(map(int, amount.groups())) if amount else (0, 0)
        found |= dict.fromkeys(clients if names == "Every client" else names.split(", "), amount)
    return [found[client] for client in clients]


def reported(own, table, clauses):
    """The rows of `check`, once the other three commands have been seen to say the same."""
    rows = check(own, table, "--share", table.share)
    amounts = [(row["copied_files"], row["copied_bytes"]) for row in rows]
    needs_mention = any(row["reads"] != "yes" for row in rows)
    assert own.sql(adding_again(table, clauses))[0].get("clients") == (rows if needs_mention else None)

    previewed = own.cli("preview", table.partner.name, full_name(table), "--json")
    added = sentences(own.output("sql", adding_again(table, clauses)))
    if previewed.returncode == 0:
        assert json.loads(previewed.stdout)
        lines = sentences(previewed.stderr)
        assert added == (lines if needs_mention else [])
    else:
        assert all(row["reads"] == "with compatible copies" for row in rows)
        assert (previewed.stdout, rows[3]["reason"] in previewed.stderr) == ("", True)
        lines = added
    assert amounts_in(lines, [*SHARING_CLIENTS, *ICEBERG_CLIENTS][: len(rows)]) == amounts

    examined = doctor(own, table.share)[f"files {full_name(table)}"]
    is_limited = any(row["reads"] == "with compatible copies" for row in rows)
    assert (examined["detail"], examined["status"]) == (" ".join(lines), "warning" if is_limited else "ok")
    assert not is_limited or "WITH COMPATIBLE COPIES" in examined["fix"]
    return rows


def offered(lake, table, has_iceberg):
    """The names of the data files that each kind of client is given."""
    found = [{file["name"] for file in files(table.query(headers))} for headers in SHARING_CLIENTS.values()]
    for agent in ICEBERG_CLIENTS.values() if has_iceberg else ():
        paths = data_files(lake, body(ask(table, agent=agent)))
        found.append({path.rpartition("/")[2] for path in paths if not path.endswith("deletes.parquet")})
    return found


CASES = {
    "vectors": (with_vectors, "", ["inline stored"] * 4),
    "vectors, whole history": (with_vectors, WHOLE, ["inline stored", "inline", "", "", "", ""]),
    "dropped column": (with_dropped_column, "", ["old new", "old", "old", "old"]),
    "dropped column, whole history": (with_dropped_column, "WITH HISTORY", ["old new", "", "", ""]),
    "column mapping": (with_column_mapping, "", ["old new", "", "", ""]),
    "INT96": (with_int96_times, WHOLE, ["far", "far", "far", "", "far", "far"]),
    "partitioned": (partitioned, "", [""] * 4),
    "partitioned Iceberg": (partitioned, WHOLE, ["", "", "", "", "", "lacking"]),
    "Iceberg without history": (partitioned, "WITH ICEBERG", ["", "", "", "", "lacking holding", "lacking holding"]),
}


@pytest.mark.parametrize(("make", "clauses", "copied"), CASES.values(), ids=CASES)
def test_the_commands_agree_with_each_other_and_with_what_the_server_copies(own, lake, make, clauses, copied):
    log = make(lake)
    table, sizes = own.share(log.location, clauses), sizes_in(log)
    copied = [{f"{name}.parquet" for name in names.split()} for names in copied]
    rows = reported(own, table, clauses)
    for row, names, given in zip(rows, copied, offered(lake, table, "ICEBERG" in clauses), strict=True):
        assert (sizes.keys() - given, len(given)) == (names, len(sizes)), row
        assert row["reads"] == ("from copies" if names else "yes")
        assert (row["copied_files"], row["copied_bytes"]) == (len(names), sum(sizes[name] for name in names))
        assert not row["upper_bound"]


def of_size(lake, size, defect):
    """A table with one file of exactly this size that has the defect, and a larger one that has none."""

    def file(name, columns, size):
        content = parquet_bytes(pa.table(columns))
        # The padding lies between the last page and the footer, where no reader looks.
        footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
        lake.put(f"{log.location}/{name}", content[:footer] + bytes(size - len(content)) + content[footer:])
        return add(name, size=size, stats=stats(2))

    log = Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors"))
    faulty = file("faulty.parquet", {"id": [1, 2]} | ({"gone": [3, 4]} if defect == "dropped column" else {}), size)
    faulty = with_deletion_vector(faulty, inline_deletion_vector(1)) if defect == "vector" else faulty
    return log.commit(faulty, file("sound.parquet", {"id": [5, 6]}, 2 * LIMIT))


@pytest.mark.parametrize("defect", ["vector", "dropped column"])
@pytest.mark.parametrize("excess", [0, 1])
def test_past_the_limit_the_commands_give_the_servers_own_refusal(own, lake, defect, excess):
    table = own.share(of_size(lake, LIMIT + excess, defect).location)
    for row, headers in zip(reported(own, table, ""), SHARING_CLIENTS.values(), strict=True):
        assert (row["copied_files"], row["copied_bytes"]) == (1, LIMIT + excess)
        assert row["reads"] == ("with compatible copies" if excess else "from copies")
        response = table.query(headers)
        assert error(response, 400) == row["reason"] if excess else len(files(response)) == 2
    [lifted] = own.sql(adding_again(table, "WITH COMPATIBLE COPIES"))
    assert {(row["reads"], row["copied_bytes"]) for row in lifted["clients"]} == {("from copies", LIMIT + excess)}


def test_where_only_some_clients_pass_the_limit_preview_shows_the_rows_and_doctor_warns(own, lake):
    table = own.share(of_size(lake, LIMIT + 1, "vector").location, "WITH HISTORY")
    rows = reported(own, table, "WITH HISTORY")
    assert [row["reads"] for row in rows] == ["with compatible copies"] * 2 + ["yes"] * 2


def test_iceberg_without_history_is_refused_as_reported(own, lake):
    table = own.share(of_size(lake, LIMIT, None).location, "WITH ICEBERG")
    *_, engines, pyiceberg = check(own, table, "--share", table.share)
    assert engines["copied_bytes"] == pyiceberg["copied_bytes"] == 3 * LIMIT
    assert refusal(ask(table), 400).partition(" (request id")[0] == engines["reason"]
    note = f"Without the whole history, everything is copied: 2 files ({3 * LIMIT} bytes), which needs WITH COMPATIBLE"
    assert all(row["reads"] == "yes" and note in row["reason"] for row in check(own, table)[-2:])


def test_with_no_option_check_assumes_the_whole_history_only_for_iceberg(own, lake):
    log = with_vectors(lake)
    table = own.share(log.location, WHOLE)
    assert check(own, table, "--with-history") == check(own, table, "--share", table.share)
    rows = check(own, table)
    assert [(row["reads"], row["copied_files"]) for row in rows] == [("from copies", 2)] * 4 + [("yes", 0)] * 2
    note = f"Without the whole history, everything is copied: 3 files ({sum(sizes_in(log).values())} bytes)."
    assert [row["reason"] for row in rows[-2:]] == [note] * 2


def test_check_needs_the_share_to_have_the_table_and_its_name_if_it_has_it_twice(own, lake):
    table, other = (own.share(partitioned(lake).location) for _ in range(2))
    own.sql(adding_again(table, "AS second.name WITH ICEBERG"))
    for share, cause in [(other.share, "does not have"), (table.share, "choose one with --as")]:
        done = own.cli("check", table.registered_name, "--share", share)
        assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr
    names = (f"sales.{table.name}", "second.name")
    assert [len(check(own, table, "--share", table.share, "--as", name)) for name in names] == [4, 6]


def test_no_command_makes_a_copy_that_only_some_clients_need(own, lake):
    before = rewrites(own)
    for make in (with_int96_times, with_vectors):
        reported(own, own.share(make(lake).location, "WITH HISTORY"), "WITH HISTORY")
    assert rewrites(own) == before


def test_a_policy_that_asks_for_a_property_gives_a_bound_and_preview_the_recipients_own_amount(own, lake):
    log = Handwritten(
        lake, {"id": "long", "region": "string"}, partition_by=["region"], protocol=protocol("deletionVectors")
    )
    vector = {"deletionVector": inline_deletion_vector(0)}
    log.commit(*(log.file({"id": [1, 2]}, name, partitionValues={"region": name}, **vector) for name in ("eu", "us")))
    table, sizes = own.share(log.location), sizes_in(log)
    set_filter(own, table, "(r STRING) RETURN r = current_recipient('region')", "region")
    set_properties(own, table, region="eu")
    bounds = sentences(own.output("sql", adding_again(table, "")))
    assert bounds and all(f": copies of up to 2 files ({sum(sizes.values())} bytes), since " in line for line in bounds)
    lines = sentences(own.cli("preview", table.partner.name, full_name(table)).stderr)
    assert amounts_in(lines, list(SHARING_CLIENTS)) == [(1, sizes["eu"])] * 4


@pytest.mark.parametrize("excess", [0, 1])
def test_with_too_many_footers_the_log_gives_a_bound(own, lake, excess):
    """None of the files exists, so reading their footers ends the report at once."""
    log = Handwritten(lake, {"id": "long"})
    empty = (add(f"{number}.parquet", stats=stats(0)) for number in range(QUICK_FOOTERS + excess))
    table = own.share(log.commit(*empty).location)
    printed = own.output("sql", adding_again(table, WHOLE))
    assert ("could not be judged" in printed) == (not excess)
    assert (f"Iceberg engines, PyIceberg: copies of up to {QUICK_FOOTERS + 1} files" in printed) == bool(excess)
    assert f"run headgate check {table.registered_name} --share {table.share}." in printed


def test_a_table_whose_files_cannot_be_read_is_added_all_the_same(own, lake):
    table = own.share(log_of(lake, "gone.parquet"))
    [row] = own.sql(adding_again(table, "WITH HISTORY"))
    assert row["history"] and "gone.parquet" in row["not_judged"]


def test_share_apply_and_add_schema_report_too(own, lake, tmp_path):
    location, name = with_vectors(lake).location, unique("n")
    expected = sentences(own.output("share", location, "--with", name, "-o", tmp_path / "profile"))
    assert [count for count, _ in amounts_in(expected, list(SHARING_CLIENTS))] == [2] * 4
    [shared] = own.sql(f"SHOW ALL IN SHARE {name}")
    schema = shared["table"].rpartition(".")[0]
    script = f"CREATE SHARE {name}_s; ALTER SHARE {name}_s ADD SCHEMA {schema}"
    assert sentences(own.output("sql", script)) == expected
    document = json.dumps({"shares": [{"name": f"{name}_a", "tables": [{"table": shared["table"]}]}]})
    applied = own.cli("apply", "-", input=document)
    assert sentences(applied.stdout) == [*expected, "Applied."], applied.stderr


def test_warm_covers_deleted_rows_and_dropped_columns_unless_the_whole_history_is_shared(own, lake):
    cases = [(with_vectors, ""), (with_dropped_column, ""), (with_vectors, "WITH HISTORY"), (partitioned, "")]
    tables = [own.share(make(lake).location, clauses) for make, clauses in cases]
    partner = own.partner(*(table.share for table in tables))
    printed = own.output("warm", partner.name)
    assert [full_name(table) in printed for table in tables] == [True, True, False, False]
    before = rewrites(own)
    for table in tables:
        files(table.seen_by(partner).query(DELTA | AS_SPARK))
    assert rewrites(own) == before
