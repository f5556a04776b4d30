"""This module starts a deployment with its own catalog and audit trail, for tests that count or roll every record."""

import uuid
from contextlib import contextmanager

import requests
from boto3.dynamodb.types import TypeSerializer

from local import stack
from local.processes import Processes, free_ports
from local.settings import Ports
from support.faults.proxy import FaultProxy
from support.stack.internals import all_but
from support.stack.own_tables import ServerOnOwnTables, new_tables
from support.stack.server import unique


class Deployment(ServerOnOwnTables):
    """A deployment is a set of functions with their own catalog, audit table and audit bucket."""

    def __init__(self, ports, processes, proxies, settings):
        super().__init__(ports, processes, *proxies, settings=settings)
        self.audit_location = f"s3://{settings['HEADGATE_AUDIT_BUCKET']}/audit"

    def output(self, *arguments):
        """What a successful command prints, with its line ends untouched."""
        done = self.cli(*arguments, text=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def roll(self, older_than_seconds=0):
        """Runs the roll-up, and returns whether it succeeded."""
        url = f"{self.endpoint}/2015-03-31/functions/worker/invocations"
        response = requests.post(url, json={"roll_audit_older_than_seconds": older_than_seconds}, timeout=300)
        return response.ok and "errorMessage" not in response.text

    def record(self, time, **fields):
        """Stores the audit record of a request at any time, and returns its id."""
        event_id = uuid.uuid4()
        item = {
            "pk": f"{time:%Y-%m-%d}#{event_id.int % 16:02}",
            "sk": f"{time:%H:%M:%S.%f}#{event_id}",
            "format": 1,
            "revision": event_id.hex,
            "id": str(event_id),
            "time": time.isoformat(),
            "request_id": unique("request"),
            "recipient": "acme",
            "action": "deltaSharingQueriedTable",
            "outcome": "success",
        } | fields
        encoded = {name: TypeSerializer().serialize(value) for name, value in item.items()}
        self.dynamodb.put_item(TableName=self.names["AuditTable"], Item=encoded)
        return str(event_id)


@contextmanager
def deployment(server, folder, *functions, beside=None):
    """Runs the named functions behind proxies. With `beside`, they are more instances of that deployment's."""
    settings = beside.settings if beside else _new_storage(server)
    proxies = [FaultProxy(server.ports.s3), FaultProxy(server.ports.dynamodb)]
    ports = Ports(*free_ports(1), *(proxy.port for proxy in proxies))
    processes = Processes(folder / unique("logs"))
    try:
        stack.start_functions(processes, ports, settings, all_but(*functions))
        yield Deployment(ports, processes, proxies, settings)
    finally:
        for running in (processes, *proxies):
            running.stop()


def _new_storage(server):
    bucket = f"audit-{uuid.uuid4().hex[:10]}"
    stack.ensure_bucket(server.ports, bucket)
    return new_tables(server) | {"HEADGATE_AUDIT_BUCKET": bucket}
