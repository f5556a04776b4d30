"""This test runs the manual's recipe for a long backfill as it is printed."""

import re
from datetime import date

import delta_sharing
import pyarrow.parquet as pq

from local.settings import ROOT


def test_each_partition_is_read_by_a_call_of_its_own(server, lake, tmp_path, monkeypatch):
    days = [date(2025, 3, day) for day in (1, 2, 2, 3, 4)]
    table = server.share(lake.create({"id": range(5), "day": days}, partition_by=["day"]), "WITH HISTORY")
    section = (ROOT / "docs/clients.md").read_text().partition("### A long backfill")[2]
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], {"delta_sharing": delta_sharing, "url": table.url})
    written = {file.stem: sorted(pq.read_table(file)["id"].to_pylist()) for file in tmp_path.glob("orders-*")}
    assert written == {"orders-2025-03-01": [0], "orders-2025-03-02": [1, 2], "orders-2025-03-03": [3]}
