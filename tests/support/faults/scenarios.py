"""This module lists what callers ask in a run of faults.

Each scenario returns what it got and what is right, or raises.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import delta_sharing
import requests

from support.clients import iceberg_rest
from support.clients.answers import FORMATS, file_name, names, version_of
from support.clients.iceberg import read_with_pyiceberg
from support.clients.partner import DELTA, Partner, actions
from support.faults.deployment import CHANGING, OPTIONS, SHARE
from support.tables.lake import rows

CATALOG = frozenset({"DynamoDB"})
LOG = CATALOG | {"S3"}
URLS = LOG | {"STS"}
JOB = URLS | {"transaction", "worker"}
CREDENTIALS = "/temporary-table-credentials"


@dataclass(frozen=True)
class Scenario:
    """A scenario is one thing that a caller does, with its weight in a run and the services that it uses."""

    name: str
    # Takes the deployment and a random generator.
    run: Callable
    weight: float
    uses: frozenset
    table: str | None = None
    # The status that is right, for a request that must never succeed.
    refusal: int | None = None


def checked(response):
    response.raise_for_status()
    return response


def list_shares(deployment, random):
    return [share.name for share in deployment.partner.client.list_shares()], [SHARE]


def list_tables(deployment, random):
    listed = checked(deployment.partner.get(f"/shares/{SHARE}/all-tables")).json()["items"]
    return sorted(table["name"] for table in listed), sorted(OPTIONS)


def nothing_listed(deployment, random):
    return random.choice([deployment.revoked, deployment.stranger]).client.list_shares(), []


def version(deployment, random):
    name = random.choice(CHANGING)
    return delta_sharing.get_table_version(deployment.table(name).url), deployment.models[name].version


def metadata(deployment, random):
    name = random.choice(["plain", "vectors", "many"])
    response = checked(deployment.table(name).get("/metadata", DELTA))
    model = deployment.models[name]
    [described] = actions(response, "metaData")
    return (version_of(response), described["numFiles"]), (model.version, len(model.files))


def files(deployment, random):
    """A query without the downloads, which take most of a read's time."""
    name = random.choice(["plain", "many", "partition"])
    response = checked(deployment.table(name).query(random.choice(list(FORMATS.values()))))
    shared = [file for file in deployment.models[name].files if name != "partition" or file.rows[0]["region"] == "eu"]
    return names(response), sorted(file_name(file.action["add"]["path"]) for file in shared)


def credentials(deployment, random):
    vended = checked(deployment.table("plain").post(CREDENTIALS)).json()["credentials"]
    keys = sorted(name for name, value in vended["awsTempCredentials"].items() if value)
    return (vended["location"], keys), (
        deployment.models["plain"].location,
        ["accessKeyId", "secretAccessKey", "sessionToken"],
    )


def delta_format(name, random):
    return name == "vectors" or random.random() < 0.5


def snapshot(name, deployment, random):
    got = deployment.table(name).load(use_delta_format=delta_format(name, random))
    return rows(got), rows(deployment.visible(name, deployment.models[name].snapshots[-1]))


def time_travel(name, deployment, random):
    model = deployment.models[name]
    version = random.randint(0, model.version)
    got = deployment.table(name).load(version=version, use_delta_format=delta_format(name, random))
    return rows(got), rows(deployment.visible(name, model.snapshots[version]))


def feed(name, deployment, random):
    model = deployment.models[name]
    start = max(1, model.version - random.randrange(3))
    options = {"starting_version": start, "use_delta_format": delta_format(name, random)}
    got = delta_sharing.load_table_changes_as_pandas(deployment.table(name).url, **options)
    return rows(got.drop(columns="_commit_timestamp")), rows(deployment.visible(name, model.feed(start)))


def iceberg(deployment, random):
    return rows(read_with_pyiceberg(deployment.table("iceberg"))), rows(deployment.models["iceberg"].snapshots[-1])


def activate(deployment, random):
    name, link = deployment.invite()
    profile = checked(requests.post(link, timeout=300)).json()
    # Every later step shows that the token works.
    deployment.hand_over(Partner(name, profile, deployment.partner.folder))
    return profile["endpoint"], deployment.functions.endpoint


def forbidden_request(caller, deployment, random):
    table = deployment.table(random.choice(CHANGING), getattr(deployment, caller))
    ask = random.choice(
        [
            lambda: table.query(DELTA),
            lambda: table.get("/changes", DELTA, startingVersion=0),
            lambda: table.get("/metadata", DELTA),
            lambda: table.get("/version"),
            lambda: table.partner.get(f"/shares/{SHARE}/all-tables"),
            lambda: deployment.table("plain", table.partner).post(CREDENTIALS),
            lambda: iceberg_rest.ask(deployment.table("iceberg", table.partner)),
        ]
    )
    return checked(ask()).text, None


def missing_log(deployment, random):
    return checked(
        random.choice([deployment.table("gone").query, partial(deployment.table("gone").get, "/version")])()
    ).text, None


# The cheapest come first, and most often.
SCENARIOS = [
    Scenario("list shares", list_shares, 12, CATALOG),
    Scenario("list tables", list_tables, 8, CATALOG),
    Scenario("list without a grant", nothing_listed, 4, CATALOG),
    Scenario("revoked", partial(forbidden_request, "revoked"), 10, CATALOG, refusal=404),
    Scenario("never granted", partial(forbidden_request, "stranger"), 6, CATALOG, refusal=404),
    Scenario("version", version, 16, LOG),
    Scenario("metadata", metadata, 12, LOG),
    Scenario("missing log", missing_log, 2, LOG, refusal=400),
    Scenario("credentials", credentials, 6, URLS),
    Scenario("files", files, 12, URLS),
    Scenario("activation", activate, 0.5, CATALOG | {"transaction"}),
    *(
        Scenario(f"{read.__name__.replace('_', ' ')} of {name}", partial(read, name), weight, uses, name)
        for name, uses in [*((name, URLS) for name in ("plain", "vectors", "many", "partition")), ("masked", JOB)]
        for read, weight in [(snapshot, 0.8), (time_travel, 0.4), (feed, 0.4)]
    ),
    Scenario("iceberg", iceberg, 0.6, JOB, "iceberg"),
]
