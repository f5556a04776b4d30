"""Iceberg files go once no snapshot reaches them, whatever their age, and the work bucket can be emptied."""

import pyarrow as pa
import pytest

from support.clients.iceberg_rest import COPIED, WHOLE, ids, load, named_objects, serve_alone, snapshot_ids, sweep
from support.stack.policies import adding_again
from support.tables.modelled import Modelled


class IcebergWorkBucket:
    """This class holds a table, and a deployment whose work bucket has only that table's files."""

    def __init__(self, catalog, lake):
        self.lake = lake
        self.functions = serve_alone(catalog)
        self.root = f"s3://{catalog.settings['HEADGATE_WORK_BUCKET']}"
        self.model = Modelled(lake, [("id", pa.int64())], deletion_vectors=True).append(
            [{"id": 1}, {"id": 2}], [{"id": 3}]
        )

    def referenced(self, table):
        """Of Headgate's files, those that a client reaches from the current metadata."""
        loaded = load(table)
        named = {loaded["metadata-location"], *named_objects(self.lake, loaded["metadata"])}
        return {path for path in named if path.startswith(self.root)}

    def sweep(self, **options):
        """The Iceberg files that are left."""
        sweep(self.functions, **options)
        return {
            path for path in self.lake.paths(f"{self.root}/iceberg/") if path.endswith((".json", ".avro", ".parquet"))
        }

    def delete(self, number):
        self.model.delete(lambda row: row["id"] == number)


@pytest.fixture
def work(catalog, lake):
    return IcebergWorkBucket(catalog, lake)


def test_with_history_every_snapshot_stays_and_the_next_commit_builds_on_them(catalog, work):
    table = catalog.share(work.model.location, WHOLE)
    load(table)
    work.delete(1)
    load(table)
    work.delete(2)
    referenced = work.referenced(table)
    assert work.sweep(times=3) == referenced == work.referenced(table)

    work.model.append([{"id": 4}])
    history = [ids(table, snapshot_id=snapshot) for snapshot in snapshot_ids(load(table))]
    assert history == [[1, 2, 3], [2, 3], [3], [3, 4]]


def test_without_history_a_replaced_version_outlives_its_credentials_and_then_goes(catalog, work):
    table = catalog.share(work.model.location, COPIED)
    load(table)
    work.model.append([{"id": 4}])
    old = work.referenced(table)
    work.delete(4)
    current = work.referenced(table)
    assert work.sweep(times=2, older_than=3600) >= old | current
    assert work.sweep() >= old | current
    # The first manifest is as old as any file that goes.
    assert work.sweep(times=2) == current
    assert any(path.endswith(".avro") for path in old & current)
    assert ids(table) == [1, 2, 3]


@pytest.mark.parametrize("ending", ["WITHOUT ICEBERG", "revoke"])
def test_a_table_that_nobody_can_load_leaves_nothing_behind(catalog, work, ending):
    table = catalog.share(work.model.location, COPIED)
    load(table)
    revoke = f"REVOKE SELECT ON SHARE {table.share} FROM RECIPIENT {table.partner.name}"
    catalog.sql(revoke if ending == "revoke" else adding_again(table, ending))
    work.sweep(times=3)
    assert work.lake.paths(f"{work.root}/iceberg/") + work.lake.paths(f"{work.root}/ledgers/") == []


@pytest.mark.parametrize("options", [WHOLE, COPIED], ids=["own files", "copies"])
def test_an_emptied_work_bucket_changes_no_row_and_no_id(catalog, work, options):
    def identity():
        metadata = load(table)["metadata"]
        return metadata["table-uuid"], metadata["current-snapshot-id"], metadata["schemas"][-1]["fields"]

    table = catalog.share(work.model.location, options)
    load(table)
    work.model.add_column("a", pa.string()).add_column("b", pa.string())
    load(table)
    work.model.drop_column("a")
    before = identity()
    for folder in ("iceberg/", "ledgers/", ""):
        work.lake.delete(f"{work.root}/{folder}")
        assert (identity(), ids(table)) == (before, [1, 2, 3]), folder


@pytest.mark.parametrize("ending", [".parquet", ".avro"])
def test_a_sweep_notices_a_file_that_was_deleted_by_hand(catalog, work, ending):
    table = catalog.share(work.model.location, COPIED)
    work.lake.delete(min(path for path in work.referenced(table) if path.endswith(ending)))
    work.sweep()
    assert ids(table) == [1, 2, 3]
