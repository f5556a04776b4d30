"""Recipients who are warmed together get their own rows from one reading of each file."""

import pytest

from support.clients.iceberg_rest import announce_commit
from support.clients.partner import error
from support.stack.internals import all_but, object_of
from support.stack.policies import copies_in, for_another, ids, rewrites, set_filter, set_mask, set_properties
from support.tables.actions import stats
from support.tables.handwritten import Handwritten
from support.tables.lake import read_directly, rows

REGIONS = ["eu", "us", "apac"]
OWN_REGION = "(r STRING) RETURN r = current_recipient('region')"


def people(log, first, regions):
    numbers = range(first, first + len(regions))
    return log.file({"id": list(numbers), "region": regions, "email": [f"{number}@x" for number in numbers]})


@pytest.fixture
def log(lake):
    log = Handwritten(lake, {"id": "long", "region": "string", "email": "string"})
    mixes = [REGIONS * 2, ["us", "us"], ["apac", None, "eu"], ["mars"]]
    return log.commit(*(people(log, 10 * number, mix) for number, mix in enumerate(mixes)))


def by_region(server, log):
    table = set_properties(server, server.share(log.location), region=REGIONS[0])
    set_filter(server, table, OWN_REGION, "region")
    return {REGIONS[0]: table} | {region: for_another(server, table, region=region) for region in REGIONS[1:]}


@pytest.mark.parametrize("settings", [{}, {"HEADGATE_PART_FILES": "1"}], ids=["whole", "in parts"])
def test_each_file_is_read_once_and_each_recipient_gets_its_own_rows(catalog, log, settings):
    catalog.settings |= settings
    functions = catalog.serve("query-table", "table-metadata", "worker")
    catalog.settings["AWS_ENDPOINT_URL_LAMBDA"] = functions.endpoint
    tables = by_region(catalog, log)

    def assert_own_rows():
        everything = read_directly(log.location).to_pandas()
        for region, table in tables.items():
            assert rows(table.load()) == rows(everything[everything["region"] == region])

    assert catalog.run("warm").stdout.count("ready") == 3
    assert_own_rows()
    assert rewrites(functions) == 4
    assert len({path.split("/")[4] for table in tables.values() for path in copies_in(table.query())}) == 3

    log.commit(people(log, 50, REGIONS))
    announce_commit(functions, log.location, 1)
    assert_own_rows()
    assert rewrites(functions) == 5


def test_a_companion_that_fails_or_reads_other_columns_takes_nothing_from_the_others(server, log):
    tables = by_region(server, log)
    mask = (
        "(e STRING) RETURN CASE current_recipient('region') WHEN 'us' THEN string(int(e)) WHEN 'eu' THEN '*' ELSE e END"
    )
    set_mask(server, tables["eu"], "email", mask)
    narrow = type(tables["eu"])(tables["apac"].partner, tables["eu"].share, "sales", "narrow")
    server.sql(f"ALTER SHARE {narrow.share} ADD TABLE {tables['eu'].registered_name} (id) AS sales.narrow")
    suspended = for_another(server, tables["eu"], region="mars")
    server.sql(f"ALTER RECIPIENT {suspended.partner.name} SUSPEND")
    announce_commit(server, log.location, 0)

    assert set(tables["eu"].load()["email"]) == {"*"} and ids(tables["eu"]) == [0, 3, 22]
    assert sorted(tables["apac"].load()["email"]) == ["20@x", "2@x", "5@x"]
    assert narrow.load().to_dict("list").keys() == {"id"} and ids(narrow) == [2, 5, 20]
    assert not tables["us"].query().ok
    error(suspended.query(), 403)


def test_small_files_are_copied_without_a_look_once_looks_find_nothing(server, lake, new_functions):
    log = Handwritten(lake, {"id": "long", "secret": "long"})
    log.commit(*(log.file({"id": [number], "secret": [0]}) for number in range(60)))
    functions = new_functions(proxied=True, without=all_but("query-table", "worker"))
    table = server.share(log.location, "(id) WITH HISTORY").via(functions)
    copies = sorted(copies_in(table.query()))
    looks = [call for call in functions.s3_proxy.calls if call.method == "GET" and object_of(call) in copies]
    assert 16 <= len(looks) < 40 and rewrites(functions) == 60

    # A range of commits has its own listing. Of its copies, only a few are left.
    for path in copies[:55]:
        lake.delete(path)
    kept = {path: lake.read(path) for path in copies[55:]}
    assert table.query(startingVersion=0).ok
    assert {path: lake.read(path) for path in kept} == kept and len(lake.paths(copies[0].rpartition("/")[0])) == 60


def test_a_file_that_is_ruled_out_for_the_first_recipient_is_read_once_for_the_others(catalog, lake):
    functions = catalog.serve("query-table", "table-metadata", "worker")
    catalog.settings["AWS_ENDPOINT_URL_LAMBDA"] = functions.endpoint
    log = Handwritten(lake, {"id": "long"})
    pairs = [[low, low + 1] for low in range(3)]
    log.commit(*(log.file({"id": pair}, stats=stats(2, id=(*pair, 0))) for pair in pairs))
    first = set_properties(catalog, catalog.share(log.location, "WHERE (id = current_recipient('id'))"), id="0")
    tables = [first, *(for_another(catalog, first, id=str(number)) for number in range(1, 4))]
    catalog.run("warm")
    assert [ids(table) for table in tables] == [[0], [1, 1], [2, 2], [3]] and rewrites(functions) == 3


def test_a_recipient_whose_job_fails_leaves_no_file_leased(catalog, server, lake):
    functions = catalog.serve("query-table", "table-metadata", "worker")
    catalog.settings["AWS_ENDPOINT_URL_LAMBDA"] = functions.endpoint
    log = Handwritten(lake, {"id": "long"})
    log.commit(*(log.file({"id": [number]}) for number in range(2, 22)))
    table = catalog.share(log.location, "WHERE (id * bigint(current_recipient('factor')) > 0)")
    sound = for_another(catalog, set_properties(catalog, table, factor=str(2**62)), factor="1")
    done = catalog.cli("warm")
    assert "1 of 2" in done.stderr and f"{sound.partner.name}: ready" in done.stdout
    assert not server.items("JobsTable", pk="job#read-", state="pending") and ids(sound) == list(range(2, 22))
