"""The wrong rows that the manual leaves to the clients show on a table that PyIceberg writes itself, too."""

import pyarrow as pa
import pytest
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io.pyarrow import PyArrowFileIO, _pyarrow_to_schema_without_ids
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.serializers import ToOutputFile
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata

from support.clients.iceberg import READERS
from support.clients.iceberg_rest import COPIED, WHOLE
from support.oracles.iceberg_checks import shared_duckdb
from support.tables.handwritten import Handwritten

NAN = float("nan")
ROWS = pa.table({"id": [1, 2, 3], "n": [1, 3, None], "f": [1.0, 1.0, NAN]})


class FolderCatalog(NoopCatalog):
    """This catalog only stores the metadata that PyIceberg commits."""

    def commit_table(self, table, requirements, updates):
        metadata = update_table_metadata(table.metadata, updates)
        ToOutputFile.table_metadata(metadata, table.io.new_output(table.metadata_location), overwrite=True)
        return CommitTableResponse(metadata=metadata, metadata_location=table.metadata_location)


def native_table(folder):
    schema = _pyarrow_to_schema_without_ids(ROWS.schema)
    metadata = new_table_metadata(schema, UNPARTITIONED_PARTITION_SPEC, UNSORTED_SORT_ORDER, str(folder))
    table = Table(("native",), metadata, str(folder / "v1.metadata.json"), PyArrowFileIO(), FolderCatalog("local"))
    table.append(ROWS)
    return table


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    """For each client, the ids that a filter keeps of a native table on the local disk."""
    table = native_table(tmp_path_factory.mktemp("native"))

    def with_duckdb(where):
        query = f"SELECT id FROM iceberg_scan(?) WHERE {where}"
        return shared_duckdb().execute(query, [table.metadata_location]).to_arrow_table()

    readers = {"pyiceberg": lambda where: table.scan(where).to_arrow(), "duckdb": with_duckdb}
    return lambda client, where: sorted(readers[client](where)["id"].to_pylist())


@pytest.fixture(scope="module")
def shared(server, lake):
    """The same rows in a file of `deltalake`, in one of PyArrow, and in a copy."""
    log = Handwritten(lake, {"id": "long", "n": "long", "f": "double"})
    log.commit(log.file(ROWS))
    return [
        server.share(*how) for how in [(lake.create(ROWS), WHOLE), (log.location, WHOLE), (lake.create(ROWS), COPIED)]
    ]


@pytest.mark.parametrize(
    ("client", "where", "right", "wrong"),
    [
        ("pyiceberg", "n NOT IN (1, 2)", [2], [2, 3]),
        ("pyiceberg", "f != 1.0", [3], []),
        ("duckdb", "f != 1.0", [3], []),
        ("duckdb", "f > 5.0", [3], []),
    ],
)
def test_a_fault_shows_on_a_native_table_and_no_other_on_a_shared_one(native, shared, client, where, right, wrong):
    assert native(client, where) == wrong
    for table in shared:
        assert sorted(READERS[client](table, where)["id"].to_pylist()) in (right, wrong)


def test_the_manuals_remedy_keeps_the_nulls_out(native, shared):
    where = "n NOT IN (1, 2) AND n IS NOT NULL"
    assert native("pyiceberg", where) == [2]
    assert [READERS["pyiceberg"](table, where)["id"].to_pylist() for table in shared] == [[2]] * len(shared)


def test_duckdb_gives_no_rows_and_no_error_for_the_time_of_a_snapshot_that_has_expired(tmp_path):
    table = native_table(tmp_path)
    first = table.current_snapshot()
    table.append(ROWS)

    def rows_then():
        query = f"SELECT count(*) FROM iceberg_scan(?, snapshot_from_timestamp = epoch_ms({first.timestamp_ms}))"
        return shared_duckdb().execute(query, [table.metadata_location]).fetchone()[0]

    assert rows_then() == len(ROWS)
    table.maintenance.expire_snapshots().by_id(first.snapshot_id).commit()
    assert rows_then() == 0
