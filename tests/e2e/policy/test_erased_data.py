"""Rows that a vector deletes, dropped columns and vacuumed files reach no recipient, under any clause or none."""

import json
from dataclasses import dataclass
from functools import partial

import pytest
import requests

from support.clients import iceberg_rest
from support.clients.answers import files, pages
from support.clients.crawl import AGENTS, as_client, crawl, held_tokens
from support.clients.iceberg import READERS
from support.clients.partner import DELTA, PARQUET
from support.oracles.leak_detector import LeakDetector
from support.stack.policies import (
    adding_again,
    copies_in,
    objects,
    rewrites,
    set_filter,
    set_mask,
    set_properties,
    share_view,
)
from support.tables.actions import FEED, field, mapped, protocol, remove, stats, struct_of
from support.tables.erased import BEFORE_SHARING, MAPPINGS, Erased, erased_table, vacuum
from support.tables.handwritten import Handwritten
from support.tables.lake import rows
from support.tables.marked import FIRST_SHARED, LATEST, SHARING
from support.tables.parquet import numbered


@dataclass(frozen=True)
class Sharing:
    """A sharing is one way to share the table. `then` declares more, and may return a view to read in its place."""

    clauses: str = ""
    then: object = None
    region: str | None = None

    @property
    def has_history(self):
        return "HISTORY" in self.clauses

    def apply(self, server, model):
        table = server.share(model.location, self.clauses)
        declared = self.then and self.then(server, table)
        return declared if isinstance(declared, type(table)) else table

    def ids(self, model):
        return sorted(row["id"] for row in model.snapshots[-1].to_pylist() if self.region in (None, row["region"]))


def filter_for_staff(server, table):
    set_properties(server, table, groups="staff")
    set_filter(server, table, "(n STRING) RETURN is_account_group_member('staff') OR n = 'public'", "note")


def mask_email(server, table):
    set_mask(server, table, "email", "(e STRING) RETURN '*'")


def view_of_all(server, table):
    return share_view(server, table, f"SELECT * FROM {table.registered_name}")


SHARINGS = {
    "no clause": Sharing(),
    "from version": Sharing(SHARING),
    "partition": Sharing("PARTITION (region = 'eu')", region="eu"),
    "partition from version": Sharing(f"PARTITION (region = 'eu') {SHARING}", region="eu"),
    "true filter": Sharing(SHARING, filter_for_staff),
    "column list": Sharing(f"(id, note, vault) {SHARING}"),
    "mask": Sharing("", mask_email),
    "view": Sharing("", view_of_all),
}
# Each case is a way to share, a column mapping and a client.
CASES = [
    ("no clause", "names", "unknown"),
    ("no clause", "ids", "python"),
    ("no clause", "unmapped", "spark"),
    ("from version", "ids", "spark"),
    ("from version", "unmapped", "unknown"),
    ("partition", "unmapped", "python"),
    ("partition from version", "names", "spark"),
    ("true filter", "names", "python"),
    ("column list", "unmapped", "unknown"),
    ("mask", "ids", "spark"),
    ("view", "unmapped", "unknown"),
]


def erase_and_vacuum(model):
    """The deleted row stays in its file until that is rewritten."""
    model.delete(lambda row: row["note"] == Erased.VACUUMED_ROW.value).compact()
    return vacuum(model)


@pytest.mark.parametrize(("name", "mapping", "client"), CASES)
def test_no_route_of_delta_sharing_gives_what_was_erased(server, lake, name, mapping, client):
    sharing, model = SHARINGS[name], erased_table(lake, mapping)
    table = as_client(sharing.apply(server, model), client)
    before = LeakDetector(Erased)
    for label, status, response in crawl(table, sharing.has_history):
        assert before.response(response).status_code == status, f"{label}: {response.text}"
    assert before.leaks(BEFORE_SHARING) == {}
    assert before.found.keys() == {Erased.KEPT, Erased.VACUUMED_ROW}
    for use_delta_format in (True, False):
        assert sorted(table.load(use_delta_format=use_delta_format)["id"]) == sharing.ids(model)

    paged = [] if name == "view" else ["snapshot", "async", *["window", "feed"] * sharing.has_history]
    tokens = held_tokens(table, paged)
    after = LeakDetector(Erased, erase_and_vacuum(model))
    for token, use in tokens.items():
        assert after.response(use()).status_code in (200, 400), token
    for label, status, response in crawl(table, sharing.has_history):
        assert after.response(response).status_code in (status, 200, 400), f"{label}: {response.text}"
    assert after.leaks(set(Erased) - {Erased.KEPT}) == {}
    assert Erased.KEPT in after.found
    assert sorted(table.load()["id"]) == sharing.ids(model)


def crawl_iceberg(table, lake, *, whole_folder):
    """Every answer for PyIceberg and for other engines, and every object that one names or its credentials reach."""
    detector = LeakDetector(Erased)
    for agent in ("PyIceberg/0.12.0", "duckdb/v1.4.0"):
        headers = {"User-Agent": agent}
        url = f"{table.partner.profile['icebergEndpoint']}/v1{iceberg_rest.table_path(table)}"
        for suffix in ("/credentials", "?snapshots=all"):
            response = detector.response(requests.get(url + suffix, headers=headers | bearer(table), timeout=300))
            loaded = iceberg_rest.body(response)
        s3, metadata = iceberg_rest.storage(loaded["config"]), loaded["metadata"]
        paths = {loaded["metadata-location"], *iceberg_rest.named_objects(s3, metadata)}
        for path in paths | set(lake.paths(metadata["location"]) if whole_folder else ()):
            detector.file(content := s3.read(path), path)
            if content.startswith(b"Obj\x01"):
                detector.text(str(iceberg_rest.avro_records(content)), f"the records of {path}")
    return detector


def bearer(table):
    return {"Authorization": f"Bearer {table.partner.token}"}


@pytest.mark.parametrize(("clauses", "mapping"), [("", "names"), ("", "unmapped"), (SHARING, "ids")])
def test_no_route_of_iceberg_gives_what_was_erased(server, lake, clauses, mapping):
    model = erased_table(lake, mapping)
    table = server.share(model.location, f"{clauses} WITH ICEBERG")
    before = crawl_iceberg(table, lake, whole_folder=True)
    assert before.leaks(BEFORE_SHARING) == {}
    assert before.found.keys() == {Erased.KEPT, Erased.VACUUMED_ROW}
    iceberg_rest.assert_denied(iceberg_rest.storage(iceberg_rest.load(table)["config"]).paths, f"{model.location}/")

    erase_and_vacuum(model)
    after = crawl_iceberg(table, lake, whole_folder=False)
    assert after.leaks(set(Erased) - {Erased.KEPT}) == {}
    for read in READERS.values():
        assert rows(read(table)) == rows(model.snapshots[-1])


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_with_the_whole_history_nothing_is_copied_and_the_detector_finds_every_marker(server, lake, mapping):
    model = erased_table(lake, mapping)
    shared, before = server.share(model.location, "WITH HISTORY WITH CHANGE DATA FEED"), rewrites(server)
    detector = LeakDetector(Erased)
    for table in as_client(shared, "spark"), as_client(shared, "python"):
        query = partial(table.query, DELTA)
        asks = [query, partial(query, version=2), partial(query, startingVersion=FIRST_SHARED, maxFiles=100)]
        for ask in [*asks, partial(table.get, "/changes", DELTA, startingVersion=FIRST_SHARED)]:
            assert copies_in(detector.response(ask())) == set()
    assert (detector.found.keys(), rewrites(server)) == (set(Erased), before)


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_only_the_files_that_hold_something_erased_are_copied(server, lake, mapping):
    model = erased_table(lake, mapping)
    table, before = server.share(model.location), rewrites(server)
    # The rows of the first version have the ids up to 13, and an update has moved one of them to a file of its own.
    clean = [file for file in model.files if file.rows[0]["id"] not in (1, 4, 5, 8, 10)]
    assert (model.version, len(model.files), len(clean)) == (LATEST, 9, 4)
    own = {f"{model.location}/{file.action['add']['path']}".replace("=", "%3D") for file in clean}
    for client in AGENTS:
        response = as_client(table, client).query(DELTA)
        assert (objects(response) - copies_in(response), len(copies_in(response))) == (own, 5), client
    assert rewrites(server) - before == 5


@pytest.mark.parametrize("mode", ["name", "id"])
@pytest.mark.parametrize("dropped", [False, True])
def test_a_mapped_table_is_copied_only_once_a_nested_field_is_dropped(server, lake, mode, dropped):
    """No statistics show the field, and the last column id is exact."""
    code, pin = mapped("code", "string", 2), mapped("pin", "string", 3)
    properties = {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "3"}
    schema = [mapped("vault", struct_of(code, pin), 1)]
    log = Handwritten(lake, schema, protocol=protocol("columnMapping"), configuration=properties)
    inner = numbered({"col-2": (2, ["c"]), "col-3": (3, [Erased.DROPPED_FIELD.value])})
    log.commit(log.file(numbered({"col-1": (1, inner.to_struct_array())})))
    if dropped:
        log.commit(log.metadata([mapped("vault", struct_of(code), 1)]))
    table, detector = server.share(log.location), LeakDetector(Erased)
    assert len(copies_in(detector.response(table.query(DELTA)))) == dropped
    assert bool(detector.found) != dropped
    kept = {} if dropped else {"pin": Erased.DROPPED_FIELD.value}
    assert table.load(use_delta_format=True)["vault"].tolist() == [{"code": "c"} | kept]


def test_statistics_of_a_dropped_column_are_left_out_without_a_copy_of_a_file_that_lacks_it(server, lake):
    log = Handwritten(lake, {"id": "long"})
    marker = Erased.DROPPED_COLUMN.value
    log.commit(log.file({"id": [1]}, "own", stats=stats(1, id=(1, 1, 0), passport=(marker, marker, 0))))
    table = server.share(log.location)
    for headers in DELTA, PARQUET:
        response = table.query(headers)
        assert objects(response) == {f"{log.location}/own"}
        assert json.loads(files(response)[0]["stats"]) == json.loads(stats(1, id=(1, 1, 0)))


@pytest.mark.parametrize("clauses", ["", "PARTITION (region = 'eu')"], ids=["whole", "partition"])
def test_a_dropped_column_without_statistics_is_not_in_the_file_that_a_window_removes(server, lake, clauses):
    """Neither the log nor any file of the window's last version shows that the table had the column."""
    columns = [field("id", "long"), field("region", "string")]
    log = Handwritten(lake, [*columns, field("passport", "string")], partition_by=["region"], configuration=FEED)
    file = partial(log.file, partitionValues={"region": "eu"})
    old = file({"id": [1], "passport": [Erased.DROPPED_COLUMN.value]})
    log.commit(old).commit(log.metadata(columns)).commit(file({"id": [2]})).commit(remove(old), file({"id": [3]}))
    table = server.share(log.location, f"{clauses} WITH HISTORY FROM VERSION 1 WITH CHANGE DATA FEED")
    detector = LeakDetector(Erased)
    assert len(files(detector.response(table.query()))) == 2
    for ask in table.query, partial(table.get, "/changes"):
        for start, count in (2, 3), (3, 2):
            for answer in [ask(startingVersion=start)], pages(partial(ask, startingVersion=start, maxFiles=1)):
                assert sum(len(files(detector.response(page))) for page in answer) == count
    assert len(files(detector.response(table.query(version=1)))) == 1
    assert detector.found == {}


def test_a_column_without_statistics_is_hidden_as_soon_as_it_is_dropped(server, lake):
    log = Handwritten(lake, {"id": "long", "passport": "string"})
    table = server.share(log.commit(log.file({"id": [1], "passport": [Erased.DROPPED_COLUMN.value]})).location)
    assert copies_in(table.query()) == set()
    log.commit(log.metadata([field("id", "long")]))
    detector = LeakDetector(Erased)
    assert len(files(detector.response(table.query()))) == 1
    assert detector.found == {}


def test_a_clean_later_version_does_not_vouch_for_an_earlier_one(server, lake):
    """Under the whole history the earlier version is cached, and the later one is then made from it."""
    log = Handwritten(lake, {"id": "long", "passport": "string"})
    old = log.file({"id": [1], "passport": [Erased.DROPPED_COLUMN.value]})
    table = server.share(log.commit(old).commit(log.metadata([field("id", "long")])).location, "WITH HISTORY")
    assert copies_in(table.query()) == copies_in(table.query(version=1)) == set()
    log.commit(remove(old), log.file({"id": [1]}))
    server.sql(adding_again(table, "WITH HISTORY FROM VERSION 1"))
    assert copies_in(table.query()) == set()
    detector = LeakDetector(Erased)
    assert len(files(detector.response(table.query(version=1)))) == 1
    assert detector.found == {}
