"""One Spark, and one table of each kind for the tests that only read."""

from functools import cache

import pytest

from spark.launch import launch
from spark.written import Written, write_history


@pytest.fixture(scope="session")
def launched(server, tmp_path_factory):
    """After the server, so that Java inherits an environment that points at the stack alone."""
    session, problem = launch(tmp_path_factory.mktemp("warehouse"))
    yield session, problem
    session.stop()


@pytest.fixture(scope="session")
def spark(launched):
    return launched[0]


@pytest.fixture(scope="session")
def connector(launched):
    if problem := launched[1]:
        pytest.fail(problem, pytrace=False)


@pytest.fixture(scope="session")
def new_table(spark, server, lake, tmp_path_factory):
    return lambda kind, **options: Written(spark, server, lake, tmp_path_factory.mktemp(kind), kind, **options)


@pytest.fixture(scope="session")
def history(new_table):
    @cache
    def table_of(kind):
        table = new_table(kind)
        write_history(table, kind)
        return table

    return table_of
