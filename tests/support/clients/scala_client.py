"""This module repeats the requests and checks of the Scala client 1.4, which Spark's connector uses."""

import json
import time
import uuid
from dataclasses import dataclass, field
from urllib.parse import quote_plus, urlencode

from support.clients.partner import SharedTable

CAPABILITIES = "delta-sharing-capabilities"
# What the 3.3 connector lists, in its spelling.
FEATURES = "deletionVectors,columnMapping,timestampNtz,typeWidening-preview,typeWidening,variantType-preview"


class Refused(Exception):
    """This error stands for a status other than 200. The client tries again after 429 and 5xx only."""

    def __init__(self, response):
        super().__init__(f"{response.status_code}: {response.text}")


@dataclass
class Answer:
    """An answer is a parsed response, with its pages joined."""

    version: int
    format: str
    lines: list
    file_ids: str | None
    end: dict = field(default_factory=dict)
    pages: int = 1

    @property
    def metadata(self):
        return json.loads(self.lines[1])["metaData"]

    @property
    def actions(self):
        """Every line after the first two, as its kind and its content."""
        return [next(iter(json.loads(line).items())) for line in self.lines[2:]]


@dataclass
class ScalaClient:
    """This client makes the Scala client's requests for one table, with the settings that Spark would give it."""

    table: SharedTable
    formats: str
    streaming: bool = False
    max_files: int | None = None
    end_action: bool = False
    use_async: bool = False
    file_ids: str | None = None

    def version(self, starting_timestamp=None):
        response = self.send("GET", self._path("/version", startingTimestamp=starting_timestamp))
        return int(response.headers["Delta-Table-Version"])

    def metadata(self, version=None, timestamp=None):
        answer = self._answer("GET", self._path("/metadata", version=version, timestamp=timestamp))
        assert len(answer.lines) == 2
        return self._checked(answer, kinds=(), file_ids=None)

    def files(self, version=None, timestamp=None, sql_hints=(), json_hints=None, limit=None, refresh_token=None):
        body = {
            "predicateHints": list(sql_hints),
            "limitHint": limit,
            "version": version,
            "timestamp": timestamp,
            "jsonPredicateHints": json_hints and json.dumps(json_hints),
            "maxFiles": self.max_files,
            "includeRefreshToken": version is None and timestamp is None,
            "refreshToken": refresh_token,
            "idempotency_key": str(uuid.uuid4()) if self.use_async else None,
        }
        answer = self._query_by_page(body)
        assert version in (None, answer.version)
        return self._checked(answer, ("file",), self.file_ids)

    def window(self, start, end, historical_protocol=False):
        body = {"predicateHints": [], "startingVersion": start, "endingVersion": end}
        if historical_protocol and "delta" in self.formats:
            body["includeHistoricalProtocol"] = True
        # Even with paging on, the first request has no maxFiles. With paging off, the client does not poll.
        if self.max_files:
            answer = self._query_by_page(body)
        else:
            answer = self._answer("POST", self._path("/query"), body, self.end_action, self.file_ids)
        return self._checked(answer, ("add", "remove", "metaData"), self.file_ids)

    def changes(self, historical_metadata=True, **options):
        flag = "true" if historical_metadata else None
        path = self._path("/changes", **options, includeHistoricalMetadata=flag, maxFiles=self.max_files)

        def page(token=None):
            # The token is not escaped.
            target = f"{path}&pageToken={token}" if token else path
            return self._answer("GET", target, None, self.end_action, self.file_ids)

        answer = _join_pages(page(), page) if self.max_files else page()
        return self._checked(answer, ("add", "remove", "cdf", "metaData"), self.file_ids)

    def credentials(self, location=None):
        body = location and {"location": location}
        return self.send("POST", self._path("/temporary-table-credentials"), body).json()["credentials"]

    def all_tables(self):
        shares = self._listing("/shares")
        return [table for share in shares for table in self._listing(f"/shares/{quote_plus(share['name'])}/all-tables")]

    def send(self, method, path, body=None, end_action=False, file_ids=None):
        capabilities = [f"responseformat={self.formats}"]
        capabilities += [f"readerfeatures={FEATURES}"] * ("delta" in self.formats)
        capabilities += ["asyncquery=true"] * self.use_async + ["includeendstreamaction=true"] * end_action
        agent = "Delta-Sharing-Spark" + "StructuredStreaming" * self.streaming
        headers = {
            "User-Agent": f"{agent}/1.4.1 Spark/3.5.3 QueryId-{uuid.uuid4().hex[:8]}  Hadoop/3.3.4 scala/2.12.18",
            "Accept": None,
            "Accept-Encoding": "gzip,deflate",
            "Content-type": body and "application/json",
            CAPABILITIES: ";".join(capabilities),
            "fileidhash": file_ids,
        }
        data = body and json.dumps(_present(body))
        response = self.table.partner.request(method, path, headers, data=data)
        if response.status_code != 200:
            raise Refused(response)
        return response

    def _path(self, suffix, **parameters):
        query = urlencode(_present(parameters))
        return self.table.path + suffix + (query and f"?{query}")

    def _listing(self, path):
        page = self.send("GET", path).json()
        items = page["items"]
        while page.get("nextPageToken") is not None:
            page = self.send("GET", f"{path}?pageToken={quote_plus(page['nextPageToken'])}").json()
            items += page["items"]
        return items

    def _answer(self, method, path, body=None, end_action=False, file_ids=None):
        response = self.send(method, path, body, end_action, file_ids)
        pairs = (pair.split("=") for pair in response.headers.get(CAPABILITIES, "").lower().split(";"))
        capabilities = dict(pair for pair in pairs if len(pair) == 2)
        lines = [line.decode() for line in response.content.splitlines()]
        end = json.loads(lines[-1]).get("endStreamAction")
        if end_action:
            # The real client only warns without the echo, and then cannot tell a short answer.
            assert capabilities["includeendstreamaction"] == "true"
            assert end is not None and "errorMessage" not in end
        return Answer(
            version=int(response.headers["Delta-Table-Version"]),
            format=capabilities.get("responseformat", "parquet"),
            lines=lines if end is None else lines[:-1],
            file_ids=response.headers.get("fileidhash"),
            end=end or {},
        )

    def _query_by_page(self, body):
        path = self._path("/query")
        answer = self._answer("POST", path, body, self.end_action and not self.use_async, self.file_ids)
        file_ids = answer.file_ids
        body = body | {"includeRefreshToken": None, "refreshToken": None}
        if self.use_async and (query_id := _pending(answer)):
            path = self._path(f"/queries/{quote_plus(query_id)}")
            body = {"queryId": query_id, "maxFiles": body.get("maxFiles")}
            deadline = time.monotonic() + 120
            while still := _pending(answer):
                assert still == query_id and time.monotonic() < deadline
                time.sleep(0.05)
                answer = self._answer("POST", path, body)
            answer.file_ids = file_ids

        def page(token):
            paging = {"maxFiles": self.max_files or 100_000, "pageToken": token}
            return self._answer("POST", path, body | paging, not self.use_async, self.file_ids)

        return _join_pages(answer, page)

    def _checked(self, answer, kinds, file_ids):
        assert answer.format in self.formats.split(",")
        assert file_ids in (None, answer.file_ids)
        protocol = json.loads(answer.lines[0])["protocol"]
        metadata = answer.metadata
        if answer.format == "parquet":
            assert protocol == {"minReaderVersion": 1} and metadata["schemaString"]
            assert {kind for kind, _ in answer.actions} <= set(kinds)
        else:
            assert protocol["deltaProtocol"] and metadata["deltaMetadata"]
            assert metadata["size"] >= 0 and metadata["numFiles"] >= 0
        return answer


def _present(members):
    return {name: value for name, value in members.items() if value is not None}


def _pending(answer):
    """The id of a query that has not ended. The client never looks at the status itself."""
    status = json.loads(answer.lines[0]).get("queryStatus")
    return status and status["queryId"]


def _join_pages(answer, fetch):
    token = answer.end.get("nextPageToken")
    while token:
        page = fetch(token)
        assert (page.version, page.format, page.lines[:2]) == (answer.version, answer.format, answer.lines[:2])
        assert answer.end["minUrlExpirationTimestamp"] > time.time() * 1000
        answer.lines += page.lines[2:]
        answer.pages += 1
        token = page.end.get("nextPageToken")
    return answer
