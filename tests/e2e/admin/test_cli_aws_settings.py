"""Outside the checkout, the command finds a stack by its outputs, with the profile and region that it is given."""

import hashlib
import json
import re
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from local.settings import ACCESS_KEY, RESOURCES, SECRET_KEY, binaries
from support.faults.proxy import Reply
from support.stack.internals import records
from support.stack.operations import stand_in, xml_reply
from support.stack.parameters import stack_with
from support.stack.server import unique

CONFIG = """\
[default]
region = us-west-2
aws_access_key_id = DEFAULTKEY
aws_secret_access_key = dummy

[profile keys]
region = eu-north-1
aws_access_key_id = PROFILEKEY
aws_secret_access_key = dummy

[profile role]
region = eu-west-3
source_profile = keys
role_arn = arn:aws:iam::111122223333:role/operator

[profile process]
region = ca-central-1
credential_process = /bin/cat {folder}/process.json

[profile sso]
region = ap-south-1
sso_session = company
sso_account_id = 111122223333
sso_role_name = Operator

[sso-session company]
sso_start_url = https://company.invalid/start
sso_region = eu-west-1

[profile console]
region = eu-south-1
login_session = arn:aws:iam::111122223333:user/ada

[profile legacy]
region = ap-northeast-1
sso_start_url = https://company.invalid/start
sso_region = eu-west-1
sso_account_id = 111122223333
sso_role_name = Operator
"""
# What `aws sso login` names each profile's cached token by.
LOGINS = {"sso": "company", "legacy": "https://company.invalid/start"}
PAST, FUTURE = "2001-01-01T00:00:00Z", "2100-01-01T00:00:00Z"
RENEWABLE = {"clientId": "dummy", "clientSecret": "dummy", "registrationExpiresAt": FUTURE}
ASSUMED = """<AssumeRoleResponse><AssumeRoleResult><Credentials>
<AccessKeyId>ROLEKEY</AccessKeyId><SecretAccessKey>dummy</SecretAccessKey><SessionToken>dummy</SessionToken>
<Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"""
CALLER = "arn:aws:sts::111122223333:assumed-role/operator/ada"
IDENTITY = f"""<GetCallerIdentityResponse><GetCallerIdentityResult><Arn>{CALLER}</Arn>
</GetCallerIdentityResult></GetCallerIdentityResponse>"""
ENVIRONMENT_KEYS = {"AWS_ACCESS_KEY_ID": "ENVIRONMENTKEY", "AWS_SECRET_ACCESS_KEY": "dummy"}


def cloudformation_and_sts(call):
    """One stack, `headgate`, with the template's outputs under the local stack's names."""
    form = {name: value for name, [value] in parse_qs(call.body.decode()).items()}
    if form.get("Action") == "AssumeRole":
        return xml_reply(200, ASSUMED)
    if form.get("StackName") == "headgate":
        members = "".join(
            f"<member><OutputKey>{name}</OutputKey><OutputValue>{RESOURCES.get(value, value)}</OutputValue></member>"
            for name, value in stack_with().outputs.items()
        )
        stacks = f"<Stacks><member><Outputs>{members}</Outputs></member></Stacks>"
        result = f"<DescribeStacksResult>{stacks}</DescribeStacksResult>"
        return xml_reply(200, f"<DescribeStacksResponse>{result}</DescribeStacksResponse>")


def identity_center(call):
    """The SSO portal, which gives one role's keys for the token `live`, and OIDC, which renews that token."""
    url = urlsplit(call.path)
    if url.path == "/token":
        if json.loads(call.body)["refreshToken"] == "renewable":
            return json_reply(200, {"accessToken": "live", "expiresIn": 3600})
        return json_reply(400, {"error": "invalid_grant"}, "InvalidGrantException")
    asked = (url.path, parse_qs(url.query), call.headers.get("x-amz-sso_bearer_token"))
    if asked == ("/federation/credentials", {"account_id": ["111122223333"], "role_name": ["Operator"]}, "live"):
        keys = {"accessKeyId": ACCESS_KEY, "secretAccessKey": SECRET_KEY, "sessionToken": "from-the-portal"}
        return json_reply(200, {"roleCredentials": keys | {"expiration": 4_102_444_800_000}})
    return json_reply(401, {"message": "No such session"}, "UnauthorizedException")


def sign_in(call):
    """AWS Sign-In, which renews the keys of `aws login` for the refresh token `renewable`."""
    if json.loads(call.body)["refreshToken"] != "renewable" or "dpop" not in call.headers:
        return json_reply(401, {"error": "TOKEN_EXPIRED", "message": "The session ended"}, "AccessDeniedException")
    keys = {"accessKeyId": ACCESS_KEY, "secretAccessKey": SECRET_KEY, "sessionToken": "renewed"}
    return json_reply(200, {"accessToken": keys, "tokenType": "aws_sigv4", "expiresIn": 900, "refreshToken": "next"})


def log_in_by_console(home, expires_at, refresh_token):
    """Leaves what `aws login` does."""
    cache = home / ".aws" / "login" / "cache"
    cache.mkdir(parents=True)
    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    keys = {"accessKeyId": ACCESS_KEY, "secretAccessKey": SECRET_KEY, "sessionToken": "cached"}
    login = {
        "accessToken": keys | {"accountId": "111122223333", "expiresAt": expires_at},
        "refreshToken": refresh_token,
        "clientId": "dummy",
        "dpopKey": key.decode(),
    }
    name = hashlib.sha256(b"arn:aws:iam::111122223333:user/ada").hexdigest()
    (cache / f"{name}.json").write_text(json.dumps(login))


def json_reply(status, body, error=None):
    headers = {"content-type": "application/json"} | ({"x-amzn-errortype": error} if error else {})
    return Reply(status, headers, json.dumps(body).encode())


def log_in(home, profile, **login):
    cache = home / ".aws" / "sso" / "cache"
    cache.mkdir(parents=True)
    name = hashlib.sha1(LOGINS[profile].encode()).hexdigest()
    (cache / f"{name}.json").write_text(json.dumps({"accessToken": "live", "expiresAt": FUTURE} | login))


def stack_reader(aws):
    """The key and the region that the call for the stack's outputs was signed with, and its session token."""
    [described] = [call for call in aws.calls if b"DescribeStacks" in call.body]
    signer = re.search(r"Credential=([\w-]+)/\d+/([\w-]+)/", described.headers["authorization"]).groups()
    return signer, described.headers.get("x-amz-security-token")


@pytest.fixture(scope="module")
def aws():
    with stand_in(cloudformation_and_sts) as service:
        yield service


@pytest.fixture(scope="module")
def portal():
    with stand_in(identity_center) as service:
        yield service


@pytest.fixture(scope="module")
def share(server):
    name = unique("share")
    server.sql(f"CREATE SHARE {name}")
    return name


@pytest.fixture
def run(server, aws, portal, tmp_path):
    """Runs the command from a home of its own, with no variable but those that keep it on loopback."""
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws" / "config").write_text(CONFIG.format(folder=tmp_path))
    process = {"Version": 1, "AccessKeyId": "PROCESSKEY", "SecretAccessKey": "dummy"}
    (tmp_path / "process.json").write_text(json.dumps(process))
    base = {
        "HOME": str(tmp_path),
        "PATH": "/usr/bin:/bin",
        "AWS_ENDPOINT_URL": aws.url,
        "AWS_ENDPOINT_URL_STS": aws.url,
        "AWS_ENDPOINT_URL_SSO": portal.url,
        "AWS_ENDPOINT_URL_SSO_OIDC": portal.url,
        "AWS_ENDPOINT_URL_DYNAMODB": server.ports.aws_environment()["AWS_ENDPOINT_URL_DYNAMODB"],
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    def run(*options, env=None, statement="SHOW SHARES"):
        aws.calls.clear()
        command = [binaries() / "headgate", *options, "sql", statement]
        return subprocess.run(command, cwd=tmp_path, env=base | (env or {}), capture_output=True, text=True, timeout=60)

    return run


@pytest.mark.parametrize(
    ("options", "env", "signer"),
    [
        ([], {}, ("DEFAULTKEY", "us-west-2")),
        ([], ENVIRONMENT_KEYS, ("ENVIRONMENTKEY", "us-west-2")),
        ([], {"AWS_PROFILE": "keys"}, ("PROFILEKEY", "eu-north-1")),
        ([], {"AWS_PROFILE": "role"}, ("ROLEKEY", "eu-west-3")),
        (["--profile", "keys"], ENVIRONMENT_KEYS | {"AWS_PROFILE": "role"}, ("PROFILEKEY", "eu-north-1")),
        (["--profile", "keys", "--region", "sa-east-1"], {"AWS_REGION": "us-east-2"}, ("PROFILEKEY", "sa-east-1")),
        (["--profile", "role"], {}, ("ROLEKEY", "eu-west-3")),
        (["--profile", "process"], {}, ("PROCESSKEY", "ca-central-1")),
    ],
)
def test_the_stack_is_read_with_the_chosen_identity_and_region(run, aws, share, options, env, signer):
    done = run(*options, env=env)
    assert done.returncode == 0 and share in done.stdout, done.stderr
    assert stack_reader(aws)[0] == signer


@pytest.mark.parametrize(
    ("profile", "login", "options", "env", "region"),
    [
        ("sso", {}, ["--profile", "sso"], ENVIRONMENT_KEYS, "ap-south-1"),
        ("sso", {}, ["--region", "sa-east-1"], {"AWS_PROFILE": "sso"}, "sa-east-1"),
        ("legacy", {}, ["--profile", "legacy"], {}, "ap-northeast-1"),
        (
            "sso",
            RENEWABLE | {"accessToken": "old", "expiresAt": PAST, "refreshToken": "renewable"},
            ["--profile", "sso"],
            {},
            "ap-south-1",
        ),
    ],
    ids=["option", "variable", "legacy", "renewed"],
)
def test_an_sso_login_is_exchanged_for_the_roles_keys(run, aws, share, tmp_path, profile, login, options, env, region):
    log_in(tmp_path, profile, **login)
    done = run(*options, env=env)
    assert done.returncode == 0 and share in done.stdout, done.stderr
    assert stack_reader(aws) == ((ACCESS_KEY, region), "from-the-portal")


@pytest.mark.parametrize(
    ("profile", "login", "by_option"),
    [
        ("sso", None, True),
        ("sso", None, False),
        ("sso", {"expiresAt": PAST}, True),
        ("sso", RENEWABLE | {"expiresAt": PAST, "refreshToken": "ended"}, False),
        ("sso", {"accessToken": "revoked"}, True),
        ("legacy", None, True),
        ("legacy", {"expiresAt": PAST}, False),
    ],
    ids=["missing", "missing-by-variable", "expired", "not-renewed", "revoked", "legacy-missing", "legacy-expired"],
)
def test_without_a_live_sso_login_the_error_says_to_log_in(run, aws, tmp_path, profile, login, by_option):
    if login:
        log_in(tmp_path, profile, **login)
    done = run("--profile", profile, env=ENVIRONMENT_KEYS) if by_option else run(env={"AWS_PROFILE": profile})
    assert (done.returncode, aws.calls) == (1, []), done.stderr
    assert "aws sso login" in done.stderr and "--stack" not in done.stderr, done.stderr


@pytest.mark.parametrize("by_option", [True, False], ids=["option", "variable"])
@pytest.mark.parametrize(("expires_at", "token"), [(FUTURE, "cached"), (PAST, "renewed")])
def test_a_profile_of_aws_login_gives_its_keys(run, aws, share, tmp_path, by_option, expires_at, token):
    log_in_by_console(tmp_path, expires_at, "renewable")
    with stand_in(sign_in) as service:
        env = {"AWS_ENDPOINT_URL_SIGNIN": service.url}
        done = run("--profile", "console", env=env) if by_option else run(env=env | {"AWS_PROFILE": "console"})
    assert done.returncode == 0 and share in done.stdout, done.stderr
    assert stack_reader(aws) == ((ACCESS_KEY, "eu-south-1"), token)


@pytest.mark.parametrize("has_logged_in", [False, True], ids=["never", "ended"])
def test_without_a_live_aws_login_the_error_says_to_log_in(run, aws, tmp_path, has_logged_in):
    if has_logged_in:
        log_in_by_console(tmp_path, PAST, "ended")
    with stand_in(sign_in) as service:
        done = run("--profile", "console", env={"AWS_ENDPOINT_URL_SIGNIN": service.url})
    assert (done.returncode, aws.calls) == (1, []) and "`aws login`" in done.stderr, done.stderr


def test_an_unknown_profile_is_an_error_and_no_other_identity_is_used(run, aws):
    done = run("--profile", "typo", "--region", "us-east-1", env=ENVIRONMENT_KEYS)
    assert (done.returncode, aws.calls) == (1, []) and "typo" in done.stderr, done.stderr


def test_a_stack_that_cannot_be_read_says_how_to_choose_another(run):
    done = run("--stack", "elsewhere")
    assert done.returncode == 1 and "elsewhere" in done.stderr and "--stack" in done.stderr


@pytest.mark.parametrize(
    ("reply", "operator", "warning"),
    [
        (xml_reply(200, IDENTITY), CALLER, ""),
        (None, "local:ada", "warning: STS did not say who you are, so the audit trail has local:ada\n"),
    ],
    ids=["STS answers", "STS refuses"],
)
def test_a_warning_says_when_the_audit_trail_has_only_the_login_name(server, run, reply, operator, warning):
    name = unique("share")
    with stand_in(lambda call: reply) as sts:
        done = run(env={"AWS_ENDPOINT_URL_STS": sts.url, "USER": "ada"}, statement=f"CREATE SHARE {name}")
    assert (done.returncode, done.stderr) == (0, warning)
    assert [record["operator"] for record in records(server, "AuditTable", share=name)] == [operator]
