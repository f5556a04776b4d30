"""Bytes on the wire for each file."""

from bench.logs import STATISTICS_COLUMNS
from bench.results import Figures, Target, duration
from bench.scenarios import warm_listing


def run(rig):
    files = rig.compared
    plain = {columns: warm_listing(rig, files, columns) for columns in STATISTICS_COLUMNS}
    gzip = {columns: warm_listing(rig, files, columns, gzip=True) for columns in STATISTICS_COLUMNS}
    each = gzip[0].size / files
    yield Target("gzip bytes a file, without column statistics", "at most 120", f"{each:.1f}", each <= 120)
    yield Figures(
        "Bytes on the wire",
        ["Statistics columns", "Bytes a file", "With gzip", "Time with gzip"],
        [
            [columns]
            + [f"{timings[columns].size / files:,.0f}" for timings in (plain, gzip)]
            + [duration(gzip[columns].seconds)]
            for columns in STATISTICS_COLUMNS
        ],
        f"A warm listing of {files:,} files in the parquet format, with a session token of 1,100 characters. "
        "Every file has a row count.",
    )
