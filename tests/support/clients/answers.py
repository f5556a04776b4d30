"""This module reads the responses of /query and /changes in either format."""

import io
import time
from urllib.parse import unquote, urlsplit

import pyarrow.parquet as pq
import requests

from support.clients.partner import ALL_FEATURES, DELTA, PARQUET, actions, lines

CAPABILITIES = "delta-sharing-capabilities"
BOTH = {CAPABILITIES: f"responseformat=delta,parquet;readerfeatures={ALL_FEATURES}"}
FORMATS = {"parquet": PARQUET, "delta": DELTA}
AS_SPARK = {"User-Agent": "Delta-Sharing-Spark/1.4.1"}


def with_capabilities(*capabilities):
    return {CAPABILITIES: ";".join(capabilities)}


def version_of(response):
    assert response.status_code == 200, response.text
    return int(response.headers["delta-table-version"])


def format_of(response):
    assert response.status_code == 200, response.text
    return response.headers[CAPABILITIES].split(";")[0].removeprefix("responseformat=")


def kinds(response):
    return [kind for line in lines(response) for kind in line]


def file_name(url):
    return unquote(urlsplit(url).path.rpartition("/")[2])


def file_names(response):
    return sorted(file_name(file["url"]) for file in actions(response))


def files(response):
    """Each file line, flattened, with its `url`, its `name` and a `kind`: add, remove or cdc."""
    found = []
    for [(kind, file)] in (line.items() for line in lines(response)):
        if "deltaSingleAction" in file:
            [(kind, logged)] = file["deltaSingleAction"].items()
            file = file | logged | {"url": logged["path"]}
        if "url" in file:
            name = file_name(file["url"])
            found.append(file | {"name": name, "kind": {"file": "add", "cdf": "cdc"}.get(kind, kind)})
    return found


def names(*responses):
    return sorted(file["name"] for response in responses for file in files(response))


def download(url):
    response = requests.get(url, timeout=60)
    assert response.status_code == 200, response.text
    return response.content


def read_file(file):
    return pq.read_table(io.BytesIO(download(file["url"])))


def end_action(response):
    assert kinds(response).count("endStreamAction") == 1
    return lines(response)[-1]["endStreamAction"]


def pages(ask, first=None):
    """Every page. `ask` makes the request, and takes `pageToken` as a keyword."""
    found = [first or ask()]
    while "nextPageToken" in (end := end_action(found[-1])):
        assert len(found) < 50, "the pages do not end"
        found.append(ask(pageToken=end["nextPageToken"]))
    return found


def submit(table, *capabilities, **body):
    return table.query(with_capabilities("asyncquery=true", *capabilities), **body)


def query_id(response):
    """The id in a reply, which must say that the query is pending and nothing else."""
    assert kinds(response) == ["queryStatus"]
    [status] = actions(response, "queryStatus")
    assert status["status"] == "pending"
    return status["queryId"]


def result(table, query, **body):
    """Polls until the query is no longer pending."""
    deadline = time.monotonic() + 120
    while (response := table.post(f"/queries/{query}", **body)).ok and kinds(response) == ["queryStatus"]:
        assert time.monotonic() < deadline, "the query stays pending"
        time.sleep(0.05)
    return response
