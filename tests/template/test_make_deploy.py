"""These tests cover what `make deploy` and the release's script hand to SAM, from one deployment to the next.

The real SAM parses the arguments, and reads and writes `samconfig.toml`. It stops before it would deploy.
"""

import json
import shutil
import subprocess
import sys
import tomllib

import pytest

from local import template
from local.settings import ROOT

SAM = """
import inspect, json, sys
from unittest import mock
from samcli.commands.deploy import command
mock.patch("samcli.lib.utils.version_checker.fetch_and_compare_versions").start()
signature = inspect.signature(command.do_cli)
with mock.patch.object(command, "do_cli") as deploy:
    command.cli.main(sys.argv[2:], "deploy", standalone_mode=False)
print(json.dumps(signature.bind(*deploy.call_args.args).arguments))
"""
OFFLINE = {
    "SAM_CLI_TELEMETRY": "0",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": "none",
    "AWS_SECRET_ACCESS_KEY": "none",
    "AWS_ENDPOINT_URL_CLOUDFORMATION": "http://127.0.0.1:9",
    "AWS_EC2_METADATA_DISABLED": "true",
}
SAVED = "version = 0.1\n[default.deploy.parameters]\nstack_name = 'sharing'\ns3_bucket = 'own'\n"


class Provider:
    """A provider has a folder with a template, and tools whose `sam` deploys nothing."""

    def __init__(self, folder):
        self.folder = folder
        self.config = folder / "samconfig.toml"
        tools = folder / "cache" / "venv" / "bin"
        tools.mkdir(parents=True)
        python = f'#!/bin/sh\nexec {sys.executable} "$@"\n'
        for name, text in {"sam": f"#!{sys.executable}{SAM}", "python": python, "python3": python}.items():
            (tools / name).write_text(text)
            (tools / name).chmod(0o755)
        (folder / "template.yaml").write_text(
            json.dumps({"Parameters": template.load()["Parameters"], "Resources": {}})
        )
        (folder / "infra").symlink_to(ROOT / "infra")
        shutil.copy(ROOT / "infra" / "local" / "deploy.py", folder / "deploy")
        (folder / "deploy").chmod(0o755)
        self.env = OFFLINE | {"HOME": str(folder), "HEADGATE_CACHE": str(folder / "cache")}
        self.env["PATH"] = f"{tools}:/usr/bin:/bin"

    def run(self, *command):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(command, cwd=self.folder, env=self.env, **options)

    def sent(self, *command):
        """What SAM would deploy with."""
        done = self.run(*command)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])


MAKE = ("make", "--silent", "--no-print-directory", "--file", ROOT / "Makefile", "deploy", "MAKE=true")


@pytest.fixture
def provider(tmp_path):
    return Provider(tmp_path)


@pytest.mark.parametrize(
    "command", [(*MAKE, "BUCKETS=lake,archive"), ("./deploy", "DataBuckets=lake,archive")], ids=["make", "archive"]
)
def test_the_buckets_are_enough_and_nothing_is_asked(provider, command):
    sent = provider.sent(*command)
    assert sent["parameter_overrides"] == {"DataBuckets": "lake,archive"}
    assert (sent["stack_name"], sent["capabilities"], sent["resolve_s3"]) == ("headgate", ["CAPABILITY_IAM"], True)
    assert not (sent["guided"] or sent["confirm_changeset"] or sent["fail_on_empty_changeset"])


@pytest.mark.parametrize("command", [MAKE, ("./deploy",)], ids=["make", "archive"])
def test_a_first_deployment_without_buckets_says_how_to_name_them(provider, command):
    provider.env["BUCKETS"] = "stray"
    done = provider.run(*command)
    assert done.returncode != 0 and "=lake,archive" in done.stderr and not provider.config.exists()


def test_changing_one_parameter_keeps_the_others_and_so_does_an_upgrade(provider):
    first = "--stack-name sharing --resolve-s3 --parameter-overrides DataBuckets=lake AuditRetentionDays=30 DataKeys=k"
    provider.sent(*MAKE, f"ARGS={first}")
    provider.sent(*MAKE, "ARGS=--parameter-overrides AuditRetentionDays=3650 --region eu-west-1")
    provider.sent("./deploy", "FunctionMemory=512", "DataKeys=")
    expected = {"DataBuckets": "lake", "AuditRetentionDays": "3650", "DataKeys": "", "FunctionMemory": "512"}
    assert (
        tomllib.loads(provider.config.read_text())["default"]["deploy"]["parameters"]["parameter_overrides"] == expected
    )
    for upgrade in (MAKE, ("./deploy",), ("sam", "deploy")):
        sent = provider.sent(*upgrade)
        assert (sent["parameter_overrides"], sent["stack_name"], sent["region"]) == (expected, "sharing", "eu-west-1")


def test_a_question_that_a_guided_deployment_saved_is_asked_only_on_request(provider):
    provider.config.write_text(f"{SAVED}confirm_changeset = true\n")
    assert not provider.sent("./deploy", "DataBuckets=lake")["confirm_changeset"]
    assert provider.sent("./deploy", "--confirm-changeset")["confirm_changeset"]


@pytest.mark.parametrize(
    "overrides",
    [
        """'DataBuckets="lake,archive" DataKeys="" Gzip="false"'""",
        """['DataBuckets=lake,archive', 'ParameterKey=DataKeys,ParameterValue=""', {Gzip = "false"}]""",
        """{DataBuckets = ["lake", "archive"], DataKeys = "", Gzip = false}""",
    ],
    ids=["guided", "list", "table"],
)
def test_each_form_of_saved_parameters_is_kept(provider, overrides):
    provider.config.write_text(f"{SAVED}parameter_overrides = {overrides}\n")
    sent = provider.sent("./deploy", "JobWorkers=2")
    assert sent["parameter_overrides"] == {
        "DataBuckets": "lake,archive",
        "DataKeys": "",
        "Gzip": "false",
        "JobWorkers": "2",
    }
    assert (sent["stack_name"], sent["s3_bucket"], sent["resolve_s3"]) == ("sharing", "own", False)


def test_another_environment_has_parameters_of_its_own(provider):
    provider.sent("./deploy", "DataBuckets=lake", "Gzip=false")
    provider.sent("./deploy", "DataBuckets=trial", "--config-env", "trial", "--stack-name", "trial")
    trial, default = provider.sent("./deploy", "--config-env=trial"), provider.sent("./deploy")
    assert (trial["stack_name"], trial["parameter_overrides"]) == ("trial", {"DataBuckets": "trial"})
    assert (default["stack_name"], default["parameter_overrides"]) == (
        "headgate",
        {"DataBuckets": "lake", "Gzip": "false"},
    )


def test_a_preview_is_not_saved(provider):
    provider.config.write_text(saved := f"{SAVED}parameter_overrides = 'DataBuckets=lake'\n")
    sent = provider.sent("./deploy", "Gzip=false", "--no-execute-changeset")
    assert sent["no_execute_changeset"] and sent["parameter_overrides"] == {"DataBuckets": "lake", "Gzip": "false"}
    assert provider.config.read_text() == saved


@pytest.mark.parametrize(
    ("config", "arguments", "cause"),
    [
        (SAVED, ["FunctionMemroy=512"], "no parameter FunctionMemroy"),
        (SAVED, ["--parameter-overrides", "Gzip=false Bucket=lake"], "no parameter Bucket"),
        ("[default", ["Gzip=false"], "samconfig.toml is not valid TOML"),
        (SAVED, ["--config-file", "samconfig.yaml"], "not a TOML file"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_saved(provider, config, arguments, cause):
    provider.config.write_text(config)
    done = provider.run("./deploy", *arguments)
    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr
    assert provider.config.read_text() == config
