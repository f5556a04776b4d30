"""`apply` and `doctor` work on many tables side by side, with the outcome that one at a time has."""

import json
import os

import pytest
import yaml

from e2e.manual.terminal import on_terminal
from local.settings import HOST, binaries
from support.faults.proxy import FaultProxy
from support.stack.internals import records
from support.tables.handwritten import Handwritten

COUNT = 20


@pytest.fixture
def document(lake):
    logs = [Handwritten(lake, {"id": "long"}) for _ in range(COUNT)]
    locations = [log.commit(log.file({"id": [1]})).location for log in logs]
    tables = [{"name": f"lake.s.t{number:02}", "location": own} for number, own in enumerate(locations)]
    return {"tables": tables, "shares": [{"name": "all_of_them", "tables": [{"table": own["name"]} for own in tables]}]}


def test_the_catalog_the_audit_and_the_checks_are_the_same_either_way(new_catalog, document, tmp_path):
    (tmp_path / "file.yaml").write_text(yaml.safe_dump(document))
    in_turn, together = new_catalog(), new_catalog()
    in_turn.run("apply", tmp_path / "file.yaml", "--parallel", "1")
    environment = os.environ | together.settings | {"TERM": "xterm"}
    status, printed = on_terminal([binaries() / "headgate", "apply", tmp_path / "file.yaml"], 100, env=environment)
    assert status == 0 and "Opening tables" in printed and f"/{COUNT}" in printed

    def audited(catalog):
        return sorted(record["statement"] for record in records(catalog, "AuditTable"))

    assert together.export() == in_turn.export()
    assert audited(together) == audited(in_turn) and len(audited(together)) == 2 * COUNT + 1

    together.serve("list-shares", "not-found", "query-table", "query-status", "worker")

    def checks(*options):
        done = together.run("doctor", "--json", *options)
        assert "Checking tables" not in done.stderr
        return [(line["check"], line["status"]) for line in map(json.loads, done.stdout.splitlines())]

    found = checks()
    assert found == checks("--parallel", "1") and sum(name.startswith("download") for name, _ in found) == COUNT


def test_where_a_batch_fails_its_changes_are_made_in_turn_up_to_the_one_that_does(catalog, server, document):
    def registers_the_sixth(call):
        return call.operation == "TransactWriteItems" and b"lake.s.t05" in call.body

    proxy = FaultProxy(server.ports.dynamodb)
    proxy.fail(registers_the_sixth, 400, "ValidationException")
    through_proxy = {"AWS_ENDPOINT_URL_DYNAMODB": f"http://{HOST}:{proxy.port}"}
    done = catalog.cli("apply", "-", input=yaml.safe_dump(document), env=through_proxy)
    proxy.stop()
    assert done.returncode == 1 and "stopped after" in done.stderr and "lake.s.t05" in done.stderr
    assert catalog.export()["tables"] == document["tables"][:5]
    catalog.apply(document)
    assert catalog.apply(document) == ["Nothing to change."]
