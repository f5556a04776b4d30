"""These tests cover `headgate sql` and `headgate profile`, and how the command finds its deployment."""

import json
import stat
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs

import pytest

from local import template
from local.settings import HOST, RESOURCES, SIGNING_KEY
from support.clients.answers import file_names
from support.clients.partner import Partner, SharedTable, error
from support.faults.proxy import FaultProxy, Reply, failure
from support.stack.server import unique
from support.tables.handwritten import log_of


def results(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_every_statement_in_one_script(server, lake):
    share, recipient, name = unique("share"), unique("partner"), unique("orders")
    location = log_of(lake, "a", "b")
    script = f"""
        CREATE TABLE lake.sales.{name} USING DELTA LOCATION '{location}';  -- registers it; checks that it opens
        create share {share} comment 'Daily; it''s "sales"';
        ALTER SHARE {share} ADD TABLE lake.sales.{name};
        ALTER SHARE {share} ADD TABLE lake.sales.{name} AS public.alias;
        CREATE RECIPIENT {recipient} COMMENT 'Analytics team';
        GRANT SELECT ON SHARE {share} TO RECIPIENT {recipient};
    """
    [table], [created], [default], [alias], [partner], [grant] = results(server.cli("sql", "--json", script))
    assert (table["location"], table["version"], table["files"]) == (location, 0, 2)
    assert (created["share"], partner["recipient"], grant["result"]) == (share, recipient, "granted")
    assert (default["name"], alias["name"]) == (f"sales.{name}", "public.alias")

    partner = server.activate(recipient)
    assert partner.get(f"/shares/{share}").json()["share"]["comment"] == 'Daily; it\'s "sales"'
    for shared in (SharedTable(partner, share, "sales", name), SharedTable(partner, share, "public", "alias")):
        assert file_names(shared.query()) == ["a", "b"]

    undo = f"REVOKE SELECT ON SHARE {share} FROM RECIPIENT {recipient};"
    undo += f"DROP TABLE lake.sales.{name}; DROP SHARE {share}; DROP RECIPIENT {recipient}"
    assert [row["result"] for [row] in results(server.cli("sql", "--json", undo))] == ["revoked"] + ["dropped"] * 3
    error(partner.get("/shares"), 401)


def test_dropping_never_touches_the_data(server, lake):
    location = lake.create({"id": [1]})
    before = {path: lake.read(path) for path in lake.paths(location)}
    table = server.share(location)
    assert len(table.load()) == 1
    server.sql(f"DROP TABLE {table.registered_name}; DROP SHARE {table.share}; DROP RECIPIENT {table.partner.name}")
    assert {path: lake.read(path) for path in lake.paths(location)} == before


@pytest.mark.parametrize("source", ["argument", "file", "standard input"])
def test_a_script_that_starts_with_a_comment_runs_from_any_source(server, tmp_path, source):
    share = unique("share")
    script = f"-- Set-up\nCREATE SHARE {share};\n"
    file = tmp_path / "setup.sql"
    file.write_text(script)
    arguments = {"argument": [script], "file": ["-f", file], "standard input": []}[source]
    done = server.cli("sql", *arguments, input="" if arguments else script)
    assert done.returncode == 0, done.stderr
    assert share in done.stdout
    assert "already exists" in server.sql_error(f"CREATE SHARE {share.upper()}")


def test_a_syntax_error_is_located_and_nothing_runs(server):
    share = unique("share")
    message = server.sql_error(f"CREATE SHARE {share};\nGRANT SELECT ON SHAER {share} TO RECIPIENT acme")
    assert "line 2, column 17" in message and "SHAER" in message
    assert "does not exist" in server.sql_error(f"DROP SHARE {share}")


def test_a_failing_statement_stops_the_script_with_status_1(server):
    first, last = unique("share"), unique("share")
    done = server.cli("sql", "--json", f"CREATE SHARE {first}; DROP SHARE {last}; CREATE SHARE {last}")
    assert done.returncode == 1
    assert [json.loads(line)[0]["share"] for line in done.stdout.splitlines()] == [first]
    assert f"share {last} does not exist" in done.stderr
    server.sql(f"DROP SHARE {first}; CREATE SHARE {last}")


def test_mistakes_are_refused_with_their_cause(server, lake, tmp_path):
    table, other = server.share(log_of(lake)), server.share(log_of(lake))
    share = table.share
    recipient = table.partner.name
    for script, cause in [
        ("", "no statement"),
        ("CREATE SHARE `a.b`", "cannot address"),
        (f"CREATE TABLE {table.registered_name} USING DELTA LOCATION '{log_of(lake)}'", "already exists"),
        (f"CREATE RECIPIENT {recipient}", "already exists"),
        (f"ALTER SHARE {share} ADD TABLE lake.sales.absent", "table lake.sales.absent does not exist"),
        (f"ALTER SHARE {share} ADD TABLE {other.registered_name} AS sales.{table.name}", "already has"),
        (f"GRANT SELECT ON SHARE absent TO RECIPIENT {recipient}", "share absent does not exist"),
        (f"REVOKE SELECT ON SHARE {share} FROM RECIPIENT absent", "recipient absent does not exist"),
    ]:
        assert cause in server.sql_error(script), script
    done = server.cli("sql", "-f", tmp_path / "absent.sql")
    assert (done.returncode, "absent.sql" in done.stderr) == (1, True)


def test_a_profile_is_written_once_for_its_owner_alone(server, tmp_path):
    name = unique("partner")
    path = tmp_path / "acme.share"
    server.sql(f"CREATE RECIPIENT {name}")
    assert server.cli("profile", name, "-o", tmp_path / "absent" / "acme.share").returncode == 1
    path.write_text("an older profile")
    path.chmod(0o644)

    done = server.cli("profile", name, "-o", path, umask=0)
    assert done.returncode == 0, done.stderr
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    profile = json.loads(path.read_text())
    assert (profile["shareCredentialsVersion"], profile["endpoint"]) == (1, server.endpoint)
    assert datetime.fromisoformat(profile["expirationTime"]) > datetime.now(UTC) + timedelta(days=1)
    assert profile["bearerToken"] not in done.stdout + done.stderr

    again = server.cli("profile", name, "-o", path)
    assert (again.returncode, "ROTATE TOKEN" in again.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == [path]
    assert Partner(name, json.loads(path.read_text()), tmp_path).client.list_shares() == []


@pytest.fixture
def cloudformation(server):
    """Runs the command with no local settings, against a stand-in whose stacks have the template's outputs."""
    known = RESOURCES | {"Endpoint": "https://sharing.invalid/delta-sharing", "ReadableBuckets": "first,second"}
    known |= {"SigningKey": "the-key", "Dashboard": "dashboard", "LogGroup": "logs", "DeadLetterQueue": "queue"}
    known |= {"WorkersPerJob": "4", "UnaskedCopyGiB": "0"}
    # With the default parameters, a stack has no output that depends on a condition.
    outputs = {name: known[name] for name, output in template.load()["Outputs"].items() if "Condition" not in output}
    stacks = {"headgate": outputs, "production": outputs | {"UnaskedCopyGiB": "1"}, "unrelated": {}}

    def describe_stacks(call):
        asked = parse_qs(call.body.decode())
        [name] = asked["StackName"]
        if asked["Action"] != ["DescribeStacks"] or name not in stacks:
            problem = f"<Code>ValidationError</Code><Message>Stack with id {name} does not exist</Message>"
            return Reply(400, {}, f"<ErrorResponse><Error>{problem}</Error></ErrorResponse>".encode())
        body = "".join(
            f"<member><OutputKey>{key}</OutputKey><OutputValue>{value}</OutputValue></member>"
            for key, value in stacks[name].items()
        )
        for tag in ("Outputs", "member", "Stacks", "DescribeStacksResult", "DescribeStacksResponse"):
            body = f"<{tag}>{body}</{tag}>"
        return Reply(200, {}, body.encode())

    def get_secret_value(call):
        if (call.operation, json.loads(call.body)) != ("GetSecretValue", {"SecretId": "the-key"}):
            return failure(call, 400, "ResourceNotFoundException")
        return Reply(200, {}, json.dumps({"SecretString": SIGNING_KEY}).encode())

    mock = FaultProxy(None)
    mock.intercept = describe_stacks
    local = [name for name in server.ports.operator_environment() if name.endswith(("_TABLE", "_BUCKET", "_ENDPOINT"))]
    env = dict.fromkeys(local, "") | {"AWS_ENDPOINT_URL_CLOUDFORMATION": f"http://{HOST}:{mock.port}"}
    secrets = FaultProxy(None)
    secrets.intercept = get_secret_value
    env |= {"AWS_ENDPOINT_URL_SECRETS_MANAGER": f"http://{HOST}:{secrets.port}", "HEADGATE_SIGNING_KEY": ""}
    yield lambda *arguments, **more: server.cli(*arguments, env=env | more), mock.calls
    mock.stop()
    secrets.stop()


def test_a_deployment_is_found_by_its_stack_name(cloudformation):
    cli, calls = cloudformation
    name = unique("partner")
    assert cli("sql", f"CREATE RECIPIENT {name}").returncode == 0
    # The flag wins over a shell that still points at the local stack.
    done = cli("profile", name, "--stack", "production", HEADGATE_CATALOG_TABLE="other", HEADGATE_ENDPOINT="other")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["endpoint"] == "https://sharing.invalid/delta-sharing"
    assert [parse_qs(call.body.decode())["StackName"] for call in calls] == [["headgate"], ["production"]]


def test_the_limit_on_copies_is_the_stacks_unless_it_is_set_in_bytes(server, lake, cloudformation):
    cli, _ = cloudformation
    table = server.share(lake.create({"id": [1]}), "WITH ICEBERG")

    def reads(stack, **variables):
        done = cli("check", table.registered_name, "--share", table.share, "--json", "--stack", stack, **variables)
        return json.loads(done.stdout)[-1]["reads"]

    assert reads("headgate", HEADGATE_COPY_LIMIT_GIB="1") == "with compatible copies"
    assert reads("production") == "from copies"
    assert reads("production", HEADGATE_COPY_LIMIT_BYTES="1") == "with compatible copies"


def test_a_wrong_stack_or_a_bucket_that_it_cannot_read_is_refused(lake, cloudformation):
    cli, _ = cloudformation
    script = f"CREATE TABLE lake.sales.{unique('table')} USING DELTA LOCATION '{log_of(lake)}'"
    for stack, cause in [("absent", "absent does not exist"), ("unrelated", "no output"), ("headgate", "DataBuckets")]:
        done = cli("--stack", stack, "sql", script)
        assert done.returncode == 1
        assert cause in done.stderr
