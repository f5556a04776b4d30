"""Delta Spark creates and changes a table in a real Hive metastore, and the official client reads it by its name."""

import json
from pathlib import Path

import pytest

from local.processes import Processes, free_ports, is_listening
from local.settings import HOST
from spark.cluster import JAVA_OPTIONS, PYSPARK, Cluster
from support.clients.partner import SharedTable
from support.stack.server import unique

HIVE = Path(__file__).with_name("hive")


@pytest.fixture(scope="module")
def metastore(tmp_path_factory):
    """The URI of the metastore that PySpark's jars hold, on Derby."""
    folder = tmp_path_factory.mktemp("hive")
    [port] = free_ports(1)
    command = ["java", *JAVA_OPTIONS.split(), f"-Dderby.system.home={folder}", "-cp", f"{PYSPARK}/jars/*"]
    processes = Processes(folder)
    try:
        started = processes.start("hive", [*command, str(HIVE / "Metastore.java"), str(port), f"file:{folder}"], {})
        started.wait_until(lambda: is_listening(port))
        yield f"thrift://{HOST}:{port}"
    finally:
        processes.stop()


def test_a_table_is_read_by_its_name_at_every_version(server, lake, metastore, tmp_path):
    folder = lake.new_location()
    settings = {
        "spark.hadoop.hive.metastore.uris": metastore,
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    }
    cluster = Cluster(server, lake, tmp_path)
    try:
        printed = cluster.run_as_provider(HIVE / "write_tables.py", settings, folder.replace("s3://", "s3a://"))
    finally:
        cluster.relay.stop()
    [expected] = [json.loads(line.removeprefix("rows:")) for line in printed.splitlines() if line.startswith("rows:")]

    catalog, share = unique("onprem"), unique("share")
    server.sql(f"CREATE CATALOG {catalog} USING HIVE '{metastore}'; CREATE SHARE {share}")
    assert server.sql(f"SHOW SCHEMAS IN {catalog}") == [
        {"schema": f"{catalog}.{name}"} for name in ("default", "sales")
    ]
    orders, plain, report, *views = server.sql(f"SHOW TABLES IN {catalog}.sales")
    assert (orders["location"], orders["problem"]) == (f"{folder}/é orders+a=b", None)
    assert '"parquet"' in plain["problem"] and "view" in report["problem"] and len(views) == 98
    for absent in ("sales.absent", "absent.orders"):
        assert "does not exist" in server.sql_error(f"ALTER SHARE {share} ADD TABLE {catalog}.{absent}")

    server.sql(f"ALTER SHARE {share} ADD TABLE {catalog}.Sales.Orders WITH HISTORY")
    table = SharedTable(server.partner(share), share, "sales", "orders")
    assert [sorted(table.load(version=version).values.tolist()) for version in range(4)] == expected
    assert len({json.dumps(rows) for rows in expected}) == 4
