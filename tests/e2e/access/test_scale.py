"""The cost of a recipient's request does not grow with the catalog."""

import hashlib
import json
import uuid

from support.clients.answers import file_names
from support.clients.partner import Partner, SharedTable
from support.tables.handwritten import log_of

FUNCTIONS = ["list-shares", "get-share", "list-schemas", "list-tables", "list-all-tables"]
FUNCTIONS += ["table-version", "table-metadata", "query-table"]
FOLDER = "original"
# No request here reads these, and copying them takes time.
LEFT_OUT = ("claim#", "credentials#")


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


class Cloner:
    """A cloner copies the items of one recipient and one shared table, since 20,000 statements would take minutes."""

    def __init__(self, catalog, table):
        self.catalog = catalog
        stored = catalog.stored()
        self.table = table.name
        self.recipient = table.partner.name
        self.hash = sha256(table.partner.token)
        self.ids = [
            stored[key]["id"]["S"]
            for key in [
                ("recipient", self.recipient),
                ("table", table.registered_name),
                (f"shared#{table.share}", f"sales.{table.name}"),
            ]
        ]
        self.originals = {part: self.originals_in(part) for part in ("CatalogTable", "TokensTable")}

    def originals_in(self, part):
        texts = [json.dumps(item) for item in self.catalog.items(part) if not item["pk"]["S"].startswith(LEFT_OUT)]
        return [text for text in texts if self.table in text or self.ids[0] in text]

    def clone(self, numbers):
        for part, originals in self.originals.items():
            self.catalog.put(part, [self.renamed(text, number) for number in numbers for text in originals])

    def renamed(self, text, number):
        new = {self.table: f"t{number:05}", self.recipient: f"r{number:05}", self.hash: sha256(f"token{number}")}
        new |= {old: str(uuid.UUID(int=uuid.UUID(old).int ^ number)) for old in self.ids}
        new[FOLDER] = new[self.table]
        for old, replacement in new.items():
            text = text.replace(old, replacement)
        return json.loads(text)


def calls_of_each_request(table, proxy):
    share = f"/shares/{table.share}"
    # Without a size, a listing is whole, and reads as many pages of the catalog as it has.
    pages = [f"{share}/schemas/sales/tables?maxResults=500", f"{share}/all-tables?maxResults=500"]
    paths = ["/shares", share, f"{share}/schemas", *pages]
    paths += [f"{table.path}/version", f"{table.path}/metadata"]
    requests = [("GET", path, None) for path in paths] + [("POST", f"{table.path}/query", {})]
    calls = {}
    for method, path, body in requests:
        # The first round fills the snapshot cache.
        for _ in range(2):
            proxy.calls.clear()
            assert table.partner.request(method, path, json=body).status_code == 200
        calls[path] = sorted(call.operation for call in proxy.calls)
    return calls


def test_ten_thousand_recipients_and_tables_cost_a_request_no_more_calls_than_ten(catalog, lake):
    gateway = catalog.serve(*FUNCTIONS, proxied=True)
    location = log_of(lake, "file", location=lake.new_location(FOLDER))
    table = catalog.share(location)
    cloner = Cloner(catalog, table)
    cloner.clone(range(1, 10))
    with_ten = calls_of_each_request(table, gateway.dynamodb_proxy)
    assert all(2 <= len(calls) <= 5 and "Scan" not in calls for calls in with_ten.values()), with_ten

    cloner.clone(range(10, 10_000))
    assert calls_of_each_request(table, gateway.dynamodb_proxy) == with_ten

    # The copies are real: the last recipient lists every table and reads the last one.
    [share] = catalog.sql(f"DESCRIBE SHARE {table.share}")
    assert (share["tables"], len(share["recipients"])) == (10_000, 10_000)
    last = Partner("r09999", table.partner.profile | {"bearerToken": "token9999"}, table.partner.folder)
    assert len({found.name for found in last.client.list_all_tables()}) == 10_000
    log_of(lake, "last", location=location.replace(FOLDER, "t09999"))
    assert file_names(SharedTable(last, table.share, "sales", "t09999").query()) == ["last"]
