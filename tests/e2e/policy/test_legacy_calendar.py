"""A copy has the dates and times that Spark reads from a file in its legacy calendar."""

import pyarrow as pa
import pytest

from support.clients.answers import files, read_file
from support.stack.policies import adding_again, cause_of, copies_in, ids, set_filter
from support.tables.actions import array_of
from support.tables.handwritten import Handwritten

# These are 1582-01-01, and 00:00:00.123456 of that day in Los Angeles, as the documentation of Spark's
# `RebaseDateTime` gives them.
JULIAN_DAY, DAY = -141704, -141714
JULIAN_MICROS, MICROS = -12243196799876544, -12244061221876544

IN_LOS_ANGELES = {"version": "3.5.3", "timeZone": "America/Los_Angeles"}
LEGACY = IN_LOS_ANGELES | {"legacyDateTime": "", "legacyINT96": ""}


def shared(server, lake, notes, as_int96=False):
    """Shares, without its column `secret`, a table of one file whose footer has these notes of Spark's."""
    columns = {
        "id": [1, 2],
        "day": pa.array([JULIAN_DAY, 0], pa.date32()),
        "moment": pa.array([JULIAN_MICROS, 0], pa.timestamp("us", "UTC")),
        "days": pa.array([[JULIAN_DAY], []], pa.list_(pa.date32())),
        "secret": ["a", "b"],
    }
    rows = pa.table(columns, metadata={f"org.apache.spark.{key}": value for key, value in notes.items()})
    types = {"id": "long", "day": "date", "moment": "timestamp", "days": array_of("date"), "secret": "string"}
    log = Handwritten(lake, types)
    log.commit(log.file(rows, parquet_options={"use_deprecated_int96_timestamps": as_int96}))
    table = server.share(log.location)
    server.sql(adding_again(table, "(id, day, moment, days)"))
    return table


@pytest.mark.parametrize(
    ("notes", "as_int96", "day", "micros"),
    [
        (LEGACY, False, DAY, MICROS),
        (LEGACY, True, DAY, MICROS),
        (IN_LOS_ANGELES | {"legacyDateTime": ""}, True, DAY, JULIAN_MICROS),
        (IN_LOS_ANGELES | {"legacyINT96": ""}, True, JULIAN_DAY, MICROS),
        (IN_LOS_ANGELES, False, JULIAN_DAY, JULIAN_MICROS),
    ],
    ids=["legacy", "legacy with INT96", "all but INT96", "INT96 alone", "not legacy"],
)
def test_a_copy_under_a_column_list_is_rebased_as_the_footer_says(server, lake, notes, as_int96, day, micros):
    response = shared(server, lake, notes, as_int96).query()
    assert len(copies_in(response)) == 1
    copy = read_file(files(response)[0])
    assert copy["day"].cast(pa.int32()).to_pylist() == [day, 0]
    assert copy["moment"].cast(pa.int64()).to_pylist() == [micros, 0]
    assert copy["days"].combine_chunks().flatten().cast(pa.int32()).to_pylist() == [day]


def test_a_row_filter_sees_the_rebased_date(server, lake):
    table = shared(server, lake, LEGACY)
    set_filter(server, table, "(d DATE) RETURN d = DATE '1582-01-01'", "day")
    [file] = files(table.query())
    assert read_file(file)["id"].to_pylist() == [1]


def test_an_early_time_without_the_writers_zone_is_refused_until_its_column_is_left_out(server, lake):
    table = shared(server, lake, {"version": "2.4.8"})
    assert "in the column moment, the file does not name its writer's time zone" in cause_of(server, table.query(), 400)
    server.sql(adding_again(table, "(id)"))
    assert ids(table) == [1, 2]
