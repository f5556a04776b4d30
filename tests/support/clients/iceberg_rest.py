"""This module calls the Iceberg REST catalog and reads its files directly, for what the clients do not show."""

import io
from dataclasses import replace
from urllib.parse import quote

import boto3
import pytest
import requests
from botocore.config import Config
from botocore.exceptions import ClientError
from pyiceberg.avro.file import AvroFile
from pyiceberg.types import ListType, MapType

from local import stack
from support.clients.iceberg import READERS
from support.stack.policies import invoke_worker
from support.stack.server import unique
from support.tables.lake import Lake, bucket_and_key, commit_path, rows

WHOLE = "WITH HISTORY WITH ICEBERG"
# Without the whole history, every file is copied.
COPIED = "WITH ICEBERG"
# All that a client calls to read one table.
FUNCTIONS = ("iceberg-config", "iceberg-namespaces", "iceberg-tables", "iceberg-load-table", "iceberg-credentials")


def call(partner, method, path, agent=None, **options):
    headers = {"Authorization": f"Bearer {partner.token}"} | ({"User-Agent": agent} if agent else {})
    url = f"{partner.profile['icebergEndpoint']}/v1{path}"
    return requests.request(method, url, headers=headers, timeout=300, **options)


def namespaces_path(share):
    return f"/shares/{quote(share, safe='')}/namespaces"


def table_path(table):
    return f"{namespaces_path(table.share)}/{quote(table.schema, safe='')}/tables/{quote(table.name, safe='')}"


def ask(table, suffix="", method="GET", **options):
    return call(table.partner, method, table_path(table) + suffix, **options)


def body(response):
    assert response.status_code == 200, response.text
    return response.json()


def load(table):
    return body(ask(table))


def refusal(response, status, kind=None):
    """The message of a refusal, which must have this status and Iceberg's format."""
    assert response.status_code == status, response.text
    [(name, error)] = response.json().items()
    assert (name, error.keys(), error["code"]) == ("error", {"message", "type", "code"}, status)
    assert kind in (None, error["type"]), error
    return error["message"]


def via(table, functions):
    """The same table at another gateway."""
    endpoints = {"endpoint": functions.endpoint, "icebergEndpoint": f"{functions.endpoint}/iceberg"}
    return table.seen_by(replace(table.partner, profile=table.partner.profile | endpoints))


def snapshot_ids(loaded):
    return [snapshot["snapshot-id"] for snapshot in loaded["metadata"]["snapshots"]]


def assert_reads(table, expected, **options):
    for client, read in READERS.items():
        assert rows(read(table, **options)) == rows(expected), client


def ids(table, **options):
    """The column `id`, on which both clients must agree."""
    one, other = (sorted(read(table, **options)["id"].to_pylist()) for read in READERS.values())
    assert one == other
    return one


def storage(settings):
    """S3, as the holder of these vended settings reaches it."""
    keys = (settings[f"s3.{name}"] for name in ("access-key-id", "secret-access-key", "session-token", "region"))
    config = Config(proxies={}, signature_version="s3v4")
    return Lake(boto3.Session(*keys).client("s3", endpoint_url=settings["s3.endpoint"], config=config))


def assert_denied(action, *arguments):
    with pytest.raises(ClientError, match="AccessDenied"):
        action(*arguments)


class _Fetched:
    """This class wraps bytes as the file that PyIceberg's Avro reader takes."""

    def __init__(self, content):
        self.content = content

    def open(self):
        return io.BytesIO(self.content)


def avro_records(content):
    """With their fields by name, and decompressed."""

    def named(value, kind):
        if value is None or kind.is_primitive:
            return value
        if isinstance(kind, ListType):
            return [named(member, kind.element_type) for member in value]
        if isinstance(kind, MapType):
            return dict(value)
        return {field.name: named(value[position], field.field_type) for position, field in enumerate(kind.fields)}

    with AvroFile(_Fetched(content)) as file:
        return [named(record, file.schema.as_struct()) for record in file]


def manifests_of(lake, snapshot):
    return [manifest["manifest_path"] for manifest in avro_records(lake.read(snapshot["manifest-list"]))]


def files_in(lake, manifest):
    """Also those that it lists as removed."""
    return [entry["data_file"]["file_path"] for entry in avro_records(lake.read(manifest))]


def named_objects(lake, metadata):
    """Every manifest list, manifest, data file and delete file of every snapshot."""
    manifests = {path for snapshot in metadata["snapshots"] for path in manifests_of(lake, snapshot)}
    files = {path for manifest in manifests for path in files_in(lake, manifest)}
    return {snapshot["manifest-list"] for snapshot in metadata["snapshots"]} | manifests | files


def data_files(lake, loaded):
    return {path for path in named_objects(lake, loaded["metadata"]) if path.endswith(".parquet")}


def announce_commit(functions, location, version):
    bucket, key = bucket_and_key(commit_path(location, version))
    invoke_worker(functions, {"detail": {"bucket": {"name": bucket}, "object": {"key": key}}})


def sweep(functions, times=1, older_than=0):
    for _ in range(times):
        invoke_worker(functions, {"collect_copies_older_than_seconds": older_than})


def follow_tables(functions, ahead=0):
    """Sends the three-minute event. It also carries out the retirements that are due within `ahead` seconds."""
    invoke_worker(functions, {"follow_tables_and_retire_within_seconds": ahead})


def new_bucket(server, stem):
    name = unique(stem).replace("_", "-")
    stack.ensure_bucket(server.ports, name)
    return name


def serve_alone(catalog):
    """Starts the catalog's functions on a work bucket that holds nothing else."""
    catalog.settings["HEADGATE_WORK_BUCKET"] = new_bucket(catalog, "work")
    functions = catalog.serve(*FUNCTIONS, "worker")
    catalog.settings["AWS_ENDPOINT_URL_LAMBDA"] = functions.endpoint
    return functions
