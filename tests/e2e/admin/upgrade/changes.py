"""This module lists the intended differences between the values of the release and those of today's build."""

import json
import re

from e2e.admin.upgrade.tokens import digest
from e2e.admin.upgrade.tour import hyphenated

# Under a new revision everything derived is made again, and under a new layout of the cache the listings are.
REVISION, CACHE_LAYOUT = "r5", "v5"
HASH = "[0-9a-f]{32}"
# The release copied nothing for the tables `whole` and `selected`, whose Delta clients have these folders.
NEW_COPIES = "(f008810d162890dab61cffccc52ee8f9|e61980bceaafa58e0204d256a2f044b0)"
MASKED_FOR_ICEBERG = "05731866f8861d80003abb26bf8b668b"
# A tour may leave these beside what it left in the release.
ADDED = {
    "keys": [
        # Each folder records its owner and its sources, and which earlier versions still have theirs.
        rf"ledgers/{HASH}/lineage/(owner|derived-\*)",
        rf"ledgers/{HASH}/\*/{REVISION}-verified-{HASH}",
        # Iceberg files wait for their retirement, and a filtered feed notes which updates cross its filter.
        r"ledgers/due/.*",
        rf"ledgers/{HASH}/\*/{REVISION}-updates-{HASH}",
        # A client of the Parquet format gets copies unasked.
        rf"(copies|ledgers)/{NEW_COPIES}/.*",
        # The versions that no Iceberg client loaded are converted too.
        rf"iceberg/{MASKED_FOR_ICEBERG}/{HASH}\.{HASH}\.parquet",
        rf"ledgers/{MASKED_FOR_ICEBERG}/\*/{REVISION}-snapshot-{CACHE_LAYOUT}-Flat-{HASH}",
    ],
    "jobs": [
        r'.*"target":\{"Verification":.*',
        r'.*"table":"(whole|selected)"\},"for_iceberg":false,"prepare":.*"(layout|least)":"Plain".*',
        r'.*"table":"masked"\},"for_iceberg":true,"prepare":.*"anchor":\{"version":[234],.*',
    ],
}


def with_intended_changes(values):
    """Returns the release's values as today's build must give them, in the form of `comparable`."""
    values = json.loads(re.sub(rf"(?<=/)({HASH})\.parquet", _with_revision, json.dumps(values)))
    answers, queries = values["answers"], values["async"]
    for name in ("whole", "selected"):
        for request in ("latest", "stream", "changes"):
            answers[f"{name}, parquet, {request}"] = _as_if_compatible(answers, name, request)
    queries["refused"]["result"] = answers["whole, parquet, latest"]
    for name in ("whole", "masked"):
        first, last = values["iceberg"][name]["snapshots"]
        values["iceberg"][name]["snapshots"] = [first, "3: *", "4: *", "5: *", last]
    jobs = {job: _with_new_fields(task) for job, task in values["jobs"].items()}
    # As each version is converted by itself, no conversion has files enough to be cut into parts.
    keys = [_renamed(key) for key in values["keys"] if not re.search(f"{MASKED_FOR_ICEBERG}/.*-(part|done)-", key)]
    events = [event for event in values["events"] if '"for_iceberg":true' not in event]
    # A helper is told whom else to copy for, and of what kind its parts are.
    events = [event.replace('"folder":', '"companions":[],"kind":"Copies","folder":') for event in events]
    return comparable(values | {"keys": keys, "jobs": jobs, "events": events})


def _with_revision(copy):
    return f"{digest([hyphenated(copy[1]), REVISION]).hex}.{copy[0]}"


def _as_if_compatible(answers, name, request):
    """What the release refused is now answered as it was WITH COMPATIBLE COPIES, from the table's own folder."""
    metadata = answers[f"{name}, delta, latest"][0]
    files = answers[f"compatible, parquet, {request}"][1:]
    files = [file.replace("/compatible/", f"/{name}/") for file in files if name == "whole" or "region=us" not in file]
    return [metadata, *(re.sub(r" \w+ /upgrade-work/.*", " a new copy", file) for file in files)]


def _with_new_fields(task):
    """A query notes its client, a window the mode that its policy needs, and warming its companions.

    A feed of some partitions looks for updates that cross them, within the limit.
    """
    if '"table":"masked"' in task:
        task = task.replace('"least":"Selected"', '"least":"Plain"')
    if '"table":"selected"' in task and '"change_feed":true' in task:
        defects = dict.fromkeys(["vectors", "inline_vectors", "dropped_columns", "spark_times", "python_faults"], False)
        fields = {"replaces": defects | {"crossing_updates": True, "out_of_reach": False}, "limit": 100 << 30}
        task = task.replace('"shared_from":0}', f'"shared_from":0,{json.dumps(fields, separators=(",", ":"))[1:]}')
    task = task.replace('"warm":{}', '"warm":{"companions":[]}')
    return task.replace('"file_ids":', '"client":"Spark","file_ids":')


def _renamed(key):
    key = re.sub("/v2-(snapshot|window)-", rf"/v2-\1-{CACHE_LAYOUT}-", key)
    key = key.replace("/v2-iceberg-2", "/v2-iceberg").replace(".keys-v2", ".files-v2")
    return re.sub(r"\bv2\b", REVISION, key)


def comparable(values):
    """Returns values without what the release has no counterpart of.

    That is the names of parts and windows and the ids of the jobs that prepare, which hash new fields and which no
    client keeps, and the ids of the copies and snapshots that the release did not make.
    """
    text = json.dumps(values)
    text = re.sub(rf" \w+ /upgrade-work/copies/{NEW_COPIES}/[\w.]+", " a new copy", text)
    text = re.sub(rf"\b(part|done|prepare|window-{CACHE_LAYOUT})([- ]){HASH}(?!\w)(?!\": )", r"\1\2*", text)
    text = re.sub(r'(\\"parts\\":)\[[^]]*\]', r"\1[]", text)
    values = json.loads(re.sub(r'"([345]): \d+"', r'"\1: *"', text))
    if "jobs" in values:
        jobs = {
            task if job.startswith("prepare-") else re.sub("^part .*", "part", job): task
            for job, task in values["jobs"].items()
        }
        values |= {"jobs": jobs, "keys": sorted(set(values["keys"])), "events": sorted(set(values["events"]))}
    return values


def without_additions(subject, given, expected):
    """Leaves out each value that the release did not give and that `ADDED` allows."""
    added = {each for each in given for pattern in ADDED.get(subject, []) if re.fullmatch(pattern, each)}
    kept = [each for each in given if each in expected or each not in added]
    return {name: given[name] for name in kept} if isinstance(given, dict) else kept
