"""Iceberg files do not outlive a VACUUM of their sources, nor, without history, the credentials of their version."""

import time

import pyarrow as pa
import pytest
from botocore.exceptions import ClientError

from support.clients.iceberg_rest import (
    COPIED,
    WHOLE,
    ask,
    avro_records,
    body,
    follow_tables,
    ids,
    load,
    manifests_of,
    serve_alone,
    storage,
    sweep,
)
from support.oracles.iceberg_objects import look_at
from support.oracles.leak_detector import LeakDetector
from support.tables.marked import Marker
from support.tables.modelled import Modelled, commit_time

COLUMNS = [("id", pa.int64()), ("region", pa.string()), ("note", pa.string())]
AGENTS = ("duckdb/1.5.5", "PyIceberg/0.12.0")
ERASED = {Marker.DELETED_ROW, Marker.FOREIGN_PARTITION}
KEPT = {"region": "eu", "note": Marker.VISIBLE.value}
GONE = {"region": Marker.FOREIGN_PARTITION.value, "note": Marker.DELETED_ROW.value}
A_DAY = 86_400
# The status of a manifest's entry for a file that is no part of its snapshot any more.
DELETED = 2


def markers_in(lake, paths):
    detector = LeakDetector()
    for path in paths:
        look_at(detector, lake.read(path), path)
    assert Marker.VISIBLE in detector.found
    return detector.leaks(ERASED)


def offered(lake, table):
    """Every object that the catalog's answers lead to, for PyIceberg and for other engines."""
    answers = [body(ask(table, agent=agent)) for agent in AGENTS]
    snapshots = [snapshot for answer in answers for snapshot in answer["metadata"]["snapshots"]]
    manifests = {path for snapshot in snapshots for path in manifests_of(lake, snapshot)}
    entries = [entry for path in manifests for entry in avro_records(lake.read(path))]
    files = {entry["data_file"]["file_path"] for entry in entries if entry["status"] != DELETED}
    lists = {snapshot["manifest-list"] for snapshot in snapshots}
    return {answer["metadata-location"] for answer in answers} | lists | manifests | files


def vacuum(model, is_logged):
    """Deletes the files of the rows that are gone, and the deletion vectors."""

    def record(operation):
        if is_logged:
            model.log.commit(
                {"commitInfo": {"inCommitTimestamp": commit_time(model.version + 1), "operation": operation}}
            )

    record("VACUUM START")
    live = {f"{model.location}/{file.action['add']['path']}" for file in model.files}
    for path in set(model.lake.paths(f"{model.location}/")) - live:
        if "/_delta_log/" not in path:
            model.lake.delete(path)
    record("VACUUM END")


@pytest.mark.parametrize("is_logged", [True, False], ids=["logged", "unlogged"])
@pytest.mark.parametrize(
    ("options", "partition_by"),
    [(WHOLE, []), (WHOLE, ["region"]), (f"WITH HISTORY FROM VERSION 1 {COPIED}", ["region"]), (COPIED, [])],
    ids=["own files", "copies for PyIceberg", "a window", "no history"],
)
def test_after_a_vacuum_no_erased_value_is_offered_or_stored_and_the_table_goes_on(
    catalog, lake, options, partition_by, is_logged
):
    functions = serve_alone(catalog)
    folders = f"s3://{catalog.settings['HEADGATE_WORK_BUCKET']}/iceberg/"
    model = Modelled(lake, COLUMNS, partition_by, deletion_vectors=True)
    model.append([KEPT | {"id": 1}]).append([GONE | {"id": 2}, GONE | {"id": 3}])
    table = catalog.share(model.location, options)
    assert len(markers_in(lake, offered(lake, table))) == len(ERASED)
    # The first of these leaves a vector, and the second removes the file.
    for number in (2, 3):
        model.delete(lambda row, number=number: row["id"] == number)
        before = offered(lake, table)
    sweep(functions, older_than=A_DAY)
    assert offered(lake, table) == before
    assert len(markers_in(lake, lake.paths(folders))) == len(ERASED)

    vacuum(model, is_logged)
    if is_logged:
        assert markers_in(lake, offered(lake, table)) == {}
    sweep(functions, older_than=A_DAY)
    assert markers_in(lake, offered(lake, table)) == markers_in(lake, lake.paths(folders)) == {}
    assert not [path for path in lake.paths(folders) if path.endswith(".deletes.parquet")]

    assert ids(table) == [1]
    model.append([KEPT | {"id": 4}])
    assert ids(table) == [1, 4]


@pytest.mark.parametrize("route", ["", "/credentials"], ids=["loadTable", "credentials"])
def test_without_history_new_credentials_reach_an_earlier_versions_copies_only_until_they_are_retired(
    catalog, lake, route
):
    functions = serve_alone(catalog)
    model = Modelled(lake, COLUMNS).append([KEPT | {"id": 1}], [GONE | {"id": 2}])
    table = catalog.share(model.location, COPIED)
    earlier = offered(lake, table)
    lifetime = int(int(load(table)["config"]["s3.session-token-expires-at-ms"]) / 1000 - time.time())
    model.delete(lambda row: row["id"] == 2)
    s3 = storage(body(ask(table, route))["storage-credentials"][0]["config"])

    # A retirement is due five minutes before the earlier credentials end, since the event comes only every three.
    follow_tables(functions, ahead=lifetime - 7 * 60)
    assert len(markers_in(s3, earlier)) == len(ERASED)
    follow_tables(functions, ahead=lifetime - 3 * 60)
    stored = set(lake.paths(min(earlier).rpartition("/")[0]))
    assert markers_in(s3, stored) == {}

    current = offered(lake, table)
    assert current <= stored and earlier & current and not (earlier - current) & stored
    for path in earlier - current:
        with pytest.raises(ClientError, match=r"AccessDenied|NoSuchKey"):
            s3.read(path)
    assert ids(table) == [1]
