"""This module has deployments that a file's tests share, stand-ins for AWS services, and an operator's reports."""

import json
from contextlib import contextmanager
from types import SimpleNamespace

from local.settings import HOST
from support.faults.proxy import FaultProxy, Reply, failure
from support.stack.deployment import _new_storage, deployment

DOCTOR_FUNCTIONS = ("list-shares", "not-found", "query-table", "query-status", "worker")


def deployed(server, folder, *functions, **variables):
    """A deployment with tables of its own, whose functions and commands have these variables too."""
    return deployment(server, folder, *functions, beside=SimpleNamespace(settings=_new_storage(server) | variables))


@contextmanager
def stand_in(answer):
    """A loopback server. `answer` turns a `Call` into a `Reply`; what it leaves unanswered is refused."""
    service = FaultProxy(None)
    service.intercept = lambda call: answer(call) or failure(call, 403, "AccessDenied")
    service.url = f"http://{HOST}:{service.port}"
    try:
        yield service
    finally:
        service.stop()


def xml_reply(status, text):
    return Reply(status, {"content-type": "application/xml"}, text.encode())


def doctor(own, *shares, env=None):
    """Each check by its name. The exit status must agree with them."""
    done = own.cli("doctor", "--json", *shares, env=env)
    checks = {check["check"]: check for check in map(json.loads, done.stdout.splitlines())}
    assert checks, done.stderr
    assert done.returncode == (1 if having(checks, "failed") else 0), done.stderr
    return checks


def having(checks, status):
    return {name: check for name, check in checks.items() if check["status"] == status}


def metric_lines(own, *functions):
    """The lines in CloudWatch's embedded format that these functions have printed."""
    texts = [(own.processes.logs / f"{function}.log").read_text() for function in functions]
    return [line for text in texts for line in map(json.loads, text.splitlines()) if "_aws" in line]
