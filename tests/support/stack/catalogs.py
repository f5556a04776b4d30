"""This module makes a catalog that one test has to itself, for commands that see or change everything in it."""

from dataclasses import replace

import yaml
from delta_sharing import Share

from support.faults.proxy import FaultProxy
from support.stack.internals import all_but
from support.stack.own_tables import ServerOnOwnTables, new_tables
from support.tables.handwritten import log_of


class OwnCatalog(ServerOnOwnTables):
    """This catalog lies in fresh DynamoDB tables beside those of `server`."""

    def __init__(self, server, new_functions):
        super().__init__(server.ports, server.processes, settings=new_tables(server))
        self.new_functions = new_functions
        self.proxies = []

    def close(self):
        for proxy in self.proxies:
            proxy.stop()
        for name in self.names.values():
            self.dynamodb.delete_table(TableName=name)

    def put(self, table, items):
        """In transactions, which dynoxide writes faster than batches."""
        puts = [{"Put": {"TableName": self.names[table], "Item": item}} for item in items]
        for start in range(0, len(puts), 100):
            self.dynamodb.transact_write_items(TransactItems=puts[start : start + 100])

    def stored(self):
        """Equal only if nothing was written in between, since each write makes a new revision."""
        items = self.items("CatalogTable") + self.items("TokensTable")
        return {(item["pk"]["S"], item["sk"]["S"]): item for item in items}

    def serve(self, *functions, proxied=False):
        """Starts these functions on this catalog. Profiles issued from now on point at them."""
        gateway = self.new_functions(self.settings, proxied=proxied, without=all_but(*functions))
        self.endpoint = self.settings["HEADGATE_ENDPOINT"] = gateway.endpoint
        return gateway

    def proxy(self):
        """A proxy before DynamoDB, and the environment that sends a command through it."""
        proxy = FaultProxy(self.ports.dynamodb)
        self.proxies.append(proxy)
        endpoint = replace(self.ports, dynamodb=proxy.port).aws_environment()["AWS_ENDPOINT_URL_DYNAMODB"]
        return proxy, self.settings | {"AWS_ENDPOINT_URL_DYNAMODB": endpoint}

    def run(self, *arguments, **options):
        done = self.cli(*arguments, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def apply(self, document, *options):
        """The lines that `headgate apply` prints."""
        return self.run("apply", "-", *options, input=as_text(document)).stdout.splitlines()

    def apply_error(self, document, *options, env=None):
        done = self.cli("apply", "-", *options, input=as_text(document), env=env)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr

    def export(self):
        return yaml.safe_load(self.run("export").stdout)

    def column(self, statement, name):
        return [row[name] for row in self.sql(statement)]


def as_text(document):
    return document if isinstance(document, str) else yaml.safe_dump(document)


def listed(partner, share):
    """The tables that the official client finds in a share."""
    client = partner.client
    schemas = client.list_schemas(Share(share))
    return [f"{table.schema}.{table.name}" for schema in schemas for table in client.list_tables(schema)]


def register(catalog, lake, *names):
    """Registers an empty table under each name, and returns their locations."""
    locations = [log_of(lake) for _ in names]
    catalog.sql("".join(f"CREATE TABLE {name} LOCATION '{at}';" for name, at in zip(names, locations, strict=True)))
    return locations
