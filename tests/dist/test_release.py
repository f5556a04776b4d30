"""The archive of `make dist`, and `cargo install --git`, as a provider meets them: outside the checkout."""

import io
import json
import os
import platform
import shlex
import shutil
import subprocess
import tomllib
import zipfile
from urllib.parse import urlsplit

import delta_sharing
import pytest
from samtranslator.yaml_helper import yaml_parse

from local import template
from local.settings import ROOT
from support.stack.policies import ids, set_filter
from support.tables.lake import BUCKET

VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
ARCHITECTURE = os.environ.get("ARCHITECTURE", "x86_64")
PROCESSOR = {"x86_64": "x86_64", "arm64": "aarch64"}[ARCHITECTURE]


def install(function, at):
    """A function for another processor runs in QEMU, with Debian's libraries for cross builds."""
    if platform.machine() == PROCESSOR:
        at.symlink_to(function)
        return
    emulator = shutil.which(f"qemu-{PROCESSOR}")
    assert emulator, f"Install qemu-user and the C library for {ARCHITECTURE}, such as libc6-arm64-cross"
    command = shlex.join([emulator, "-L", f"/usr/{PROCESSOR}-linux-gnu", str(function)])
    at.write_text(f"#!/bin/sh\nexec {command}\n")
    at.chmod(0o755)


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("release"), f"headgate-{VERSION}-{ARCHITECTURE}"
    subprocess.run(["tar", "-xf", ROOT / "dist" / f"{name}.tar.zst", "-C", folder], check=True)
    return folder / name


@pytest.fixture(scope="session", autouse=True)
def the_stack_runs_the_archives_programs(release, tmp_path_factory):
    programs = tmp_path_factory.mktemp("target") / "release"
    programs.mkdir()
    (programs / "headgate").symlink_to(release / "headgate")
    for function in (release / "functions").iterdir():
        install(function / "bootstrap", programs / function.name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("local.stack.binaries", lambda: programs)
        patch.setattr("support.stack.server.binaries", lambda: programs)
        yield


def assert_it_shares_a_table(command, server, lake, folder):
    def run(*arguments):
        environment = server.ports.operator_environment()
        done = subprocess.run([command, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert run("--version") == f"headgate {VERSION}\n"
    run("share", lake.create({"id": [1, 2]}), "--with", folder.name)
    profile = str(folder / f"{folder.name}.share")
    [table] = delta_sharing.SharingClient(profile).list_all_tables()
    assert list(delta_sharing.load_as_pandas(f"{profile}#{table.share}.{table.schema}.{table.name}")["id"]) == [1, 2]
    run("doctor")


def test_the_archives_command_and_functions_share_a_table(release, server, lake, tmp_path_factory):
    assert_it_shares_a_table(release / "headgate", server, lake, tmp_path_factory.mktemp("acme"))


def test_the_archives_worker_applies_a_filter(server, lake):
    table = server.share(lake.create({"id": [1, 2]}))
    set_filter(server, table, "(n BIGINT) RETURN n > 1", "id")
    assert ids(table) == [2]


def test_sam_uploads_the_archive_without_rust(release, server, lake):
    """`sam package` is the part of `sam deploy` that needs no account."""
    environment = server.ports.aws_environment() | {"SAM_CLI_TELEMETRY": "0", "HOME": str(release.parent), "PATH": ""}
    for arguments in (
        ["validate", "--lint"],
        ["package", "--s3-bucket", BUCKET, "--output-template-file", "sent.yaml"],
    ):
        subprocess.run([shutil.which("sam"), *arguments], cwd=release, env=environment, check=True)

    sent = yaml_parse((release / "sent.yaml").read_text())
    assert sent["Globals"]["Function"]["Architectures"] == [ARCHITECTURE]
    for name, function in template.resources("AWS::Serverless::Function").items():
        package = zipfile.ZipFile(io.BytesIO(lake.read(sent["Resources"][name]["Properties"]["CodeUri"])))
        built = release / "functions" / function["Metadata"]["BuildProperties"]["Binary"] / "bootstrap"
        assert package.namelist() == ["bootstrap"] and package.read("bootstrap") == built.read_bytes()
        assert package.getinfo("bootstrap").external_attr >> 16 & 0o005 == 0o005
    for name in template.resources("AWS::CloudFormation::Stack"):
        path = urlsplit(sent["Resources"][name]["Properties"]["TemplateURL"]).path
        assert "Resources" in yaml_parse(lake.read(f"s3:/{path}").decode())


def test_the_archives_script_knows_the_templates_parameters(release):
    done = subprocess.run(["./deploy", "Buckets=lake"], cwd=release, capture_output=True, text=True)
    assert done.returncode == 1 and "It has DataBuckets, " in done.stderr


def test_the_archives_template_is_the_checkouts_but_for_where_the_code_is(release):
    own, source = json.loads((release / "template.yaml").read_text()), json.loads(json.dumps(template.load()))
    for name in template.resources("AWS::Serverless::Function"):
        del own["Resources"][name]["Properties"]["CodeUri"], source["Resources"][name]["Metadata"]
    del source["Parameters"]["Architecture"], source["Globals"]["Function"]["CodeUri"]
    source["Globals"]["Function"]["Architectures"] = [ARCHITECTURE]
    assert own == source


def test_the_archive_has_the_licences_of_what_is_built_in(release):
    notices = (release / "THIRD-PARTY.txt").read_text()
    locked = {
        package["name"]: package["version"] for package in tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    }
    for crate, terms in [("datafusion", "Apache-2.0"), ("tokio", "MIT")]:
        assert f"{crate} {locked[crate]}: {terms}" in notices
    assert "Tokio Contributors" in notices and "The Apache Software Foundation" in notices


def test_the_last_commit_installs_with_cargo(server, lake, tmp_path_factory):
    """Unoptimised, which saves most of an hour."""
    home = tmp_path_factory.mktemp("installed")
    command = ["cargo", "install", "--locked", "--debug", "--git", ROOT.as_uri(), "--root", home, "headgate-cli"]
    subprocess.run(command, cwd=home, check=True)
    assert_it_shares_a_table(home / "bin" / "headgate", server, lake, home)
