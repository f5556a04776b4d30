"""A deployment whose work bucket has a fixed name, and whose state can be saved and put back."""

import json
import re
import zipfile
from contextlib import contextmanager
from pathlib import Path

from local import stack, template
from local.settings import HOST, RESOURCES
from support.clients.answers import AS_SPARK
from support.clients.partner import Partner, SharedTable
from support.faults.proxy import FaultProxy, Reply
from support.stack.operations import deployed
from support.stack.server import unique
from support.tables.lake import Lake

RECORDED = Path(__file__).with_name("c16b0a7.json")
RECORDED_BUCKET = Path(__file__).with_name("c16b0a7.zip")
# The bucket's name is part of a copy's path, and so of its file id.
WORK_BUCKET = "upgrade-work"
PAST, FUTURE = "2024-01-01T00:00:00Z", "2124-01-01T00:00:00Z"
FUNCTIONS = ("list-shares", "list-schemas", "list-tables", "list-all-tables", "oauth-token", "activation-page")
FUNCTIONS += ("query-table", "query-status", "table-changes", "worker")
FUNCTIONS += ("iceberg-namespaces", "iceberg-tables", "iceberg-load-table")


class SparkPartner(Partner):
    """The release gave every client the files that today only Spark gets, such as those with inline vectors."""

    def request(self, method, path, headers=None, **options):
        return super().request(method, path, AS_SPARK | (headers or {}), **options)


class Installation:
    """Running functions as the recipient `acme` sees them, and their storage."""

    def __init__(self, deployment, invocations):
        self.deployment, self.invocations = deployment, invocations
        self.lake = Lake(deployment.ports.client("s3"))
        self.secrets = {}

    @property
    def partner(self):
        endpoint = self.deployment.endpoint
        profile = {"endpoint": endpoint, "icebergEndpoint": f"{endpoint}/iceberg", "bearerToken": self.secrets["token"]}
        return SparkPartner("acme", profile | {"shareCredentialsVersion": 1}, self.deployment.processes.logs)

    def table(self, name):
        return SharedTable(self.partner, "partners", "reports" if name == "totals" else "sales", name)

    def save(self):
        tables = {table: self.deployment.items(table) for table in ("CatalogTable", "TokensTable")}
        return {"secrets": self.secrets} | {
            table: sorted(items, key=lambda item: (item["pk"]["S"], item["sk"]["S"])) for table, items in tables.items()
        }

    def restore(self, state):
        self.secrets = state["secrets"]
        for table in ("CatalogTable", "TokensTable"):
            for item in state[table]:
                if activation := item.get("activation", {}).get("M"):
                    item = item | {"activation": {"M": activation | {"expires_at": {"S": FUTURE}}}}
                self.put(table, item)

    def put(self, table, item):
        self.deployment.dynamodb.put_item(TableName=self.deployment.names[table], Item=item)

    def work_keys(self):
        """Returns the work bucket's keys, but for those of the snapshot cache."""
        keys = [path.removeprefix(f"s3://{WORK_BUCKET}/") for path in self.lake.paths(f"s3://{WORK_BUCKET}/")]
        return [key for key in keys if not key.startswith("snapshots/")]

    def save_bucket(self, path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for key in self.work_keys():
                archive.writestr(key, self.lake.read(f"s3://{WORK_BUCKET}/{key}"))

    def restore_bucket(self, path):
        with zipfile.ZipFile(path) as archive:
            for key in archive.namelist():
                body = archive.read(key)
                if key.endswith("/epoch"):
                    body = json.dumps(json.loads(body) | {"began_at": PAST})
                self.lake.put(f"s3://{WORK_BUCKET}/{key}", body)

    def events(self):
        """Returns the text of each event that was sent to the worker."""
        return [call.body.decode() for call in self.invocations.calls]

    def job_records(self):
        """Returns each job's records in the order of their writing, by the job's id."""
        records = {}
        for call in self.deployment.dynamodb_proxy.calls:
            request = json.loads(call.body)
            for write in [request, *(member.get("Put", {}) for member in request.get("TransactItems", []))]:
                if job := re.fullmatch("job#(.*)", write.get("Item", {}).get("pk", {}).get("S", "")):
                    records.setdefault(job[1], []).append(write["Item"])
        return records


@contextmanager
def installed(server, folder):
    """Starts functions on empty tables and an empty work bucket. A rewrite of four files or more is cut into parts."""
    stack.ensure_bucket(server.ports, WORK_BUCKET)
    Lake(server.ports.client("s3")).delete(f"s3://{WORK_BUCKET}/")
    definitions = {table["TableName"]: table for table in template.tables()}
    names = {table: unique(RESOURCES[table]) for table in ("JobsTable", "CacheTable")}
    for table, name in names.items():
        server.dynamodb.create_table(**definitions[RESOURCES[table]] | {"TableName": name})

    invocations = FaultProxy(None)
    # There is one worker process, so a request for help could only wait behind the job that made it.
    invocations.intercept = lambda call: Reply(202, {}, b"") if b'"assist"' in call.body else None
    variables = {
        "HEADGATE_WORK_BUCKET": WORK_BUCKET,
        "HEADGATE_JOBS_TABLE": names["JobsTable"],
        "HEADGATE_CACHE_TABLE": names["CacheTable"],
        "HEADGATE_PART_FILES": "3",
        "HEADGATE_JOB_WORKERS": "33",
        "AWS_ENDPOINT_URL_LAMBDA": f"http://{HOST}:{invocations.port}",
    }
    try:
        with deployed(server, folder, *FUNCTIONS, **variables) as deployment:
            invocations.upstream_port = deployment.ports.gateway
            deployment.names |= names
            yield Installation(deployment, invocations)
    finally:
        invocations.stop()
