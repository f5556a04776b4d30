"""This module stores Delta tables in MinIO, and reads their rows without Headgate."""

import json
import math
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake

BUCKET = "lake"


def bucket_and_key(location):
    bucket, _, key = location.removeprefix("s3://").partition("/")
    return bucket, key


class Lake:
    """A lake reads and writes the objects of tables in MinIO."""

    def __init__(self, s3):
        self.s3 = s3

    def new_location(self, name="orders"):
        return f"s3://{BUCKET}/{uuid.uuid4().hex[:10]}/{name}"

    def create(self, columns, **options):
        """A new table of these columns, written by `deltalake`."""
        location = self.new_location()
        write_deltalake(location, pa.table(columns), **options)
        return location

    def append(self, location, columns, **options):
        write_deltalake(location, pa.table(columns), mode="append", **options)

    def put(self, path, body):
        bucket, key = bucket_and_key(path)
        self.s3.put_object(Bucket=bucket, Key=key, Body=body)

    def read(self, path):
        bucket, key = bucket_and_key(path)
        return self.s3.get_object(Bucket=bucket, Key=key)["Body"].read()

    def paths(self, prefix):
        bucket, key = bucket_and_key(prefix)
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key)
        return [f"s3://{bucket}/{item['Key']}" for page in pages for item in page.get("Contents", [])]

    def delete(self, prefix):
        for bucket, key in map(bucket_and_key, self.paths(prefix)):
            self.s3.delete_object(Bucket=bucket, Key=key)

    def upload(self, folder, location):
        """Copies a local table, in the order of its names so that commit times rise."""
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        log = [path for path in files if path.parent.name == "_delta_log"]

        def copy(path):
            self.put(f"{location}/{path.relative_to(folder).as_posix()}", path.read_bytes())

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(copy, set(files) - set(log)))
        for path in log:
            copy(path)

    def commit(self, location, version, *actions):
        """Writes a commit by hand, for logs that `deltalake` would not write."""
        self.put(commit_path(location, version), "".join(json.dumps(action) + "\n" for action in actions))

    def actions(self, location, version):
        return [json.loads(line) for line in self.read(commit_path(location, version)).splitlines()]


def commit_path(location, version):
    return f"{location}/_delta_log/{version:020}.json"


def read_directly(location, version=None, **options):
    table = DeltaTable(location, version=version, **options)
    return pa.table(QueryBuilder().register("t", table).execute("SELECT * FROM t").read_all())


def rows(table):
    """The rows of a pandas or Arrow table as a bag, without what differs between readers: order and types."""
    if isinstance(table, pd.DataFrame):
        names = list(table.columns)
        records = [dict(zip(names, row, strict=True)) for row in table.astype(object).itertuples(False, None)]
    else:
        records = table.to_pylist()
    return Counter(map(plain, records))


def plain(value):
    """pandas cannot tell NaN from null, and makes floats of integers beside a null."""
    if isinstance(value, dict):
        return tuple(sorted((name, plain(member)) for name, member in value.items()))
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(map(plain, value))
    if value is None or value is pd.NaT or value is pd.NA:
        return None
    if isinstance(value, datetime | np.datetime64):
        time = pd.Timestamp(value)
        return None if time is pd.NaT else (time.tz_convert(None) if time.tzinfo else time).isoformat()
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float | Decimal) and math.isnan(value):
        return None
    return value
