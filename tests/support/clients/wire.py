"""This module fetches a query's body as it was sent, before a client decodes it."""

import zlib

import requests

ENCODINGS = ("gzip", "identity")


def accepting(encoding):
    return {"Accept-Encoding": encoding}


def client_accepts(monkeypatch, encoding):
    """For the official client, which has no option for it."""
    monkeypatch.setattr(requests.utils, "DEFAULT_ACCEPT_ENCODING", encoding)


def sent_bytes(table, headers, **body):
    with table.partner.request("POST", f"{table.path}/query", headers, json=body, stream=True) as response:
        assert response.status_code == 200, response.text
        return response.raw.read(decode_content=False)


def gunzip(body):
    """The text of exactly one gzip member with a right sum and length. Clients forgive a lack of either."""
    member = zlib.decompressobj(16 + zlib.MAX_WBITS)
    text = member.decompress(body)
    assert member.eof and not member.unused_data
    return text.decode()
