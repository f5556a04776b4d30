"""This module reads with PyIceberg and DuckDB, each configured from a profile alone."""

from importlib.resources import files

import duckdb
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.expressions import AlwaysTrue

# Iceberg's comes last, since it would otherwise look for the other two itself.
EXTENSIONS = ("httpfs", "avro", "iceberg")


def pyiceberg_catalog(profile, share, **properties):
    if "bearerToken" in profile:
        credentials = {"token": profile["bearerToken"]}
    else:
        credentials = {
            "credential": f"{profile['clientId']}:{profile['clientSecret']}",
            "oauth2-server-uri": profile["tokenEndpoint"],
        }
    return RestCatalog("shared", uri=profile["icebergEndpoint"], warehouse=share, **credentials, **properties)


def offline_duckdb():
    """A connection with the pinned wheels' extensions, which downloads no others."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    for name in EXTENSIONS:
        path = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}" / f"{name}.duckdb_extension"
        connection.execute(f"LOAD {literal(str(path))}")
    connection.execute("SET TimeZone = 'UTC'")
    return connection


def duckdb_connection(profile, share):
    """A connection in which the share is the database `shared`."""
    if "bearerToken" in profile:
        fields = {"TOKEN": "bearerToken"}
    else:
        fields = {"CLIENT_ID": "clientId", "CLIENT_SECRET": "clientSecret", "OAUTH2_SERVER_URI": "tokenEndpoint"}
    credentials = ", ".join(f"{option} {literal(profile[field])}" for option, field in fields.items())
    connection = offline_duckdb()
    connection.execute(f"CREATE SECRET (TYPE iceberg, {credentials})")
    endpoint = literal(profile["icebergEndpoint"])
    connection.execute(f"ATTACH {literal(share)} AS shared (TYPE iceberg, ENDPOINT {endpoint})")
    return connection


def literal(text):
    return "'" + text.replace("'", "''") + "'"


def identifier(name):
    return '"' + name.replace('"', '""') + '"'


def pyiceberg_table(table, **properties):
    """A `SharedTable`, loaded anew."""
    return pyiceberg_catalog(table.partner.profile, table.share, **properties).load_table((table.schema, table.name))


def read_with_pyiceberg(table, where=None, snapshot_id=None):
    """The rows of a `SharedTable`, in Arrow. `where` is a condition's text, or one of PyIceberg's expressions."""
    row_filter = AlwaysTrue() if where is None else where
    return pyiceberg_table(table).scan(row_filter=row_filter, snapshot_id=snapshot_id).to_arrow()


def select(connection, table, where=None, at=None):
    """`at` is `VERSION => <snapshot id>` or `TIMESTAMP => <time>`."""
    query = f"SELECT * FROM shared.{identifier(table.schema)}.{identifier(table.name)}"
    query += f" AT ({at})" if at else ""
    query += f" WHERE {where}" if where else ""
    return connection.execute(query).to_arrow_table()


def read_with_duckdb(table, where=None, snapshot_id=None):
    """The rows of a `SharedTable`, in Arrow, through a new connection. `where` is a condition in SQL."""
    with duckdb_connection(table.partner.profile, table.share) as connection:
        return select(connection, table, where, None if snapshot_id is None else f"VERSION => {snapshot_id}")


READERS = {"pyiceberg": read_with_pyiceberg, "duckdb": read_with_duckdb}
