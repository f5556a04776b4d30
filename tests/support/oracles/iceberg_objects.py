"""This module shows a leak detector all that an Iceberg table's objects hold, also what is compressed."""

import pyarrow as pa

from support.clients.iceberg_rest import avro_records

ZSTD = b"\x28\xb5\x2f\xfd"


def look_at(detector, content, path):
    detector.text(path, path)
    detector.file(content, path)
    if content.startswith(b"Obj\x01"):
        detector.text(str(avro_records(content)), f"the records of {path}")
    if content.startswith(ZSTD):
        detector.file(pa.CompressedInputStream(pa.BufferReader(content), "zstd").read(), f"{path}, unpacked")
