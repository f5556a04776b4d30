"""These tests cover how the command lays its tables out, and its advice on a folder that is no Delta table."""

import json
import os
import re
import unicodedata

import pyarrow as pa
import pytest
from deltalake import convert_to_deltalake

from e2e.manual.terminal import on_terminal
from local.settings import binaries
from support.stack.server import unique
from support.tables.parquet import parquet_bytes

WIDTHS = [20, 40, 80, 120, 400]
SENTENCE = "Daily sales of every region, with returns and discounts, as they stood at midnight in the shop's time zone"
ROWS = [("prose", SENTENCE), ("wide", "売上 日次 " * 12 + "終"), ("short", "x")]
LONG_WORD = ("word", "s3://lake/" + "folder/" * 30)


def select(rows):
    values = ", ".join(f"('{name}', {json.dumps(text, ensure_ascii=False)})" for name, text in rows)
    return f"SELECT * FROM (VALUES {values}) AS t(name, remark)"


def width_of(line):
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in line)


def squeezed(text):
    """The text without its layout."""
    return re.sub(r"[\s\u2500-\u257f]", "", text)


def lines_at(server, width, *arguments):
    environment = os.environ | server.ports.operator_environment()
    status, printed = on_terminal([binaries() / "headgate", *arguments], width, env=environment)
    assert status == 0, printed
    return printed.splitlines()


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("rows", [ROWS[:1], ROWS, [*ROWS, LONG_WORD]], ids=["one row", "rows", "a long word"])
def test_rows_fit_the_terminal_and_lose_nothing(server, rows, width):
    lines = lines_at(server, width, "sql", select(rows))
    assert max(map(width_of, lines)) <= width
    shown = squeezed("".join(lines))
    assert all(name in shown and squeezed(text) in shown for name, text in rows)


def test_rows_stay_a_table_while_no_word_must_be_broken(server):
    wrapped = lines_at(server, 60, "sql", select(ROWS))
    assert wrapped[0].startswith("┌") and len(set(map(width_of, wrapped))) == 1
    assert set(SENTENCE.split()) <= set(" ".join(wrapped).split())
    assert lines_at(server, 60, "sql", select([*ROWS, LONG_WORD]))[0].split() == ["name", "prose"]


@pytest.mark.parametrize("rows", [[LONG_WORD], [*ROWS, LONG_WORD]], ids=["one row", "rows"])
def test_piped_output_has_each_value_on_one_line(server, rows):
    printed = server.cli("sql", select(rows), env={"COLUMNS": "20"}).stdout
    assert all(text in printed for _, text in rows)


def test_an_activation_link_stays_whole_so_that_it_can_be_copied(server):
    name = unique("partner")
    lines = lines_at(server, 40, "sql", f"CREATE RECIPIENT {name}")
    [described] = server.sql(f"DESCRIBE RECIPIENT {name}")
    assert [line.strip() for line in lines if len(line) > 40] == [described["activation_link"]]


def test_check_and_usage_fit_the_terminal(server, lake):
    table = server.share(lake.create({"id": [1]}))
    assert table.get("/version").status_code == 200
    for width in (40, 80):
        for command in (["check", f"lake.sales.{table.name}"], ["usage", "--days", "1"]):
            lines = lines_at(server, width, *command)
            assert max(map(width_of, lines)) <= width
            assert re.search("PyIceberg|█", "".join(lines))


def test_a_folder_of_plain_parquet_is_told_to_be_converted_and_then_registers(server, lake):
    location = lake.new_location()
    statement = f"CREATE TABLE lake.sales.{unique('plain')} LOCATION '{location}'"
    assert "convert" not in server.sql_error(statement)
    lake.put(f"{location}/part-0.parquet", parquet_bytes(pa.table({"id": [1, 2]})))
    assert re.search("convert the folder in place.*CONVERT TO DELTA.*convert_to_deltalake", server.sql_error(statement))
    convert_to_deltalake(location)
    assert server.sql(statement)


def test_a_folder_above_a_delta_table_is_not_told_to_be_converted(server, lake):
    above = lake.create({"id": [1]}).rpartition("/")[0]
    message = server.sql_error(f"CREATE TABLE lake.sales.{unique('above')} LOCATION '{above}'")
    assert "no Delta log" in message and "headgate discover" in message and "convert" not in message
