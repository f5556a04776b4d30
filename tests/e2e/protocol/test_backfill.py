"""This test runs the manual's recipe for a long backfill as it is printed."""

import re

import delta_sharing
import pyarrow.parquet as pq

from local.settings import ROOT


def test_each_partition_is_read_by_a_call_of_its_own(server, lake, tmp_path, monkeypatch):
    regions = ["AMER", "APAC", "APAC", "EMEA", "OTHER"]
    table = server.share(lake.create({"id": range(5), "region": regions}, partition_by=["region"]), "WITH HISTORY")
    section = (ROOT / "docs/partners.md").read_text().partition("### A long backfill")[2]
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], {"delta_sharing": delta_sharing, "url": table.url})
    written = {file.stem: sorted(pq.read_table(file)["id"].to_pylist()) for file in tmp_path.glob("orders-*")}
    assert written == {"orders-AMER": [0], "orders-APAC": [1, 2], "orders-EMEA": [3]}
