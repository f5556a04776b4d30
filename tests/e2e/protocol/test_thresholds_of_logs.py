"""These tests try both sides of each threshold in reading or caching a log, on a cold and a warm cache.

The data files need not exist, since only the listing is looked at.

The thresholds follow, each with the path that the code takes on either side. Sizes are those of a function of 3,008 MB,
and one marked * shrinks with less memory.

- A commit of 16 MiB*. Up to it: the kernel gets it whole. Past it: the kernel gets it as a stream.
- Commits of 32 MiB* together, or 64 files. Up to it: the kernel opens them at once. Past it: it opens them group by
  group.
- 1,000 actions in a commit. Up to it: the kernel reads one batch. Past it: it reads several.
- 1,000 files in the log's folder. Up to it: one listing. Past it: several pages.
- A checkpoint's footer of 32 KiB. Up to it: one read. Past it: two reads.
- 256 new commits, or 48 MiB* of them. Up to it: they are applied to the cached snapshot. Past it: the log is replayed.
- 1 MiB of a commit's text. Up to it: Headgate parses it at its end. Past it: Headgate parses it as it arrives. See
  `log/commit.rs`.
- A file list of 24 MiB*. Up to it: it is sorted in memory. Past it: it is sorted in runs on disk. See also
  `table/sorter.rs`.
- 1,024 files. Up to it: one patch. Past it: segments.
- Patches of more files than a segment. Up to it: they stay patches. Past it: the largest become segments. See also
  `protocol/test_cache_property.py`.
- A file list of 128 KiB, or an index of 16 KiB, compressed. Up to it: it lies in the item. Past it: it lies in the work
  bucket.
- A head of 390 KB. Up to it: it is stored in DynamoDB. Past it: each process replays the log.
- A listing of 8 segments. Up to it: its statistics stay unpacked. Past it: they are unpacked for each request.
- 80 MiB* of compressed segments. Up to it: they stay in memory. Past it: they are fetched again.
- A value of 32 MiB that packs 256 to 1. Up to it: it is packed as it is. Past it: it is padded, to tell it from a bomb.
  See `packing.rs`.
- 1 MiB of lines. Up to it: one piece. Past it: several, on all cores. See `protocol/test_response_size.py`,
  `protocol/test_thresholds_of_logs.py`.
- The response's size. Up to it: all statistics. Past it: row counts alone, and then a refusal. See
  `protocol/test_response_size.py`.
- A window's statistics of 128 MiB*. Up to it: all statistics. Past it: row counts alone. See
  `protocol/test_thresholds_of_logs.py`.
- A snapshot of 32 files, and of 1,000. Up to it: each process reads all footers; a request reads them. Past it: their
  survey is stored; the worker reads them. See `policy/test_every_footer.py`.
- A snapshot of 8,192 files. Up to it: all are candidates for a sample. Past it: stretches of the list are. See
  `clients/sample.rs`.
- A listing of 500 items, and of 6 MiB. Up to it: one read of the catalog; one response. Past it: several reads; a page
  token. See `protocol/test_power_bi_requests.py`, `pager.rs`.
"""

import io
import json
import random

import pyarrow.parquet as pq
import pytest

from support.clients.answers import files
from support.clients.partner import DELTA, error
from support.stack.internals import all_but, cached_segments
from support.tables.actions import FEED, add, field, protocol, remove_path
from support.tables.handwritten import Handwritten
from support.tables.lake import commit_path
from support.tables.parquet import as_json, as_parquet

KIB = 1 << 10
MIB = 1 << 20
MEMORY = "AWS_LAMBDA_FUNCTION_MEMORY_SIZE"


def stats(note):
    return json.dumps({"numRecords": 1, "minValues": {"note": note}})


def listed(response):
    return {file["name"]: file.get("stats") for file in files(response)}


def expected(adds):
    return {action["add"]["path"]: action["add"].get("stats") for action in adds}


def sources(functions):
    """Where each snapshot that was asked for came from."""
    return [line["cache"] for line in functions.logs("query-table") if line.get("message") == "snapshot"]


class WarmAndColdTable:
    """This class shares one log under two names.

    The warm one was read before the commits under test, and the cold one never.
    """

    def __init__(self, server, lake, new_functions, settings=None, columns=None, **options):
        self.server = server
        self.lake = lake
        self.start = lambda: new_functions(settings, without=all_but("query-table", "table-changes"))
        self.functions = self.start()
        self.logs = [Handwritten(lake, columns or {"note": "string"}, configuration=FEED, **options) for _ in range(2)]
        self.cold, self.warm = (server.share(log.commit().location, "WITH CHANGE DATA FEED") for log in self.logs)
        assert listed(self.warm.via(self.functions).query(DELTA)) == {}

    def commit(self, *actions):
        for log in self.logs:
            log.commit(*actions)

    def put(self, name, body):
        for log in self.logs:
            self.lake.put(f"{log.location}/_delta_log/{name}", body)

    def assert_lists(self, adds, warm_from="advanced"):
        """Also from the cache that this leaves, in a new process."""
        for table, source in [(self.cold, "cold"), (self.warm, warm_from)]:
            assert listed(table.via(self.functions).query(DELTA)) == expected(adds)
            assert sources(self.functions)[-1] == source
        later = self.start()
        for table in (self.cold, self.warm):
            assert listed(table.via(later).query(DELTA)) == expected(adds)
        return sources(later)


@pytest.fixture
def new_table(server, lake, new_functions):
    return lambda *arguments, **options: WarmAndColdTable(server, lake, new_functions, *arguments, **options)


def adds_of_size(size, stem="f"):
    """Add actions whose commit has exactly this many bytes."""
    adds = [add(f"{stem}{number:05}", stats=stats("a" * 30_000)) for number in range(size // 30_200 - 1)]
    missing = size - len(as_json([*adds, add(stem, stats=stats(""))]))
    return [*adds, add(stem, stats=stats("z" * missing))]


@pytest.mark.parametrize(
    ("size", "warm_from"),
    [(16 * MIB, "advanced"), (16 * MIB + 1, "advanced"), (48 * MIB, "advanced"), (48 * MIB + 1, "cold")],
)
def test_one_large_commit(new_table, size, warm_from):
    """Past 16 MiB the kernel streams a commit, and past 48 MiB it replays a warm log too. Its list is sorted in
    memory on one side of 24 MiB and on disk on the other."""
    own = new_table()
    adds = adds_of_size(size)
    own.commit(*adds)
    assert len(own.lake.read(commit_path(own.logs[0].location, 1))) == size
    assert own.assert_lists(adds, warm_from) == ["stored"] * 2
    assert listed(own.warm.via(own.functions).get("/changes", DELTA, startingVersion=1)) == expected(adds)


@pytest.mark.parametrize("size", [16 * MIB - 1, 17 * MIB])
def test_commits_that_the_kernel_reads_together_or_in_turn(new_table, size):
    """It is given 32 MiB of them at once."""
    own = new_table()
    commits = [adds_of_size(size, stem) for stem in "ab"]
    own.commit(*commits[0])
    own.commit(*commits[1], remove_path("a"))
    own.assert_lists(commits[0][:-1] + commits[1])


@pytest.mark.parametrize(
    ("size", "warm_from"), [(8 * MIB, "advanced"), (8 * MIB + 1, "advanced"), (24 * MIB + 1, "cold")]
)
def test_large_commits_in_the_smallest_function(new_table, size, warm_from):
    own = new_table({MEMORY: "512"})
    adds = adds_of_size(size)
    own.commit(*adds)
    own.assert_lists(adds, warm_from)


@pytest.mark.parametrize(
    ("commits", "warm_from"), [(63, "advanced"), (64, "advanced"), (256, "advanced"), (257, "cold"), (1000, "cold")]
)
def test_many_commits(new_table, commits, warm_from):
    """With the first commit, 64 files are one group for the kernel, and 1,000 are one page of S3's listing."""
    own = new_table()
    adds = [add(f"f{number}") for number in range(commits)]
    for number, action in enumerate(adds):
        own.commit(action, *([remove_path(f"f{number - 2}")] if number % 3 == 2 else []))
    own.assert_lists([action for number, action in enumerate(adds) if number % 3 or number + 2 >= commits], warm_from)
    changes = files(own.warm.via(own.functions).get("/changes", DELTA, startingVersion=commits - 1))
    assert [file["name"] for file in changes if file["kind"] == "add"] == [f"f{commits - 2}", f"f{commits - 1}"]


@pytest.mark.parametrize("sidecars", [64, 65])
def test_a_checkpoint_of_many_files(new_table, sidecars):
    own = new_table(protocol=protocol("v2Checkpoint"))
    adds = [add(f"f{number}") for number in range(sidecars)]
    own.commit(*adds)
    named = []
    for number, action in enumerate(adds):
        own.put(f"_sidecars/{number}.parquet", body := as_parquet([action]))
        named.append({"sidecar": {"path": f"{number}.parquet", "sizeInBytes": len(body), "modificationTime": 1}})
    top = as_json([{"checkpointMetadata": {"version": 1}}, *own.logs[0].initial_actions, *named])
    own.put(f"{1:020}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json", top)
    own.assert_lists(adds)


@pytest.mark.parametrize("groups", [1, 100])
def test_a_checkpoint_whose_footer_takes_one_read_or_two(new_table, groups):
    own = new_table()
    adds = [add(f"f{number}") for number in range(100)]
    own.commit(*adds)
    body = io.BytesIO()
    pq.write_table(
        pq.read_table(io.BytesIO(as_parquet(own.logs[0].initial_actions + adds))), body, row_group_size=102 // groups
    )
    assert (pq.read_metadata(body).serialized_size > 32 * KIB) == (groups > 1)
    own.put(f"{1:020}.checkpoint.parquet", body.getvalue())
    own.assert_lists(adds)


@pytest.mark.parametrize("before", [999, 1000])
def test_metadata_in_the_kernels_first_batch_of_actions_or_its_second(new_table, before):
    own = new_table()
    adds = [add(f"f{number}") for number in range(before)]
    own.commit(*adds, own.logs[0].metadata([field("note", "varchar(9)"), field("added", "long")]))
    own.assert_lists(adds, "cold")
    assert "added" in own.cold.via(own.functions).query(DELTA).text.splitlines()[1]


@pytest.mark.parametrize(("count", "is_cut"), [(1024, False), (1025, True), (8 * 1024, True), (8 * 1024 + 1, True)])
def test_a_list_that_is_one_patch_or_segments(new_table, count, is_cut):
    """The statistics of up to eight segments stay unpacked in memory."""
    own = new_table()
    adds = [add(f"f{number}", stats=stats("a")) for number in range(count)]
    own.commit(*adds)
    own.assert_lists(adds)
    assert [bool(cached_segments(own.server, own.lake, table)) for table in (own.cold, own.warm)] == [is_cut] * 2
    # A patch on segments.
    own.commit(remove_path("f0"), add("g"))
    assert listed(own.cold.via(own.functions).query(DELTA)) == expected([*adds[1:], add("g")])


def noise(size, seed=0):
    """Text that packs to about this many bytes."""
    return random.Random(seed).randbytes(size).hex()


@pytest.mark.parametrize(("size", "is_in_bucket"), [(110 * KIB, False), (135 * KIB, True)])
def test_a_list_that_lies_in_its_item_or_in_the_bucket(new_table, size, is_in_bucket):
    own = new_table()
    adds = [add("f", stats=stats(noise(size)))]
    own.commit(*adds)
    assert own.assert_lists(adds) == ["stored"] * 2
    assert bool(cached_segments(own.server, own.lake, own.cold)) == is_in_bucket


@pytest.mark.parametrize(("size", "blobs"), [(3 * KIB, 4), (20 * KIB, 5)])
def test_an_index_that_lies_in_the_list_or_in_the_bucket(new_table, size, blobs):
    """The index has the path of each segment's last file. Each of the two segments is two objects."""
    own = new_table({"HEADGATE_SEGMENT_FILES": "2"})
    adds = [add(name, stats=stats(name)) for name in ("a", "b" + noise(size), "c")]
    own.commit(*adds)
    own.assert_lists(adds)
    assert len(cached_segments(own.server, own.lake, own.cold)) == blobs


@pytest.mark.parametrize(("size", "later"), [(340 * KIB, "stored"), (400 * KIB, "cold")])
def test_a_schema_that_fits_an_item_of_the_cache_or_does_not(new_table, size, later):
    own = new_table(columns=[field("note", "string", {"comment": noise(size)})])
    own.commit(add("f"))
    assert own.assert_lists([add("f")]) == [later] * 2


def test_a_window_past_the_limit_on_files_is_refused_by_it_and_can_be_paged(new_table):
    """The limit is a million files at 3,008 MB, and 1,453 at 260 MB."""
    own = new_table({MEMORY: "260"})
    own.commit(*(add(f"f{number}") for number in range(1453)))
    own.commit(add("g"))
    for table in (own.cold.via(own.functions), own.warm.via(own.functions)):
        assert len(files(table.get("/changes", DELTA, startingVersion=1, endingVersion=1))) == 1453
        assert "limit of 1453 files" in error(table.get("/changes", DELTA, startingVersion=1), 400)
        assert len(files(table.get("/changes", DELTA, startingVersion=1, maxFiles=1453))) == 1453


@pytest.mark.parametrize("commits", [1, 2])
def test_a_window_past_the_limit_on_statistics_keeps_the_row_counts(new_table, commits):
    """The limit is 128 MiB at 3,008 MB, and 195,083 bytes at 260 MB."""
    own = new_table({MEMORY: "260"})
    first = add("a", stats=stats("a" * (195_083 - len(stats("")))))
    for actions in [[first, add("b", stats=stats("b"))]] if commits == 1 else [[first], [add("b", stats=stats("b"))]]:
        own.commit(*actions)
    for table in (own.cold, own.warm):
        window = listed(table.via(own.functions).query(DELTA, startingVersion=1))
        assert window == {"a": first["add"]["stats"], "b": '{"numRecords":1}'}
