"""Nothing that a policy hides is in the Iceberg catalog's answers, its manifests, or any file in its prefix."""

import pyarrow as pa
import pytest

from support.clients.iceberg_rest import (
    COPIED,
    WHOLE,
    ask,
    avro_records,
    call,
    load,
    named_objects,
    namespaces_path,
    storage,
)
from support.oracles.iceberg_objects import look_at
from support.oracles.leak_detector import LeakDetector
from support.stack.policies import adding_again
from support.tables.lake import commit_path
from support.tables.marked import DROPPED, KINDS, POLICIES, SHARING, Marker, marked_table
from support.tables.modelled import Modelled

PLAIN, MAPPED = KINDS
CASES = [*((name, MAPPED) for name in POLICIES), ("partition list", PLAIN), ("everything", PLAIN)]
# Every file is rewritten for Iceberg, and no Delta property is passed on.
NEVER_IN_COPIES = {Marker.DELETED_ROW, Marker.DROPPED_COLUMN, Marker.FOOTER_NOTE, Marker.PROPERTY}


def crawl(table, lake, whole_prefix=True):
    """Every answer, and every object that one names. `whole_prefix` adds what a lucky guess would reach."""
    detector = LeakDetector()
    namespaces = namespaces_path(table.share)
    for path in (f"/config?warehouse={table.share}", namespaces, f"{namespaces}/{table.schema}/tables"):
        assert detector.response(call(table.partner, "GET", path)).ok
    for suffix in ("/credentials", "?snapshots=refs", "?snapshots=all"):
        response = detector.response(ask(table, suffix))
        assert response.ok, response.text
    loaded = response.json()
    s3 = storage(loaded["config"])
    paths = {loaded["metadata-location"], *named_objects(s3, loaded["metadata"])}
    for path in paths | set(lake.paths(loaded["metadata"]["location"]) if whole_prefix else ()):
        look_at(detector, s3.read(path), path)
    return detector


@pytest.mark.parametrize("kind", KINDS)
def test_the_detector_finds_the_markers_in_the_unrestricted_table(server, lake, kind):
    table = server.share(marked_table(lake, kind).location, WHOLE)
    # Without vectors, the deletes have rewritten every file that had a past.
    absent = NEVER_IN_COPIES if kind == PLAIN else {Marker.PROPERTY}
    assert crawl(table, lake).found.keys() == set(Marker) - absent


def test_the_detector_reads_partitions_and_bounds_in_manifests(server, lake):
    table = server.share(marked_table(lake, MAPPED).location, WHOLE)
    detector = LeakDetector()
    for path in named_objects(lake, load(table)["metadata"]):
        if path.endswith(".avro"):
            look_at(detector, lake.read(path), path)
    assert detector.found.keys() >= {Marker.FOREIGN_PARTITION, Marker.SECRET_TEXT, Marker.EMAIL}


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_a_recipient_gets_every_marker_but_those_that_its_policy_hides(server, lake, name, kind):
    table = server.share(marked_table(lake, kind).location, f"{SHARING} {COPIED}")
    policy = POLICIES[name]
    load(table)
    policy.apply(server, table)
    detector = crawl(table, lake)
    hidden = policy.hides | NEVER_IN_COPIES
    assert detector.leaks(hidden) == {}
    assert detector.found.keys() == set(Marker) - hidden


def test_no_count_size_or_field_id_depends_on_the_hidden_part(server, lake):
    def seen(enlarged):
        table = server.share(marked_table(lake, MAPPED, enlarged).location, SHARING)
        policy.apply(server, table)
        server.sql(adding_again(table, "WITH ICEBERG"))
        metadata = load(table)["metadata"]
        [snapshot] = metadata["snapshots"]
        manifests = avro_records(lake.read(snapshot["manifest-list"]))
        entries = [entry for one in manifests for entry in avro_records(lake.read(one["manifest_path"]))]
        files = sorted(str(entry["data_file"] | {"file_path": None}) for entry in entries)
        return metadata["schemas"], metadata["last-column-id"], snapshot["summary"], files

    policy = POLICIES["everything"]
    one = seen(frozenset())
    assert one == seen(policy.hides)
    assert (len(one[0][0]["fields"]), one[1]) == (4, 4)


def model_with_a_past(lake):
    model = Modelled(lake, [("id", pa.int64()), ("note", pa.string()), (DROPPED, pa.string())], mapped="name")
    gone, kept = ({"note": marker.value, DROPPED: "x"} for marker in (Marker.DELETED_ROW, Marker.VISIBLE))
    return model.append([gone | {"id": 1}], [kept | {"id": 2}])


def test_a_newcomer_without_history_learns_nothing_of_the_versions_that_others_loaded(server, lake):
    model = model_with_a_past(lake)
    table = server.share(model.location, COPIED)
    assert crawl(table, lake).found.keys() == {Marker.VISIBLE, Marker.DELETED_ROW, Marker.DROPPED_COLUMN}

    newcomer = table.seen_by(server.partner(table.share))
    model.delete(lambda row: row["id"] == 1)
    assert crawl(newcomer, lake, whole_prefix=False).leaks({Marker.DELETED_ROW}) == {}
    model.drop_column(DROPPED)
    assert crawl(newcomer, lake, whole_prefix=False).leaks(NEVER_IN_COPIES) == {}


def test_a_window_names_no_file_of_a_version_before_its_start(server, lake):
    model = model_with_a_past(lake).delete(lambda row: row["id"] == 1)
    table = server.share(model.location, f"WITH HISTORY FROM VERSION 1 {COPIED}")
    # As after a restore of the bucket, the latest version is for a while one before the window.
    held = lake.read(commit_path(model.location, 1))
    lake.delete(commit_path(model.location, 1))
    ask(table)
    lake.put(commit_path(model.location, 1), held)
    found = crawl(table, lake, whole_prefix=False).found
    assert Marker.VISIBLE in found and Marker.DELETED_ROW not in found
