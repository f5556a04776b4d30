"""Expressions mean what they mean in Spark SQL. Spark's own answers are replayed in `shared/expression`."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest

from support.stack.policies import declare_function, ids, set_filter, set_mask, share_view
from support.stack.server import unique
from support.tables.actions import field
from support.tables.handwritten import Handwritten

TIME = datetime(2009, 7, 30, 12, 58, 59, tzinfo=UTC)


@pytest.fixture
def table(server, lake):
    return server.share(lake.create({"t": [TIME], "result": [""]}))


def test_in_a_mask(server, table):
    set_mask(server, table, "result", "(own STRING, t TIMESTAMP) RETURN 'at ' || t", using="t")
    assert list(table.load()["result"]) == ["at 2009-07-30 12:58:59"]


def test_in_a_view(server, table):
    view = share_view(server, table, f"SELECT 'at ' || t AS result FROM {table.registered_name}")
    assert list(view.load()["result"]) == ["at 2009-07-30 12:58:59"]


def test_a_cast_between_a_time_and_a_number_is_refused(server):
    declared = f"CREATE FUNCTION lake.security.{unique('rule')}(t TIMESTAMP, n INT) RETURN CAST(t AS BIGINT) > n"
    assert "between a time and a number" in server.sql_error(declared)


def test_a_masks_result_is_cast_as_spark_casts(server, lake):
    table = server.share(lake.create({"t": [TIME], "text": [""], "number": [0]}))
    set_mask(server, table, "text", "(own STRING, t TIMESTAMP) RETURN t", using="t")
    assert list(table.load()["text"]) == ["2009-07-30 12:58:59"]
    function = declare_function(server, "(own BIGINT, t TIMESTAMP) RETURN t")
    mask = f"ALTER TABLE {table.registered_name} ALTER COLUMN number SET MASK {function} USING COLUMNS (t)"
    assert "between a time and a number" in server.sql_error(mask)


def test_intervals_are_compared_by_their_length(server, lake):
    table = server.share(lake.create({"id": [1, 2], "t": [TIME, datetime(2009, 6, 1, tzinfo=UTC)]}))
    set_filter(server, table, "(t TIMESTAMP) RETURN TIMESTAMP '2009-08-01 00:00:00' - t < INTERVAL 30 DAYS", "t")
    assert ids(table) == [1]


def test_a_filters_parameter_is_cast_before_it_is_compared(server, lake):
    table = server.share(lake.create({"id": [1, 2], "price": [Decimal("10.25"), Decimal("11.25")]}))
    set_filter(server, table, "(p INT) RETURN p <> 10", "price")
    assert ids(table) == [2]


def test_a_nan_of_either_sign_is_above_every_number(server, lake):
    table = server.share(lake.create({"id": [1, 2, 3, 4], "x": np.array([1, np.copysign(np.nan, -1), np.nan, 9])}))
    set_filter(server, table, "(x DOUBLE) RETURN x >= 5", "x")
    assert ids(table) == [2, 3, 4]


def test_an_escape_is_read_as_in_spark(server, lake):
    table = server.share(lake.create({"id": [1, 2], "city": ["A", "101"]}))
    set_filter(server, table, r"(city STRING) RETURN city <> '\101'", "city")
    assert ids(table) == [2]


def test_a_filter_on_a_char_column_compares_with_padding(server, lake):
    log = Handwritten(lake, [field("id", "long"), field("c", "string", {"__CHAR_VARCHAR_TYPE_STRING": "char(4)"})])
    log.commit(log.file({"id": [1, 2], "c": ["DE  ", "US  "]}))
    table = server.share(log.location)
    set_filter(server, table, "(v STRING) RETURN v <> 'US'", "c")
    assert ids(table) == [1]


def test_a_filter_follows_a_collation_that_its_column_gains(server, lake):
    log = Handwritten(lake, [field("id", "long"), field("c", "string")])
    log.commit(log.file({"id": [1, 2, 3], "c": ["public", "PRIVATE", "private"]}))
    table = server.share(log.location)
    set_filter(server, table, "(v STRING) RETURN v <> 'private'", "c")
    assert ids(table) == [1, 2]

    [action] = [action for action in lake.actions(log.location, 0) if "metaData" in action]
    schema = json.loads(action["metaData"]["schemaString"])
    schema["fields"][1]["metadata"] = {"__COLLATIONS": {"c": "spark.UTF8_LCASE"}}
    action["metaData"]["schemaString"] = json.dumps(schema)
    log.commit(action)
    assert ids(table) == [1]
    function = declare_function(server, "(v STRING) RETURN v NOT LIKE 'priv%'")
    assert "UTF8_LCASE" in server.sql_error(f"ALTER TABLE {table.registered_name} SET ROW FILTER {function} ON (c)")
