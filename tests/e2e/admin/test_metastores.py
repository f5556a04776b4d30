"""Tables are shared by their names in Glue, which is moto here. `tests/spark/test_hive.py` has a real Hive."""

import json
import socket
import threading

import delta_sharing
import pytest
import yaml

from local.processes import free_ports
from local.settings import HOST, RESOURCES
from support.clients.partner import SharedTable
from support.faults.proxy import FaultProxy, Reply
from support.stack.deployment import deployment
from support.stack.glue import by_spark, marked, running_glue, with_manifests
from support.stack.internals import records
from support.stack.operations import DOCTOR_FUNCTIONS, doctor
from support.stack.policies import ids
from support.stack.server import unique
from support.tables.handwritten import log_of


@pytest.fixture(scope="module")
def glue():
    with running_glue() as running:
        yield running


@pytest.fixture(scope="module")
def own(server, glue, tmp_path_factory):
    with deployment(server, tmp_path_factory.mktemp("glue"), *DOCTOR_FUNCTIONS, "table-metadata") as own:
        own.settings |= glue.environment
        own.sql("CREATE CATALOG lake USING GLUE")
        yield own


@pytest.fixture
def schema():
    return unique("sales")


@pytest.fixture
def share(own):
    name = unique("share")
    own.sql(f"CREATE SHARE {name}")
    return name


def numbered(lake, number):
    return lake.create({"id": [number]})


def listing(own, schema):
    return {row.pop("table").rpartition(".")[2]: row for row in own.sql(f"SHOW TABLES IN lake.{schema}")}


def test_a_schema_is_shared_with_the_delta_tables_of_every_writer_and_names_the_others(own, glue, lake, schema, share):
    spark, athena, crawled, linked, uniform = (numbered(lake, number) for number in range(5))
    glue.create(
        schema,
        spark=by_spark(spark.replace("s3://", "s3a://")),
        athena=marked(athena, table_type="delta"),
        crawled=marked(f"{crawled}/", classification="delta"),
        linked=with_manifests(linked),
        uniform=by_spark(uniform, table_type="ICEBERG"),
        a_second_name=with_manifests(spark),
        iceberg=marked(lake.new_location(), table_type="ICEBERG"),
        no_log=marked(lake.new_location(), table_type="delta"),
        report={"TableType": "VIRTUAL_VIEW"},
        **{"two words\x1b[2J": by_spark(numbered(lake, 5))},
    )
    before = listing(own, schema)
    assert before["athena"] == {"location": athena, "registered": False, "problem": None}
    assert "view" in before["report"]["problem"]
    assert {"schema": f"lake.{schema}"} in own.sql("SHOW SCHEMAS IN lake")

    done = own.cli("sql", f"ALTER SHARE {share} ADD SCHEMA lake.{schema}")
    assert done.returncode == 0, done.stderr
    left_out = [line for line in done.stderr.splitlines() if line.startswith("left out")]
    reasons = ['"iceberg"', "Delta log", "a view", "cannot be a name", f"already registered as lake.{schema}.spark"]
    assert [reason in line for reason, line in zip(reasons, left_out, strict=True)] == [True] * 5, left_out
    assert "\x1b" not in done.stderr

    partner = own.partner(share)
    names = ["spark", "athena", "crawled", "linked", "uniform"]
    assert [ids(SharedTable(partner, share, schema, name)) for name in names] == [[0], [1], [2], [3], [4]]
    assert {name for name, row in listing(own, schema).items() if row["registered"]} == set(names)
    assert len(records(own, "AuditTable", action="createTable", schema=schema)) == 5


def test_a_name_is_registered_by_its_first_use_in_any_statement_and_not_by_a_look(own, glue, lake, schema, share):
    glue.create(schema, **{name: by_spark(lake.create({"id": [1, 2]})) for name in ("added", "filtered", "read")})
    assert own.sql(f"DESCRIBE TABLE lake.{schema}.added")[0]["version"] == 0
    assert json.loads(own.output("check", f"lake.{schema}.added", "--json"))[0]["reads"] == "yes"
    assert "share nowhere does not exist" in own.sql_error(f"ALTER SHARE nowhere ADD TABLE lake.{schema}.added")
    assert not any(row["registered"] for row in listing(own, schema).values())

    own.sql(f"""
        ALTER SHARE {share} ADD TABLE Lake.{schema.upper()}.Added;
        CREATE FUNCTION lake.{schema}.two(id BIGINT) RETURN id = 2;
        ALTER TABLE lake.{schema}.filtered SET ROW FILTER lake.{schema}.two ON (id);
        CREATE VIEW lake.{schema}.tens AS SELECT id * 10 AS id FROM lake.{schema}.read;
        ALTER SHARE {share} ADD TABLE lake.{schema}.filtered; ALTER SHARE {share} ADD VIEW lake.{schema}.tens
    """)
    partner = own.partner(share)
    read = [ids(SharedTable(partner, share, schema, name)) for name in ("added", "filtered", "tens")]
    assert read == [[1, 2], [2], [10, 20]]


def test_the_share_command_takes_a_name(own, glue, lake, schema, tmp_path):
    glue.create(schema, orders=by_spark(numbered(lake, 7)))
    recipient, profile = unique("acme"), tmp_path / "acme.share"
    own.output("share", f"lake.{schema}.orders", "--with", recipient, "-o", profile)
    assert list(delta_sharing.load_as_pandas(f"{profile}#{recipient}.{schema}.orders")["id"]) == [7]
    assert "catalog.schema.table" in own.cli("share", "sales.orders", "--with", recipient).stderr


def test_a_resolved_location_passes_the_checks_of_a_typed_one(own, glue, lake, schema, share):
    guarded = numbered(lake, 1)
    own.sql(f"CREATE TABLE other.{schema}.guarded LOCATION '{guarded}'")
    cases = {
        "same": (guarded, "already registered"),
        "inside": (log_of(lake, location=f"{guarded}/inner"), "may not nest"),
        "work": (f"s3://{RESOURCES['WorkBucket']}/copies", "work bucket"),
        "dots": (f"{guarded}/../orders", ".. part"),
    }
    glue.create(schema, **{name: by_spark(location) for name, (location, _) in cases.items()})
    for name, (_, cause) in (cases | {"absent": (None, "does not exist")}).items():
        assert cause in own.sql_error(f"ALTER SHARE {share} ADD TABLE lake.{schema}.{name}")
    assert "no Delta table that can be shared" in own.sql_error(f"ALTER SHARE {share} ADD SCHEMA lake.{schema}")
    assert "does not exist" in own.sql_error(f"ALTER SHARE {share} ADD SCHEMA lake.absent")


def test_a_share_does_not_follow_a_changed_location_and_doctor_reports_it(own, glue, lake, schema, share, tmp_path):
    def verdict():
        return doctor(own, share)[f"location of lake.{schema}.orders"]

    first, second = numbered(lake, 1), numbered(lake, 2)
    glue.create(schema, orders=by_spark(first))
    own.sql(f"ALTER SHARE {share} ADD TABLE lake.{schema}.orders")
    table = SharedTable(own.partner(share), share, schema, "orders")
    assert verdict()["status"] == "ok"

    glue.change(schema, "orders", by_spark(second))
    own.sql(f"ALTER SHARE {share} ADD TABLE lake.{schema}.orders; ALTER SHARE {share} ADD SCHEMA lake.{schema}")
    assert ids(table) == [1]
    moved = verdict()
    assert moved["status"] == "failed" and first in moved["detail"] and second in moved["detail"]
    assert second in listing(own, schema)["orders"]["problem"]

    other = unique("share")
    own.sql(f"CREATE SHARE {other}")
    for statement in (
        f"ALTER SHARE {other} ADD TABLE lake.{schema}.orders",
        f"ALTER SHARE {other} ADD SCHEMA lake.{schema}",
        f"CREATE VIEW lake.{schema}.v AS SELECT * FROM lake.{schema}.orders",
    ):
        assert f"for {second} in its metastore" in own.sql_error(statement)

    # This is the remedy that the doctor names.
    edited = tmp_path / "edited.yaml"
    edited.write_text(own.output("export").replace(first, second))
    own.output("apply", edited, "--prune")
    assert (ids(table), verdict()["status"]) == ([2], "ok")
    glue.client.delete_table(DatabaseName=schema, Name="orders")
    assert (ids(table), verdict()["status"]) == ([2], "warning")


def test_a_location_gets_no_name_that_the_metastore_has_for_another(own, glue, lake, schema, tmp_path):
    location = log_of(lake, location=f"s3://lake/{schema}/orders")
    glue.create(schema, orders=by_spark(numbered(lake, 1)))
    done = own.cli("share", location, "--with", unique("acme"), "-o", tmp_path / "acme.share")
    assert "in its metastore" in done.stderr and not listing(own, schema)["orders"]["registered"]
    assert f"Did you mean lake.{schema}.orders?" in own.sql_error(f"DESCRIBE TABLE lake.{schema}.order")


def test_a_table_that_had_a_filter_never_comes_back_without_it_by_itself(catalog, glue, lake, schema):
    catalog.settings |= glue.environment
    location = lake.create({"id": [1, 2]})
    glue.create(
        schema, orders=by_spark(location), second_name=with_manifests(location), open=by_spark(numbered(lake, 1))
    )
    catalog.sql(f"""
        CREATE CATALOG lake USING GLUE; CREATE SHARE s; CREATE FUNCTION lake.rules.two(id BIGINT) RETURN id = 2;
        ALTER TABLE lake.{schema}.orders SET ROW FILTER lake.rules.two ON (id)
    """)

    def sharing(name):
        return {"tables": [], "shares": [{"name": "s", "tables": [{"table": f"lake.{schema}.{name}"}]}]}

    assert f"registered as lake.{schema}.orders" in catalog.apply_error(sharing("second_name"), "--prune")
    catalog.apply(sharing("orders"), "--prune")
    catalog.apply({"tables": []}, "--prune")
    assert catalog.export()["tables"][0]["rowFilter"]["function"] == "lake.rules.two"

    catalog.sql(f"DROP TABLE lake.{schema}.orders")
    for name in ("orders", "second_name"):
        assert "had a row filter" in catalog.sql_error(f"ALTER SHARE s ADD TABLE lake.{schema}.{name}")
        assert "had a row filter" in catalog.apply_error(sharing(name))
    assert len(catalog.sql(f"ALTER SHARE s ADD SCHEMA lake.{schema}")) == 1
    catalog.sql(
        f"CREATE TABLE lake.{schema}.orders LOCATION '{location}'; ALTER SHARE s ADD TABLE lake.{schema}.orders"
    )


def test_a_file_links_a_catalog_and_uses_its_names(catalog, glue, lake, schema):
    catalog.settings |= glue.environment
    first, typed = numbered(lake, 1), numbered(lake, 2)
    glue.create(schema, orders=by_spark(first))
    catalog.sql(f"CREATE TABLE other.sales.typed LOCATION '{typed}'")
    links = [{"name": "lake", "metastore": "glue"}, {"name": "onprem", "metastore": f"thrift://{HOST}:9"}]
    document = {"catalogs": links, "shares": [{"name": "s", "tables": [{"table": f"lake.{schema}.orders"}]}]}
    stored = catalog.stored()
    assert any(first in line for line in catalog.apply(document, "--dry-run")) and catalog.stored() == stored

    catalog.apply(document, "--prune")
    exported = catalog.export()
    assert (exported["catalogs"], [table["location"] for table in exported["tables"]]) == (links, [first, typed])
    glue.change(schema, "orders", by_spark(numbered(lake, 3)))
    catalog.apply(document | {"tables": []}, "--prune")
    assert catalog.column("SHOW TABLES", "location") == [first]

    relinked = {"catalogs": [{"name": "onprem", "metastore": "glue"}]}
    assert "needs --prune" in catalog.apply_error(relinked)
    catalog.apply(relinked, "--prune")
    assert [(row["catalog"], row["metastore"]) for row in catalog.sql("SHOW CATALOGS")] == [("onprem", "glue")]
    assert "line 2" in catalog.apply_error(yaml.safe_dump({"catalogs": [{"metastore": "hive", "name": "c"}]}))


def test_dropping_a_catalog_keeps_its_tables(catalog, glue, lake, schema):
    catalog.settings |= glue.environment
    glue.create(schema, used=by_spark(numbered(lake, 1)), unused=by_spark(numbered(lake, 2)))
    catalog.sql(f"CREATE CATALOG lake USING GLUE; CREATE SHARE s; ALTER SHARE s ADD TABLE lake.{schema}.used")
    assert "already exists" in catalog.sql_error("CREATE CATALOG LAKE USING GLUE")
    assert catalog.sql("CREATE CATALOG IF NOT EXISTS lake USING GLUE; DESCRIBE CATALOG lake")[0]["metastore"] == "glue"
    catalog.sql("DROP CATALOG lake; DROP CATALOG IF EXISTS lake")
    assert (list(listing(catalog, schema)), len(catalog.sql("SHOW ALL IN SHARE s"))) == (["used"], 1)


def test_a_glue_that_refuses_the_operator_shares_nothing_and_stops_no_partner(own, glue, lake, schema, share):
    glue.create(schema, orders=by_spark(numbered(lake, 1)))
    own.sql(f"ALTER SHARE {share} ADD TABLE lake.{schema}.orders")
    proxy = FaultProxy(glue.port)
    refusal = json.dumps({"__type": "AccessDeniedException", "Message": "not glue:GetTables"}).encode()
    proxy.intercept = lambda call: Reply(400, {"content-type": "application/x-amz-json-1.1"}, refusal)
    environment = {"AWS_ENDPOINT_URL_GLUE": f"http://{HOST}:{proxy.port}"}
    try:
        done = own.cli("sql", f"ALTER SHARE {share} ADD SCHEMA lake.{schema}", env=environment)
        checks = doctor(own, share, env=environment)
    finally:
        proxy.stop()
    assert (done.returncode, "cannot read Glue: AccessDeniedException" in done.stderr) == (1, True), done.stderr
    assert (checks["catalog lake"]["status"], checks[f"table {share}.{schema}.orders"]["status"]) == ("warning", "ok")


def test_a_hive_metastore_that_is_absent_or_asks_for_kerberos_is_refused(server):
    def refusal(port):
        return server.sql_error(f"CREATE CATALOG {unique('onprem')} USING HIVE 'thrift://{HOST}:{port}'")

    def answer_as_sasl():
        with listener.accept()[0] as connection:
            connection.recv(1024)
            # A SASL server answers with the status ERROR, and a message after its length.
            connection.sendall(b"\x04\x00\x00\x00\x13Invalid status -128")

    assert "cannot connect" in refusal(*free_ports(1))
    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=answer_as_sasl, daemon=True).start()
        assert "Kerberos" in refusal(listener.getsockname()[1])
