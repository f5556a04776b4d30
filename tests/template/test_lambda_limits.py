"""These tests try the checks that `make package` and `make dist` apply to the functions, on small programs."""

import os
import platform
import subprocess

import pytest

from local.lambda_limits import LARGEST_UNZIPPED, check, check_all
from local.settings import StackError

OWN, OTHER = ("arm64", "x86_64") if platform.machine() == "aarch64" else ("x86_64", "arm64")


@pytest.fixture
def build(tmp_path):
    """A program that calls a library of this name, which offers its function under this version."""

    def build(library="libm.so.6", version="GLIBC_2.34"):
        (tmp_path / "library.c").write_text("void offered(void) {}")
        (tmp_path / "main.c").write_text("void offered(void); void _start(void) { offered(); }")
        (tmp_path / "versions").write_text(f"{version} {{ offered; }};")
        (tmp_path / "query-table").mkdir()
        for arguments in (
            f"library.c -shared -o library.so -Wl,-soname,{library},--version-script,versions",
            "main.c library.so -o query-table/bootstrap",
        ):
            subprocess.run(["cc", "-nostdlib", *arguments.split()], cwd=tmp_path, check=True)
        return tmp_path / "query-table" / "bootstrap"

    return build


def test_a_program_at_the_limits_passes_and_one_byte_more_does_not(build):
    binary = build()
    os.truncate(binary, LARGEST_UNZIPPED)
    assert check(binary, OWN) == "query-table: 250 MiB, glibc 2.34"
    os.truncate(binary, LARGEST_UNZIPPED + 1)
    with pytest.raises(StackError, match="Lambda takes 250"):
        check(binary, OWN)


@pytest.mark.parametrize(
    ("options", "architecture", "reason"),
    [
        ({"version": "GLIBC_2.35"}, OWN, "needs glibc 2.35"),
        ({"library": "libssl.so.3"}, OWN, "needs libssl.so.3"),
        ({}, OTHER, f"not built for {OTHER}"),
    ],
)
def test_a_program_that_would_not_start_is_named(build, tmp_path, options, architecture, reason):
    build(**options)
    with pytest.raises(StackError, match=f"query-table .*{reason}"):
        check_all(tmp_path, architecture)


def test_an_empty_folder_does_not_pass(tmp_path):
    with pytest.raises(StackError, match="no built function"):
        check_all(tmp_path, OWN)
