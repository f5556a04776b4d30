"""The work bucket's lifecycle rule expires `snapshots/`. That must not cost a table its copies."""

from local import stack
from support.stack.policies import copies_in, invoke_worker, rewrites, set_filter
from support.stack.server import unique


def test_copies_stay_when_the_segments_of_their_listing_expire(catalog, lake):
    bucket = unique("work").replace("_", "-")
    stack.ensure_bucket(catalog.ports, bucket)
    catalog.settings |= {"HEADGATE_WORK_BUCKET": bucket, "HEADGATE_SEGMENT_FILES": "2"}
    catalog.serve("query-table", "worker")
    location = lake.create({"id": [1, -1]})
    for row in range(2, 6):
        lake.append(location, {"id": [row, -row]})
    table = catalog.share(location)
    set_filter(catalog, table, "(id BIGINT) RETURN id > 0", "id")
    offered = copies_in(table.query())
    assert len(offered) == 5 and lake.paths(f"s3://{bucket}/snapshots/")

    lake.delete(f"s3://{bucket}/snapshots/")
    # A new process, which has no segment in memory.
    functions = catalog.serve("query-table", "worker")
    for _ in range(3):
        invoke_worker(functions, {"collect_copies_older_than_seconds": 0})
    assert set(lake.paths(f"s3://{bucket}/copies/")) == offered
    assert (copies_in(table.via(functions).query()), rewrites(functions)) == (offered, 0)
