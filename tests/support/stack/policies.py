"""This module declares policies on a shared table, and inspects the copies that they lead to."""

import json
from urllib.parse import urlsplit

import requests

from support.clients.answers import files
from support.clients.partner import error
from support.stack.internals import audit_of
from support.stack.server import unique


def literal(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def declare_function(server, definition, then=lambda name: ""):
    """`definition` is what follows the function's name. `then` makes a statement that uses it."""
    name = f"lake.security.{unique('rule')}"
    server.sql(f"CREATE FUNCTION {name}{definition}\n;{then(name)}")
    return name


def set_filter(server, table, definition, columns):
    start = f"ALTER TABLE {table.registered_name} SET ROW FILTER"
    return declare_function(server, definition, lambda name: f"{start} {name} ON ({columns})")


def set_mask(server, table, column, definition, using=None):
    start = f"ALTER TABLE {table.registered_name} ALTER COLUMN {column} SET MASK"
    more = f"USING COLUMNS ({using})" if using else ""
    return declare_function(server, definition, lambda name: f"{start} {name} {more}")


def set_properties(server, table, **properties):
    pairs = ", ".join(f"'{key}' = {literal(value)}" for key, value in properties.items())
    server.sql(f"ALTER RECIPIENT {table.partner.name} SET PROPERTIES ({pairs})")
    return table


def for_another(server, table, **properties):
    """The same shared table, as a new recipient with these properties sees it."""
    other = table.seen_by(server.partner(table.share))
    return set_properties(server, other, **properties) if properties else other


def adding_again(table, clauses):
    return f"ALTER SHARE {table.share} ADD TABLE {table.registered_name} {clauses}"


def share_view(server, table, query):
    """A new view in the share of `table`, for the same recipient."""
    view = type(table)(table.partner, table.share, "reporting", unique("view"))
    server.sql(
        f"CREATE VIEW {view.registered_name} AS {query}; ALTER SHARE {view.share} ADD VIEW {view.registered_name}"
    )
    return view


def full_name(table):
    return f"{table.share}.{table.schema}.{table.name}"


def preview(server, table, *options):
    done = server.cli("preview", table.partner.name, full_name(table), "--json", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def ids(table, **options):
    """The column `id`, as the official client reads it."""
    return sorted(table.load(**options)["id"])


def cause_of(server, response, status=403):
    """Why a request was refused, as its audit record has it."""
    error(response, status)
    [record] = audit_of(server, response)
    return record["reason"]


def objects(response):
    """The S3 path of each file that is offered."""
    return {f"s3:/{urlsplit(file['url']).path}" for file in files(response)}


def copies_in(response):
    return {path for path in objects(response) if path.split("/")[3] == "copies"}


def rewrites(*servers):
    """How many source files these stacks' workers have read for a policy so far."""
    return sum(line.get("message") == "a file was rewritten" for server in servers for line in server.logs("worker"))


def invoke_worker(server, event):
    response = requests.post(f"{server.endpoint}/2015-03-31/functions/worker/invocations", json=event, timeout=300)
    assert response.ok and "errorMessage" not in response.text, response.text
