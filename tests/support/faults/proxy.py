"""This module has a loopback proxy before MinIO or dynoxide that records calls and fails the chosen ones."""

import json
import socket
import struct
import sys
import threading
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from local.settings import HOST


@dataclass
class Call:
    """A call is one HTTP request that the proxy received."""

    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def operation(self):
        """Such as `BatchGetItem`, for a call to DynamoDB."""
        return self.headers.get("x-amz-target", "").rpartition(".")[2]


@dataclass
class Reply:
    """A reply is the HTTP response that the proxy sends for a call."""

    status: int
    headers: dict
    body: bytes


@dataclass
class Cut:
    """A cut ends the connection halfway through the reply's body or, without a reply, resets it.

    It first waits for `until`.
    """

    reply: Reply | None = None
    until: threading.Event | None = None


def failure(call, status=500, code="InternalError"):
    """An error in the format of the service that was called."""
    if call.operation:
        body = json.dumps({"__type": f"com.amazonaws.dynamodb.v20120810#{code}", "message": "injected"})
        return Reply(status, {"content-type": "application/x-amz-json-1.0"}, body.encode())
    body = f"<Error><Code>{code}</Code><Message>injected</Message></Error>"
    if b"Action=AssumeRole" in call.body:
        body = f"<ErrorResponse>{body}</ErrorResponse>"
    return Reply(status, {"content-type": "application/xml"}, body.encode())


class FaultProxy:
    """A fault proxy records the calls to one service, and forwards those that it does not intercept.

    Set `intercept` to a function of a `Call`. It returns a `Reply`, a `Cut`, or None to let the call through.
    """

    def __init__(self, upstream_port):
        self.upstream_port = upstream_port
        self.calls = []
        self.intercept = lambda call: None
        self._server = _Server((HOST, 0), _Handler)
        self._server.proxy = self
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def fail(self, matches, status=500, code="InternalError"):
        self.intercept = lambda call: failure(call, status, code) if matches(call) else None

    def forward(self, call):
        # The Host header stays as it is, because it is signed.
        connection = HTTPConnection(HOST, self.upstream_port, timeout=60)
        try:
            connection.request(call.method, call.path, call.body, call.headers)
            reply = connection.getresponse()
            return Reply(reply.status, {name.lower(): value for name, value in reply.getheaders()}, reply.read())
        finally:
            connection.close()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    """This server takes the proxy's connections, each in a thread."""

    # The default of 5 drops connections when a function makes its calls in parallel.
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A function that gave up on a call, or was killed, is no news."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    """This handler answers the calls of one connection."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = Call(self.command, self.path, headers, self.rfile.read(int(headers.get("content-length", 0))))
        proxy = self.server.proxy
        proxy.calls.append(call)
        reply = proxy.intercept(call) or proxy.forward(call)
        if isinstance(reply, Cut):
            self.cut(reply)
        else:
            self.send(reply, reply.body)

    def cut(self, cut):
        if cut.reply:
            self.send(cut.reply, cut.reply.body[: len(cut.reply.body) // 2])
        if cut.until:
            cut.until.wait()
        self.close_connection = True
        if not cut.reply:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            # Before the server's own shutdown, which would end the connection in good order.
            self.rfile.close()
            self.connection.close()

    def send(self, reply, body):
        has_body = self.command != "HEAD"
        self.send_response_only(reply.status)
        length = len(reply.body) if has_body else reply.headers.get("content-length", 0)
        for name, value in (reply.headers | {"content-length": length}).items():
            if name not in ("transfer-encoding", "x-amz-crc32"):
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if has_body else b"")

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer
