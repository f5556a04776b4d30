"""These tests try both sides of each threshold in making copies, views and Iceberg metadata.

The first read of each table is cold, and the second finds what the worker prepared.

The thresholds follow, each with the path that the code takes on either side. Sizes are those of a function of 3,008 MB,
and one marked * shrinks with less memory.

- A data file of 16 MiB. Up to it: one download. Past it: ranges, four at a time.
- A copy of 16 MiB. Up to it: an upload with the usual timeout. Past it: one with ten minutes.
- A data file's footer of 32 KiB. Up to it: one read. Past it: two reads.
- A job of 256 files or 512 MiB. Up to it: one worker does it. Past it: it is cut into parts for several.
- 8,192 rows. Up to it: one batch. Past it: several.
- A copy of 96 MiB*. Up to it: one row group. Past it: several.
- 32 columns. Up to it: a copy has statistics for each. Past it: it has those of the first 32.
- A view's result of 256 MiB. Up to it: one file. Past it: several.
- A view's sorts and aggregates of 1,536 MiB*. Up to it: in memory. Past it: on disk.
- 4,096 files. Up to it: one manifest. Past it: several.
- 17 small manifests. Up to it: they stay. Past it: they are merged.
- 100 Iceberg snapshots. Up to it: all stay. Past it: the oldest goes.
- 262,144 deleted rows of a file. Up to it: a delete file of one row group. Past it: several row groups.
- 99 versions that nobody loaded. Up to it: each becomes an Iceberg snapshot. Past it: the history begins anew. See
  `iceberg/test_time_travel.py`.
- 2,000 footers in the report of `ADD TABLE`, `preview` or `doctor`. Up to it: they are read. Past it: the log gives an
  upper bound. See `admin/test_file_decisions.py`.
"""

import io
import json
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.clients import iceberg_rest
from support.clients.answers import download, files, query_id, read_file, result, submit
from support.clients.iceberg_rest import WHOLE, manifests_of, refusal
from support.clients.partner import error
from support.stack.internals import all_but
from support.stack.policies import ids, rewrites, share_view
from support.tables.actions import add, field, inline_deletion_vector, protocol, struct_of, z85
from support.tables.handwritten import Handwritten
from support.tables.parquet import parquet_bytes

KIB = 1 << 10
MIB = 1 << 20
MEMORY = "AWS_LAMBDA_FUNCTION_MEMORY_SIZE"
COLUMNS = {"id": "long", "bytes": "binary", "secret": "string"}
SHOWN = "(id, bytes)"


def rows_of(size, count=16):
    """Rows of about this many bytes together, which do not compress."""
    chance = random.Random(size)
    values = [chance.randbytes(size // count) for _ in range(count)]
    return pa.table({"id": range(count), "bytes": values, "secret": ["s"] * count})


def of_exact_size(rows, size):
    """Padded between the last page and the footer, where no reader looks."""
    body = parquet_bytes(rows, write_statistics=False)
    footer = len(body) - 8 - struct.unpack("<I", body[-8:-4])[0]
    return body[:footer] + bytes(size - len(body)) + body[footer:]


def table_of(server, lake, *bodies, clauses=SHOWN, stated_size=None):
    log = Handwritten(lake, COLUMNS)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: lake.put(f"{log.location}/{number}", bodies[number]), range(len(bodies))))
    adds = [add(str(number), size=stated_size or len(body)) for number, body in enumerate(bodies)]
    return server.share(log.commit(*adds).location, clauses)


def assert_copied(table, rows):
    for _ in ("cold", "warm"):
        assert pa.concat_tables(map(read_file, files(table.query()))) == rows.drop_columns("secret")


@pytest.mark.parametrize(("data", "size"), [(15, 16 * MIB), (15, 16 * MIB + 1), (17, 32 * MIB), (17, 32 * MIB + 1)])
def test_a_file_that_is_downloaded_in_one_range_or_several(server, lake, data, size):
    """A copy of over 16 MiB is uploaded with more time, too."""
    rows = rows_of(data * MIB)
    assert_copied(table_of(server, lake, of_exact_size(rows, size)), rows)


@pytest.mark.parametrize("length", [32 * KIB, 32 * KIB + 1])
def test_a_data_file_whose_footer_takes_one_read_or_two(server, lake, length):
    def noted(characters):
        body = io.BytesIO()
        with pq.ParquetWriter(body, rows.schema, store_schema=False) as writer:
            writer.write_table(rows)
            writer.add_key_value_metadata({"note": "n" * characters})
        return body.getvalue()

    rows = rows_of(64 * KIB)
    body = noted(20_000 + length - 8 - pq.read_metadata(io.BytesIO(noted(20_000))).serialized_size)
    assert pq.read_metadata(io.BytesIO(body)).serialized_size + 8 == length
    iceberg_rest.assert_reads(table_of(server, lake, body, clauses=WHOLE), rows)


def parts_of(functions):
    return {call.path.partition("?")[0] for call in functions.s3_proxy.calls if "-part-" in call.path}


@pytest.mark.parametrize(
    ("count", "stated_size", "parts"), [(256, None, 0), (257, None, 2), (2, 512 * MIB - 1, 0), (2, 512 * MIB, 2)]
)
def test_a_job_that_is_done_whole_or_cut_into_parts(server, lake, new_functions, count, stated_size, parts):
    functions = new_functions(proxied=True, without=all_but("query-table", "worker"))
    bodies = [parquet_bytes(rows_of(1, 1).set_column(0, "id", [[number]])) for number in range(count)]
    table = table_of(server, lake, *bodies, stated_size=stated_size).via(functions)
    for _ in ("cold", "warm"):
        assert sorted(read_file(file)["id"][0].as_py() for file in files(table.query())) == list(range(count))
    assert (len(parts_of(functions)), rewrites(functions)) == (parts, count)


def test_a_file_past_the_limit_for_rewriting_is_refused_by_that_name(server, lake):
    rows = rows_of(16)
    assert_copied(table_of(server, lake, parquet_bytes(rows), stated_size=4096 * MIB - 1), rows)
    message = error(table_of(server, lake, parquet_bytes(rows), stated_size=4096 * MIB).query(), 400)
    assert "past a limit" in message and "4 GiB" in message


@pytest.mark.parametrize("count", [8192, 8193])
def test_a_vector_holds_across_the_batches_of_a_file(server, lake, count):
    log = Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors"))
    deleted = {0, 8190, count - 1}
    table = server.share(
        log.commit(log.file({"id": range(count)}, deletionVector=inline_deletion_vector(*deleted))).location, "(id)"
    )
    assert ids(table) == ids(table) == sorted(set(range(count)) - deleted)


@pytest.mark.parametrize(("size", "groups"), [(12 * MIB, 1), (36 * MIB, 2)])
def test_a_copy_of_one_row_group_or_several(server, lake, new_functions, size, groups):
    """A group ends at 96 MiB, and at 24 MiB in a function of 260 MB."""
    functions = new_functions({MEMORY: "260"}, without=all_but("query-table", "worker"))
    rows = rows_of(size, 1024)
    table = table_of(server, lake, parquet_bytes(rows)).via(functions)
    assert_copied(table, rows)
    [copy] = files(table.query())
    assert pq.read_metadata(io.BytesIO(download(copy["url"]))).num_row_groups == groups


@pytest.mark.parametrize("count", [32, 33])
def test_a_copy_has_the_statistics_of_its_first_32_columns(server, lake, count):
    names = [f"c{number}" for number in range(count)]
    table = server.share(lake.create({name: [1] for name in [*names, "secret"]}), f"({', '.join(names)})")
    [copy] = files(table.query())
    assert list(json.loads(copy["stats"])["minValues"]) == names[:32]
    assert len(files(table.query(predicateHints=[f"{names[-1]} = 2"]))) == count - 32


@pytest.mark.parametrize(("count", "is_cut"), [(1000, False), (100_000, True)])
def test_a_view_of_one_file_or_several(server, lake, new_functions, count, is_cut):
    """A file ends at an eighth of the limit on a view."""
    functions = new_functions({"HEADGATE_VIEW_BYTES": str(2 * MIB)}, without=all_but("query-table", "worker"))
    source = server.share(lake.create({"id": range(count)}))
    view = share_view(server, source, f"SELECT id FROM {source.registered_name}").via(functions)
    for _ in ("cold", "warm"):
        found = files(view.query())
        assert sorted(id for file in found for id in read_file(file)["id"].to_pylist()) == list(range(count))
        assert (len(found) > 1) == is_cut


def test_a_view_past_the_engines_memory_spills_or_is_refused_by_the_limit(server, lake, new_functions):
    """The engine has 1,536 MiB at 3,008 MB, and 25 MiB at 300 MB. A join cannot spill."""
    functions = new_functions({MEMORY: "300"}, without=all_but("query-table", "worker"))
    source = server.share(lake.create({"id": range(200_000)}))
    wide = f"(SELECT id, repeat(CAST(id AS STRING), 40) AS text FROM {source.registered_name})"
    distinct = share_view(server, source, f"SELECT count(*) AS n FROM (SELECT DISTINCT text FROM {wide} t) d")
    assert [read_file(file)["n"].to_pylist() for file in files(distinct.via(functions).query())] == [[200_000]]
    join = share_view(server, source, f"SELECT count(*) AS n FROM {wide} a JOIN {wide} b ON a.text = b.text")
    assert "size limit for views" in error(join.via(functions).query(), 400)
    assert join.load()["n"].tolist() == [200_000]


@pytest.mark.parametrize(("count", "words"), [(20_000, "data files is missing"), (20_001, "size limit for views")])
def test_a_view_of_the_most_source_files_goes_on_to_read_them(server, lake, count, words):
    source = server.share((log := Handwritten(lake, {"id": "long"})).commit().location)
    view = share_view(server, source, f"SELECT id FROM {source.registered_name}")
    log.commit(*(add(str(number)) for number in range(count)))
    assert words in error(view.query(), 400)


def test_iceberg_files_that_fill_one_manifest_or_two(server, lake):
    """Every file is the same object, under paths that differ in their escapes."""
    log = Handwritten(lake, {"id": "long"})
    name = "abcdefghijklm"
    size = log.file({"id": [1]}, name)["add"]["size"]

    def spelled(number):
        return "".join(f"%{ord(letter):X}" if number >> at & 1 else letter for at, letter in enumerate(name))

    def manifests(table):
        # On a busy machine, so many footers can take longer than one load waits.
        for _ in range(5):
            if (response := iceberg_rest.ask(table)).status_code != 503:
                break
        newest = iceberg_rest.body(response)["metadata"]["snapshots"][-1]
        return [len(iceberg_rest.files_in(lake, own)) for own in manifests_of(lake, newest)]

    adds = [add(spelled(number), size=size) for number in range(4097)]
    warm = server.share(log.commit(*adds[:4096]).location, WHOLE)
    assert manifests(warm) == [4096]
    log.commit(adds[-1])
    assert manifests(warm) == [4096, 1]
    # After a purge, the table is converted from the start.
    assert server.cli("purge", warm.registered_name).returncode == 0
    assert manifests(warm) == [4096, 1]


def test_iceberg_merges_small_manifests_and_keeps_a_hundred_snapshots(server, lake):
    log = Handwritten(lake, {"id": "long"})
    table = server.share(log.commit(log.file({"id": [0]})).location, WHOLE)
    counts = []
    for number in range(1, 102):
        snapshots = iceberg_rest.load(table)["metadata"]["snapshots"]
        counts.append((len(snapshots), len(manifests_of(lake, snapshots[-1]))))
        log.commit(log.file({"id": [number]}))
    assert [manifests for _, manifests in counts[15:19]] == [16, 17, 1, 2]
    assert [snapshots for snapshots, _ in counts[-3:]] == [99, 100, 100]
    assert iceberg_rest.ids(table) == list(range(102))


def vector_of_the_first(count):
    """An inline vector of whole bitmap containers, and one array container for the rest."""
    full, rest = divmod(count, 1 << 16)
    bodies = [b"\xff" * 8192] * full + ([struct.pack(f"<{rest}H", *range(rest))] if rest else [])
    sizes = [1 << 16] * full + ([rest] if rest else [])
    keys = b"".join(struct.pack("<HH", key, size - 1) for key, size in enumerate(sizes))
    offsets = b"".join(struct.pack("<I", 8 + 8 * len(sizes) + 8192 * key) for key in range(len(sizes)))
    data = struct.pack("<IQIII", 1681511377, 1, 0, 12346, len(sizes)) + keys + offsets + b"".join(bodies)
    return {"storageType": "i", "pathOrInlineDv": z85(data), "sizeInBytes": len(data), "cardinality": count}


@pytest.mark.parametrize("deleted", [1 << 18, (1 << 18) + 1])
def test_an_iceberg_delete_file_of_one_row_group_or_two(server, lake, deleted):
    log = Handwritten(lake, {"id": "long"}, protocol=protocol("deletionVectors"))
    log.commit(log.file({"id": range(deleted + 2)}, deletionVector=vector_of_the_first(deleted)))
    assert iceberg_rest.ids(server.share(log.location, WHOLE)) == [deleted, deleted + 1]


def test_iceberg_past_the_limit_on_fields_is_refused_by_that_name(server, lake):
    def of_fields(count):
        """Each struct is a hundred fields, with itself."""
        hundred = struct_of(*(field(f"f{number}", "long") for number in range(99)))
        log = Handwritten(
            lake,
            {f"c{number}": hundred for number in range(100)}
            | {f"d{number}": "long" for number in range(count - 10_000)},
        )
        return iceberg_rest.ask(server.share(log.commit().location, WHOLE))

    assert iceberg_rest.body(of_fields(10_000))["metadata"]["last-column-id"] == 10_000
    assert "10000 fields" in refusal(of_fields(10_001), 400)


def test_the_hints_of_an_async_query_must_fit_its_job(server, lake):
    table = server.share(lake.create({"id": [1]}))
    assert len(files(result(table, query_id(submit(table, predicateHints=["x" * 349_000]))))) == 1
    assert "too long for an async query" in error(submit(table, predicateHints=["x" * 350_000]), 400)
