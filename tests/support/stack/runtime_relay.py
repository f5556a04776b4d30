"""This module relays the functions' calls to the local gateway, each on a connection of its own.

The gateway sees the end of a long buffered reply only at the next call on a connection that is kept open. If the
function makes that call on another, the client waits for ever or gets a 500. Lambda has no such fault.
"""

import asyncio
import sys
from contextlib import suppress

HOST = "127.0.0.1"


async def pipe(source, sink):
    while data := await source.read(1 << 16):
        sink.write(data)
        await sink.drain()


async def relay(from_function, to_function):
    """The path begins with the gateway's port."""
    sinks = [to_function]
    pipes = []
    with suppress(OSError, asyncio.IncompleteReadError):
        method, _, rest = (await from_function.readuntil(b"\r\n\r\n")).partition(b" /")
        port, _, rest = rest.partition(b"/")
        from_gateway, to_gateway = await asyncio.open_connection(HOST, int(port))
        sinks.append(to_gateway)
        to_gateway.write(method + b" /" + rest.removesuffix(b"\r\n") + b"connection: close\r\n\r\n")
        # The gateway acknowledges a reply before it has read it, and the function would then stop sending.
        for line in rest.lower().split(b"\r\n"):
            if line.startswith(b"content-length:"):
                to_gateway.write(await from_function.readexactly(int(line.partition(b":")[2])))
        pipes = [
            asyncio.create_task(pipe(*ends)) for ends in [(from_function, to_gateway), (from_gateway, to_function)]
        ]
        await asyncio.wait(pipes, return_when=asyncio.FIRST_COMPLETED)
    for task in pipes:
        task.cancel()
    for sink in sinks:
        sink.close()


async def serve(port):
    async with await asyncio.start_server(relay, HOST, port, backlog=512) as server:
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
