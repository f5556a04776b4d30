"""These tests read logs that are unusual in structure or in size."""

import json
from collections import Counter
from urllib.parse import unquote

import pytest
from delta_sharing.protocol import DeltaSharingProfile, Table
from delta_sharing.rest_client import DataSharingRestClient

from conformance.corpus import INDEX, unpack
from conformance.responses import HEADERS, files_of, object_at
from support.tables.lake import commit_path


@pytest.mark.parametrize("name", [name for name in INDEX if name.endswith("struct-stats-only")])
def test_statistics_are_rebuilt_from_a_checkpoint_that_has_only_structs(server, lake, samples, count, name):
    sample = samples(name)
    location = lake.new_location()
    lake.upload(sample.folder / "table", location)
    # The commits have the statistics as JSON: they give the expected values, and the server must not see them.
    commits = sample.commits()
    for version in commits:
        lake.delete(commit_path(location, version))
    adds = [action["add"] for commit in commits.values() for action in commit if "add" in action]
    logged = {f"{location}/{unquote(add['path'])}": json.loads(add["stats"]) for add in adds}

    shared = server.share(location)
    for headers in HEADERS.values():
        served = {object_at(file["url"]): json.loads(file["stats"]) for file in files_of(shared.query(headers))}
        assert served.keys() == logged.keys()
        for part in "numRecords", "minValues", "maxValues", "nullCount":
            assert {path: served[path][part] for path in served} == {path: logged[path][part] for path in logged}
    (pruned_to,) = files_of(shared.query(predicateHints=["id = 3"]))
    assert logged[object_at(pruned_to["url"])]["minValues"]["id"] == 3
    count("checkpoints with struct statistics only: JSON statistics rebuilt")


def test_a_log_of_300_000_files_is_listed_whole(server, lake, tmp_path, count):
    folder = unpack("300k-add-files-100-col-partitioned", tmp_path)
    location = lake.new_location()
    lake.upload(folder, location)
    lines = (line for commit in folder.glob("_delta_log/*.json") for line in commit.read_bytes().splitlines())
    adds = (action["add"] for action in map(json.loads, lines) if "add" in action)
    logged = Counter((f"{location}/{add['path']}", add["size"], *add["partitionValues"].items()) for add in adds)
    assert len(logged) == 300_000

    shared = server.share(location)
    client = DataSharingRestClient(DeltaSharingProfile.read_from_file(shared.partner.profile_path), num_retries=0)
    files = client.list_files_in_table(Table(shared.name, shared.share, shared.schema)).add_files
    listed = Counter((object_at(file.url), file.size, *file.partition_values.items()) for file in files)
    # Counts, because a failed comparison of the lists themselves would take minutes to print.
    assert (listed.total(), (logged - listed).total(), len({file.id for file in files})) == (300_000, 0, 300_000)
    count("logs of 300,000 files: listed whole")
