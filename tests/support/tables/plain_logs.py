"""Logs written by hand, for tests that look at a response's files and not at their rows."""

from urllib.parse import unquote, urlsplit

from support.clients.partner import actions
from support.tables.lake import add, header


def log_of(lake, *paths, location=None):
    """A new table whose first commit adds these paths. The files need not exist."""
    location = location or lake.new_location()
    lake.commit(location, 0, *header({"id": "long"}), *map(add, paths))
    return location


def remove(path):
    return {"remove": {"path": path, "deletionTimestamp": 1, "dataChange": True}}


def file_name(url):
    return unquote(urlsplit(url).path.rpartition("/")[2])


def file_names(response):
    return sorted(file_name(file["url"]) for file in actions(response))
