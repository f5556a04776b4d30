"""A response that would exceed the size budget loses its column statistics, or is refused before its first byte."""

import json
import re
from functools import partial
from itertools import product
from random import Random

import pytest
import requests

from local import template
from support.clients.answers import AS_SPARK, FORMATS, files, names, pages
from support.clients.partner import DELTA, error
from support.clients.wire import ENCODINGS, accepting, client_accepts, gunzip, sent_bytes
from support.stack.internals import all_but
from support.tables.actions import FEED, add, inline_deletion_vector, protocol, with_deletion_vector
from support.tables.handwritten import Handwritten
from support.tables.lake import read_directly, rows

COLUMNS = {"id": "long", "note": "string"}
MANY = 3000


@pytest.fixture
def limited(new_functions):
    functions = all_but("query-table", "table-changes", "table-metadata")
    return lambda limit: new_functions({"HEADGATE_RESPONSE_BYTES": str(int(limit))}, without=functions)


def stats_of(ids, notes):
    low, high = ({"id": bound(ids), "note": bound(notes)} for bound in (min, max))
    return json.dumps({"numRecords": len(ids), "minValues": low, "maxValues": high, "nullCount": {"id": 0}})


def heavy_files(log):
    """Twelve files of three rows. The statistics of each take 20 KB, and 11 KB with gzip."""
    chance = Random(5)
    for number in range(12):
        ids = range(3 * number, 3 * number + 3)
        notes = [chance.randbytes(5000).hex() for _ in range(3)]
        yield log.file({"id": ids, "note": notes}, f"{number:02}.parquet", stats=stats_of(ids, notes))


def served_stats(response):
    return {file["name"]: json.loads(file["stats"]) for file in files(response)}


@pytest.fixture(scope="module")
def long_table(server, lake):
    """More files than the estimate samples, and more bytes than a few pieces hold."""
    chance = Random(5)
    adds = [
        add(f"{chance.randbytes(16).hex()}.parquet", stats=stats_of([number], [chance.randbytes(150).hex()]))
        for number in range(MANY)
    ]
    return server.share(Handwritten(lake, COLUMNS).commit(*adds).location, "WITH HISTORY")


def test_statistics_stay_where_they_fit_and_shrink_to_the_row_count_where_not(server, lake, limited):
    log = Handwritten(lake, COLUMNS, configuration=FEED)
    adds = list(heavy_files(log))
    log.commit(*adds[:2]).commit(*adds[2:6]).commit(*adds[6:])
    logged = [(each["add"]["path"], json.loads(each["add"]["stats"])) for each in adds]
    table = server.share(log.location, "WITH CHANGE DATA FEED").via(limited(100_000))

    sizes = [(2, ENCODINGS), (6, ["gzip"]), (12, [])]
    for (version, (count, fits_with)), chosen, encoding in product(enumerate(sizes), FORMATS, ENCODINGS):
        headers = FORMATS[chosen] | accepting(encoding)
        expected = {name: stats if encoding in fits_with else {"numRecords": 3} for name, stats in logged[:count]}
        for route, response in {
            "snapshot": table.query(headers, version=version),
            "filter": table.query(headers, predicateHints=[f"id < {3 * count}"]),
            "page": table.query(headers, maxFiles=count),
            "window": table.query(headers, startingVersion=0, endingVersion=version),
            "feed": table.get("/changes", headers, startingVersion=0, endingVersion=version),
        }.items():
            assert served_stats(response) == expected, (route, count, chosen, encoding)


def test_the_client_reads_the_right_rows_without_column_statistics(server, lake, limited, monkeypatch):
    log = Handwritten(lake, COLUMNS)
    log.commit(*heavy_files(log))
    table = server.share(log.location).via(limited(100_000))
    expected = rows(read_directly(log.location))
    assert list(served_stats(table.query()).values()) == [{"numRecords": 3}] * 12
    for encoding, use_delta_format in product(ENCODINGS, (False, True)):
        client_accepts(monkeypatch, encoding)
        assert rows(table.load(use_delta_format=use_delta_format)) == expected


def test_deleted_rows_stay_deleted_without_column_statistics(server, lake, limited):
    log = Handwritten(lake, COLUMNS, protocol=protocol("deletionVectors"))
    first, second, *rest = heavy_files(log)
    log.commit(
        with_deletion_vector(first, inline_deletion_vector(0, 2)),
        with_deletion_vector(second, *log.deletion_vectors([1])),
        *rest,
    )
    table = server.share(log.location, "WITH HISTORY").via(limited(100_000))
    with_vectors = [{"numRecords": 3, "tightBounds": False}] * 2
    without = [{"numRecords": 3}] * 10
    assert list(served_stats(table.query(DELTA | AS_SPARK)).values()) == with_vectors + without
    assert sorted(table.load(use_delta_format=True)["id"]) == [1, 3, *range(5, 36)]


@pytest.mark.parametrize(("chosen", "encoding"), [("parquet", "gzip"), ("delta", "identity")])
def test_the_estimate_is_close_to_the_true_size(long_table, limited, chosen, encoding):
    headers = FORMATS[chosen] | accepting(encoding)
    whole = len(sent_bytes(long_table, headers))
    kept = long_table.via(limited(whole * 1.1)).query(headers)
    assert sum("minValues" in stats for stats in served_stats(kept).values()) == MANY

    bare = len(sent_bytes(long_table.via(limited(whole * 0.99)), headers))
    thinned = long_table.via(limited(bare * 1.05)).query(headers)
    assert list(served_stats(thinned).values()) == [{"numRecords": 1}] * MANY
    assert error(long_table.via(limited(bare * 0.95)).query(headers), 400)


def test_keys_of_null_partition_values_and_metadata_between_the_files_count(server, lake, limited):
    wide = {f"p{number}_{'x' * 200}": "string" for number in range(50)}
    with_nulls = Handwritten(lake, {"id": "long"} | wide, partition_by=list(wide))
    with_nulls.commit(*(add(f"{number}.parquet") for number in range(12)))
    redescribed = Handwritten(lake, COLUMNS).commit(add("first.parquet"))
    for number in range(6):
        redescribed.commit(redescribed.metadata(description=str(number) * 20_000))
    functions = limited(100_000)
    for log, body in [(with_nulls, {}), (redescribed, {"startingVersion": 0})]:
        table = server.share(log.location, "WITH HISTORY").via(functions)
        assert "maxFiles" in error(table.query(accepting("identity"), **body), 400)


def test_what_cannot_fit_is_refused_with_remedies_that_work(long_table, limited, monkeypatch):
    table = long_table.via(limited(1_000_000))
    plain = accepting("identity")
    for capabilities, body in product(FORMATS.values(), [{}, {"predicateHints": ["id > 9"]}, {"startingVersion": 0}]):
        message = error(table.query(capabilities | plain, **body), 400)
        assert all(remedy in message for remedy in ("gzip", "filter", "maxFiles")), message
    client_accepts(monkeypatch, "identity")
    with pytest.raises(requests.HTTPError, match="maxFiles"):
        table.load(use_delta_format=False)

    everything = names(table.query(accepting("gzip")))
    assert len(set(everything)) == MANY
    assert len(files(table.query(plain, predicateHints=["id < 100"]))) == 100
    assert names(*pages(partial(table.query, plain, maxFiles=400))) == everything


@pytest.mark.parametrize("body", [{}, {"limitHint": 0}, {"startingVersion": 0, "maxFiles": MANY}], ids=str)
def test_a_gzip_body_is_one_member_with_the_plain_text(long_table, body):
    def unsigned(text):
        return re.sub(r'\?[^"]*|ExpirationTimestamp":\d+', "", text, flags=re.IGNORECASE)

    packed, plain = (sent_bytes(long_table, accepting(encoding), **body) for encoding in ENCODINGS)
    assert unsigned(gunzip(packed)).splitlines(True) == unsigned(plain.decode()).splitlines(True)


def test_the_template_sets_the_limit_below_lambdas():
    limit = int(template.load()["Globals"]["Function"]["Environment"]["Variables"]["HEADGATE_RESPONSE_BYTES"])
    assert 190 << 20 < limit < 199 << 20
