"""SET LOCATION moves a table with all that it has, fails no request, and refuses what is not the same table."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from e2e.selling.selling import EVERY_WAY, NO_NULL_PRICE, Replica, contract, judged, set_contract
from support.clients import iceberg_rest
from support.clients.answers import end_action, files, read_file
from support.clients.iceberg_rest import follow_tables, named_objects, new_bucket, sweep
from support.clients.partner import actions
from support.stack.policies import adding_again, full_name, ids, set_filter
from support.tables.actions import FEED
from support.tables.handwritten import Handwritten
from support.tables.lake import commit_path, read_directly, rows


def copied(lake, location, to=None):
    to = to or lake.new_location("moved")
    for path in lake.paths(f"{location}/"):
        lake.put(to + path.removeprefix(location), lake.read(path))
    return to


def moving(table, to):
    return f"ALTER TABLE {table.registered_name} SET LOCATION '{to}'"


def two_versions(lake):
    location = lake.create({"id": [1, 2], "price": [5, 6]}, configuration=FEED)
    lake.append(location, {"id": [3], "price": [7]})
    return location


@pytest.mark.parametrize("is_filtered", [False, True])
def test_a_table_moves_under_its_readers(vendor, lake, is_filtered):
    location = two_versions(lake)
    table = vendor.share(location, EVERY_WAY)
    if is_filtered:
        set_filter(vendor, table, "(i BIGINT) RETURN i > 1", "id")
    expected = [2, 3] if is_filtered else [1, 2, 3]

    def identity():
        [metadata] = actions(table.get("/metadata"), "metaData")
        file_ids = [] if is_filtered else sorted(file["id"] for file in files(table.query()))
        return metadata["id"], iceberg_rest.load(table)["metadata"]["table-uuid"], file_ids

    def read(**body):
        return sorted(id for file in files(table.query(**body)) for id in read_file(file)["id"].to_pylist())

    before, replica = identity(), Replica(table)
    page = end_action(table.query(maxFiles=1))["nextPageToken"]
    refresh = end_action(table.query(includeRefreshToken=True))["refreshToken"]
    to = copied(lake, location)
    with ThreadPoolExecutor(1) as pool:
        move = pool.submit(vendor.sql, moving(table, to))
        while not move.done():
            assert read() == expected and iceberg_rest.ask(table).ok
    assert move.result()[0]["result"] == "moved"
    lake.delete(f"{location}/")
    assert read() == read(refreshToken=refresh) == iceberg_rest.ids(table) == expected
    assert len(files(table.query(maxFiles=1, pageToken=page))) == 1 and identity() == before
    lake.append(to, {"id": [4], "price": [8]})
    sweep(vendor.functions, older_than=4500)
    assert replica.catch_up() == rows(table.load()) and ids(table) == iceberg_rest.ids(table) == [*expected, 4]
    assert vendor.export()["tables"][0]["location"] == to


def test_each_commit_keeps_its_time(server, lake):
    location = lake.create({"id": [1]}, configuration=FEED)
    time.sleep(0.05)
    between = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    lake.append(location, {"id": [2]})
    table = server.share(location, "WITH CHANGE DATA FEED")

    def by_time():
        changes = files(table.get("/changes", startingTimestamp=between))
        return [(file["version"], file["timestamp"]) for file in changes], ids(table, timestamp=between)

    before = by_time()
    assert ([version for version, _ in before[0]], before[1]) == ([1], [1])
    for _ in range(2):
        server.sql(moving(table, location := copied(lake, location)))
        assert by_time() == before


def test_a_delay_and_a_hold_outlast_the_move(vendor, lake, clock):
    location = two_versions(lake)
    table = vendor.share(location, "DELAY '1 hour'")
    name = table.registered_name
    set_contract(vendor, name, contract(NO_NULL_PRICE), "--hold-on-failure")
    clock.advance(hours=2)
    lake.append(location, {"id": [4], "price": [8]})
    follow_tables(vendor.functions)
    lake.append(location, {"id": [5, 6], "price": [None, 9]})
    clock.advance(minutes=30)
    vendor.sql(moving(table, copied(lake, location)))
    assert ids(table) == [1, 2, 3]
    clock.advance(minutes=31)
    assert ids(table) == [1, 2, 3, 4] and judged(vendor, name)["state"] == "held" and ids(table) == [1, 2, 3, 4]


def test_an_export_follows_its_table_to_another_bucket_and_its_recipient_to_another_name(vendor, lake):
    buckets = [new_bucket(vendor, "lake") for _ in range(2)]
    table = vendor.share(copied(lake, two_versions(lake), f"s3://{buckets[0]}/ticks"), "WITH HISTORY WITH ICEBERG")
    principal = ("--principal", "arn:aws:iam::123456789012:role/engine")
    done = vendor.run("iceberg", "location", table.partner.name, full_name(table), "--json", *principal)
    to = copied(lake, f"s3://{buckets[0]}/ticks", f"s3://{buckets[1]}/ticks")
    vendor.sql(f"{moving(table, to)}; ALTER RECIPIENT {table.partner.name} RENAME TO renamed")
    follow_tables(vendor.functions)
    metadata = json.loads(lake.read(json.loads(done.stdout)["pointer"]))
    data = [path for path in named_objects(lake, metadata) if path.endswith(".parquet")]
    assert data and all(path.startswith(to) for path in data)
    assert "role/engine" in lake.s3.get_bucket_policy(Bucket=buckets[1])["Policy"]
    with pytest.raises(lake.s3.exceptions.ClientError, match="NoSuchBucketPolicy"):
        lake.s3.get_bucket_policy(Bucket=buckets[0])


def test_what_is_not_the_whole_of_the_same_table_is_refused(server, lake):
    location = two_versions(lake)
    table = server.share(location, "WITH HISTORY")
    behind, without_file, forked, cut_short = (copied(lake, location) for _ in range(4))
    lake.put(lake.paths(f"{cut_short}/part-")[0], b"")
    lake.delete(commit_path(behind, 1))
    lake.delete(lake.paths(f"{without_file}/part-")[0])
    lake.delete(commit_path(forked, 1))
    lake.append(forked, {"id": [9], "price": [9]})
    causes = {
        two_versions(lake): "holds another table",
        behind: "lacks version 1",
        without_file: "lacks the file",
        forked: "another commit",
        cut_short: "another size",
        lake.new_location(): "no Delta log",
        location: "already",
    }
    for to, cause in causes.items():
        assert cause in server.sql_error(moving(table, to))
    assert server.sql(f"DESCRIBE TABLE {table.registered_name}")[0]["location"] == location
    assert rows(table.load()) == rows(read_directly(location))


def test_a_file_moves_a_table_without_prune(catalog, lake):
    location = two_versions(lake)
    table = catalog.share(location)
    catalog.sql(adding_again(table, "WHERE (id > 1)"))
    file = catalog.export()
    file["tables"][0]["location"] = to = copied(lake, location)
    last = lake.read(commit_path(to, 1))
    lake.delete(commit_path(to, 1))
    assert "lacks version 1" in catalog.apply_error(file, "--prune")
    lake.put(commit_path(to, 1), last)
    assert catalog.apply(file)[0] == f"+ {moving(table, to)}" and catalog.export() == file


def test_a_conversion_in_parts_names_the_new_location(catalog, lake):
    catalog.settings["HEADGATE_PART_FILES"] = "1"
    catalog.serve(*iceberg_rest.FUNCTIONS, "worker")
    log = Handwritten(lake, {"id": "long"})
    table = catalog.share(
        log.commit(*(log.file({"id": [number]}) for number in range(20))).location, iceberg_rest.WHOLE
    )
    iceberg_rest.load(table)
    catalog.sql(moving(table, copied(lake, log.location)))
    lake.delete(f"{log.location}/")
    assert iceberg_rest.ids(table) == list(range(20))
