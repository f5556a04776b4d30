"""This module is a forward proxy that records the permissions that each call needs.

It runs as `python -m support.oracles.iam.recorder PORT FILE`.

A caller names itself as the proxy's user. Replies pass byte for byte, and so do stalls, early ends and resets. It is a
process of its own, so that a busy test does not hold up the functions.
"""

import asyncio
import base64
import json
import re
import socket
import struct
import sys
from contextlib import suppress

from support.oracles.iam.needs import UNKNOWN, Need, needs_for_not_found, needs_of

HOST = "127.0.0.1"
VIA = "1.1 iam-recorder"
CHUNK = 1 << 20


class Relay:
    """A relay joins one connection from a function with the one to its target."""

    def __init__(self, record, reader, writer):
        self.record = record
        self.reader = reader
        self.writer = writer
        self.port = self.upstream = self.replies = None
        self.caller = ""
        self.unanswered = []

    async def run(self):
        try:
            while True:
                await self.pass_request()
        except asyncio.IncompleteReadError:
            self.writer.close()
        except OSError:
            self.reset()
        finally:
            self.hang_up()

    async def pass_request(self):
        first, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
        method, url, version = first.split(" ")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        user = base64.b64decode(headers.get("proxy-authorization", "").removeprefix("Basic "))
        self.caller = user.decode().partition(":")[0]
        address = re.fullmatch(rf"http://{re.escape(HOST)}:(\d+)(/.*)", url)
        if not address or "transfer-encoding" in headers:
            self.note(None, [Need(UNKNOWN, f"{method} {url}, which the recorder does not pass on")])
            raise ConnectionRefusedError
        port = int(address[1])
        target = address[2]
        left = int(headers.get("content-length", 0))
        body = await self.reader.readexactly(left) if method == "POST" else b""
        self.unanswered = needs_of(method, target, headers, body)
        # Before the call, so that it is on file when its effect shows.
        self.note(port, self.unanswered)

        if port != self.port:
            await self.connect(port)
        kept = [line for line in lines if not line.lower().startswith("proxy-")]
        head = "\r\n".join([f"{method} {target} {version}", *kept, f"via: {VIA}", "", ""])
        self.upstream.write(head.encode("latin-1") + body)
        left -= len(body)
        while left:
            piece = await self.reader.read(min(left, CHUNK))
            if not piece:
                raise ConnectionResetError
            self.upstream.write(piece)
            await self.upstream.drain()
            left -= len(piece)

    async def connect(self, port):
        self.hang_up()
        replies, self.upstream = await asyncio.open_connection(HOST, port, limit=CHUNK)
        self.port, self.replies = port, asyncio.create_task(self.pass_replies(replies))

    async def pass_replies(self, replies):
        try:
            while piece := await replies.read(CHUNK):
                if self.unanswered and piece.startswith(b"HTTP/1.1 404"):
                    self.note(self.port, needs_for_not_found(self.unanswered))
                self.unanswered = []
                self.writer.write(piece)
                await self.writer.drain()
            self.writer.close()
        except OSError:
            self.reset()

    def note(self, port, needs):
        self.record.write(f"{json.dumps([self.caller, port, needs])}\n".encode())

    def reset(self):
        with suppress(OSError):
            self.writer.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
        self.writer.transport.abort()

    def hang_up(self):
        if self.upstream:
            self.replies.cancel()
            self.upstream.close()


async def serve(port, record):
    relays = set()

    async def relay(reader, writer):
        # The event loop holds a task only weakly.
        relays.add(task := asyncio.current_task())
        task.add_done_callback(relays.discard)
        await Relay(record, reader, writer).run()

    await (await asyncio.start_server(relay, HOST, port, limit=CHUNK, backlog=1024)).serve_forever()


if __name__ == "__main__":
    with open(sys.argv[2], "ab", buffering=0) as file:
        asyncio.run(serve(int(sys.argv[1]), file))
