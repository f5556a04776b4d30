"""This module repeats the requests of Power BI's connector 1.0.4, and checks what it needs of the replies."""

import io
from urllib.parse import unquote, urlsplit

import pyarrow.parquet as pq

from support.clients.answers import CAPABILITIES, download
from support.clients.partner import lines

AGENT = {"User-Agent": "Delta-Sharing-PowerBI/1.0.4", "Content-Type": "application/json"}
FEATURES = "readerfeatures=deletionvectors,columnmapping"
ROW_LIMIT = 1_000_000


def listed(partner, path):
    """The names in a listing. The connector sends no parameter, and never asks for a second page."""
    response = partner.get(path)
    assert response.status_code == 200, response.text
    return [item["name"] for item in response.json()["items"]]


def navigator(partner):
    """The tables of each schema of each share, as the connector's navigator shows them."""
    return {
        share: {
            schema: listed(partner, f"/shares/{share}/schemas/{schema}/tables")
            for schema in listed(partner, f"/shares/{share}/schemas")
        }
        for share in listed(partner, "/shares")
    }


def query(table, row_limit=ROW_LIMIT):
    """The format, by the protocol line of `/metadata`, and the file lines of the query that follows."""
    protocol = lines(table.get("/metadata", AGENT | {CAPABILITIES: f"responseformat=parquet,delta;{FEATURES}"}))[0]
    is_delta = "deltaProtocol" in protocol["protocol"]
    headers = AGENT | ({CAPABILITIES: f"responseformat=delta;{FEATURES}"} if is_delta else {})
    _, metadata, *rest = lines(table.query(headers, limitHint=row_limit))
    assert ("deltaMetadata" in metadata["metaData"]) == is_delta
    # Every further line must be a file.
    return "delta" if is_delta else "parquet", [line["file"] for line in rest]


def file_name(url):
    return unquote(urlsplit(url).path).rpartition("/")[2]


def read(table, row_limit=ROW_LIMIT):
    """The format, and the rows of the files with their partition values as text. Vectors are fetched, not applied."""
    form, files = query(table, row_limit)
    if form == "delta":
        files = [file["deltaSingleAction"]["add"] for file in files]
        names = [file_name(file["path"]) for file in files]
        assert len(set(names)) == len(names), "the connector keeps the files in one folder"
        for vector in filter(None, (file.get("deletionVector") for file in files)):
            assert file_name(vector["pathOrInlineDv"]).startswith("deletion_vector_")
            download(vector["pathOrInlineDv"])
    rows = []
    for file in files:
        content = pq.ParquetFile(io.BytesIO(download(file.get("url") or file["path"]))).read()
        assert content.num_rows > 0, "a file without rows has made the connector fail"
        rows += [row | file["partitionValues"] for row in content.to_pylist()]
    return form, rows
