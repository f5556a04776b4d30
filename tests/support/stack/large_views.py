"""This module has a deployment with LargeViews on, behind the stand-in for EMR Serverless."""

import json
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

from support.clients.answers import files, read_file
from support.clients.iceberg_rest import new_bucket
from support.clients.partner import error
from support.stack.emr import EmrServerless, announce_end
from support.stack.operations import deployed
from support.stack.policies import share_view

SMALL_LIMIT = {"HEADGATE_VIEW_BYTES": "5000"}


@contextmanager
def deployed_with_spark(server, lake, folder, *functions, **variables):
    """The deployment has a catalog and a work bucket of its own, and the stand-in as `.emr`."""
    emr = EmrServerless(lake)
    bucket = new_bucket(server, "work")
    settings = emr.settings | {"HEADGATE_WORK_BUCKET": bucket} | variables
    with deployed(server, folder, "query-table", "worker", *functions, **settings) as own:
        own.emr = emr
        own.work = f"s3://{bucket}"
        yield own
    emr.stop()


def large_view(own, lake):
    """A view whose source is past the small limit, and a way to commit to that source."""
    location = lake.create({"id": range(10_000), "region": ["eu"] * 10_000})
    table = own.share(location)
    view = share_view(own, table, f"SELECT max(id) AS id FROM {table.registered_name} WHERE region <> 'nowhere'")
    commit = partial(lake.append, location, {"id": [1], "region": ["eu"]})
    return SimpleNamespace(location=location, table=table, view=view, commit=commit)


def assert_computing(response):
    assert "being computed" in error(response, 503)


def submitted(own, view):
    """Asks for a view that has no result, and returns the one job that this starts."""
    before = len(own.emr.jobs)
    assert_computing(view.query())
    [job] = own.emr.jobs[before:]
    return job


def ids_in(response):
    return [id for file in files(response) for id in read_file(file)["id"].to_pylist()]


def computed(own, view, id):
    """Has a job give the view its first result."""
    job = submitted(own, view)
    job.succeed({"id": [id]})
    announce_end(own)
    return job


def inputs_of(lake, job):
    return lake.paths(job.specification_uri.rpartition("/")[0])


def record_path(own, job):
    return f"{own.work}/ledgers/spark/runs/{job.folder}"


def change_record(own, job, change):
    """Edits the worker's record of a job, as the passing of time would."""
    path = record_path(own, job)
    record = json.loads(own.emr.lake.read(path))
    change(record)
    own.emr.lake.put(path, json.dumps(record))
