"""This module makes damaged forms of a file, each under a name that says what was done to it."""

import gzip
import struct
from functools import cache
from random import Random

import pyarrow as pa

from support.faults.depth import DEPTH

SEED = 8
# Far more than any of these files needs, and little enough for the machine that runs the tests.
BOMB_BYTES = 768 << 20
DEEP = 20_000


def of_any_file(content, flips=4):
    """The same seed gives the same places in a file of the same length."""
    random = Random(SEED + len(content))
    cut = random.randrange(1, len(content))
    damaged = {
        "empty": b"",
        f"cut at {cut}": content[:cut],
        "a web page": b"<html><body>Not found</body></html>\n",
        "zeros": bytes(len(content)),
    }
    for _ in range(flips * DEPTH):
        at, bit = random.randrange(len(content)), random.randrange(8)
        damaged[f"bit {bit} of byte {at} flipped"] = flipped(content, at, bit)
    return damaged


def flipped(content, at, bit):
    return content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1 :]


def gzip_bomb():
    return gzip.compress(bytes(1 << 20)) * (BOMB_BYTES >> 20)


@cache
def bomb_in(codec):
    """For `brotli` and `lz4`, whose readers take one stream."""
    return pa.Codec(codec, compression_level=2).compress(bytes(BOMB_BYTES), asbytes=True)


def zstd_frame(stated, blocks):
    """A frame that states this length. `blocks` are bytes to keep as they are, or numbers of zeros."""
    frame = b"\x28\xb5\x2f\xfd\xe0" + struct.pack("<Q", stated)
    for number, block in enumerate(blocks, 1):
        is_run = isinstance(block, int)
        is_last = number == len(blocks)
        head = (block if is_run else len(block)) << 3 | is_run << 1 | is_last
        frame += head.to_bytes(3, "little") + (b"\0" if is_run else block)
    return frame


def zstd_bomb():
    return zstd_frame(BOMB_BYTES, [1 << 17] * (BOMB_BYTES >> 17))
