"""A restored catalog keeps every term on which the tables were sold."""

from datetime import timedelta

import pyarrow as pa

from e2e.selling.selling import NO_NULL_PRICE, contract, holding, judged, set_contract
from support.clients.partner import SharedTable, error
from support.stack.policies import adding_again, ids


def prices(number, price):
    return {"id": [number], "price": pa.array([price], pa.int64())}


def test_delays_holds_promises_ends_and_future_tables_outlast_a_wiped_catalog(vendor, lake, clock, tmp_path):
    location = lake.create(prices(1, 5))
    live = vendor.share(location, "WITH HISTORY")
    name, share, partner = live.registered_name, live.share, live.partner
    delayed = SharedTable(partner, share, "sales", "delayed")
    set_contract(vendor, name, contract(NO_NULL_PRICE), "--hold-on-failure")
    end = clock.now() + timedelta(days=2)
    vendor.sql(adding_again(live, "WHERE (id > 0) DELAY '1 hour' AS sales.delayed"))
    vendor.sql(
        f"ALTER SHARE {share} ADD SCHEMA lake.later INCLUDING FUTURE TABLES EXCEPT (internal);"
        f"GRANT SELECT ON SHARE {share} TO RECIPIENT {partner.name} UNTIL '{end:%Y-%m-%dT%H:%M:%SZ}'"
    )
    clock.advance(hours=2)
    lake.append(location, prices(2, 6))
    lake.append(location, prices(3, None))

    def seen():
        status = judged(vendor, name)
        return status["state"], status["shared_version"], ids(live), ids(delayed), holding(live), vendor.export()

    before = seen()
    assert before[:5] == ("held", 1, [1, 2], [1], {"priced": True})
    vendor.run("backup", "-o", tmp_path / "backup")
    vendor.empty("CatalogTable", "TokensTable")
    error(live.query(), 401)
    vendor.run("restore", tmp_path / "backup")
    assert ids(live) == [1, 2] and seen() == before
    error(live.query(version=2), 400)

    for table in ("joined", "internal"):
        vendor.sql(f"CREATE TABLE lake.later.{table} LOCATION '{lake.create(prices(7, 7))}'")
    assert ids(SharedTable(partner, share, "later", "joined")) == [7]
    error(SharedTable(partner, share, "later", "internal").query(), 404)
    clock.advance(hours=1, minutes=1)
    assert ids(delayed) == [1, 2]
    clock.set(end)
    assert live.query().status_code in (403, 404)
