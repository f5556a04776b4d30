"""What a section yields, and how figures are written."""

import sys
from dataclasses import dataclass

MIB = 1 << 20


class BenchError(Exception):
    """A wrong answer or a missing part. It ends its section, since a figure must not come from an error."""


@dataclass
class Target:
    """A row of the table of targets. `met` is None where there was nothing to compare with."""

    measure: str
    target: str
    measured: str
    met: bool | None


@dataclass
class Figures:
    title: str
    columns: list
    rows: list
    note: str = ""


@dataclass
class Chart:
    name: str
    title: str
    seconds: dict


@dataclass
class Note:
    text: str


@dataclass
class Headline:
    """A headline is the README's statement of speed."""

    text: str


def duration(seconds):
    for unit, length in (("s", 1), ("ms", 1e-3)):
        if seconds >= length:
            return f"{_rounded(seconds / length)} {unit}"
    return f"{_rounded(seconds * 1e6)} µs"


def size(count):
    return f"{_rounded(count / MIB)} MiB" if count >= MIB else f"{_rounded(count / 1024)} KiB"


def times(ratio):
    return f"{_rounded(ratio)} times"


def percent(share):
    return f"{_rounded(share * 100)}%"


def _rounded(value):
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def progress(text):
    print(f"==> {text}", file=sys.stderr, flush=True)
