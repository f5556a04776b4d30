"""Writers differ in how they write a data file of no rows. Each way is an empty file, and none a damaged one."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.clients import iceberg_rest
from support.clients.iceberg_rest import WHOLE
from support.faults.parquet_damage import GROUPS, Parquet, Raw
from support.stack.policies import ids, set_filter
from support.tables.handwritten import Handwritten
from support.tables.parquet import parquet_bytes

ROWS = pa.table({"id": [1, 2], "region": ["eu", "us"]})


def with_an_empty_group():
    """As PyArrow writes an empty table."""
    return parquet_bytes(ROWS.slice(0, 0))


def with_no_group():
    """A schema, and an empty list of groups."""
    file = io.BytesIO()
    pq.ParquetWriter(file, ROWS.schema, store_schema=False).close()
    return file.getvalue()


def with_an_untyped_list_of_groups():
    """fastparquet writes an empty list as one zero byte, which names no type for its members."""
    return Parquet(with_no_group()).saying(GROUPS, value=Raw(b"\0"))


@pytest.fixture(params=[with_an_empty_group, with_no_group, with_an_untyped_list_of_groups])
def location(request, lake):
    """The empty file has no statistics, so only its footer tells that it is empty."""
    body = request.param()
    log = Handwritten(lake, {"id": "long", "region": "string"})
    assert pq.read_table(pa.BufferReader(body)) == ROWS.slice(0, 0)
    empty = log.file(ROWS, size=len(body), stats=None)
    lake.put(f"{log.location}/{empty['add']['path']}", body)
    return log.commit(empty, log.file(ROWS)).location


def test_a_filter_reads_it_as_empty(server, location):
    table = server.share(location)
    set_filter(server, table, "(r STRING) RETURN r = 'eu'", "region")
    assert ids(table) == [1]


def test_iceberg_reads_it_as_empty(server, location):
    assert iceberg_rest.ids(server.share(location, WHOLE)) == [1, 2]
