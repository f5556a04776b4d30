"""The REST API's events, for the routes in the template."""

import json
import time
import uuid
from functools import cache

from local import template


@cache
def properties(function):
    """A function's properties in the template, over the global ones."""
    [own] = [
        resource["Properties"]
        for resource in template.resources("AWS::Serverless::Function").values()
        if resource["Metadata"]["BuildProperties"]["Binary"] == function
    ]
    return template.load()["Globals"]["Function"] | own | {"MemorySize": template.memory_sizes()[function]}


def first_route(function):
    return next(iter(properties(function)["Events"].values()))["Properties"]


def gateway_event(function, names, headers, body=None):
    """A call of the function's first route, with `names` in its path."""
    route = first_route(function)
    method = "GET" if route["Method"] == "ANY" else route["Method"]
    headers = {"Host": "api.invalid"} | headers
    return {
        "resource": route["Path"],
        "path": route["Path"].format(**names),
        "httpMethod": method,
        "headers": headers,
        "multiValueHeaders": {name: [value] for name, value in headers.items()},
        "pathParameters": {name: value for name, value in names.items() if f"{{{name}}}" in route["Path"]} or None,
        "requestContext": {
            "resourcePath": route["Path"],
            "httpMethod": method,
            "stage": "delta-sharing",
            "requestId": str(uuid.uuid4()),
            "requestTimeEpoch": int(time.time() * 1000),
            "identity": {"sourceIp": "203.0.113.1"},
        },
        "body": None if body is None else json.dumps(body),
        "isBase64Encoded": False,
    }
