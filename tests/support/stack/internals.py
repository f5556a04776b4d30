"""This module inspects what a recipient cannot see: stored items, cache objects and the functions' calls."""

import re
import time

import pyarrow as pa
from boto3.dynamodb.types import TypeDeserializer

from local import template
from local.settings import RESOURCES


def all_but(*functions):
    """For `new_functions(without=...)`: a test starts only the functions that it calls."""
    return template.functions().keys() - set(functions)


def eventually(probe, seconds=30):
    """The first true value of `probe`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.1)
    return value


def records(server, table, **holding):
    decode = TypeDeserializer().deserialize
    return [{name: decode(value) for name, value in item.items()} for item in server.items(table, **holding)]


def audit_of(server, response):
    return records(server, "AuditTable", request_id=response.headers["x-request-id"])


def table_id(server, table):
    key = {"pk": {"S": "table"}, "sk": {"S": table.registered_name}}
    return server.dynamodb.get_item(TableName=RESOURCES["CatalogTable"], Key=key)["Item"]["id"]["S"]


def cached_snapshot(server, table):
    wanted = table_id(server, table)
    items = server.items("CacheTable", pk=wanted)
    [snapshot] = [item for item in items if re.fullmatch(f"snapshot#.*{wanted}", item["pk"]["S"])]
    return snapshot


def delete_cached_snapshot(server, table):
    snapshot = cached_snapshot(server, table)
    server.dynamodb.delete_item(TableName=RESOURCES["CacheTable"], Key={key: snapshot[key] for key in ("pk", "sk")})


def cached_segments(server, lake, table):
    """Each segment's columns and, apart, its statistics. A long list of segments lies here too."""
    wanted = table_id(server, table)
    return [path for path in lake.paths(f"s3://{RESOURCES['WorkBucket']}/snapshots/") if wanted in path]


def unpacked(lake, path):
    return pa.CompressedInputStream(pa.BufferReader(lake.read(path)), "zstd").read()


def segment_holding(server, lake, table, text):
    [segment] = [path for path in cached_segments(server, lake, table) if text.encode() in unpacked(lake, path)]
    return segment


def commits_read(functions):
    """The versions fetched since the last look."""
    paths = [call.path for call in functions.s3_proxy.calls if reads_log_file(call)]
    functions.s3_proxy.calls.clear()
    return sorted({int(version) for path in paths for version in re.findall(r"/(\d{20})\.", path)})


def warnings_of(functions):
    return {line["message"] for line in functions.logs("query-table") if line.get("level") == "WARN"}


def hold_calls(proxy, matches, released):
    """The calls that match wait at the proxy until the event is set."""

    def hold(call):
        if matches(call):
            released.wait(60)

    proxy.intercept = hold


def is_sts(call):
    return b"Action=AssumeRole" in call.body


def is_listing(call):
    return "list-type=2" in call.path


def reads_log_file(call):
    return call.method == "GET" and "/_delta_log/" in call.path and not is_listing(call)


def in_work_bucket(call):
    return call.path.startswith(f"/{RESOURCES['WorkBucket']}/")


def object_of(call):
    return f"s3:/{call.path.partition('?')[0]}"


def touches(call, table):
    """Whether a call to DynamoDB names the table with this logical id."""
    return f'"{RESOURCES[table]}"'.encode() in call.body
