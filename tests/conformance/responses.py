"""This module reads a response without the official client."""

import json
from collections import Counter
from datetime import date
from decimal import Decimal
from urllib.parse import unquote, urlsplit

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import requests
from delta_sharing.rest_client import DataSharingRestClient

from support.clients.partner import DELTA, PARQUET, lines
from support.tables.lake import plain

HEADERS = {"parquet": PARQUET, "delta": DELTA}
# What the official client sends in each format.
AGENT = {"User-Agent": DataSharingRestClient.USER_AGENT}
OFFER = f"responseformat=delta;{DataSharingRestClient.DELTA_SNAPSHOT_READER_FEATURES}"
AS_CLIENT = {"parquet": AGENT | PARQUET, "delta": AGENT | {"delta-sharing-capabilities": OFFER}}
# Spark reads every file as it is.
AS_SPARK = DELTA | {"User-Agent": "Delta-Sharing-Spark/3.3.0"}
PARSERS = {"boolean": "true".__eq__, "string": str, "date": date.fromisoformat, "decimal": Decimal}
PARSERS |= dict.fromkeys(["byte", "short", "integer", "long"], int) | dict.fromkeys(["float", "double"], float)
PARSERS |= {"timestamp_ntz": pd.Timestamp}


def files_of(response):
    """The file actions of a response in either format, each with a `url`."""
    files = []
    for line in lines(response)[2:]:
        ((_, file),) = line.items()
        if "deltaSingleAction" in file:
            ((_, file),) = file["deltaSingleAction"].items()
            file["url"] = file["path"]
        files.append(file)
    return files


def schema_of(response):
    metadata = lines(response)[1]["metaData"]
    return json.loads(metadata.get("deltaMetadata", metadata)["schemaString"])


def object_at(url):
    return f"s3:/{unquote(urlsplit(url).path)}"


def copies_in(response, sample):
    return [file for file in files_of(response) if not object_at(file["url"]).startswith(f"{sample.location}/")]


def assert_files_are_the_tables_own(response, sample):
    """Every URL, a deletion vector's too, names a file under the root; and each size is the file's."""

    def local_copy(url):
        assert object_at(url).startswith(f"{sample.location}/")
        assert ".." not in object_at(url).split("/")
        return sample.folder / "table" / object_at(url).removeprefix(f"{sample.location}/")

    for file in files_of(response):
        assert file["size"] == local_copy(file["url"]).stat().st_size
        vector = file.get("deletionVector")
        if vector and vector["storageType"] != "i":
            assert local_copy(vector["pathOrInlineDv"]).is_file()


def download_rows(response, zone):
    """The rows of a snapshot that has no mapped columns and no deleted rows.

    Every timestamp partition value is sent as UTC. `zone` is the one in which the expected rows read its wall clock.
    """
    parsers = PARSERS | {"timestamp": lambda text: pd.Timestamp(text).tz_convert(None).tz_localize(zone)}
    types = {field["name"]: field["type"] for field in schema_of(response)["fields"]}
    found = Counter()
    for file in files_of(response):
        assert "deletionVector" not in file
        download = requests.get(file["url"], timeout=60)
        download.raise_for_status()
        constants = {
            name: text and parsers[types[name].partition("(")[0]](text)
            for name, text in file["partitionValues"].items()
        }
        records = pq.ParquetFile(pa.BufferReader(download.content)).read().to_pylist()
        found.update(plain(dict.fromkeys(types) | record | constants) for record in records)
    return found
