"""Each kind of token: how a client gets it, how it uses it, and how the release signed it.

A token is its content and the HMAC of its domain, its binding and that content. Some contents hold an expiry, so such a
token is checked against this formula and then signed again with a fixed expiry.
"""

import base64
import hashlib
import hmac
import json
import re
import uuid

import requests

from e2e.admin.upgrade.installation import FUTURE
from local.settings import SIGNING_KEY
from support.clients import iceberg_rest
from support.clients.partner import DELTA, actions
from support.stack.internals import records
from support.stack.recipients import describe, exchange

ACCESS_PREFIX = "hga_"
SIGNATURE_BYTES = 32
NO_HINTS = {"predicateHints": None, "jsonPredicateHints": None, "limitHint": None}
HINTS = NO_HINTS | {"predicateHints": ["id > 0"], "limitHint": 100}
TIME = "2024-01-01T02:00:00Z"
STREAM = {"change_feed": False, "historical_metadata": True, "historical_protocol": False}
FEED = {"change_feed": True, "historical_metadata": False, "historical_protocol": False}

LISTINGS = [
    "/shares",
    "/shares/partners/schemas",
    "/shares/partners/all-tables",
    "/shares/partners/schemas/sales/tables",
]
ICEBERG_LISTINGS = ["/shares/partners/namespaces", "/shares/partners/namespaces/sales/tables"]
# Each has a table, the request's fields, and what the request adds to the token's binding.
PAGED = {
    "latest": ("whole", HINTS, ["Now", HINTS]),
    "copies": ("masked", {}, ["Now", NO_HINTS]),
    "version": ("selected", {"version": 2}, [{"At": {"Version": 2}}, NO_HINTS]),
    "timestamp": ("whole", {"timestamp": TIME}, [{"At": {"Time": TIME}}, NO_HINTS]),
    "window": (
        "masked",
        {"startingVersion": 1, "endingVersion": 5},
        [{"Window": {"start": {"Version": 1}, "end": {"Version": 5}, "style": STREAM}}, NO_HINTS],
    ),
    "changes": (
        "whole",
        {"startingTimestamp": TIME},
        {"Window": {"start": {"Time": TIME}, "end": None, "style": FEED}},
    ),
}
REFRESHED = ["whole", "masked", "totals"]


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def decode(token):
    """Returns a token's content and its signature."""
    data = base64.urlsafe_b64decode(token + "==")
    return data[:-SIGNATURE_BYTES].decode(), data[-SIGNATURE_BYTES:]


def sign(domain, binding, content):
    signature = hmac.digest(SIGNING_KEY.encode(), "\0".join([domain, binding, content]).encode(), "sha256")
    return base64.urlsafe_b64encode(content.encode() + signature).decode().rstrip("=")


def with_fixed_expiry(text):
    return re.sub(r'("(?:until|expires_at)":)"[^"]*"', rf'\1"{FUTURE}"', text)


def renewed(token, domain, binding):
    """Returns the token with the fixed expiry. One that the formula does not give is left as it is."""
    content, _ = decode(token)
    return sign(domain, binding, with_fixed_expiry(content)) if sign(domain, binding, content) == token else token


def digest(facts):
    return uuid.UUID(bytes=hashlib.sha256(compact(facts).encode()).digest()[:16])


def folder_of(own, name, table_id):
    """A policy's folder is in the jobs that prepare it. The table `whole` has an empty policy, and no such job."""
    if name == "whole":
        return str(digest([table_id, str(digest([[], [], None, []]))]))
    tasks = [json.loads(job["task"]) for job in records(own.deployment, "JobsTable", pk="prepare-", task=f'"{name}"')]
    [folder] = {task["prepare"]["folder"] for task in tasks if not task["for_iceberg"]}
    return folder


def table_binding(own, name, *more):
    """The binding is a JSON text, which each further fact wraps in another."""
    [recipient] = records(own.deployment, "CatalogTable", pk="recipient", sk="acme")
    [shared] = records(own.deployment, "CatalogTable", pk="shared#partners", sk=f".{name}")
    order = ("history_from", "change_data_feed", "directory_access", "compatible_copies", "iceberg")
    options = {option: shared["options"][option] for option in order}
    options["history_from"] = None if options["history_from"] is None else int(options["history_from"])
    binding = compact([recipient["id"], shared["id"], shared["table_id"], options])
    for fact in (folder_of(own, name, shared["table_id"]), *more):
        binding = compact([binding, fact])
    return binding


def listing_page(own, path, token=None):
    """Returns a page of one item, and the next page's token."""
    if path in LISTINGS:
        page = own.partner.get(path, maxResults=1, pageToken=token).json()
        return [item["name"] for item in page["items"]], page.get("nextPageToken")
    page = iceberg_rest.body(
        iceberg_rest.call(own.partner, "GET", path, params={"pageSize": 1, "pageToken": token or ""})
    )
    return page.get("namespaces", page.get("identifiers")), page["next-page-token"]


def file_page(own, case, token=None):
    name, fields, _ = PAGED[case]
    if case == "changes":
        return own.table(name).get("/changes", DELTA, maxFiles=1, pageToken=token, **fields)
    return own.table(name).query(DELTA, maxFiles=1, pageToken=token, **fields)


def end_of(response):
    [end] = actions(response, "endStreamAction")
    return end


def access_token(own):
    granted = exchange(own.secrets["client"], tokenEndpoint=f"{own.deployment.endpoint}/oauth/token").json()
    assert granted["access_token"].startswith(ACCESS_PREFIX)
    return ACCESS_PREFIX + renewed(granted["access_token"].removeprefix(ACCESS_PREFIX), "access token", "null")


def activation_code(own):
    return describe(own.deployment, "invited")["activation_link"].rpartition("/")[2]


def activation_page(own, code):
    return requests.get(f"{own.deployment.endpoint}/activation/{code}", timeout=60)
