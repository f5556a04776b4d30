"""Copies go once nothing refers to them, and the work bucket can be emptied at any time."""

import pytest
import requests
from deltalake import DeltaTable

from local import stack
from support.clients.answers import download, files
from support.clients.iceberg_rest import new_bucket
from support.stack.internals import is_listing
from support.stack.policies import copies_in, ids, invoke_worker, rewrites, set_filter, set_properties, share_view
from support.stack.server import unique


class CopyWorkBucket:
    """This class holds a filtered table, in a deployment whose work bucket holds nothing else."""

    def __init__(self, catalog, lake):
        bucket = catalog.settings["HEADGATE_WORK_BUCKET"] = unique("work").replace("_", "-")
        stack.ensure_bucket(catalog.ports, bucket)
        self.lake = lake
        self.root = f"s3://{bucket}"
        self.functions = catalog.serve("query-table", "table-metadata", "worker")
        self.location = lake.create({"id": [1, -1], "region": ["eu", "us"]})
        lake.append(self.location, {"id": [2, -2], "region": ["eu", "us"]})
        self.table = set_properties(catalog, catalog.share(self.location, "WITH HISTORY"), region="eu")
        set_filter(catalog, self.table, "(r STRING) RETURN r = current_recipient('region')", "region")

    def sweep(self, times=1, older_than=0):
        """The copies that are left."""
        for _ in range(times):
            invoke_worker(self.functions, {"collect_copies_older_than_seconds": older_than})
        return set(self.lake.paths(f"{self.root}/copies/"))


@pytest.fixture
def work(catalog, lake):
    return CopyWorkBucket(catalog, lake)


def test_the_copies_of_the_latest_version_stay_and_are_not_made_again(work):
    offered = copies_in(work.table.query())
    assert (len(offered), work.sweep(times=3)) == (2, offered)
    assert (ids(work.table), rewrites(work.functions)) == ([1, 2], 2)


def test_the_copy_of_a_removed_file_outlives_its_urls_and_then_goes(work):
    old = work.table.query()
    DeltaTable(work.location).delete("abs(id) = 1")
    current = copies_in(work.table.query())
    assert work.sweep(times=3, older_than=3600) == work.sweep() == copies_in(old) > current
    assert all(download(file["url"]) for file in files(old))
    assert work.sweep() == current
    assert (ids(work.table), ids(work.table, version=1)) == ([2], [1, 2])


def test_a_copy_that_was_offered_since_the_last_sweep_survives_the_next(work):
    DeltaTable(work.location).delete("abs(id) = 1")
    assert ids(work.table) == [2]
    for _ in range(3):
        assert copies_in(work.table.query(version=1)) == work.sweep()


def test_a_policy_that_nobody_has_leaves_nothing_behind(catalog, work):
    old = copies_in(work.table.query())
    current = copies_in(set_properties(catalog, work.table, region="us").query())
    assert (work.sweep(), work.sweep()) == (old | current, current)

    catalog.sql(f"DROP RECIPIENT {work.table.partner.name}")
    assert work.sweep(times=2) == set()
    assert work.lake.paths(f"{work.root}/ledgers/") == []


def test_a_views_older_result_goes(catalog, work):
    view = share_view(catalog, work.table, f"SELECT id FROM {work.table.registered_name}")
    old = copies_in(view.query())
    work.lake.append(work.location, {"id": [3], "region": ["eu"]})
    current = copies_in(view.query())
    assert (work.sweep(), work.sweep(), ids(view)) == (old | current, current, [1, 2, 3])


def test_warm_functions_survive_an_emptied_work_bucket(catalog, work):
    view = share_view(catalog, work.table, f"SELECT id FROM {work.table.registered_name}")
    assert ids(work.table) == ids(view) == [1, 2]
    version = view.query().headers["delta-table-version"]
    work.lake.delete(f"{work.root}/")
    assert ids(work.table) == ids(view) == [1, 2]
    assert view.query().headers["delta-table-version"] == version


def test_a_sweep_notices_a_copy_that_was_deleted_by_hand(work):
    work.lake.delete(min(copies_in(work.table.query())))
    work.sweep()
    assert ids(work.table) == [1, 2]


def test_a_sweep_goes_on_past_an_iceberg_prefix_that_it_may_not_list(catalog, work):
    assert copies_in(work.table.query())
    catalog.sql(f"DROP RECIPIENT {work.table.partner.name}")
    closed = new_bucket(catalog, "closed")
    catalog.settings["HEADGATE_ICEBERG_PREFIXES"] = f"{closed}/iceberg"
    functions = catalog.serve("worker", proxied=True)
    functions.s3_proxy.fail(lambda call: is_listing(call) and call.path.startswith(f"/{closed}"), 403, "AccessDenied")
    url = f"{functions.endpoint}/2015-03-31/functions/worker/invocations"
    for _ in range(2):
        # It still fails in the end, so that the operator hears of the prefix.
        assert "AccessDenied" in requests.post(url, json={"collect_copies_older_than_seconds": 0}, timeout=300).text
    assert work.lake.paths(f"{work.root}/copies/") == []


@pytest.mark.parametrize("kind", ["table", "function", "share", "recipient", "shared#", "grant#", "grantee#", "export"])
def test_one_damaged_record_does_not_stop_the_collection_of_the_other_copies(catalog, lake, work, kind):
    before = catalog.stored()
    other = catalog.share(lake.create({"id": [1, -1]}))
    set_filter(catalog, other, "(n BIGINT) RETURN n > 0", "id")
    # The collection reads only the records of tables that have copies.
    others = copies_in(other.query())
    added = [item for key, item in catalog.stored().items() if key not in before and key[0].startswith(kind)]
    record = added[0] if kind != "export" else {"pk": {"S": "export"}, "sk": {"S": "a"}}
    catalog.put("CatalogTable", [{"pk": record["pk"], "sk": record["sk"], "format": {"N": "1"}}])

    old = copies_in(work.table.query())
    DeltaTable(work.location).delete("abs(id) = 1")
    current = copies_in(work.table.query())
    address = f"{work.functions.endpoint}/2015-03-31/functions/worker/invocations"
    for _ in range(2):
        reply = requests.post(address, json={"collect_copies_older_than_seconds": 0}, timeout=60)
        assert "is damaged" in reply.text
    # No request can use the copies that depend on the damaged record.
    assert set(lake.paths(f"{work.root}/copies/")) == current | (others if kind == "export" else set())
    assert current < old and others
    assert (ids(work.table), rewrites(work.functions)) == ([2], 3)
