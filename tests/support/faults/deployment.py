"""This module sets up the deployment for a run of faults, with known rows and callers with and without a grant."""

import re
from datetime import UTC, datetime, timedelta
from itertools import count, islice

import pyarrow as pa
from deltalake import DeltaTable

from local import template
from local.settings import RESOURCES
from support.clients.iceberg_rest import new_bucket
from support.clients.partner import SharedTable
from support.faults.proxy import Reply
from support.stack.catalogs import OwnCatalog
from support.stack.internals import is_sts
from support.stack.policies import invoke_worker
from support.stack.recipients import download, invite
from support.stack.server import unique
from support.tables.modelled import Modelled

SHARE = "stormy"
SCHEMA = {"id": pa.int64(), "region": pa.string(), "email": pa.string()}
FEED = "WITH CHANGE DATA FEED"
OPTIONS = {
    "plain": f"{FEED} WITH DIRECTORY ACCESS",
    "vectors": FEED,
    "many": FEED,
    "partition": f"PARTITION (region = 'eu') {FEED}",
    "masked": FEED,
    "iceberg": "WITH HISTORY WITH ICEBERG",
    "long": "",
    "gone": "",
}
CHANGING = ("plain", "vectors", "many", "partition", "masked", "iceberg")
POLICY = """
    CREATE FUNCTION lake.rules.in_eu(r STRING) RETURN r = 'eu';
    CREATE FUNCTION lake.rules.hide(e STRING) RETURN 'hidden';
    ALTER TABLE lake.sales.masked SET ROW FILTER lake.rules.in_eu ON (region);
    ALTER TABLE lake.sales.masked ALTER COLUMN email SET MASK lake.rules.hide;
"""
READERS = ("table-version", "table-metadata", "query-table", "table-changes", "iceberg-load-table", "worker")
OTHERS = ("list-shares", "list-all-tables", "table-credentials", "activation-download", "iceberg-config")
SETTINGS = {"HEADGATE_SEGMENT_FILES": "4", "HEADGATE_WAIT_SECONDS": "2"}


class FaultDeployment:
    """A fault deployment has its own tables, functions behind proxies, and a model of each table that it shares."""

    def __init__(self, server, lake, new_functions):
        self.lake = lake
        self.injection = None
        self._ids = count()
        self.catalog = catalog = OwnCatalog(server, new_functions)
        for table, variable in [("CacheTable", "HEADGATE_CACHE_TABLE"), ("JobsTable", "HEADGATE_JOBS_TABLE")]:
            [definition] = [one for one in template.tables() if one["TableName"] == RESOURCES[table]]
            catalog.names[table] = catalog.settings[variable] = unique(RESOURCES[table])
            server.dynamodb.create_table(**definition | {"TableName": catalog.names[table]})
        self.work_bucket = new_bucket(server, "work")
        catalog.settings |= SETTINGS | {"HEADGATE_WORK_BUCKET": self.work_bucket}
        self.functions = catalog.serve(*READERS, *OTHERS, proxied=True)
        self.proxies = (self.functions.s3_proxy, self.functions.dynamodb_proxy)
        for proxy in self.proxies:
            proxy.intercept = lambda call, proxy=proxy: self._intercept(proxy, call)

        self.models = {name: self._new_model(name) for name in OPTIONS}
        script = f"CREATE SHARE {SHARE};"
        for name, model in self.models.items():
            script += f"CREATE TABLE lake.sales.{name} LOCATION '{model.location}';"
            script += f"ALTER SHARE {SHARE} ADD TABLE lake.sales.{name} {OPTIONS[name]};"
        self.stranger = catalog.partner(after=script + POLICY)
        lake.delete(self.models["gone"].location)
        self.partner = download(catalog, *self.invite())
        self.hand_over(download(catalog, *self.invite()))

    def close(self):
        self.catalog.close()

    def table(self, name, partner=None):
        return SharedTable(partner or self.partner, SHARE, "sales", name)

    def invite(self):
        return invite(self.catalog, share=SHARE)

    def hand_over(self, partner):
        """The partner so far, whom the functions have served a moment ago, loses the share."""
        self.catalog.sql(f"REVOKE SELECT ON SHARE {SHARE} FROM RECIPIENT {self.partner.name}")
        self.revoked = self.partner
        self.partner = partner

    def visible(self, name, table):
        """What the partner may see of these rows of a model."""
        kept = [row for row in table.to_pylist() if row["region"] == "eu" or name not in ("partition", "masked")]
        return pa.Table.from_pylist([row | {"email": "hidden"} if name == "masked" else row for row in kept])

    def commit(self, name):
        """As many rows go as come, so that a long run gets no slower."""
        model = self.models[name]
        oldest = sorted(model.snapshots[-1]["id"].to_pylist())[:4]
        model.append(self._rows()).delete(lambda row: row["id"] in oldest)
        if model.version % 6 == 2:
            DeltaTable(model.location).create_checkpoint()

    def empty_cache_table(self):
        for item in self.catalog.items("CacheTable"):
            key = {name: item[name] for name in ("pk", "sk")}
            self.catalog.dynamodb.delete_item(TableName=self.catalog.names["CacheTable"], Key=key)

    def empty_work_bucket(self):
        self.lake.delete(f"s3://{self.work_bucket}/")

    def empty_memory(self):
        for name in READERS:
            self.functions.processes.replace(name)

    def settle(self):
        """Waits for the worker, and lets the leases lapse that a fault left behind, which takes up to 45 seconds."""
        calls = self.functions.dynamodb_proxy.calls
        names = self.catalog.names
        if any(names["JobsTable"].encode() in call.body for call in calls):
            # The one worker takes its events in order.
            invoke_worker(self.functions, {"job": "none"})
            for job in self.catalog.items("JobsTable", state="pending"):
                self.catalog.put("JobsTable", [job | {"lease_until": {"S": "2020-01-01T00:00:00Z"}}])
        if any(b'"turn#' in call.body for call in calls):
            locks = self.catalog.items("CacheTable", pk="turn#")
            held = [lock for lock in locks if not lock["given_back"]["BOOL"] and lock["expires_at"]["N"] != "0"]
            self.catalog.put("CacheTable", [lock | {"expires_at": {"N": "0"}} for lock in held])
        for proxy in self.proxies:
            proxy.calls.clear()

    def _intercept(self, proxy, call):
        injection = self.injection
        if injection and (reply := injection.intercept(proxy, call)):
            return reply
        return _short_session(proxy.forward(call)) if is_sts(call) else None

    def _rows(self, number=4):
        return [{"id": id, "region": ("eu", "us")[id % 2], "email": f"{id}@x"} for id in islice(self._ids, number)]

    def _new_model(self, name):
        model = Modelled(self.lake, SCHEMA, ["region"] * (name == "partition"), deletion_vectors=name == "vectors")
        if name == "long":
            # Long lines, so that whole pieces of 1 MiB leave before the last segment is read.
            files = [file for _ in range(12) for file in model.write(self._rows(1))]
            for added in (file.action["add"] for file in files):
                added["stats"] = added["stats"].replace("{", "{" + " " * 200_000, 1)
            return model.add(*files)
        # Six rows to begin with, so that a commit takes a part of a file.
        return model.append(self._rows(6), *(self._rows() for _ in range(13 if name == "many" else 1)))


def _short_session(reply):
    """Too short for a function to use it twice, so that STS stays in play."""
    expiry = f"<Expiration>{datetime.now(UTC) + timedelta(minutes=30):%Y-%m-%dT%H:%M:%SZ}<"
    return Reply(reply.status, reply.headers, re.sub(rb"<Expiration>[^<]*<", expiry.encode(), reply.body))
