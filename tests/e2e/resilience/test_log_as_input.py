"""What a log says, and what S3 says of it, cannot send the server elsewhere or mislead a client."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from local.settings import HOST
from support.clients.answers import file_names
from support.clients.partner import error
from support.faults.proxy import FaultProxy, Reply
from support.stack.internals import all_but
from support.tables.actions import protocol_and_metadata
from support.tables.handwritten import log_of

V2_CHECKPOINTS = {
    "minReaderVersion": 3,
    "minWriterVersion": 7,
    "readerFeatures": ["v2Checkpoint"],
    "writerFeatures": ["v2Checkpoint"],
}


def sidecar_of(path):
    fields = [
        ("path", pa.string()),
        ("partitionValues", pa.map_(pa.string(), pa.string())),
        ("size", pa.int64()),
        ("modificationTime", pa.int64()),
        ("dataChange", pa.bool_()),
    ]
    added = {"path": path, "partitionValues": [], "size": 1, "modificationTime": 1, "dataChange": True}
    file = io.BytesIO()
    pq.write_table(pa.table({"add": pa.array([added], pa.struct(fields))}), file)
    return file.getvalue()


def checkpoint_with_sidecar(lake, location, path, size):
    initial_actions = protocol_and_metadata({"id": "long"}, protocol=V2_CHECKPOINTS)
    lake.commit(location, 1, *initial_actions)
    sidecar = {"sidecar": {"path": path, "sizeInBytes": size, "modificationTime": 1}}
    text = "".join(
        json.dumps(action) + "\n" for action in [{"checkpointMetadata": {"version": 1}}, *initial_actions, sidecar]
    )
    lake.put(f"{location}/_delta_log/{1:020}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json", text)


@pytest.mark.parametrize("folder", ["", "{location}/_delta_log/_sidecars/"], ids=["by name", "by full path"])
def test_a_sidecar_in_the_log_is_read(server, lake, folder):
    location = log_of(lake)
    table = server.share(location)
    sidecar = sidecar_of("own.parquet")
    lake.put(f"{location}/_delta_log/_sidecars/a.parquet", sidecar)
    checkpoint_with_sidecar(lake, location, folder.format(location=location) + "a.parquet", len(sidecar))
    assert file_names(table.query()) == ["own.parquet"]


def test_a_sidecar_in_another_table_is_not_read(server, lake):
    location = log_of(lake)
    sidecar = sidecar_of("foreign.parquet")
    table = server.share(location)
    foreign = f"{log_of(lake)}/_delta_log/_sidecars/a.parquet"
    lake.put(foreign, sidecar)
    checkpoint_with_sidecar(lake, location, foreign, len(sidecar))
    assert "cannot be read" in error(table.query(), 400)


def test_a_sidecar_at_a_url_is_not_fetched(server, lake):
    location = log_of(lake)
    sidecar = sidecar_of("foreign.parquet")
    table = server.share(location)
    mock = FaultProxy(None)
    mock.intercept = lambda call: Reply(200, {}, sidecar)
    try:
        checkpoint_with_sidecar(lake, location, f"http://{HOST}:{mock.port}/a.parquet?X-Amz-Signature=0", len(sidecar))
        assert "cannot be read" in error(table.query(), 400)
    finally:
        mock.stop()
    assert mock.calls == []


def test_only_a_permanent_refusal_by_s3_is_a_permanent_error(server, lake, new_functions):
    functions = new_functions(proxied=True, without=all_but("query-table"))
    table = server.share(log_of(lake, "a.parquet")).via(functions)
    for status, code, expected in [(400, "KMS.ThrottlingException", 503), (403, "AccessDenied", 400)]:
        functions.s3_proxy.fail(lambda call: call.path.partition("?")[0].endswith(".json"), status, code)
        error(table.query(), expected)
