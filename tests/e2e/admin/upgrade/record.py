"""Records what a release gives. Pytest runs this file only when it is named:

    CARGO_TARGET_DIR=<the release's build> python -m pytest tests/e2e/admin/upgrade/record.py

Record only with the release that the files are named after, and only to extend the tour.
"""

import json

from e2e.admin.upgrade.installation import RECORDED, RECORDED_BUCKET, installed
from e2e.admin.upgrade.tables import SCRIPT, write_tables
from e2e.admin.upgrade.tour import tour


def test_record(server, tmp_path):
    with installed(server, tmp_path) as own:
        orders = write_tables(own.lake)
        own.deployment.sql(SCRIPT)
        client = own.deployment.activate("machine").profile
        own.secrets["token"] = own.deployment.activate("acme").token
        own.secrets["client"] = {key: client[key] for key in ("clientId", "clientSecret")}
        catalog = own.save()
        values = tour(own, orders)
        jobs = {job: written for job, written in own.job_records().items() if not job.startswith("part-")}
        left = {
            "CatalogTable": [item for item in own.save()["CatalogTable"] if item not in catalog["CatalogTable"]],
            "pending jobs": [written[0] for written in jobs.values()],
            "ended queries": [written[-1] for written in jobs.values() if '"query":' in written[0]["task"]["S"]],
            "events": [event for event in own.events() if '"assist"' in event],
        }
        own.save_bucket(RECORDED_BUCKET)
    RECORDED.write_text(as_text({"values": values, "catalog": catalog, "left": left}) + "\n")


def as_text(value, indent=""):
    """Returns indented JSON that has each DynamoDB item on one line."""
    inner = f"{indent} "
    if isinstance(value, dict) and value and "pk" not in value:
        members = [f"{inner}{json.dumps(name)}: {as_text(member, inner)}" for name, member in value.items()]
        return "{\n" + ",\n".join(members) + f"\n{indent}}}"
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(inner + as_text(member, inner) for member in value) + f"\n{indent}]"
    return json.dumps(value, sort_keys=True)
