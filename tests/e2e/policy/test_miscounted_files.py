"""A data file that is damaged and still decodes must not pass a policy unread."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.clients.iceberg_rest import WHOLE, ask, refusal
from support.clients.partner import error
from support.stack.policies import set_filter
from support.tables.handwritten import Handwritten

ROWS = pa.table({"region": ["eu", "us", "us"]})


def written(**options):
    body = io.BytesIO()
    pq.write_table(ROWS, body, store_schema=False, **options)
    return body.getvalue()


def stating_no_rows():
    # In Thrift, the file's count of three and the start of its list of row groups.
    front, _, back = written().rpartition(b"\x16\x06\x19\x1c\x19")
    damaged = front + b"\x16\x00\x19\x1c\x19" + back
    assert pq.ParquetFile(pa.BufferReader(damaged)).metadata.num_rows == 0
    assert pq.read_table(pa.BufferReader(damaged)) == ROWS
    return damaged


def failing_its_checksum():
    sound = written(compression="none", write_page_checksum=True, write_statistics=False)
    return sound.replace(b"\x02\x00\x00\x00us", b"\x02\x00\x00\x00eu")


def location_with(lake, body):
    log = Handwritten(lake, {"region": "string"})
    added = log.file(ROWS)["add"] | {"size": len(body)}
    lake.put(f"{log.location}/{added['path']}", body)
    return log.commit({"add": added}).location


@pytest.mark.parametrize("damage", [stating_no_rows, failing_its_checksum])
def test_a_filter_refuses_the_file(server, lake, damage):
    table = server.share(location_with(lake, damage()))
    set_filter(server, table, "(r STRING) RETURN r = 'eu'", "region")
    assert "damaged" in error(table.query(), 400)


def test_iceberg_does_not_take_the_wrong_count(server, lake):
    assert "damaged" in refusal(ask(server.share(location_with(lake, stating_no_rows()), WHOLE)), 400)
