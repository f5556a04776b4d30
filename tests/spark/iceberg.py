"""Spark's Iceberg runtime as a recipient, set up as the activation page says."""

import html
import re

import requests

from support.stack.recipients import download, invite
from support.stack.server import unique

SETTING = re.compile(r"^spark\.sql\.catalog\.shared(\S*) ([^<\n]*)", re.MULTILINE)


def attach(session, server, share, table, recipient_settings=""):
    """Makes a new recipient's share a catalog of the session, and returns the table's name in it."""
    name, link = invite(server, recipient_settings, share)
    settings = SETTING.findall(requests.get(link).text)
    assert settings, "the activation page has no snippet for Spark"
    values = download(server, name, link).profile | {"share": share}
    catalog = unique("shared")
    for suffix, value in settings:
        filled = re.sub(r"<(\w+)>", lambda blank: values[blank[1]], html.unescape(value))
        session.conf.set(f"spark.sql.catalog.{catalog}{suffix}", filled)
    return f"{catalog}.{table.schema}.{table.name}"


def data_files(session, name):
    return [row.file_path for row in session.table(f"{name}.data_files").select("file_path").collect()]
