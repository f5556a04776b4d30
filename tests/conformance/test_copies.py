"""These tests read every sound table once more, from the copies that the worker writes."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from conformance.corpus import INDEX, named
from conformance.exceptions import CLIENT_EXCEPTIONS
from conformance.responses import HEADERS, download_rows, files_of, object_at, schema_of
from conformance.test_snapshots import expected_rows
from support.clients.partner import DELTA, PARQUET, SharedTable, actions, error
from support.stack.server import unique
from support.tables.lake import rows

# The mask of a nested column may declare any nested type.
SQL_TYPES = {"long": "BIGINT", "short": "SMALLINT", "byte": "TINYINT", "nested": "ARRAY<STRING>"}
WITH_FEATURES = [name for name in named("rows") if INDEX[name].get("minReaderVersion") != 1]


@pytest.fixture(scope="module")
def partner(server):
    server.sql("CREATE SHARE compatible")
    return server.partner("compatible")


@pytest.fixture(scope="module")
def keep_everything(server):
    """Sets a filter that keeps every row, and a mask that keeps every value and so has every file rewritten."""
    undo = []

    def restrict(table, column, kind):
        parameter = f"(v {SQL_TYPES.get(kind, kind)})"
        alter = f"ALTER TABLE {table.registered_name}"
        keeps, same = (f"lake.security.{unique('rule')}" for _ in range(2))
        server.sql(
            f"CREATE FUNCTION {keeps}{parameter} RETURN v IS NULL OR v IS NOT NULL;"
            f"CREATE FUNCTION {same}{parameter} RETURN COALESCE(v, v);"
            f"{alter} SET ROW FILTER {keeps} ON (`{column}`); {alter} ALTER COLUMN `{column}` SET MASK {same}"
        )
        undo.append(f"{alter} DROP ROW FILTER; {alter} ALTER COLUMN `{column}` DROP MASK")

    yield restrict
    if undo:
        server.sql(";".join(undo))


def widened_files(sample):
    """The older file of `type-widening` has the narrower types, and a copy those of the newer."""
    logged = [action["add"] for commit in sample.commits().values() for action in commit if "add" in action]
    files = [pq.ParquetFile(sample.folder / "table" / file["path"]).read() for file in logged]
    return pa.concat_tables(file.cast(files[-1].schema) for file in files)


def rows_of_copies(sample):
    return rows(widened_files(sample)) if sample.name == "type-widening" else expected_rows(sample)


def assert_read_right(table, sample, form):
    """By the client or, where that cannot read the types, from the response's files."""
    response = table.query(HEADERS[form])
    expected = rows_of_copies(sample)
    exception = CLIENT_EXCEPTIONS.get((sample.name, form))
    if sample.name == "type-widening":
        exception = None
    if exception or (form == "parquet" and "timestamp_ntz" in str(schema_of(response))):
        assert download_rows(response, exception.zone if exception else "UTC") == expected
        return "rows equal from the files"
    assert rows(table.load(use_delta_format=form == "delta")) == expected
    return "rows equal through the client"


@pytest.mark.parametrize("name", WITH_FEATURES)
def test_a_table_that_parquet_format_refuses_is_read_from_compatible_copies(server, samples, partner, count, name):
    sample = samples(name)
    server.sql(f"ALTER SHARE compatible ADD TABLE {sample.shared.registered_name} WITH COMPATIBLE COPIES")
    table = SharedTable(partner, "compatible", sample.shared.schema, sample.shared.name)
    features = sample.features_beyond_parquet()
    if "variantType" in features:
        assert "variantType" in error(table.query(PARQUET), 400)
        count("tables with compatible copies: refused, naming the feature")
    elif features:
        error(sample.shared.query(PARQUET), 400)
        count(f"tables with compatible copies: {assert_read_right(table, sample, 'parquet')}")
    for headers in [DELTA] if features else HEADERS.values():
        offered = [object_at(file["url"]) for file in files_of(table.query(headers))]
        assert len(offered) == sample.facts["files"]
        assert all(path.startswith(f"{sample.location}/") for path in offered)


@pytest.mark.parametrize("name", named("rows"))
def test_a_table_is_the_same_after_a_rewrite_that_hides_nothing(samples, keep_everything, count, name):
    sample = samples(name)
    response = sample.shared.get("/metadata", DELTA)
    partitioned_by = actions(response, "metaData")[0]["deltaMetadata"]["partitionColumns"]
    kinds = {
        field["name"]: field["type"] if isinstance(field["type"], str) else "nested"
        for field in schema_of(response)["fields"]
        if field["type"] not in ("void", "variant")
    }
    column = min(kinds, key=lambda column: (column in partitioned_by, kinds[column] == "nested"))
    keep_everything(sample.shared, column, kinds[column])

    offered = [object_at(file["url"]) for file in files_of(sample.shared.query(DELTA))]
    assert not any(path.startswith(f"{sample.location}/") for path in offered)
    for form in HEADERS:
        if form == "parquet" and "variantType" in sample.features_beyond_parquet():
            assert "variantType" in error(sample.shared.query(PARQUET), 400)
            count("rewritten tables in parquet format: refused, naming the feature")
        else:
            count(f"rewritten tables in {form} format: {assert_read_right(sample.shared, sample, form)}")
