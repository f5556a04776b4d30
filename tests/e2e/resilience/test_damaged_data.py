"""The worker reads vectors and data files for copies and for Iceberg. A damaged one gives a refusal or right rows."""

import base64
import io
import struct
import uuid
import zlib
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyroaring import BitMap64

from support.clients.iceberg_rest import body, via
from support.clients.read_paths import READ_PATHS, in_order
from support.faults.damage import flipped, of_any_file
from support.faults.parquet_damage import of_footer, of_pages, rewritten
from support.faults.sweep import SETTINGS, Sweep
from support.stack.own_work import OwnWork
from support.tables.actions import BASE85_TO_Z85, add, bitmap, inline_deletion_vector, protocol, z85
from support.tables.handwritten import Handwritten
from support.tables.parquet import parquet_bytes

IDS = list(range(6))
DATA = parquet_bytes(pa.table({"id": IDS, "secret": ["s"] * len(IDS)}))
DELETED = [1, 4]
LEFT = [0, 2, 3, 5]
BITMAP = bitmap(DELETED)
MAGIC = BITMAP[:4]
MOST_I32 = 2**31 - 1


class SingleFileTable:
    """This table has one file, which each case replaces."""

    def __init__(self, server, lake, new_functions, read_path):
        self.server = server
        self.lake = lake
        self.read_path = read_path
        work = OwnWork(server, lake, new_functions)
        self.sweep = Sweep(lambda: work.start(*read_path.functions, **SETTINGS))
        self.functions = None

    def renew(self):
        """A worker that was ended holds the table's job until its lease lapses, so its successor gets another table."""
        if self.functions is not self.sweep.functions:
            self.log = Handwritten(self.lake, {"id": "long", "secret": "string"}, protocol=protocol("deletionVectors"))
            self.functions = self.sweep.functions
            self.table = via(self.server.share(self.log.commit().location, self.read_path.options), self.functions)

    def ask(self, content=DATA, vector=None, vector_file=None):
        self.renew()
        name = uuid.uuid4()
        self.lake.put(f"{self.log.location}/{name}.parquet", content)
        if vector_file is not None:
            self.lake.put(f"{self.log.location}/deletion_vector_{name}.bin", vector_file)
            vector = {"storageType": "u", "pathOrInlineDv": z85(name.bytes), "offset": 1} | vector
        added = add(f"{name}.parquet", size=len(content), stats=f'{{"numRecords":{len(IDS)}}}', deletionVector=vector)
        # The commit is replaced, since a malformed one would spoil every later version.
        self.lake.commit(self.log.location, 1, added)
        return self.read_path.ask(self.table)

    def ids(self, response):
        return self.read_path.rows(response, self.lake)[1]


@pytest.fixture(params=["restricted", "iceberg"])
def table(request, server, lake, new_functions):
    return SingleFileTable(server, lake, new_functions, READ_PATHS[request.param])


def framed(data):
    return b"\x01" + struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data))


def inline(data, cardinality=2):
    return {"storageType": "i", "pathOrInlineDv": z85(data), "sizeInBytes": len(data), "cardinality": cardinality}


def in_file(content, **changes):
    return {"vector": {"sizeInBytes": len(BITMAP), "cardinality": len(DELETED)} | changes, "vector_file": content}


def runs(containers, first=0, length=0xFFFF):
    """A bitmap in which each container, of at least four, has one run."""
    head = struct.pack("<QIHH", 1, 0, 12347, containers - 1) + b"\xff" * -(-containers // 8)
    keys = b"".join(struct.pack("<HH", key, length) for key in range(containers))
    return MAGIC + head + keys + bytes(4 * containers) + struct.pack("<HHH", 1, first, length) * containers


def damaged_vectors():
    bitmaps = of_any_file(BITMAP) | {
        "2^64 bitmaps": MAGIC + b"\xff" * 8 + BITMAP[12:],
        "2^32 containers": BITMAP[:20] + b"\xff" * 4 + BITMAP[24:],
        "2^16 containers": BITMAP[:20] + struct.pack("<I", 1 << 16) + BITMAP[24:],
        "2^16 rows in a container": BITMAP[:26] + b"\xff\xff" + BITMAP[28:],
        "rows out of order": BITMAP[:-4] + BITMAP[-2:] + BITMAP[-4:-2],
        "a row past the file's end": bitmap([1, len(IDS)]),
        "one row twice": BITMAP[:-2] + BITMAP[-4:-2],
        "runs past their containers": runs(4, first=0xFFFF),
    }
    vectors = {f"inline, {case}": inline(data) for case, data in bitmaps.items()}
    vectors |= {
        "inline, no Z85": inline_deletion_vector(*DELETED) | {"pathOrInlineDv": "~ é"},
        "inline, 2 GB long": inline_deletion_vector(*DELETED) | {"sizeInBytes": MOST_I32},
        "inline, 2^63 rows": inline(BITMAP, 2**63 - 1),
        "inline, -1 rows": inline(BITMAP, -1),
        "inline, no rows": inline(BITMAP, 0),
        "an unknown kind": inline(BITMAP) | {"storageType": "x"},
        "a file with half a name": inline(BITMAP) | {"storageType": "u", "pathOrInlineDv": "é" * 11 + "a"},
        "a missing file": inline(BITMAP) | {"storageType": "u", "pathOrInlineDv": z85(bytes(16)), "offset": 1},
    }
    sound = framed(BITMAP)
    stored = of_any_file(sound, flips=2) | {"another row": flipped(sound, len(sound) - 6, 0)}
    changes = [{name: number} for name in ("offset", "sizeInBytes") for number in (-1, 0, MOST_I32, 2**31)]
    return (
        {case: {"vector": vector} for case, vector in vectors.items()}
        | {f"in a file, {case}": in_file(content) for case, content in stored.items()}
        | {f"in a file, {change}": in_file(sound, **change) for change in changes}
    )


def rows_left(vector, vector_file=None):
    """The independent reader. A file has a checksum, so only an inline vector can turn into another."""
    assert vector["storageType"] == "i" and vector_file is None
    digits = vector["pathOrInlineDv"].translate({new: old for old, new in BASE85_TO_Z85.items()})
    data = base64.b85decode(digits)[: vector["sizeInBytes"]]
    deleted = BitMap64.deserialize(data.removeprefix(MAGIC))
    assert len(deleted) == vector["cardinality"] and deleted.max() < len(IDS), "it names rows that the file lacks"
    return [id for id in IDS if id not in deleted]


def test_a_damaged_vector(table):
    cases = damaged_vectors()
    if table.read_path is READ_PATHS["iceberg"]:
        # One decoder serves both read paths. What follows it differs.
        cases = {case: damage for case, damage in cases.items() if "row" in case or "flipped" in case}
    for case, damage in cases.items():
        with table.sweep.case(case):
            table.sweep.judge(table.ask(**damage), table.ids, LEFT, partial(rows_left, **damage))
    table.sweep.finish()
    assert table.sweep.refusals > len(cases) // 2
    assert table.ids(table.ask(vector=inline(BITMAP))) == rows_left(inline(BITMAP)) == LEFT
    assert table.ids(table.ask(**in_file(framed(BITMAP)))) == LEFT


def test_a_vector_of_far_more_rows_than_its_file_has_is_refused(table):
    """28 kB of runs, which as Iceberg's position deletes would be 134 million rows."""
    data = runs(2048)
    with table.sweep.case("2^27 rows"):
        response = table.ask(**in_file(framed(data), sizeInBytes=len(data), cardinality=2**27))
        assert response.status_code == 400 and "deletion vectors" in response.text, response.text
    table.sweep.finish()


@pytest.mark.parametrize("table", ["restricted"], indirect=True)
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_the_checks_pass_a_sound_file_in_every_codec_and_encoding(table, version):
    rows = pa.table({"id": IDS, "secret": ["s"] * len(IDS)})
    for codec, numbers, texts in [
        ("brotli", "BYTE_STREAM_SPLIT", "DELTA_BYTE_ARRAY"),
        ("lz4", "DELTA_BINARY_PACKED", "DELTA_LENGTH_BYTE_ARRAY"),
        ("gzip", "PLAIN", "PLAIN"),
    ]:
        content = io.BytesIO()
        encodings = {"id": numbers, "secret": texts}
        options = {"compression": codec, "data_page_version": version, "column_encoding": encodings}
        pq.write_table(rows, content, use_dictionary=False, **options)
        assert table.ids(table.ask(content.getvalue())) == IDS, codec


def test_a_damaged_data_file(table):
    def count(response):
        return int(body(response)["metadata"]["snapshots"][-1]["summary"]["total-records"])

    def ids_in(content):
        """Delta finds a column in any letter case, and reads one that a file lacks as null."""
        file = pq.ParquetFile(io.BytesIO(content))
        names = [name for name in file.schema_arrow.names if name.lower() == "id"]
        return in_order(file.read(names)[0].to_pylist()) if names else [None] * file.metadata.num_rows

    # For Iceberg the worker reads the footer alone, and what it makes of it is the count of rows.
    if table.read_path is READ_PATHS["iceberg"]:
        damaged = of_any_file(DATA) | of_footer(DATA)
        read = count
        sound = len(IDS)

        def independent(content):
            return len(ids_in(content))

    else:
        damaged = of_any_file(DATA, flips=12) | of_footer(DATA) | of_pages(DATA)
        read = table.ids
        sound = IDS
        independent = ids_in
    for case, content in damaged.items():
        with table.sweep.case(case):
            table.sweep.judge(table.ask(content), read, sound, partial(independent, content))
    table.sweep.finish()
    assert table.sweep.refusals > 10
    assert table.ids(table.ask(rewritten(DATA))) == IDS
