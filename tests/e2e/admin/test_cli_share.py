"""These tests cover `headgate share`, which shares a table in one command."""

import json
import re
import stat

import delta_sharing
import pytest

from support.clients.partner import Partner
from support.stack.server import unique
from support.tables.handwritten import log_of
from support.tables.lake import read_directly, rows


@pytest.fixture
def acme():
    return unique("acme")


@pytest.fixture
def share(server, tmp_path, acme):
    def run(location, *options, recipient=acme, status=0):
        done = server.cli("share", location, "--with", recipient, *options, cwd=tmp_path)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def tables_of(profile):
    partner = Partner(profile.stem, json.loads(profile.read_text()), profile.parent.parent)
    return sorted((table.share, table.schema, table.name) for table in partner.client.list_all_tables())


def test_one_command_gives_a_profile_and_a_line_that_reads_the_table(lake, share, acme, tmp_path, monkeypatch):
    location = lake.create({"id": [1, 2]})
    said = share(location)
    profile = tmp_path / f"{acme}.share"
    assert stat.S_IMODE(profile.stat().st_mode) == 0o600
    assert json.loads(profile.read_text())["bearerToken"] not in said
    monkeypatch.chdir(tmp_path)
    [url] = re.findall(r'load_as_pandas\("(.+)"\)', said)
    assert rows(delta_sharing.load_as_pandas(url)) == rows(read_directly(location))


def test_sharing_again_reuses_the_table_the_share_and_the_profile(lake, share, acme, tmp_path):
    folder = lake.new_location("sales")
    orders, returns = (log_of(lake, location=f"{folder}/{name}") for name in ("orders", "returns 2025"))
    share(orders)
    profile = tmp_path / f"{acme}.share"
    issued = profile.read_text()
    share(orders.replace("s3:", "s3a:") + "/")
    printed = share(returns)
    assert "already has" in printed and 'load_as_pandas("<profile>#' in printed
    assert (list(tmp_path.iterdir()), profile.read_text()) == ([profile], issued)
    assert tables_of(profile) == [(acme, "sales", "orders"), (acme, "sales", "returns_2025")]

    other = unique("other")
    share(orders, recipient=other)
    assert tables_of(tmp_path / f"{other}.share") == [(other, "sales", "orders")]


def test_the_share_the_name_and_the_file_can_be_chosen(server, lake, share, tmp_path):
    location = log_of(lake)
    existing = server.share(location)
    share(location, "--share", existing.share, "--as", "public.orders", "-o", "chosen.json")
    expected = [(existing.share, "public", "orders"), (existing.share, "sales", existing.name)]
    assert tables_of(tmp_path / "chosen.json") == expected


def test_a_share_that_only_has_the_recipients_name_widens_nobodys_access(server, lake, share, acme, tmp_path):
    private = server.share(log_of(lake))
    server.sql(f"CREATE SHARE {acme}; ALTER SHARE {acme} ADD TABLE {private.registered_name}")
    assert f"also holds sales.{private.name}" in share(log_of(lake), status=1)

    neighbour = server.partner(acme)
    assert f"also granted to {neighbour.name}" in share(log_of(lake), status=1)
    assert [table.name for table in neighbour.client.list_all_tables()] == [private.name]
    assert "does not exist" in server.sql_error(f"DROP RECIPIENT {acme}")
    assert list(tmp_path.iterdir()) == []


def test_a_refusal_creates_nothing(server, lake, share, acme, tmp_path):
    registered = log_of(lake)
    server.share(registered)
    assert "no Delta log" in share(lake.new_location(), status=1)
    assert "nest" in share(log_of(lake, location=f"{registered}/inner"), status=1)
    assert "cannot write" in share(log_of(lake), "-o", "absent/acme.share", status=1)
    assert list(tmp_path.iterdir()) == []
    server.sql(f"CREATE SHARE {acme}; CREATE RECIPIENT {acme}")


def test_a_name_that_is_taken_is_never_pointed_at_another_table(lake, share, acme, tmp_path):
    first, second = lake.create({"id": [1]}), lake.create({"id": [2]})
    share(first, "--as", "sales.orders")
    assert "already has" in share(second, "--as", "sales.orders", status=1)
    frame = delta_sharing.load_as_pandas(f"{tmp_path}/{acme}.share#{acme}.sales.orders")
    assert list(frame["id"]) == [1]
