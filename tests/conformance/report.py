"""This module writes docs/reports/conformance.md from the counts of a whole run."""

import textwrap
from collections import defaultdict
from importlib.metadata import version

from conformance.corpus import INDEX, named
from conformance.exceptions import CLIENT_EXCEPTIONS, COPIED_FOR_A_CAUSE, NO_NTZ

CLIENTS = ("delta-sharing", "deltalake", "pyiceberg", "duckdb")
METHOD = """\
## Method

Each sound table is in two shares. *By default* it is added with no clause but `WITH ICEBERG`, so no history is shared.
*With history* it is added `WITH CHANGE DATA FEED WITH ICEBERG`, which serves its own files where it can.

The Python client reads each table whole in both formats, and again with a hint for the greatest value of its first
integer or text column, which must lose no matching row. A table must get copies exactly if it has rows deleted by
vector or widened types, or column mapping in parquet format, apart from the case listed above. The client does not
offer the variant type, so it is refused the one table that has it.

PyIceberg and DuckDB are configured from the profile alone. Both read and count the whole table. Then they filter each
top-level primitive column by `IS NULL`, `IS NOT NULL`, and `=`, `<` and `>` with its least and greatest value, which
an unsafe bound or null count would get wrong. Each such query selects all columns but the one that it filters on.
PyIceberg raises an error for a filter on a column whose name has a dot. `tests/conformance/test_iceberg.py` names the
tables that are copied or refused.

Values are compared as pandas holds them, so NaN and null count as equal. Two tables come without expected rows. Their
logs remove nothing, so they are compared with a direct read of all their data files.

Each change feed is read from the version at which it was switched on, and compared with `deltalake`'s `load_cdf` by
value, change type and version. `load_cdf` refuses column mapping, so for those feeds each commit's changes must turn
`deltalake`'s snapshot of the version before into the next.

A broken log must be refused with its cause, both by `CREATE TABLE` and when it replaces the log of a shared table. A
checkpoint that has only struct statistics must give the same statistics as the commits that it replaces.

## Running it

```sh
make conformance TABLES=<dir> REPORT=docs/reports/conformance.md
make conformance TABLES=<dir> ARGS="-k cdf-table"   # some of the tables
```

The tables are public test data from [delta-io/delta-kernel-rs](https://github.com/delta-io/delta-kernel-rs)
(Apache-2.0, The Delta Kernel Rust Authors), and are not part of this repository. The folder has this layout:

```text
index.json
delta-tables.tar.zst
  delta-tables/<name>/table/                the table
  delta-tables/<name>/expected/*.parquet    the rows of its latest version, in any order
300k-add-files-100-col-partitioned.tar.zst
  300k-add-files-100-col-partitioned/_delta_log/    a log without data files
```

`index.json` has an object for each table's name:

| Field | Meaning |
|---|---|
| `outcome` | `rows`, `error` (a broken log), `outside-root` or `rows-or-unsupported` |
| `version`, `files`, `rows` | The latest version and its counts. Without `rows`, the log's statistics give the count |
| `readerFeatures` | The protocol's reader features, if any |
| `changeDataFeed` | `true` if the table has a change feed |
"""


def page(counts):
    """`counts` has a number for each line of the closing summary, most of which read `subject: result`."""
    clients = ", ".join(f"`{name}` {version(name)}" for name in CLIENTS)
    introduction = (
        f"`make conformance` writes this page. It shares {len(INDEX)} Delta tables that other programs wrote, most of "
        f"them Spark, on a local stack. Of those, {len(named('rows'))} are sound, and the rest must be refused. The "
        f"clients were {clients}. Each number counts tables, unless it is of bytes."
    )
    rows = []
    for line, number in sorted(counts.items()):
        subject, _, result = line.partition(": ")
        rows.append(f"| {subject[0].upper()}{subject[1:]} | {result} | {number:,} |")
    blocks = [
        "# Conformance",
        textwrap.fill(introduction, 120, break_on_hyphens=False),
        "## Results",
        "\n".join(["| Case | Result | Count |", "|---|---|---:|", *rows]),
        "## Faults of the Python client",
        "Where the client fails, the run downloads the response's files and compares their values instead.",
        "\n".join(["| Table | Format | Fault |", "|---|---|---|", *_faults()]),
        METHOD,
    ]
    return "\n\n".join(blocks)


def _faults():
    formats = defaultdict(list)
    for (name, form), exception in CLIENT_EXCEPTIONS.items():
        formats[f"`{name}`", exception.reason].append(form)
    for (name, form), cause in COPIED_FOR_A_CAUSE.items():
        formats[f"`{name}`", f"{cause} It gets copies."].append(form)
    formats["Each with a `timestamp_ntz` column", f"{NO_NTZ.reason} By default it gets delta format."].append("parquet")
    return [f"| {name} | {', '.join(forms)} | {reason} |" for (name, reason), forms in formats.items()]
