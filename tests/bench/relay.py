"""A relay of TCP on loopback that delays each call, and can put TLS before its service. It parses nothing, and has a
process of its own, so that it keeps up with thousands of calls a second."""

import asyncio
import ssl
import subprocess
import sys
from contextlib import contextmanager, suppress

from local.settings import HOST

PIECE = 1 << 20


@contextmanager
def relay(upstream_port, delay_seconds=0, key_and_certificate=None):
    """Yields the relay's port."""
    arguments = map(str, [upstream_port, delay_seconds, key_and_certificate or ""])
    with subprocess.Popen([sys.executable, "-m", __name__, *arguments], stdout=subprocess.PIPE) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


def new_certificate(folder):
    """A file with a key and its self-signed certificate, and one with the system's certificates and that one."""
    key, certificate, both, trusted = (folder / f"{name}.pem" for name in ("key", "certificate", "both", "trusted"))
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", f"/CN={HOST}"]
    command += ["-addext", f"subjectAltName=IP:{HOST}", "-addext", "basicConstraints=critical,CA:FALSE"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    both.write_text(key.read_text() + certificate.read_text())
    roots = ssl.create_default_context().get_ca_certs(binary_form=True)
    trusted.write_text("".join(map(ssl.DER_cert_to_PEM_cert, roots)) + certificate.read_text())
    return both, trusted


async def _serve(upstream_port, delay_seconds, key_and_certificate):
    async def connect(from_client, to_client):
        from_service, to_service = await asyncio.open_connection(HOST, upstream_port, limit=PIECE)
        # A call begins with the first bytes after a reply.
        is_answered = True

        async def forward(reader, writer):
            nonlocal is_answered
            with suppress(OSError):
                while piece := await reader.read(PIECE):
                    if reader is from_client and is_answered:
                        await asyncio.sleep(delay_seconds)
                    is_answered = reader is from_service
                    writer.write(piece)
                    await writer.drain()
            writer.close()

        await asyncio.gather(forward(from_client, to_service), forward(from_service, to_client))

    context = None
    if key_and_certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(key_and_certificate)
    server = await asyncio.start_server(connect, HOST, 0, ssl=context, limit=PIECE, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3]))
