"""`headgate export` and `headgate discover` write files that `headgate apply` takes."""

from concurrent.futures import ThreadPoolExecutor

import yaml

from support.stack.catalogs import register
from support.tables.handwritten import log_of

# Text that YAML would read as something else if it were written bare.
AWKWARD = [
    "null",
    "true",
    "007",
    "1e3",
    "a: b",
    " # c ",
    "- d",
    "two\nlines\n",
    "cr\r\nlf",
    "'\"\\",
    "\x1b\u202e",
    "東京",
]


def test_an_export_holds_everything_that_statements_set(catalog, new_catalog, lake):
    clone = log_of(lake)
    source = log_of(lake)
    orders = lake.create({"id": [1]})
    lake.append(orders, {"id": [2]})
    catalog.sql(f"""
        CREATE TABLE lake.sales.Clone LOCATION '{clone}' AUXILIARY LOCATIONS ('{source}');
        CREATE TABLE lake.sales.orders LOCATION '{orders}';
        CREATE SHARE `EU-partners` COMMENT 'Daily';
        ALTER SHARE `EU-partners` ADD TABLE lake.sales.Clone WITH HISTORY WITH DIRECTORY ACCESS;
        ALTER SHARE `EU-partners` ADD TABLE lake.sales.orders AS shop.recent
            WITH HISTORY FROM VERSION 1 WITH CHANGE DATA FEED ID 'kept';
        CREATE RECIPIENT acme COMMENT 'Analytics' IP FILTER ('2001:db8::/32') API ONLY PROPERTIES ('region' = 'EU')
            TOKEN LIFETIME '36 hours' AUTHENTICATION OAUTH;
        GRANT SELECT ON SHARE `eu-partners` TO RECIPIENT acme
    """)
    recent = {"as": "shop.recent", "id": "kept", "history": True, "fromVersion": 1, "changeDataFeed": True}
    shared = [
        {"table": "lake.sales.Clone", "history": True, "directoryAccess": True},
        {"table": "lake.sales.orders"} | recent,
    ]
    expected = {
        "tables": [
            {"name": "lake.sales.Clone", "location": clone, "auxiliaryLocations": [source]},
            {"name": "lake.sales.orders", "location": orders},
        ],
        "shares": [{"name": "EU-partners", "comment": "Daily", "tables": shared}],
        "recipients": [
            {
                "name": "acme",
                "comment": "Analytics",
                "authentication": "oauth",
                "tokenLifetime": "36 hours",
                "ipFilter": ["2001:db8::/32"],
                "ipFilterApiOnly": True,
                "properties": {"region": "EU"},
                "shares": ["EU-partners"],
            }
        ],
    }
    text = catalog.run("export").stdout
    assert yaml.safe_load(text) == expected
    assert catalog.apply(text, "--prune") == ["Nothing to change."]

    copy = new_catalog()
    copy.apply(text)
    assert copy.export() == expected


def test_awkward_text_survives_the_round_trip(catalog, new_catalog, tmp_path):
    properties = {text: text for text in AWKWARD}
    catalog.apply({"recipients": [{"name": "007", "comment": "two\nlines\n", "properties": properties}]})
    catalog.run("export", "-o", tmp_path / "sharing.yaml")
    assert not {"\x1b", "\u202e"} & set((tmp_path / "sharing.yaml").read_text())

    copy = new_catalog()
    copy.run("apply", tmp_path / "sharing.yaml")
    [row] = copy.sql("SHOW RECIPIENTS")
    assert (row["recipient"], row["comment"], row["properties"]) == ("007", "two\nlines\n", properties)


def test_an_export_has_no_token_hash_or_link(catalog):
    catalog.sql("CREATE RECIPIENT active; CREATE RECIPIENT pending")
    catalog.activate("active")
    catalog.apply({"version": 1, "authorization": {"bearerToken": "an-old-secret"}})
    recipients = [{"name": name, "shares": []} for name in ("active", "imported", "pending")]
    text = catalog.run("export").stdout
    assert yaml.safe_load(text) == {"tables": [], "shares": [], "recipients": recipients}
    assert "#" not in text


def test_discover_finds_tables_at_any_depth_and_names_them_apart(catalog, lake):
    root = lake.new_location("warehouse")
    expected = {
        "lake.sales.orders": f"{root}/eu/sales/orders",
        "lake.sales.orders_2": f"{root}/us/sales/orders",
        "lake.hr_db.pay_roll": f"{root}/hr.db/pay roll",
        "lake.warehouse.top": f"{root}/top",
    }
    for location in [*expected.values(), f"{root}/top/inside", f"{root}2/beside"]:
        log_of(lake, location=location)
    lake.put(f"{root}/plain/part-0.parquet", b"not a table")

    text = catalog.run("discover", root.replace("s3:", "s3a:")).stdout
    assert {table["name"]: table["location"] for table in yaml.safe_load(text)["tables"]} == expected
    assert catalog.stored() == {}
    catalog.apply(text)
    assert {row["table"]: row["location"] for row in catalog.sql("SHOW TABLES")} == expected
    assert catalog.run("discover", root).stdout == text

    nothing = catalog.cli("discover", f"{root}/plain")
    assert (nothing.returncode, "no Delta table" in nothing.stderr) == (1, True)


def test_discover_keeps_registered_names_and_what_a_share_already_has(catalog, lake):
    root = lake.new_location("sales")
    known, _ = (log_of(lake, location=f"{root}/{name}") for name in ("known", "new"))
    register(catalog, lake, "far.away.table")
    catalog.sql(f"""
        CREATE TABLE my.own.name LOCATION '{known}'; CREATE SHARE s COMMENT 'kept';
        ALTER SHARE s ADD TABLE my.own.name AS an.alias WITH HISTORY; ALTER SHARE s ADD TABLE far.away.table
    """)
    catalog.apply(catalog.run("discover", root, "--share", "s").stdout)
    found = [(row["name"], row["history"]) for row in catalog.sql("SHOW ALL IN SHARE s")]
    assert found == [("an.alias", True), ("away.table", False), ("sales.new", False)]
    assert catalog.column("SHOW SHARES", "comment") == ["kept"]


def test_discover_reads_past_the_first_page_of_a_listing(catalog, lake):
    root = lake.new_location("many")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: lake.put(f"{root}/a{number:04}", b""), range(1001)))
    last = log_of(lake, location=f"{root}/z")
    assert [table["location"] for table in yaml.safe_load(catalog.run("discover", root).stdout)["tables"]] == [last]
