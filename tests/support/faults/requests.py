"""What callers ask in a run of faults. Each errand returns what it got and what is right, or raises."""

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
class Errand:
    name: str
    # Takes the scene and a source of chance.
    run: Callable
    weight: float
    uses: frozenset
    table: str | None = None
    # The status that is right, for a request that must never succeed.
    refusal: int | None = None


def checked(response):
    response.raise_for_status()
    return response


def list_shares(scene, chance):
    return [share.name for share in scene.partner.client.list_shares()], [SHARE]


def list_tables(scene, chance):
    listed = checked(scene.partner.get(f"/shares/{SHARE}/all-tables")).json()["items"]
    return sorted(table["name"] for table in listed), sorted(OPTIONS)


def nothing_listed(scene, chance):
    return chance.choice([scene.revoked, scene.stranger]).client.list_shares(), []


def version(scene, chance):
    name = chance.choice(CHANGING)
    return delta_sharing.get_table_version(scene.table(name).url), scene.models[name].version


def metadata(scene, chance):
    name = chance.choice(["plain", "vectors", "many"])
    response, model = checked(scene.table(name).get("/metadata", DELTA)), scene.models[name]
    [described] = actions(response, "metaData")
    return (version_of(response), described["numFiles"]), (model.version, len(model.files))


def files(scene, chance):
    """A query without the downloads, which take most of a read's time."""
    name = chance.choice(["plain", "many", "partition"])
    response = checked(scene.table(name).query(chance.choice(list(FORMATS.values()))))
    shared = [file for file in scene.models[name].files if name != "partition" or file.rows[0]["region"] == "eu"]
    return names(response), sorted(file_name(file.action["add"]["path"]) for file in shared)


def credentials(scene, chance):
    vended = checked(scene.table("plain").post(CREDENTIALS)).json()["credentials"]
    keys = sorted(name for name, value in vended["awsTempCredentials"].items() if value)
    return (vended["location"], keys), (
        scene.models["plain"].location,
        ["accessKeyId", "secretAccessKey", "sessionToken"],
    )


def delta_format(name, chance):
    return name == "vectors" or chance.random() < 0.5


def snapshot(name, scene, chance):
    got = scene.table(name).load(use_delta_format=delta_format(name, chance))
    return rows(got), rows(scene.visible(name, scene.models[name].snapshots[-1]))


def time_travel(name, scene, chance):
    model = scene.models[name]
    version = chance.randint(0, model.version)
    got = scene.table(name).load(version=version, use_delta_format=delta_format(name, chance))
    return rows(got), rows(scene.visible(name, model.snapshots[version]))


def feed(name, scene, chance):
    model = scene.models[name]
    start = max(1, model.version - chance.randrange(3))
    options = {"starting_version": start, "use_delta_format": delta_format(name, chance)}
    got = delta_sharing.load_table_changes_as_pandas(scene.table(name).url, **options)
    return rows(got.drop(columns="_commit_timestamp")), rows(scene.visible(name, model.feed(start)))


def iceberg(scene, chance):
    return rows(read_with_pyiceberg(scene.table("iceberg"))), rows(scene.models["iceberg"].snapshots[-1])


def activate(scene, chance):
    name, link = scene.invite()
    profile = checked(requests.post(link, timeout=300)).json()
    # Every later step shows that the token works.
    scene.hand_over(Partner(name, profile, scene.partner.folder))
    return profile["endpoint"], scene.functions.endpoint


def trespass(caller, scene, chance):
    table = scene.table(chance.choice(CHANGING), getattr(scene, caller))
    ask = chance.choice(
        [
            lambda: table.query(DELTA),
            lambda: table.get("/changes", DELTA, startingVersion=0),
            lambda: table.get("/metadata", DELTA),
            lambda: table.get("/version"),
            lambda: table.partner.get(f"/shares/{SHARE}/all-tables"),
            lambda: scene.table("plain", table.partner).post(CREDENTIALS),
            lambda: iceberg_rest.ask(scene.table("iceberg", table.partner)),
        ]
    )
    return checked(ask()).text, None


def missing_log(scene, chance):
    return checked(
        chance.choice([scene.table("gone").query, partial(scene.table("gone").get, "/version")])()
    ).text, None


# The cheapest come first, and most often.
ERRANDS = [
    Errand("list shares", list_shares, 12, CATALOG),
    Errand("list tables", list_tables, 8, CATALOG),
    Errand("list without a grant", nothing_listed, 4, CATALOG),
    Errand("revoked", partial(trespass, "revoked"), 10, CATALOG, refusal=404),
    Errand("never granted", partial(trespass, "stranger"), 6, CATALOG, refusal=404),
    Errand("version", version, 16, LOG),
    Errand("metadata", metadata, 12, LOG),
    Errand("missing log", missing_log, 2, LOG, refusal=400),
    Errand("credentials", credentials, 6, URLS),
    Errand("files", files, 12, URLS),
    Errand("activation", activate, 0.5, CATALOG | {"transaction"}),
    *(
        Errand(f"{read.__name__.replace('_', ' ')} of {name}", partial(read, name), weight, uses, name)
        for name, uses in [*((name, URLS) for name in ("plain", "vectors", "many", "partition")), ("masked", JOB)]
        for read, weight in [(snapshot, 0.8), (time_travel, 0.4), (feed, 0.4)]
    ),
    Errand("iceberg", iceberg, 0.6, JOB, "iceberg"),
]
