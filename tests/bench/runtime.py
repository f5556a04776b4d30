"""Lambda's Runtime API for one process of one function, so that no gateway is in the figures."""

import json
import re
import select
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from bench.results import BenchError
from bench.wire import read_body, read_head, receive
from local.settings import HOST, REGION, inherited_environment

END_OF_PRELUDE = bytes(8)


class Function:
    """A new process, which has made its first poll."""

    def __init__(self, binary, environment, timeout, log):
        self.timeout, self.log = timeout, log
        self._listener = socket.create_server((HOST, 0))
        self._readers = {}
        address = {"AWS_LAMBDA_RUNTIME_API": f"{HOST}:{self._listener.getsockname()[1]}"}
        environment = inherited_environment() | environment | address
        with log.open("ab") as output:
            started = time.perf_counter()
            self._process = subprocess.Popen([binary], env=environment, stdout=output, stderr=output)
        try:
            self._poller, _ = self._await("/next")
        except BaseException:
            self.stop()
            raise
        self.start_seconds = time.perf_counter() - started

    def invoke(self, event, sink):
        """The clock runs from handing over the event to the last byte of the response."""
        with self._answering(event) as (request_headers, pieces, started):
            is_streamed = "lambda-runtime-function-response-mode" in request_headers
            status, headers, body = _streamed(pieces) if is_streamed else _buffered(pieces)
            return receive(status, headers, body, sink, started)

    def run(self, event):
        """For the worker, whose response says nothing."""
        with self._answering(event) as (_, pieces, _):
            list(pieces)

    def peak_memory(self):
        """In bytes; 0 once the process has ended."""
        return peak_memory_of(self._process.pid) if self._process.poll() is None else 0

    def disk_bytes(self):
        """The size of the files that the process has open and that no folder lists, as its temporary ones are."""
        sizes = []
        for link in Path(f"/proc/{self._process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                sizes += [link.stat().st_size] * (link.stat().st_nlink == 0)
        return sum(sizes)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def stop(self):
        self.kill()
        for each in (self._listener, *self._readers.values(), *self._readers):
            each.close()

    @contextmanager
    def _answering(self, event):
        message = self._invocation(event)
        started = time.perf_counter()
        self._poller.sendall(message)
        _acknowledge_at_once(self._poller)
        connection, headers = self._await("/response")
        yield headers, read_body(self._readers[connection], headers), started
        connection.sendall(b"HTTP/1.1 202 Accepted\r\ncontent-length: 0\r\n\r\n")
        self._poller, _ = self._await("/next")

    def _invocation(self, event):
        body = json.dumps(event).encode()
        head = [
            "HTTP/1.1 200 OK",
            "content-type: application/json",
            f"content-length: {len(body)}",
            f"lambda-runtime-aws-request-id: {uuid.uuid4()}",
            f"lambda-runtime-deadline-ms: {int((time.time() + self.timeout) * 1000)}",
            f"lambda-runtime-invoked-function-arn: arn:aws:lambda:{REGION}:000000000000:function:bench",
        ]
        return "\r\n".join([*head, "", ""]).encode() + body

    def _await(self, suffix):
        """The connection and headers of the function's next request, whose path must end in `suffix`."""
        deadline = time.monotonic() + self.timeout
        while self._process.poll() is None and time.monotonic() < deadline:
            for ready in select.select([self._listener, *self._readers], [], [], 1)[0]:
                if ready is self._listener:
                    self._accept()
                elif head := read_head(self._readers[ready]):
                    (_, path, _), headers = head
                    if not path.endswith(suffix):
                        said = b"".join(map(bytes, read_body(self._readers[ready], headers)))
                        raise BenchError(f"The function called {path} with {said[:500]}. See {self.log}")
                    _acknowledge_at_once(ready)
                    return ready, headers
                else:
                    self._readers.pop(ready).close()
                    ready.close()
        raise BenchError(f"The function ended or timed out. See {self.log}")

    def _accept(self):
        connection, _ = self._listener.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(self.timeout)
        self._readers[connection] = connection.makefile("rb")


def peak_memory_of(pid):
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def _acknowledge_at_once(connection):
    """A delayed acknowledgement would hold the function's second small write back for 40 ms."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def _streamed(pieces):
    received = b""
    for piece in pieces:
        received += piece
        prelude, found, rest = received.partition(END_OF_PRELUDE)
        if found:
            return *_status_and_headers(json.loads(prelude)), chain([rest], pieces)
    raise BenchError("The stream has no prelude")


def _buffered(pieces):
    document = json.loads(b"".join(map(bytes, pieces)))
    return *_status_and_headers(document), [(document.get("body") or "").encode()]


def _status_and_headers(document):
    headers = (document.get("headers") or {}) | (document.get("multiValueHeaders") or {})
    single = {name.lower(): value[0] if isinstance(value, list) else value for name, value in headers.items()}
    return document["statusCode"], single
