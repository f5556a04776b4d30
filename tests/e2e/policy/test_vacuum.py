"""A copy or a view's result does not outlive the file that it was made from."""

from functools import partial

import pytest
from deltalake import DeltaTable

from support.clients.answers import FORMATS, download, end_action, files, query_id, read_file, result, submit
from support.clients.iceberg_rest import new_bucket, sweep
from support.clients.partner import error
from support.oracles.leak_detector import LeakDetector
from support.stack.policies import copies_in, ids, rewrites, set_filter, set_mask, set_properties, share_view
from support.tables.actions import FEED
from support.tables.erased import Erased

FEEDS = "WITH HISTORY WITH CHANGE DATA FEED"
MARKER = Erased.VACUUMED_ROW.value


def people(lake):
    """Each of the two files has a row for each region. The row with the id 2 is the one to erase."""
    location = lake.create(
        {"id": [1, 2, -1], "name": ["Ada", MARKER, "Bo"], "region": ["eu", "eu", "us"]}, configuration=FEED
    )
    lake.append(location, {"id": [3, -3], "name": ["Cy", "Di"], "region": ["eu", "us"]})
    return location


def vacuum(location):
    return DeltaTable(location).vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)


def vacuum_unlogged(lake, location):
    live = set(DeltaTable(location).file_uris())
    for path in lake.paths(f"{location}/"):
        if path.endswith(".parquet") and path not in live:
            lake.delete(path)


def filtered(server, location):
    table = set_properties(server, server.share(location, FEEDS), region="eu")
    set_filter(server, table, "(r STRING) RETURN r = current_recipient('region')", "region")
    return table


def masked(server, location):
    table = server.share(location, FEEDS)
    set_mask(server, table, "region", "(r STRING) RETURN '*'")
    return table


def view_of(server, table):
    return share_view(server, table, f"SELECT id, name FROM {table.registered_name}")


POLICIES = {
    "column list": lambda server, location: server.share(location, f"(id, name) {FEEDS}"),
    "filter": filtered,
    "mask": masked,
}


def ids_in(response):
    return sorted(id for file in files(response) for id in read_file(file)["id"].to_pylist())


def pinned_routes(table):
    """Calls that go on with the latest version as it is now."""
    refresh_token = end_action(table.query(includeRefreshToken=True))["refreshToken"]
    routes = {"refresh": partial(table.query, refreshToken=refresh_token)}
    routes["query id"] = partial(result, table, query_id(submit(table)))
    assert routes["query id"]().ok
    return routes


def all_routes(table):
    """Calls that each offer the copy of the first file."""
    routes = pinned_routes(table)
    for form, headers in FORMATS.items():
        routes[f"version in {form}"] = partial(table.query, headers, version=0)
        routes[f"window in {form}"] = partial(table.query, headers, startingVersion=0, endingVersion=1)
        routes[f"feed in {form}"] = partial(table.get, "/changes", headers, startingVersion=0, endingVersion=1)
    return routes


def later_pages(table, routes):
    paged = {"snapshot": table.query} | {
        name: ask for name, ask in routes.items() if name.startswith(("window", "feed", "query"))
    }
    return {
        f"a page of the {name}": partial(ask, pageToken=end_action(ask(maxFiles=1))["nextPageToken"])
        for name, ask in paged.items()
    }


@pytest.mark.parametrize("policy", POLICIES)
def test_after_a_logged_vacuum_no_route_offers_a_copy_of_a_vacuumed_file(server, lake, policy):
    location = people(lake)
    table = POLICIES[policy](server, location)
    routes = all_routes(table)
    pages = later_pages(table, routes)
    DeltaTable(location).delete("id = 2")
    routes["the feed of the delete"] = partial(table.get, "/changes", startingVersion=2, endingVersion=2)
    routes["the window of the delete"] = partial(table.query, startingVersion=2, endingVersion=2)
    for name, ask in routes.items():
        assert 2 in ids_in(ask()), name
    assert all(files(ask()) for ask in pages.values())

    assert vacuum(location)
    # Whether VACUUM takes a change file is the writer's choice.
    if lake.paths(f"{location}/_change_data/"):
        assert ids_in(routes.pop("the feed of the delete")()) == [2]
    for name, ask in (routes | pages).items():
        assert "vacuumed" in error(ask(), 400), name
    assert "vacuumed" in error(result(table, query_id(submit(table, version=1))), 400)
    assert 2 not in ids(table) and ids(table) == ids(table, version=2)


def test_after_a_logged_vacuum_no_token_leads_to_a_views_earlier_result(server, lake):
    location = people(lake)
    view = view_of(server, filtered(server, location))
    refresh = pinned_routes(view)
    DeltaTable(location).delete("id = 2")
    assert ids_in(refresh["refresh"]()) == [1, 2, 3]
    vacuum(location)
    assert "Start the query again" in error(refresh["refresh"](), 400)
    polled = refresh["query id"]()
    assert ids_in(polled) == [1, 3] if polled.ok else "Start the query again" in error(polled, 400)
    assert ids(view) == [1, 3]


def test_an_earlier_version_whose_files_are_all_there_still_reads_after_a_vacuum(server, lake):
    location = people(lake)
    table = filtered(server, location)
    lake.append(location, {"id": [4], "name": ["Ed"], "region": ["eu"]})
    view = view_of(server, table)
    view_refresh = pinned_routes(view)["refresh"]
    lake.append(location, {"id": [5, -5], "name": ["Flo", "Gus"], "region": ["eu", "us"]})
    assert ids(table) == [1, 2, 3, 4, 5]
    DeltaTable(location).delete("abs(id) = 5")
    assert vacuum(location)
    assert (ids(table, version=0), ids(table, version=2)) == ([1, 2], [1, 2, 3, 4])
    assert ids_in(table.get("/changes", startingVersion=0, endingVersion=2)) == [1, 2, 3, 4]
    assert ids_in(table.query(startingVersion=1, endingVersion=2)) == [3, 4]
    assert ids_in(view_refresh()) == [1, 2, 3, 4]
    assert "vacuumed" in error(table.query(version=3), 400)


def test_a_vacuumed_file_of_another_partition_does_not_end_a_version(server, lake):
    location = lake.create({"id": [1, 2], "name": ["Ada", "Bo"], "region": ["eu", "us"]}, partition_by=["region"])
    table = server.share(location, "(id) PARTITION (region = 'eu') WITH HISTORY")
    DeltaTable(location).delete("region = 'us'")
    assert vacuum(location)
    assert ids(table, version=0) == [1]


class OwnCopies:
    """This class holds a table in a deployment whose work bucket holds only what derives from it."""

    def __init__(self, catalog, lake):
        self.bucket = catalog.settings["HEADGATE_WORK_BUCKET"] = new_bucket(catalog, "work")
        self.functions = catalog.serve("query-table", "query-status", "table-changes", "table-metadata", "worker")
        self.lake = lake
        self.location = people(lake)

    def with_marker(self):
        """The copies that hold the erased row."""
        found = set()
        for path in self.lake.paths(f"s3://{self.bucket}/copies/"):
            detector = LeakDetector(Erased)
            detector.file(self.lake.read(path), path)
            found |= {path} if detector.found else set()
        return found

    def collect(self):
        """No copy is an hour old, so none goes for being unused."""
        sweep(self.functions, older_than=3600)


@pytest.fixture
def own(catalog, lake):
    return OwnCopies(catalog, lake)


def test_after_an_unlogged_vacuum_the_collection_deletes_what_derives_from_it_and_no_more(catalog, lake, own):
    table = filtered(catalog, own.location)
    view = view_of(catalog, table)
    routes = all_routes(table) | {"refresh of the view": pinned_routes(view)["refresh"]}
    assert all(2 in ids_in(ask()) for ask in routes.values())
    old = table.query()
    DeltaTable(own.location).delete("id = 2")
    routes["the feed of the delete"] = partial(table.get, "/changes", startingVersion=2)
    assert ids_in(routes["the feed of the delete"]()) == [2]
    current = [table.query(), view.query()]
    holding = own.with_marker()
    own.collect()
    assert own.with_marker() == holding and len(holding) == 3

    vacuum_unlogged(lake, own.location)
    before = rewrites(own.functions)
    own.collect()
    assert own.with_marker() == set()
    live = [file for response in current for file in files(response)]
    live += [file for file in files(old) if file["id"] in {one["id"] for one in live}]
    assert len(live) == 4 and all(download(file["url"]) for file in live)
    for ask in routes.values():
        error(ask(), 400)
    assert [copies_in(table.query()), copies_in(view.query())] == [copies_in(response) for response in current]
    assert (ids(table), ids(view), rewrites(own.functions), own.with_marker()) == ([1, 3], [1, 3], before, set())


@pytest.mark.parametrize("ending", ["another property", "no recipient", "no table"])
def test_the_collection_also_erases_in_a_folder_whose_policy_is_no_longer_in_force(catalog, lake, own, ending):
    table = filtered(catalog, own.location)
    offered = copies_in(table.query())
    [holding] = own.with_marker()
    statements = {
        "another property": f"ALTER RECIPIENT {table.partner.name} SET PROPERTIES ('region' = 'us')",
        "no recipient": f"DROP RECIPIENT {table.partner.name}",
        "no table": f"ALTER SHARE {table.share} REMOVE TABLE sales.{table.name}; DROP TABLE {table.registered_name}",
    }
    catalog.sql(statements[ending])
    DeltaTable(own.location).delete("id = 2")
    vacuum_unlogged(lake, own.location)
    own.collect()
    assert set(lake.paths(f"s3://{own.bucket}/copies/")) == offered - {holding}
