"""These tests follow the README, the guides and the page for partners, in order, on a stack like `make dev`'s."""

import os
import shutil
from unittest import mock

import pytest

from e2e.manual.examples import Reader, check_offline, matches
from e2e.manual.pages import README, blocks_of, links_of, name_of
from local import __main__ as local_commands
from local import demo, stack
from local.processes import Processes, free_ports
from local.settings import ROOT, Ports

LINKED = dict.fromkeys(ROOT / link for link in links_of(README) if link.startswith("docs/guides/") and "#" not in link)
PARTNERS = ROOT / "docs" / "partners.md"


@pytest.fixture(scope="module")
def checkout(iam, relayed, tmp_path_factory):
    """A folder with the `.local` that `make dev` leaves. The stack is apart, since the guides use fixed names."""
    folder = tmp_path_factory.mktemp("checkout")
    state = folder / ".local"
    ports = Ports(*free_ports(3))
    processes = Processes(state / "logs")
    with mock.patch.dict(os.environ), mock.patch.object(local_commands, "STATE", state):
        try:
            ports.apply()
            stack.start_storage(processes, ports, state / "data")
            stack.start_functions(processes, ports)
            local_commands.write_environment(ports)
            demo.load(ports, state / "demo.share")
            shutil.copy(state / "demo.share", folder / "config.share")
            yield folder
        finally:
            processes.stop()


@pytest.mark.parametrize("page", [README, *LINKED, PARTNERS], ids=name_of)
def test_the_examples_work_and_print_what_is_shown(checkout, monkeypatch, page):
    monkeypatch.chdir(checkout)
    reader = Reader()
    if page == PARTNERS:
        # The page leaves this step to the provider.
        reader.sql("ALTER SHARE shop ADD TABLE demo.sales.orders WITH ICEBERG")
    for block in blocks_of(page):
        reader.follow(block)
    assert not reader.differences, "These print something else:\n" + "\n".join(reader.differences)


def test_the_yaml_in_the_reference_can_be_applied(checkout, monkeypatch):
    monkeypatch.chdir(checkout)
    [block] = [block for block in blocks_of(ROOT / "docs" / "reference" / "statements.md") if block.file]
    reader = Reader()
    reader.follow(block)
    plan = reader.run(f"headgate apply {block.file} --dry-run")
    assert "SET ROW FILTER" in plan and "PARTITION (region = 'EMEA')" in plan


def test_every_guide_is_followed():
    assert set(LINKED) == set((ROOT / "docs" / "guides").iterdir())


def test_only_times_and_marked_gaps_may_differ():
    assert matches("at 2025-01-01T00:00:00Z, id ...\n...\nend\n", "at 2026-02-03T04:05:06.789Z, id 7\na\nb\nend\n")
    assert not matches("3 rows\n", "4 rows\n")
    assert not matches("one\n", "one\ntwo\n")
    assert not matches("id ...\n", "id 7\ntwo\n")


@pytest.mark.parametrize(
    "command",
    [
        "make deplyo",
        "make deploy BUCKET=lake",
        "./deploy DataBucket=lake",
        "headgate doctor --verbose",
        "aws secretsmanager create-secret --name n --secret x",
        "terraform apply",
    ],
)
def test_a_wrong_command_for_aws_is_noticed_offline(command):
    with pytest.raises((AssertionError, KeyError)):
        check_offline(command.split())
