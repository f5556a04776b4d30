"""This module makes Parquet files with an impossible footer or first page. Both are in Thrift's compact encoding."""

import io
import struct

from support.faults.damage import BOMB_BYTES, DEEP, bomb_in, gzip_bomb, zstd_bomb

TRUE, FALSE, BYTE, I16, I32, I64, BINARY, LIST, STRUCT = 1, 2, 3, 4, 5, 6, 8, 9, 12
GZIP, BROTLI, LZ4, ZSTD = 2, 4, 5, 6
DELTA_BINARY_PACKED, RLE_DICTIONARY, BYTE_STREAM_SPLIT = 5, 8, 9
MOST_I32 = 2**31 - 1
MOST_I64 = 2**63 - 1

# The numbers of fields, from the footer's root or a page header's.
SCHEMA, FILE_ROWS, GROUPS = 2, 3, 4
GROUP = (GROUPS, 0)
CHUNK = (*GROUP, 1, 0, 3)
CODEC, CHUNK_VALUES, CHUNK_BYTES, DATA_OFFSET, DICTIONARY_OFFSET = 4, 5, 7, 9, 11
PLAIN_BYTES, PACKED_BYTES, DATA_HEADER, DICTIONARY_HEADER = 2, 3, 5, 7


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def _read_varint(source):
    [byte] = source.read(1)
    return byte if byte < 128 else byte & 127 | _read_varint(source) << 7


def decode(source, kind=STRUCT):
    """A struct maps field numbers to `[kind, value]`, and a list is such pairs in a row."""
    if kind in (I16, I32, I64):
        number = _read_varint(source)
        return number >> 1 ^ -(number & 1)
    if kind == LIST:
        count, member = divmod(source.read(1)[0], 16)
        members = [[member, decode(source, member)] for _ in range(count if count < 15 else _read_varint(source))]
        return members or Raw([member])
    if kind == STRUCT:
        fields = {}
        number = 0
        while head := source.read(1)[0]:
            number = number + (head >> 4) if head >> 4 else decode(source, I16)
            fields[number] = [head & 15, decode(source, head & 15)]
        return fields
    return source.read(_read_varint(source) if kind == BINARY else {TRUE: 0, FALSE: 0, BYTE: 1}[kind])


class Raw(bytes):
    """These bytes go into the Thrift encoding as they are."""


def encode(value, kind=STRUCT):
    if isinstance(value, Raw):
        return value
    if kind in (I16, I32, I64):
        return varint(value << 1 ^ value >> 63)
    if kind == LIST:
        head = bytes([0xF0 | value[0][0]]) + varint(len(value))
        return head + b"".join(encode(member, own) for own, member in value)
    if kind == STRUCT:
        fields = (bytes([own]) + encode(number, I16) + encode(member, own) for number, (own, member) in value.items())
        return b"".join(fields) + b"\0"
    return varint(len(value)) + value if kind == BINARY else value


def _at(value, path):
    for step in path:
        value = value[step][1]
    return value


class Parquet:
    """This class decodes a Parquet file's footer, and writes the file again with one part changed."""

    def __init__(self, content):
        start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
        self.body = content[:start]
        self.footer = decode(io.BytesIO(content[start:]))

    def bytes(self):
        footer = encode(self.footer)
        return self.body + footer + struct.pack("<I", len(footer)) + b"PAR1"

    def saying(self, *path, value):
        _at(self.footer, path[:-1])[path[-1]][1] = value
        return self.bytes()

    def with_first_page(self, *path, value=None, body=None, codec=None):
        """The first column's pages move to the end of the file, where their length may change."""
        chunk = _at(self.footer, CHUNK)
        start = chunk[DICTIONARY_OFFSET][1]
        pages = io.BytesIO(self.body[start : start + chunk[CHUNK_BYTES][1]])
        header = decode(pages)
        own = pages.read(header[PACKED_BYTES][1])
        header[PACKED_BYTES][1] = len(body or own)
        if path:
            _at(header, path[:-1])[path[-1]][1] = value
        first = encode(header) + (body or own)
        rest = pages.read()
        chunk[DICTIONARY_OFFSET][1], chunk[DATA_OFFSET][1] = len(self.body), len(self.body) + len(first)
        chunk[CHUNK_BYTES][1] = len(first + rest)
        chunk[CODEC][1] = codec or chunk[CODEC][1]
        self.body += first + rest
        return self.bytes()

    def with_encoding(self, encoding):
        """Of the first data page alone."""
        source = io.BytesIO(self.body)
        start = source.seek(_at(self.footer, (*CHUNK, DATA_OFFSET)))
        decode(source)
        own = self.body[start : source.tell()]
        # The count of values and then the encoding begin the page's own header, in a byte each.
        at = start + own.index(b"\x2c\x15") + 4
        assert self.body[at] == RLE_DICTIONARY << 1
        self.body = self.body[:at] + bytes([encoding << 1]) + self.body[at + 1 :]
        return self.bytes()

    def with_deep_column(self):
        """One more column, inside very many structs."""
        schema, columns = _at(self.footer, [SCHEMA]), _at(self.footer, (*GROUP, 1))
        schema[0][1][5][1] += 1
        schema += [[STRUCT, {3: [I32, 0], 4: [BINARY, b"s"], 5: [I32, 1]}]] * DEEP
        schema.append([STRUCT, {1: [I32, 2], 3: [I32, 0], 4: [BINARY, b"leaf"]}])
        columns.append(columns[0])
        self.footer.pop(7, None)
        return self.bytes()

    def with_deep_unknown_field(self):
        self.footer[99] = [STRUCT, Raw(b"\x1c" * DEEP + b"\0" * (DEEP + 1))]
        return self.bytes()


def rewritten(content):
    """Unharmed, to show that a refusal comes from the damage and not from this encoder."""
    return Parquet(content).with_first_page()


def of_footer(content):
    def saying(*path, value):
        return Parquet(content).saying(*path, value=value)

    endless = Raw(bytes([0xF0 | STRUCT]) + varint(MOST_I32))
    return {
        "a footer of 4 GB": content[:-8] + b"\xff\xff\xff\xffPAR1",
        "a footer of 200 MB": content[:-8] + struct.pack("<I", 200 << 20) + b"PAR1",
        "a footer alone": b"PAR1" + content[len(Parquet(content).body) :],
        "2^31 schema elements": saying(SCHEMA, value=endless),
        "2^31 row groups": saying(GROUPS, value=endless),
        "2^31 columns in the root": saying(SCHEMA, 0, 5, value=MOST_I32),
        "-1 columns in the root": saying(SCHEMA, 0, 5, value=-1),
        "a deep column": Parquet(content).with_deep_column(),
        "a deep unknown field": Parquet(content).with_deep_unknown_field(),
        "no rows in the file": saying(FILE_ROWS, value=0),
        "-1 rows in the file": saying(FILE_ROWS, value=-1),
        "2^63 rows in the file": saying(FILE_ROWS, value=MOST_I64),
        "-1 rows in a group": saying(*GROUP, 3, value=-1),
        "2^63 rows in a group": saying(*GROUP, 3, value=MOST_I64),
        "a column of -1 bytes": saying(*CHUNK, CHUNK_BYTES, value=-1),
        "a column of 2^63 bytes": saying(*CHUNK, CHUNK_BYTES, value=MOST_I64),
        "a column of no bytes": saying(*CHUNK, CHUNK_BYTES, value=0),
        "a column at byte -1": saying(*CHUNK, DICTIONARY_OFFSET, value=-1),
    }


def of_pages(content):
    """The file's first column must have a dictionary, and Snappy."""

    def page(*path, **changes):
        return Parquet(content).with_first_page(*path, **changes)

    return {
        "a page that states 768 MB": page(PLAIN_BYTES, value=BOMB_BYTES),
        "a page that states -1 bytes": page(PLAIN_BYTES, value=-1),
        "a page that takes 2 GB of the file": page(PACKED_BYTES, value=MOST_I32),
        "a dictionary of 10^8 values": page(DICTIONARY_HEADER, 1, value=10**8),
        "a dictionary of no values": page(DICTIONARY_HEADER, 1, value=0),
        "a gzip bomb": page(body=gzip_bomb(), codec=GZIP),
        "a Brotli bomb": page(body=bomb_in("brotli"), codec=BROTLI),
        "an LZ4 bomb": page(body=bomb_in("lz4"), codec=LZ4),
        "a page that claims to be split into streams": Parquet(content).with_encoding(BYTE_STREAM_SPLIT),
        "a page that claims to hold deltas": Parquet(content).with_encoding(DELTA_BINARY_PACKED),
        "a zstd bomb": page(body=zstd_bomb(), codec=ZSTD),
    }
