"""What `make deploy` hands to SAM, from one deployment to the next. SAM parses it, and deploys nothing."""

import shlex
import subprocess
import sys

from local.settings import ROOT

SHOW_PARAMETERS = """
import sys
from unittest import mock
from samcli.commands.deploy import command
mock.patch("samcli.lib.utils.version_checker.fetch_and_compare_versions").start()
with mock.patch.object(command, "do_cli") as deploy:
    command.cli.main(sys.argv[1:], "deploy", standalone_mode=False)
print(*(f"{name}={value}" for own in deploy.call_args.args if isinstance(own, dict) for name, value in own.items()))
"""


def deploy(folder, arguments=""):
    """The parameters that SAM would send."""
    make = ["make", "--dry-run", "--file", ROOT / "Makefile", "deploy", "MAKE=true", f"ARGS={arguments}"]
    recipe = subprocess.run(make, cwd=folder, env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True, check=True)
    options = shlex.split(recipe.stdout.replace("\\\n", "").partition("sam deploy")[2])
    offline = {"SAM_CLI_TELEMETRY": "0", "AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
    command = [sys.executable, "-c", SHOW_PARAMETERS, *options]
    done = subprocess.run(command, cwd=folder, env=offline | {"HOME": str(folder)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_an_upgrade_keeps_the_parameters_that_were_last_given(tmp_path):
    (tmp_path / "template.yaml").write_text("Resources: {}")
    deploy(tmp_path, "--stack-name headgate --resolve-s3 --parameter-overrides DataBuckets=lake AuditRetentionDays=30")
    changed = ["DataBuckets=lake,archive", "AuditRetentionDays=3650"]
    assert deploy(tmp_path, f"--parameter-overrides {' '.join(changed)}") == changed
    assert deploy(tmp_path) == changed
