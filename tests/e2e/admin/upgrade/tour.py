"""One tour of a deployment, which notes every value that is stored, signed or given to a client to keep."""

import json
import re
from urllib.parse import unquote, urlsplit

from e2e.admin.upgrade import tokens
from e2e.admin.upgrade.tables import ORDERS, ROOT
from support.clients.answers import CAPABILITIES, FORMATS, files
from support.clients.iceberg_rest import load
from support.clients.partner import DELTA, PARQUET, actions, lines
from support.stack.internals import eventually, records
from support.tables.lake import bucket_and_key

ICEBERG = ("whole", "masked", "mapped", "typed", "totals")
# Each has a table, the request's headers and its fields. The release refused the last for its deletion vectors.
ASYNC = {
    "latest": ("whole", DELTA | {"fileidhash": "parquet"}, tokens.HINTS | {"includeRefreshToken": True}),
    "version": ("compatible", PARQUET, {"version": 3}),
    "window": ("masked", DELTA, {"startingVersion": 3}),
    "view": ("totals", PARQUET, {}),
    "refused": ("whole", PARQUET, {}),
}
UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def tour(own, orders):
    """`orders` are the tables whose later versions are still to be written."""
    for name in ICEBERG:
        load(own.table(name))
    for table in orders:
        table.write_later_versions()
    seen = {
        "logs": logs(own),
        "answers": answers(own),
        "iceberg": {name: iceberg_ids(own, name) for name in ICEBERG},
        "tokens": issued_tokens(own),
        "async": {case: async_query(own, case) for case in ASYNC},
    }
    own.deployment.output("warm", "acme", "partners.sales.mapped")
    return seen | {"jobs": jobs(own), "events": events(own), "keys": keys(own), "catalog": derived_items(own)}


def logs(own):
    """Returns each commit's ETag and time. If these differ, it is the test's tables that changed, and not Headgate."""
    bucket, prefix = bucket_and_key(f"{ROOT}/")
    listed = own.lake.s3.list_objects_v2(Bucket=bucket, Prefix=prefix)["Contents"]
    return {each["Key"]: f"{each['ETag']} {each['LastModified']}" for each in listed if "_delta_log" in each["Key"]}


def summary(response):
    """Returns an answer's `metaData.id`, and the kind, id and object of each file. A refusal gives its code."""
    if not response.ok:
        return [response.json()["errorCode"]]
    metadata = actions(response, "metaData")[0]
    found = [f"metaData.id {metadata.get('deltaMetadata', metadata)['id']}"]
    for file in files(response):
        path = unquote(urlsplit(file["url"]).path)
        if "/totals/" in response.url:
            # Each computation of a view names its files anew.
            found.append(path.rpartition("/")[0])
        else:
            found.append(" ".join(filter(None, [file["kind"], file["id"], path, file.get("deletionVectorFileId")])))
    return found


def answers(own):
    found = {}
    for chosen, headers in FORMATS.items():
        for name in (*ORDERS, "mapped", "totals"):
            found[f"{name}, {chosen}, latest"] = own.table(name).query(headers)
        for name in ORDERS:
            table = own.table(name)
            found[f"{name}, {chosen}, version 2"] = table.query(headers, version=2)
            found[f"{name}, {chosen}, stream"] = table.query(headers, startingVersion=2)
            found[f"{name}, {chosen}, changes"] = table.get("/changes", headers, startingVersion=2)
    found["whole, parquet, stream before vectors"] = own.table("whole").query(startingVersion=1, endingVersion=2)
    found["masked, delta, parquet's ids"] = own.table("masked").query(DELTA | {"fileidhash": "parquet"})
    return {case: summary(response) for case, response in found.items()}


def iceberg_ids(own, name):
    loaded = load(own.table(name))
    metadata = loaded["metadata"]
    return {
        "folder": loaded["metadata-location"].rpartition("/")[0],
        "uuid": metadata["table-uuid"],
        "snapshots": [f"{each['sequence-number']}: {each['snapshot-id']}" for each in metadata["snapshots"]],
        "fields": [tokens.compact(each) for each in metadata["schemas"][-1]["fields"]],
        "partition": [tokens.compact(each) for each in metadata["partition-specs"]],
    }


def issued_tokens(own):
    """Returns each token with its content, and with what the page or refresh that it leads to holds."""

    def entry(token, leads_to):
        return {"token": token, "content": tokens.decode(token)[0], "leads to": leads_to}

    found = {"access": tokens.access_token(own), "activation": tokens.activation_code(own)}
    for path in tokens.LISTINGS + tokens.ICEBERG_LISTINGS:
        _, token = tokens.listing_page(own, path)
        found[path] = entry(token, tokens.listing_page(own, path, token)[0])
    for case, (name, _, request) in tokens.PAGED.items():
        token = tokens.end_of(tokens.file_page(own, case))["nextPageToken"]
        token = tokens.renewed(token, "pageToken", tokens.table_binding(own, name, request))
        found[f"page, {case}"] = entry(token, summary(tokens.file_page(own, case, token)))
    for name in tokens.REFRESHED:
        token = tokens.end_of(own.table(name).query(DELTA, includeRefreshToken=True))["refreshToken"]
        token = tokens.renewed(token, "refreshToken", tokens.table_binding(own, name))
        found[f"refresh, {name}"] = entry(token, summary(own.table(name).query(DELTA, refreshToken=token)))
    return found


def async_query(own, case):
    name, headers, fields = ASYNC[case]
    headers = headers | {CAPABILITIES: f"{headers[CAPABILITIES]};asyncquery=true"}
    [status] = actions(own.table(name).query(headers, idempotencyKey=case, **fields), "queryStatus")
    query_id = status["queryId"]
    found = {"id": query_id, "result": summary(result_of(own, case, query_id))}
    if case == "latest":
        token = tokens.end_of(result_of(own, case, query_id, maxFiles=1))["nextPageToken"]
        found["page"] = tokens.renewed(token, "pageToken", tokens.table_binding(own, name, job_of(query_id)))
    return found


def job_of(query_id):
    return json.loads(tokens.decode(query_id)[0])


def result_of(own, case, query_id, **fields):
    def poll():
        response = own.table(ASYNC[case][0]).post(f"/queries/{query_id}", **fields)
        return [] if response.ok and "queryStatus" in lines(response)[0] else [response]

    return eventually(poll, seconds=120)[0]


def jobs(own):
    """Returns each job's task by the job's id. A part's id hashes a random epoch, so it is checked here."""
    parts = re.findall(rf"({UUID})/[rv]\d+-part-(\w+)", " ".join(own.work_keys()))
    part_ids = {f"part-{tokens.digest([epoch, hyphenated(name)]).hex}": f"part {name}" for epoch, name in parts}
    found = {}
    for job, written in own.job_records().items():
        name = re.sub(f"^warm-{UUID}$", "warm", part_ids.get(job, job))
        # The computations of a view follow each other under one id.
        tasks = dict.fromkeys(tokens.with_fixed_expiry(record["task"]["S"]) for record in written)
        found |= {name + "+" * position: task for position, task in enumerate(tasks)}
    return found


def hyphenated(name):
    return re.sub("(.{8})(.{4})(.{4})(.{4})", r"\1-\2-\3-\4-", name, count=1)


def events(own):
    return sorted({re.sub(f'(warm-|"epoch":"){UUID}', r"\1*", event) for event in own.events()})


def keys(own):
    """Returns the work bucket's keys, with a star for each name that is random."""
    tasks = [json.loads(first["task"]["S"]) for job, (first, *_) in own.job_records().items() if "prepare-" in job]
    of_view = {task["prepare"]["folder"].replace("-", "") for task in tasks if task["table"]["table"] == "totals"}
    found = set()
    for key in own.work_keys():
        area, folder, name = re.sub(UUID, "*", key).split("/", 2)
        is_copy = re.fullmatch(r"(\w{32}\.)?\w{32}\.parquet", name) and folder not in of_view
        if area != "ledgers" and not is_copy:
            name = re.sub(r"^\w+", "*", name)
        found.add(f"{area}/{folder}/{name}")
    return sorted(found)


def derived_items(own):
    """Returns what the functions wrote into the catalog: the keys of Iceberg's field ids, and the views' versions."""
    fields, versions = (records(own.deployment, "CatalogTable", pk=kind) for kind in ("fields#", "version#"))
    return {item["pk"]: item["keys"] for item in fields} | {
        item["pk"]: f"{item['version']}: {item['state']}" for item in versions
    }
