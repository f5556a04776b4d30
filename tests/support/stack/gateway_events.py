"""This module posts API Gateway's events from any source address. The local gateway reports only 127.0.0.1."""

import json
import re
import uuid
from dataclasses import dataclass

import requests

from support.stack.routes import code_routes


@dataclass
class Answer:
    """An answer is a function's response to a posted event, with the attributes of a `requests` response."""

    status_code: int
    headers: dict
    text: str

    def json(self):
        return json.loads(self.text)


def call_from(server, address, function, headers=None, body=None, **names):
    """Calls a function's first route, with `names` in its path."""
    route = next(route for route in code_routes() if route["function"] == function)
    parameters = {name: names.get(name, "other") for name in re.findall(r"\{(\w+)", route["path"])}
    path = route["path"].replace("+}", "}").format(**parameters)
    method = route["method"].replace("ANY", "GET")
    headers = {"Host": "api.invalid"} | (headers or {})
    event = {
        "resource": route["path"],
        "path": path,
        "httpMethod": method,
        "headers": headers,
        "multiValueHeaders": {name: [value] for name, value in headers.items()},
        "pathParameters": parameters or None,
        "requestContext": {
            "resourcePath": route["path"],
            "httpMethod": method,
            "stage": "delta-sharing",
            "requestId": str(uuid.uuid4()),
            "requestTimeEpoch": 1_700_000_000_000,
            "identity": {"sourceIp": address},
        },
        "body": body,
        "isBase64Encoded": False,
    }
    response = requests.post(f"{server.endpoint}/2015-03-31/functions/{function}/invocations", json=event, timeout=300)
    if route["streams"]:
        return Answer(response.status_code, response.headers, response.text)
    reply = response.json()
    # The API declares no binary media types, so it would pass base64 on as it is.
    assert not reply.get("isBase64Encoded")
    headers = {name: values[0] for name, values in reply["multiValueHeaders"].items()}
    return Answer(reply["statusCode"], headers, reply.get("body") or "")
