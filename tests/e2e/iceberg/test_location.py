"""`headgate iceberg location` gives a fixed pointer to a table's metadata, for engines that read by IAM."""

import json

import pytest
from pyiceberg.table import StaticTable

from support.clients.iceberg import offline_duckdb
from support.clients.iceberg_rest import WHOLE, announce_commit, assert_denied, load, serve_alone, storage, sweep
from support.stack.internals import records
from support.stack.policies import adding_again, declare_function, full_name, set_filter
from support.tables.actions import protocol_and_metadata
from support.tables.lake import commit_path

ROLE = "arn:aws:iam::111122223333:role/reader"


class ExportedTable:
    """An exported table is a shared table on which a test runs `headgate iceberg location`."""

    def __init__(self, catalog, lake):
        self.catalog = catalog
        self.lake = lake
        self.functions = serve_alone(catalog)
        self.location = lake.create({"id": [1, 2], "region": ["eu", "us"]})
        self.table = catalog.share(self.location, WHOLE)

    def command(self, *options, table=None):
        table = table or self.table
        return self.catalog.cli("iceberg", "location", table.partner.name, full_name(table), *options)

    def export(self, table=None):
        done = self.command("--json", "--principal", ROLE, table=table)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def commit(self, number, version):
        self.lake.append(self.location, {"id": [number], "region": ["eu"]})
        announce_commit(self.functions, self.location, version)

    def as_role(self, export):
        """The settings of a session that has the printed statements and nothing else."""
        statements = [statement for one in export["bucket_policies"].values() for statement in one]
        assert [statement["Principal"] for statement in statements] == [{"AWS": ROLE}] * len(statements)
        statements = [{key: value for key, value in one.items() if key != "Principal"} for one in statements]
        policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
        sts = self.catalog.ports.client("sts")
        keys = sts.assume_role(RoleArn=ROLE, RoleSessionName="engine", Policy=policy)["Credentials"]
        return {
            "s3.access-key-id": keys["AccessKeyId"],
            "s3.secret-access-key": keys["SecretAccessKey"],
            "s3.session-token": keys["SessionToken"],
            "s3.endpoint": sts.meta.endpoint_url,
            "s3.region": sts.meta.region_name,
        }

    def ids(self, export, path="pointer"):
        return sorted(StaticTable.from_metadata(export[path], self.as_role(export)).scan().to_arrow()["id"].to_pylist())


@pytest.fixture
def exporting(catalog, lake):
    return ExportedTable(catalog, lake)


def statement_ids(export):
    return [statement["Sid"] for one in export["bucket_policies"].values() for statement in one]


def test_the_printed_policy_reads_the_table_and_not_its_log(lake, exporting):
    export = exporting.export()
    assert export["metadata_location"] == load(exporting.table)["metadata-location"]
    assert exporting.ids(export) == exporting.ids(export, "metadata_location") == [1, 2]
    settings = exporting.as_role(export)
    assert_denied(storage(settings).read, min(lake.paths(f"{exporting.location}/_delta_log/")))

    secret = "KEY_ID '{s3.access-key-id}', SECRET '{s3.secret-access-key}', SESSION_TOKEN '{s3.session-token}'"
    for name, value in settings.items():
        secret = secret.replace(f"{{{name}}}", value)
    endpoint = settings["s3.endpoint"].removeprefix("http://")
    with offline_duckdb() as connection:
        connection.execute(f"CREATE SECRET (TYPE s3, {secret}, ENDPOINT '{endpoint}', URL_STYLE path, USE_SSL false)")
        assert connection.execute("SELECT sum(id) FROM iceberg_scan(?)", [export["pointer"]]).fetchall() == [(3,)]


def test_the_command_says_what_such_reads_go_past_and_is_recorded(catalog, exporting):
    export = exporting.export()
    done = exporting.command()
    for text in (export["pointer"], export["metadata_location"], ROLE, "WarmOnCommit", *statement_ids(export)):
        assert text in done.stdout
    assert all(word in done.stderr for word in ("IAM", "token", "audit"))
    made = [record for record in records(catalog, "AuditTable") if record["action"] == "createIcebergExport"]
    assert {(record["recipient"], record["table"]) for record in made} == {
        (exporting.table.partner.name, exporting.table.name)
    }


def test_the_pointer_follows_the_commit_event_and_the_sweep(lake, exporting):
    export = exporting.export()
    exporting.commit(3, version=1)
    assert (exporting.ids(export), exporting.ids(export, "metadata_location")) == ([1, 2, 3], [1, 2])

    lake.append(exporting.location, {"id": [4], "region": ["eu"]})
    sweep(exporting.functions, times=3)
    assert exporting.ids(export) == [1, 2, 3, 4]
    assert exporting.export()["pointer"] == export["pointer"]


def test_the_export_of_a_restricted_table_opens_its_copies_alone(catalog, lake, exporting):
    catalog.sql(adding_again(exporting.table, "(id)"))
    export = exporting.export()
    exporting.commit(3, version=1)
    assert exporting.ids(export) == [1, 2, 3]
    for path in lake.paths(exporting.location):
        assert_denied(storage(exporting.as_role(export)).read, path)


def test_a_mistake_in_the_policy_stops_the_pointer(catalog, lake, exporting):
    set_filter(catalog, exporting.table, '(r STRING) RETURN r <> "area"', "region")
    pointer = exporting.export()["pointer"]
    assert lake.paths(pointer)
    lake.append(exporting.location, {"id": [3], "region": ["eu"], "area": ["eu"]}, schema_mode="merge")
    sweep(exporting.functions)
    assert not lake.paths(pointer)
    assert "in double quotes" in exporting.command().stderr


def test_a_revoke_or_a_change_of_policy_stops_the_pointer_and_prints_what_to_remove(catalog, lake, exporting):
    table = exporting.table
    rule = declare_function(catalog, "(r STRING) RETURN r = current_recipient('region')")
    set_region = f"ALTER RECIPIENT {table.partner.name} SET PROPERTIES ('region' = '{{}}')"
    assert exporting.export() and catalog.run("sql", set_region.format("eu")).stderr.count("Iceberg") == 0

    revoke = f"REVOKE SELECT ON SHARE {table.share} FROM RECIPIENT {table.partner.name}"
    for change, restore in [
        (f"ALTER TABLE {table.registered_name} SET ROW FILTER {rule} ON (region)", None),
        (set_region.format("us"), None),
        (adding_again(table, "WITHOUT HISTORY"), None),
        (adding_again(table, "WITHOUT ICEBERG"), adding_again(table, "WITH ICEBERG")),
        (revoke, revoke.replace("REVOKE", "GRANT").replace("FROM", "TO")),
        (f"DROP RECIPIENT {table.partner.name}", None),
    ]:
        export = exporting.export()
        told = catalog.run("sql", change).stderr
        assert "Remove these statements" in told and all(name in told for name in statement_ids(export)), change
        if restore:
            catalog.sql(restore)
        announce_commit(exporting.functions, exporting.location, 0)
        assert lake.paths(export["pointer"]) == [], change
    assert [record["action"] for record in records(catalog, "AuditTable")].count("deleteIcebergExport") == 6


@pytest.mark.parametrize("fault", ["the filter's column is dropped", "a commit is damaged"])
def test_a_table_that_comes_to_be_refused_loses_its_pointer(catalog, lake, exporting, fault):
    set_filter(catalog, exporting.table, "(r STRING) RETURN r = 'eu'", "region")
    export = exporting.export()
    assert exporting.ids(export) == [1]
    if "dropped" in fault:
        lake.commit(exporting.location, 1, *protocol_and_metadata({"id": "long"}))
    else:
        lake.put(commit_path(exporting.location, 1), b"{")
    sweep(exporting.functions, older_than=86_400)
    assert export["pointer"] not in lake.paths(export["pointer"].rpartition("/")[0])


def test_one_recipients_revoke_leaves_the_pointer_of_another(catalog, lake, exporting):
    other = exporting.table.seen_by(catalog.partner(exporting.table.share))
    kept, ended = exporting.export(), exporting.export(other)
    catalog.sql(f"REVOKE SELECT ON SHARE {other.share} FROM RECIPIENT {other.partner.name}")
    exporting.commit(3, version=1)
    assert (exporting.ids(kept), lake.paths(ended["pointer"])) == ([1, 2, 3], [])


def test_what_the_recipient_cannot_load_is_not_exported(catalog, exporting):
    outsider = exporting.table.seen_by(catalog.partner())
    catalog.sql(adding_again(exporting.table, "WITHOUT ICEBERG"))
    for table, reason in [(outsider, "not granted"), (exporting.table, "WITH ICEBERG")]:
        done = exporting.command(table=table)
        assert (done.returncode, done.stdout) == (1, "") and reason in done.stderr
    assert "createIcebergExport" not in {record["action"] for record in records(catalog, "AuditTable")}
