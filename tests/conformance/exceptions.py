"""This module lists every case in which the official Python client does not give a table's rows.

Each is still checked, value by value, from the files of the response; and the client must still fail as stated.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class ClientException:
    """A client exception says why and how the official client misreads a table."""

    reason: str
    # Either the client raises an error that matches this, or it gives other values in this one column.
    raises: str | None = None
    differs_in: str | None = None
    # The time zone in which the expected rows read a partition value that names none.
    zone: str = "UTC"


# This one holds in parquet format for every table with such a column.
NO_NTZ = ClientException("The parquet reader has no timestamp_ntz.", raises="Could not parse datatype: timestamp_ntz")
WRITERS_ZONE = ClientException(
    "A timestamp partition value has no zone. It is sent as UTC, and the expected rows take the writer's zone.",
    differs_in="as_timestamp",
    zone="America/Los_Angeles",
)

CLIENT_EXCEPTIONS = {
    ("data-reader-partition-values", "delta"): WRITERS_ZONE,
    ("data-reader-partition-values", "parquet"): WRITERS_ZONE,
    ("void-column", "delta"): ClientException("The delta reader has no void type.", raises="table type: 'void'"),
    ("void-column", "parquet"): ClientException(
        "The parquet reader has no void type.", raises="Could not parse datatype: void"
    ),
}

# The tables that get copies although the format can represent them, with the cause.
COPIED_FOR_A_CAUSE = {
    ("parquet_row_group_skipping", "parquet"): "The parquet reader turns a timestamp in a struct into an integer.",
}

# Change feeds that `deltalake` cannot read, with its error. They are checked against its snapshots instead.
BEYOND_LOAD_CDF = dict.fromkeys(
    ["cdf-column-mapping-id-mode", "cdf-column-mapping-name-mode", "cdf-column-mapping-name-mode-3-7"],
    "Column mapping is not supported",
)
