"""The Delta Sharing connector reads through Headgate what Delta Spark reads directly."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

import pytest
from pyspark.errors import StreamingQueryException
from pyspark.sql.functions import timestamp_millis

from spark.written import DELETED, FEED_ENABLED, FILTERS, INSERTED, READABLE, UPDATED, collected, orders
from support.clients.answers import AS_SPARK, files, read_file
from support.clients.partner import DELTA
from support.stack.policies import copies_in
from support.stack.server import unique

pytestmark = pytest.mark.usefixtures("connector")
in_each_format = pytest.mark.parametrize(("kind", "response_format"), READABLE)


def assert_same_rows(table, response_format, count, **options):
    expected = collected(table.direct(**options))
    assert expected.total() == count
    assert collected(table.through_connector(responseFormat=response_format, **options)) == expected


@contextmanager
def configured(spark, settings):
    for name, value in settings.items():
        spark.conf.set(f"spark.delta.sharing.{name}", value)
    try:
        yield
    finally:
        for name in settings:
            spark.conf.unset(f"spark.delta.sharing.{name}")


def drain(frame, checkpoint, batches, crash_at=None):
    """Runs a stream until it has caught up. As in any exactly-once sink, a repeated batch replaces itself."""

    def keep(batch, number):
        batches[number] = collected(batch)
        if number == crash_at:
            raise RuntimeError("the sink crashed")

    query = frame.writeStream.foreachBatch(keep).option("checkpointLocation", str(checkpoint)).start()
    try:
        query.processAllAvailable()
    finally:
        query.stop()
    return sum(batches.values(), Counter())


@pytest.mark.parametrize("kind", ["plain", "mapped"])
def test_a_snapshot_needs_no_options(history, kind):
    table = history(kind)
    expected = collected(table.direct())
    assert expected.total() == 17
    assert collected(table.through_connector()) == expected


@in_each_format
def test_filters_and_limits_lose_no_row(history, kind, response_format):
    table = history(kind)
    shared = table.through_connector(responseFormat=response_format)
    for condition, count in FILTERS.items():
        expected = collected(table.direct().where(condition))
        assert expected.total() == count, condition
        assert collected(shared.where(condition)) == expected, condition
    some = collected(shared.limit(15))
    assert some.total() == 15
    assert some <= collected(table.direct())


@in_each_format
def test_version_as_of_gives_the_rows_and_names_of_that_version(history, kind, response_format):
    assert_same_rows(history(kind), response_format, 12, versionAsOf=0)
    assert_same_rows(history(kind), response_format, 14, versionAsOf=DELETED)


@in_each_format
def test_timestamp_as_of_is_exact_to_the_millisecond(history, kind, response_format):
    table = history(kind)
    assert_same_rows(table, response_format, 18, timestampAsOf=table.time_of(DELETED, milliseconds_later=-1))
    assert_same_rows(table, response_format, 14, timestampAsOf=table.time_of(DELETED))


@in_each_format
def test_the_change_feed_has_the_same_rows_versions_and_times(history, kind, response_format):
    table = history(kind)
    between = {"startingTimestamp": table.time_of(UPDATED), "endingTimestamp": table.time_of(DELETED)}
    for options, count in [({"startingVersion": FEED_ENABLED}, 21), (between, 8)]:
        expected = collected(table.direct(readChangeFeed=True, **options))
        assert expected.total() == count
        feed = table.through_connector(responseFormat=response_format, readChangeFeed=True, **options)
        if response_format == "parquet":
            # In this format the connector gives the time as a number.
            feed = feed.withColumn("_commit_timestamp", timestamp_millis("_commit_timestamp"))
        assert collected(feed) == expected


@in_each_format
def test_a_stream_restarts_from_its_checkpoint(spark, new_table, tmp_path, kind, response_format):
    table = new_table(kind)
    table.sql("DELETE FROM $t WHERE id = 4")
    batches, direct_batches = {}, {}

    def shared(files_per_batch, crash_at=None):
        options = {"responseFormat": response_format, "maxFilesPerTrigger": files_per_batch, "ignoreChanges": True}
        return drain(table.through_connector(spark.readStream, **options), tmp_path / "shared", batches, crash_at)

    def direct():
        return drain(table.direct(spark.readStream, ignoreChanges=True), tmp_path / "direct", direct_batches)

    # The checkpoint is now a position among the first snapshot's three files.
    with pytest.raises(StreamingQueryException, match="the sink crashed"):
        shared(files_per_batch=1, crash_at=1)
    assert 0 < sum(batches.values(), Counter()).total() < direct().total() == 11

    table.sql(f"INSERT INTO $t {orders(12, 15)}")
    table.sql("UPDATE $t SET amount = 0 WHERE id = 7")
    expected = direct()
    assert expected.total() == 17
    assert shared(files_per_batch=100) == expected
    assert shared(files_per_batch=100) == expected, "a restart with nothing new to read adds nothing"


@in_each_format
def test_a_stream_from_a_time_crosses_updates_deletes_and_merges(spark, history, tmp_path, kind, response_format):
    table = history(kind)
    options = {"startingTimestamp": table.time_of(INSERTED), "ignoreChanges": True}
    expected = drain(table.direct(spark.readStream, **options), tmp_path / "direct", {})
    assert {dict(row)["id"] for row in expected} >= {1, 3, *range(12, 22)}
    stream = table.through_connector(spark.readStream, responseFormat=response_format, maxVersionsPerRpc=2, **options)
    assert drain(stream, tmp_path / "shared", {}) == expected


def test_a_change_feed_streams_in_parquet_format(spark, history, tmp_path):
    table = history("plain")
    options = {"readChangeFeed": True, "startingVersion": FEED_ENABLED}
    stream = table.through_connector(spark.readStream, maxVersionsPerRpc=2, **options)
    stream = stream.withColumn("_commit_timestamp", timestamp_millis("_commit_timestamp"))
    assert drain(stream, tmp_path, {}) == collected(table.direct(**options))


@in_each_format
@pytest.mark.parametrize("use_async", ["false", "true"], ids=["sync", "async"])
def test_pages_add_up_to_the_table(spark, history, kind, response_format, use_async):
    settings = {
        "queryPagination.enabled": "true",
        "maxFilesPerQueryRequest": "2",
        "query.includeEndStreamAction": "true",
        "network.useAsyncQuery": use_async,
        "network.asyncQueryRetryInterval": "100",
    }
    with configured(spark, settings):
        assert_same_rows(history(kind), response_format, 17)


def test_parquet_format_gives_a_table_with_vectors_and_mapped_columns_from_copies(history):
    assert_same_rows(history("mapped"), "parquet", 17)


def test_parquet_format_is_refused_with_the_remedies_where_no_copies_may_be_made(spark, history, new_functions):
    functions = new_functions({"HEADGATE_COPY_LIMIT_BYTES": "0"})
    reader = spark.read.format("deltaSharing").option("responseFormat", "parquet")
    with pytest.raises(Exception, match=r"COMPATIBLE COPIES.*deletionVectors and columnMapping.*responseFormat=delta"):
        reader.load(history("mapped").shared.via(functions).url).collect()


def test_a_table_without_history_is_read_without_its_deleted_rows_and_dropped_column(server, lake, new_table):
    table = new_table("mapped")
    table.sql("DELETE FROM $t WHERE id = 4")
    assert any(line.get("add", {}).get("deletionVector") for line in lake.actions(table.location, 1))
    table.sql("ALTER TABLE $t DROP COLUMN item")
    table.sql(f"INSERT INTO $t SELECT id, region, amount, placed FROM ({orders(12, 13)})")
    share = unique("share")
    adding = f"CREATE SHARE {share}; ALTER SHARE {share} ADD TABLE {table.shared.registered_name};"
    table.shared = replace(table.shared, partner=server.partner(share, after=adding), share=share)

    expected = collected(table.direct())
    assert expected.total() == 12
    for options in ({}, {"responseFormat": "delta"}, {"responseFormat": "parquet"}):
        assert collected(table.through_connector(**options)) == expected, options

    # The three first files are copied, and the one that was written after the column was dropped is not.
    response = table.shared.query(DELTA | AS_SPARK)
    assert (len(copies_in(response)), len(files(response))) == (3, 4)
    contents = [read_file(file) for file in files(response)]
    assert sum(map(len, contents)) == 12
    assert not any("item " in str(content.to_pylist()) for content in contents) and "item 0" not in response.text
