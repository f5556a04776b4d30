"""A response fails after its first bytes were sent. No client may take what it got for the whole table."""

import json
import threading
from random import Random

import pytest
import requests
from delta_sharing.rest_client import DataSharingRestClient

from support.clients.answers import file_name
from support.clients.partner import DELTA, PARQUET, actions
from support.clients.wire import ENCODINGS, accepting, client_accepts, gunzip, sent_bytes
from support.stack.internals import all_but, hold_calls, object_of, reads_log_file, segment_holding
from support.tables.actions import add
from support.tables.handwritten import Handwritten, log_of
from support.tables.lake import read_directly, rows

FILES = 12


@pytest.fixture
def share_unsampled(server, monkeypatch):
    """Shares a table so that no sample is drawn, which would meet a small table's fault before the first byte."""
    monkeypatch.setattr(DataSharingRestClient, "USER_AGENT", "unknown")
    return lambda location: server.share(location, "WITH HISTORY")


@pytest.fixture
def interrupted(server, lake, new_functions, share_unsampled):
    """A table whose last segment is gone, at functions that can list its log but not read it."""
    location = lake.create({"id": range(FILES), "part": range(FILES)}, partition_by=["part"])
    expected = rows(read_directly(location))
    # Long lines, so that whole pieces of 1 MiB have left before the failure.
    log = lake.actions(location, 0)
    for number, action in enumerate(action["add"] for action in log if "add" in action):
        action["stats"] = action["stats"].replace("{", "{" + " " * 300_000, 1)
        lake.put(f"{location}/part{number:02}.parquet", lake.read(f"{location}/{action['path']}"))
        action["path"] = f"part{number:02}.parquet"
    lake.commit(location, 0, *log)

    table = share_unsampled(location)
    writer = new_functions({"HEADGATE_SEGMENT_FILES": "2"}, without=all_but("query-table"))
    last = file_name(actions(table.via(writer).query())[-1]["url"])
    lake.delete(segment_holding(server, lake, table, last))
    reader = new_functions(proxied=True, without=all_but("query-table", "table-metadata"))
    reader.s3_proxy.fail(reads_log_file)
    return table.via(reader), reader.s3_proxy, expected


def test_the_python_client_raises_in_both_formats_with_and_without_gzip(interrupted, monkeypatch):
    table, proxy, expected = interrupted
    responses = []
    send = requests.Session.send

    def send_and_note(*arguments, **options):
        responses.append(send(*arguments, **options))
        return responses[-1]

    monkeypatch.setattr(requests.Session, "send", send_and_note)
    for encoding in ENCODINGS:
        client_accepts(monkeypatch, encoding)
        for use_delta_format in (False, True):
            with pytest.raises(json.JSONDecodeError) as raised:
                table.load(use_delta_format=use_delta_format)
            assert "incomplete" in raised.value.doc
            cut = responses[-1]
            assert (cut.status_code, cut.headers.get("content-encoding", "identity")) == (200, encoding)
            assert 0 < cut.text.count('{"file":') < FILES

    assert gunzip(sent_bytes(table, accepting("gzip"))).splitlines()[-1].startswith("ERROR")

    proxy.fail(lambda call: False)
    assert rows(table.load()) == expected


def test_the_error_action_is_sent_where_it_was_negotiated(interrupted):
    table, _, _ = interrupted
    for capabilities in (PARQUET, DELTA):
        assert "endStreamAction" not in table.query(capabilities).text
        [(name, value)] = capabilities.items()
        asking = {name: f"{value};includeendstreamaction=true"}

        spark = table.query(asking | {"User-Agent": "Delta-Sharing-Spark/1.3.0"})
        assert "includeendstreamaction=true" in spark.headers[name]
        end = json.loads(spark.text.splitlines()[-1])["endStreamAction"]
        assert end["httpStatusErrorCode"] == 503
        assert spark.headers["x-request-id"] in end["errorMessage"]

        # Other clients may ask for the action and still ignore its error.
        *_, action, last = table.query(asking).text.splitlines()
        assert json.loads(action)["endStreamAction"]["httpStatusErrorCode"] == 503
        with pytest.raises(json.JSONDecodeError):
            json.loads(last)


def failure_in_client(table):
    with pytest.raises(json.JSONDecodeError) as raised:
        table.load(use_delta_format=False)
    assert "incomplete" in raised.value.doc and "maxFiles" in raised.value.doc
    return raised.value.doc


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_response_that_outgrows_its_estimate_fails_within_the_limit(
    server, lake, new_functions, monkeypatch, encoding, share_unsampled
):
    # The sample takes 128 files of every 256. Between its stretches lie names that triple in a URL and hardly compress.
    chance = Random(5)
    paths = [f"{number}.parquet" for number in range(2048)]
    paths[1930:2030] = ["".join(chr(chance.randrange(0x4E00, 0x9FFF)) for _ in range(1000)) for _ in range(100)]
    log = Handwritten(lake, {"id": "long"})
    table = share_unsampled(log.commit(*(add(path, modificationTime=time) for time, path in enumerate(paths))).location)
    limit = len(sent_bytes(table, accepting(encoding))) - 30_000
    table = table.via(new_functions({"HEADGATE_RESPONSE_BYTES": str(limit)}, without=all_but("query-table")))

    assert 0 < table.query(accepting(encoding)).text.count('{"file":') < len(paths)
    assert len(sent_bytes(table, accepting(encoding))) < limit
    client_accepts(monkeypatch, encoding)
    assert "is too long" in failure_in_client(table)


def test_a_response_that_stalls_fails_at_its_deadline(server, lake, new_functions, share_unsampled):
    names = [f"stalled{number}" for number in range(6)]
    table = share_unsampled(log_of(lake, *names))
    assert actions(table.via(new_functions({"HEADGATE_SEGMENT_FILES": "2"}, without=all_but("query-table"))).query())
    reader = new_functions({"HEADGATE_RESPONSE_SECONDS": "4"}, proxied=True, without=all_but("query-table"))
    last = segment_holding(server, lake, table, names[-1])
    released = threading.Event()
    hold_calls(reader.s3_proxy, lambda call: object_of(call) == last, released)

    assert "takes too long" in failure_in_client(table.via(reader))
    released.set()
    assert len(actions(table.via(reader).query())) == len(names)
