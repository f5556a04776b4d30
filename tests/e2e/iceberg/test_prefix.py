"""These tests cover the opt-in prefix that keeps a table's Iceberg files in the data's bucket."""

import re

import pytest

from support.clients.iceberg_rest import (
    COPIED,
    WHOLE,
    ask,
    assert_denied,
    ids,
    load,
    named_objects,
    new_bucket,
    refusal,
    serve_alone,
    storage,
    sweep,
)
from support.stack.policies import adding_again
from support.stack.routes import expanded, function_roles, permissions

SETTING = "HEADGATE_ICEBERG_PREFIXES"


class PrefixDeployment:
    """This deployment has an Iceberg prefix in a new data bucket, and a table in that bucket."""

    def __init__(self, catalog, lake):
        self.bucket = new_bucket(catalog, "data")
        self.prefix = f"s3://{self.bucket}/shared/iceberg/"
        self.location = f"s3://{self.bucket}/orders"
        catalog.settings[SETTING] = f"elsewhere/iceberg,{self.bucket}/shared/iceberg"
        self.functions = serve_alone(catalog)
        self.work = f"s3://{catalog.settings['HEADGATE_WORK_BUCKET']}/iceberg/"
        lake.append(self.location, {"id": [1, 2], "secret": ["a", "b"]})


@pytest.fixture
def beside(catalog, lake):
    return PrefixDeployment(catalog, lake)


def test_all_files_of_a_table_lie_in_its_bucket_and_those_of_others_in_the_work_bucket(catalog, lake, beside):
    table = catalog.share(beside.location, WHOLE)
    before = lake.paths(beside.location)
    whole = load(table)
    assert ids(table) == [1, 2]
    assert all(path.startswith(beside.prefix) or path in before for path in named_objects(lake, whole["metadata"]))

    catalog.sql(adding_again(table, "(id)"))
    restricted = load(table)
    assert ids(table) == [1, 2]
    assert all(path.startswith(beside.prefix) for path in named_objects(lake, restricted["metadata"]))
    for path in (whole["metadata-location"], *before):
        assert_denied(storage(restricted["config"]).read, path)
    assert_denied(storage(whole["config"]).read, restricted["metadata-location"])
    assert (lake.paths(beside.location), lake.paths(beside.work)) == (before, [])

    assert load(catalog.share(lake.create({"id": [3]}), WHOLE))["metadata-location"].startswith(beside.work)


def test_a_sweep_takes_only_headgates_files_also_once_the_buckets_last_table_is_gone(catalog, lake, beside):
    foreign = [f"{beside.prefix}notes/mine.txt", f"{beside.prefix}readme.txt"]
    for path in foreign:
        lake.put(path, b"kept")
    table = catalog.share(beside.location, COPIED)
    loaded = load(table)
    sweep(beside.functions, times=3)
    assert (load(table)["metadata"], ids(table)) == (loaded["metadata"], [1, 2])

    catalog.sql(f"DROP SHARE {table.share}; DROP TABLE {table.registered_name}")
    sweep(beside.functions, times=3)
    assert lake.paths(beside.prefix) == foreign


@pytest.mark.parametrize("root", ["shared", "shared/iceberg", "shared/iceberg/orders"])
def test_a_table_cannot_be_registered_around_the_prefix_or_in_it(catalog, lake, root):
    bucket = new_bucket(catalog, "data")
    catalog.settings[SETTING] = f"{bucket}/shared/iceberg"
    lake.append(f"s3://{bucket}/{root}", {"id": [1]})
    assert "IcebergPrefixes" in catalog.sql_error(f"CREATE TABLE lake.sales.orders LOCATION 's3://{bucket}/{root}'")


def test_nothing_is_written_to_a_prefix_in_a_table_that_was_registered_before(catalog, lake):
    location = lake.create({"id": [1]})
    before = lake.paths(location)
    catalog.sql(f"CREATE TABLE lake.sales.orders LOCATION '{location}'")
    catalog.settings[SETTING] = f"{location.removeprefix('s3://')}/iceberg"
    serve_alone(catalog)
    refusal(ask(catalog.share(lake.create({"id": [2]}), COPIED)), 424)
    assert lake.paths(location) == before


def test_the_parameter_lets_the_worker_alone_write_and_only_under_the_prefixes():
    given = {"DataBuckets": ["first", "second"], "IcebergPrefixes": ["first/a", "second/b/c"]}
    writes = {
        (function, action, resource)
        for function, role in function_roles().items()
        for action, resource in permissions(role, **given)
        if resource.startswith("arn:*:s3:::") and action not in ("s3:GetObject", "s3:ListBucket")
    }
    prefixes = ("arn:*:s3:::first/a/*", "arn:*:s3:::second/b/c/*")
    assert writes == {
        ("worker", action, prefix) for action in ("s3:PutObject", "s3:DeleteObject") for prefix in prefixes
    }


def test_the_parameter_is_off_by_default_and_takes_no_whole_bucket_or_wildcard():
    parameter = expanded()["Parameters"]["IcebergPrefixes"]
    values = ["", "lake/iceberg", "lake", "lake/", "lake/*", "*/iceberg", "lake/../x"]
    assert [value for value in values if re.fullmatch(parameter["AllowedPattern"], value)] == values[:2]
    assert parameter["Default"] == ""
