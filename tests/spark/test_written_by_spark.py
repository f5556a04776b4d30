"""Other clients read through Headgate what Delta Spark wrote. These tests do not need the connector."""

import delta_sharing
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql.functions import date_trunc

from spark.written import ALTERED, DELETED, FEED_ENABLED, MERGED, READABLE, UPDATED, collected
from support.clients.answers import AS_SPARK, files, read_file
from support.clients.scala_client import ScalaClient
from support.clients.scala_files import changes_of, files_of, rebuild, rows_of
from support.stack.policies import copies_in, set_filter
from support.tables.lake import rows

in_each_format = pytest.mark.parametrize(("kind", "response_format"), READABLE)


def test_spark_wrote_the_features_that_these_tests_are_about(lake, history):
    location = history("mapped").location
    for version in (UPDATED, DELETED, MERGED):
        assert any(line.get("add", {}).get("deletionVector") for line in lake.actions(location, version))
    assert not any("cdc" in line for line in lake.actions(location, DELETED)), "its vectors are its change feed"
    metadata = next(line["metaData"] for line in lake.actions(location, ALTERED) if "metaData" in line)
    assert metadata["configuration"]["delta.columnMapping.mode"] == "name"
    assert lake.paths(f"{location}/_delta_log/{4:020}.checkpoint")


@in_each_format
def test_the_python_client_reads_the_latest_and_earlier_versions(history, kind, response_format):
    table = history(kind)
    for options, version in [({}, MERGED), ({"version": 0}, 0), ({"timestamp": table.time_of(DELETED)}, DELETED)]:
        loaded = table.shared.load(use_delta_format=response_format == "delta", **options)
        assert rows(loaded) == collected(table.direct(versionAsOf=version))


@in_each_format
def test_the_python_client_reads_the_change_feed(history, kind, response_format):
    table = history(kind)
    feed = delta_sharing.load_table_changes_as_pandas(
        table.shared.url, starting_version=FEED_ENABLED, use_delta_format=response_format == "delta"
    )
    expected = table.direct(readChangeFeed=True, startingVersion=FEED_ENABLED)
    if response_format == "delta":
        # Here the client passes each time through a file's, in whole seconds.
        expected = expected.withColumn("_commit_timestamp", date_trunc("second", "_commit_timestamp"))
    else:
        feed["_commit_timestamp"] = pd.to_datetime(feed["_commit_timestamp"], unit="ms")
    assert rows(feed) == collected(expected)


@in_each_format
def test_the_scala_requests_lead_to_the_rows_of_a_snapshot(spark, history, tmp_path, kind, response_format):
    table = history(kind)
    client = ScalaClient(table.shared, response_format, max_files=2, end_action=True)
    for version in (None, DELETED):
        answer = client.files(version)
        if response_format == "delta":
            found = collected(spark.read.format("delta").load(str(rebuild(answer, tmp_path / str(version)))))
        else:
            found = rows_of(files_of(answer))
        assert found == collected(table.direct(versionAsOf=version or MERGED))


@pytest.mark.parametrize("response_format", ["parquet", "delta"])
def test_the_scala_requests_lead_to_the_change_feed(history, response_format):
    table = history("plain")
    answer = ScalaClient(table.shared, response_format, max_files=2).changes(startingVersion=FEED_ENABLED)
    expected = collected(table.direct(readChangeFeed=True, startingVersion=FEED_ENABLED).drop("_commit_timestamp"))
    assert changes_of(files_of(answer)) == expected


@pytest.mark.parametrize("stored_as", ["INT96", "TIMESTAMP_MICROS"])
def test_a_copy_has_the_dates_and_times_that_spark_wrote_in_its_legacy_calendar(
    spark, server, lake, tmp_path, stored_as
):
    settings = {
        "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
        "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
        "spark.sql.parquet.outputTimestampType": stored_as,
        "spark.sql.session.timeZone": "America/Los_Angeles",
    }
    before = {name: spark.conf.get(name) for name in settings}
    days = ["0001-01-02", "1000-03-01", "1582-10-04", "1582-10-15", "1850-06-01", "2024-02-29"]
    try:
        for name, value in settings.items():
            spark.conf.set(name, value)
        spark.sql(
            f"""CREATE TABLE delta.`{tmp_path}` USING DELTA AS
            SELECT day, moment, array(named_struct('moment', moment)) AS nested FROM (
                SELECT CAST(col AS DATE) AS day, CAST(concat(col, ' 01:02:03.123456') AS TIMESTAMP) AS moment
                FROM explode(array({", ".join(map(repr, days))})))"""
        )
    finally:
        for name, value in before.items():
            spark.conf.set(name, value)
    assert all(b"org.apache.spark.legacyDateTime" in pq.read_metadata(p).metadata for p in tmp_path.glob("*.parquet"))
    location = lake.new_location()
    lake.upload(tmp_path, location)
    table = server.share(location)
    direct = spark.read.format("delta").load(str(tmp_path))
    assert not copies_in(table.query(AS_SPARK))
    assert_same_times(table.query(), direct, len(days))

    set_filter(server, table, "(d DATE) RETURN d <> DATE '1000-03-01'", "day")
    assert_same_times(table.query(), direct.where("day <> DATE '1000-03-01'"), len(days) - 1)


def assert_same_times(response, direct, count):
    assert len(copies_in(response)) == len(files(response))
    copied = pa.concat_tables(read_file(file) for file in files(response))
    nested = copied["nested"].combine_chunks().flatten().field("moment")
    numbers = [copied["day"].cast(pa.int32()), copied["moment"].cast(pa.int64()), nested.cast(pa.int64())]
    expected = direct.selectExpr("unix_date(day)", "unix_micros(moment)", "unix_micros(nested[0].moment)").collect()
    assert len(expected) == count
    assert sorted(zip(*(column.to_pylist() for column in numbers), strict=True)) == sorted(map(tuple, expected))
