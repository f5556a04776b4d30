"""The relay keeps the local gateway from losing a reply, which would fail some other test now and then."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import requests

from local import stack
from support.stack.internals import all_but


def test_a_reply_whose_body_comes_after_its_head_reaches_the_client(new_functions):
    gateway = new_functions(without=all_but())
    text = "x" * 1_000_000
    calls = urlsplit(f"{stack.runtime_address(gateway.ports, 'list-shares')}/2018-06-01/runtime/invocation")
    reply = {"statusCode": 200, "headers": {}, "multiValueHeaders": {}, "cookies": [], "isBase64Encoded": False}
    body = json.dumps(reply | {"body": text}).encode()
    with ThreadPoolExecutor() as pool, socket.create_connection((calls.hostname, calls.port)) as function:
        client = pool.submit(requests.get, f"{gateway.endpoint}/shares", timeout=60)
        request_id = requests.get(f"{calls.geturl()}/next", timeout=60).headers["lambda-runtime-aws-request-id"]
        head = (
            f"POST {calls.path}/{request_id}/response HTTP/1.1\r\nhost: gateway\r\ncontent-length: {len(body)}\r\n\r\n"
        )
        function.sendall(head.encode())
        time.sleep(0.2)
        function.sendall(body)
        assert client.result().text == text
