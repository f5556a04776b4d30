"""These tests try both sides of each count at which the catalog or the audit trail takes several calls.

Nothing here is cached.

The thresholds follow, each with the path that the code takes on either side. Sizes are those of a function of 3,008 MB,
and one marked * shrinks with less memory.

- 25 tables, or 50 grants. Up to it: one transaction adds or sweeps them. Past it: several.
- 100 items to read, or 25 to delete. Up to it: one call. Past it: several.
- 100,000* audit records. Up to it: one commit rolls them up. Past it: several.
- Fresh audit records of 32 days. Up to it: a query for each day. Past it: a scan.
"""

from datetime import UTC, datetime, timedelta

import pytest
from deltalake import DeltaTable

from local import stack
from support.stack.catalogs import listed, register
from support.stack.deployment import deployment
from support.tables.lake import read_directly


@pytest.mark.parametrize("count", [25, 26])
def test_a_schema_whose_tables_are_added_and_swept_in_one_transaction_or_two(catalog, lake, count):
    names = [f"sales.t{number:02}" for number in range(count)]
    register(catalog, lake, *(f"lake.{name}" for name in names))
    before = catalog.stored().keys()
    catalog.serve("list-schemas", "list-tables")
    catalog.sql("CREATE SHARE s; ALTER SHARE s ADD SCHEMA lake.sales")
    partner = catalog.partner("s")
    assert listed(partner, "s") == names
    catalog.sql(f"DROP SHARE s; DROP RECIPIENT {partner.name}")
    assert catalog.stored().keys() == before


@pytest.mark.parametrize("count", [50, 51, 100, 101])
def test_grants_that_are_read_and_swept_in_one_call_or_several(catalog, count):
    """A transaction sweeps 50 grants, and one call reads 100 shares."""
    names = [f"s{number:03}" for number in range(count)]
    catalog.sql("".join(f"CREATE SHARE {name};" for name in names))
    before = catalog.stored().keys()
    catalog.serve("list-shares")
    partner = catalog.partner(*names)
    assert [share.name for share in partner.client.list_shares()] == names
    catalog.sql(f"DROP RECIPIENT {partner.name}")
    assert catalog.stored().keys() == before


@pytest.mark.parametrize(("count", "commits"), [(25, 1), (26, 1), (36, 1), (37, 2)])
def test_audit_records_that_are_rolled_in_one_commit_or_two(server, tmp_path, count, commits):
    """A commit takes 100,000 records at 3,008 MB, and 36 at 257 MB. One call deletes 25."""
    with deployment(server, tmp_path) as own:
        stack.start_function(
            own.processes, own.ports, "worker", own.settings | {"AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "257"}
        )
        ids = [own.record(datetime.now(UTC) - timedelta(minutes=20)) for _ in range(count)]
        assert own.roll()
        assert sorted(read_directly(own.audit_location)["event_id"].to_pylist()) == sorted(ids)
        assert (DeltaTable(own.audit_location).version(), own.items("AuditTable")) == (commits, [])


@pytest.mark.parametrize("days", [30, 33])
def test_fresh_audit_records_that_are_queried_day_by_day_or_scanned(server, tmp_path, days):
    with deployment(server, tmp_path) as own:
        start = datetime.now(UTC) - timedelta(days=days)
        _, *inside = (own.record(start + timedelta(hours=hours)) for hours in (-1, 1, 24 * days - 1))
        query = f"SELECT event_id FROM system.access.audit WHERE event_time >= '{start.isoformat()}'"
        assert sorted(row["event_id"] for row in own.sql(query)) == sorted(inside)
