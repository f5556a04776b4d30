"""These tests read every change feed, from the version at which it was switched on, in both formats."""

from collections import Counter
from functools import cache

import delta_sharing
import pyarrow as pa
import pytest
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from conformance.corpus import INDEX
from conformance.exceptions import BEYOND_LOAD_CDF
from conformance.responses import AS_CLIENT, AS_SPARK, assert_files_are_the_tables_own, copies_in
from support.tables.lake import read_directly, rows

FEEDS = [name for name, entry in INDEX.items() if entry.get("changeDataFeed")]
# A commit's time is that of its upload, which no local reader sees.
TIME = "_commit_timestamp"


def first_version(sample):
    return min(
        version
        for version, commit in sample.commits().items()
        for action in commit
        if action.get("metaData", {}).get("configuration", {}).get("delta.enableChangeDataFeed") == "true"
    )


def assert_each_commit_leads_to_the_next_snapshot(feed, sample, start):
    @cache
    def snapshot(version):
        return rows(read_directly(sample.folder / "table", version)) if version >= 0 else Counter()

    for version in range(start, sample.facts["version"] + 1):
        changes = feed[feed["_commit_version"] == version]
        coming = changes["_change_type"].isin(["insert", "update_postimage"])
        values = changes.drop(columns=["_change_type", "_commit_version"])
        added, taken = rows(values[coming]), rows(values[~coming])
        assert taken <= snapshot(version - 1), version
        assert snapshot(version - 1) - taken + added == snapshot(version), version


def assert_change_types_fit_the_operations(feed, sample):
    types = {"WRITE": {"insert"}, "DELETE": {"delete"}, "UPDATE": {"update_preimage", "update_postimage"}}
    commits = sample.commits()
    for version, changes in feed.groupby("_commit_version"):
        (operation,) = (action["commitInfo"]["operation"] for action in commits[version] if "commitInfo" in action)
        assert set(changes["_change_type"]) == types[operation]


@pytest.mark.parametrize("form", AS_CLIENT)
@pytest.mark.parametrize("name", FEEDS)
def test_a_change_feed_gives_its_changes(samples, count, name, form):
    sample = samples(name)
    start = first_version(sample)
    response = sample.with_history.get("/changes", AS_CLIENT[form], startingVersion=start)
    if form == "parquet" and sample.features_beyond_parquet(over_history=True):
        assert copies_in(response, sample)
    else:
        assert_files_are_the_tables_own(sample.with_history.get("/changes", AS_SPARK, startingVersion=start), sample)
    count(f"change feeds in {form} format: with copies", bool(copies_in(response, sample)))
    assert response.headers["delta-table-version"] == str(start)
    feed = delta_sharing.load_table_changes_as_pandas(sample.with_history.url, start, use_delta_format=form == "delta")
    feed = feed.drop(columns=TIME)
    assert len(feed) > 0

    table = DeltaTable(sample.folder / "table")
    if name in BEYOND_LOAD_CDF:
        with pytest.raises(DeltaError, match=BEYOND_LOAD_CDF[name]):
            table.load_cdf(start).read_all()
        assert_each_commit_leads_to_the_next_snapshot(feed, sample, start)
        assert_change_types_fit_the_operations(feed, sample)
        count(f"change feeds in {form} format: replay to deltalake's snapshots (load_cdf cannot read them)")
    else:
        assert rows(feed) == rows(pa.table(table.load_cdf(start).read_all()).drop_columns(TIME))
        count(f"change feeds in {form} format: equal to load_cdf")
