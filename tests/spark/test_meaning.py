"""Spark is the oracle for expressions and views: its recorded answers are current, and random cases equal its own."""

import os
import re
import subprocess

import pytest

from spark.meaning.oracle import started
from spark.meaning.random_cases import write_random_expressions, write_random_views
from spark.meaning.record import EXPRESSIONS, ROOT, VIEWS, record_expressions, record_views

SEED = 1


@pytest.fixture(scope="module")
def oracle():
    """The oracle is a process of its own, so the settings of the other tests' Spark do not reach it."""
    with started() as oracle:
        yield oracle


@pytest.mark.parametrize(
    ("record", "path"), [(record_expressions, EXPRESSIONS), (record_views, VIEWS)], ids=["expressions", "views"]
)
def test_the_recorded_answers_are_sparks(oracle, record, path):
    before = set(path.read_bytes().splitlines())
    record(oracle)
    after = set(path.read_bytes().splitlines())

    changes = [b"- " + line for line in sorted(before - after)] + [b"+ " + line for line in sorted(after - before)]
    shown = b"\n".join(changes[:100]).decode()
    assert len(changes) == 0, f"{path.relative_to(ROOT)} has been rewritten. Review and commit it.\n{shown}"


@pytest.mark.parametrize(
    ("write", "rust_test"),
    [(write_random_expressions, "random_expressions_equal_sparks"), (write_random_views, "random_views_equal_sparks")],
    ids=["expressions", "views"],
)
def test_random_cases_give_sparks_answers(oracle, tmp_path, write, rust_test):
    cases = write(oracle, tmp_path, SEED)

    command = ["cargo", "test", "--locked", "--workspace", "--lib", "--", "--ignored", rust_test]
    environment = os.environ | {"SPARK_CASES": str(cases)}
    run = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)

    assert run.returncode == 0, run.stdout + run.stderr
    assert sum(map(int, re.findall(r"^test result: ok\. (\d+) passed", run.stdout, re.MULTILINE))) == 1, run.stdout
