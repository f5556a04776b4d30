"""This module has the fixtures that only the Iceberg tests use."""

import pytest

from local import stack
from local.processes import Processes, free_ports
from local.settings import Ports
from support.clients.iceberg_rest import FUNCTIONS
from support.stack.internals import all_but


@pytest.fixture(scope="package")
def without_copies(server, tmp_path_factory):
    """More functions on the same catalog, which copy nothing unasked."""
    ports = Ports(*free_ports(1), server.ports.s3, server.ports.dynamodb)
    processes = Processes(tmp_path_factory.mktemp("functions"))
    try:
        stack.start_functions(processes, ports, {"HEADGATE_COPY_LIMIT_BYTES": "0"}, all_but(*FUNCTIONS, "worker"))
        yield ports
    finally:
        processes.stop()
