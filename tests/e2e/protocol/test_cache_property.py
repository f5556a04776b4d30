"""After any commits, a file list that was patched and cut again is the one that a model of the table gives."""

import json
from functools import partial
from random import Random

import pytest

from support.clients.answers import files, pages
from support.clients.partner import actions
from support.stack.internals import all_but, cached_segments, commits_read, delete_cached_snapshot, warnings_of
from support.tables.actions import add, remove
from support.tables.handwritten import Handwritten

PARTS = [None, 2, 9, 10, 11]
IDS = 1000


class Model:
    """A model makes random commits, and knows which files the table must then list."""

    def __init__(self, random):
        self.random = random
        self.live = {}
        self.now = 0

    def put(self, path, part, time):
        low, size = self.random.randrange(IDS), self.random.randrange(1, 10**6)
        stats = {"numRecords": 5, "minValues": {"id": low}, "maxValues": {"id": low + 20}, "nullCount": {"id": 0}}
        self.live[path] = {"path": path, "part": part, "time": time, "low": low, "size": size, "stats": stats}
        values = {"part": part and str(part)}
        return add(path, partitionValues=values, modificationTime=time, size=size, stats=json.dumps(stats))

    def append(self, count, parts):
        self.now += 1
        return [self.put(self.random.randbytes(8).hex(), self.random.choice(parts), self.now) for _ in range(count)]

    def drop(self, some):
        return [remove(add(self.live.pop(file["path"])["path"])) for file in some]

    def restate(self, file):
        """With other statistics, and often at another place in the order."""
        return self.put(file["path"], file["part"], self.random.choice([file["time"], self.now, 0]))

    def next_commit(self, kind):
        random = self.random
        listed = self.in_order()
        scattered = random.sample(listed, min(len(listed), random.randint(1, 6)))
        start = random.randrange(len(listed) + 1)
        return {
            "append": lambda: self.append(random.randint(1, 12), [random.choice(PARTS)]),
            "append all over": lambda: self.append(random.randint(1, 8), PARTS),
            "remove": lambda: self.drop(scattered),
            "compact": lambda: self.drop(listed[start : start + 10]) + self.append(1, PARTS),
            "restate": lambda: list(map(self.restate, scattered)),
        }[kind]()

    def in_order(self):
        return sorted(self.live.values(), key=lambda file: (file["part"] or 0, file["time"], file["path"]))

    def listing(self, keeps=lambda file: True):
        return [(file["path"], file["size"], file["stats"]) for file in self.in_order() if keeps(file)]

    def random_filter(self):
        part = self.random.choice(PARTS[1:])
        id = self.random.randrange(IDS)
        return self.random.choice(
            [
                (f"part = {part}", lambda file: file["part"] == part),
                (f"id = {id}", lambda file: file["low"] <= id <= file["low"] + 20),
                (f"part IS NULL OR id > {id}", lambda file: file["part"] is None or file["low"] + 20 > id),
                (f"part >= {part} AND id < {id}", lambda file: (file["part"] or 0) >= part and file["low"] < id),
            ]
        )


def listing(*responses):
    return [(file["name"], file["size"], json.loads(file["stats"])) for each in responses for file in files(each)]


# A list of over 64 segments folds its large patches and keeps the small ones; a shorter one folds all.
@pytest.mark.parametrize(("segment_files", "first_files", "commits"), [(3, 2, 60), (9, 1000, 20)])
def test_random_commits_give_the_files_of_a_model(server, lake, new_functions, segment_files, first_files, commits):
    def start():
        return new_functions(
            {"HEADGATE_SEGMENT_FILES": str(segment_files)}, proxied=True, without=all_but("query-table")
        )

    def ask(**body):
        return table.via(random.choice(processes)).query(**body)

    random = Random(segment_files)
    processes = [start(), start()]
    model = Model(random)
    log = Handwritten(lake, {"id": "long", "part": "long"}, partition_by=["part"])
    table = server.share(log.commit(*model.append(first_files, PARTS)).location)
    assert listing(ask()) == model.listing()
    assert sorted(map(commits_read, processes)) == [[], [0]]
    first_segments = cached_segments(server, lake, table)

    for _ in range(commits):
        log.commit(*model.next_commit(random.choice(["append", "append all over", "remove", "compact", "restate"])))
        if random.random() < 0.3:
            continue
        whole = ask()
        expected = model.listing()
        [metadata] = actions(whole, "metaData")
        assert listing(whole) == expected
        assert (metadata["numFiles"], metadata["size"]) == (len(expected), sum(size for _, size, _ in expected))
        hint, keeps = model.random_filter()
        expected = model.listing(keeps)
        assert listing(*pages(partial(ask, predicateHints=[hint], maxFiles=len(expected) // 3 + 1))) == expected, hint

    # A replay of the log would have hidden a wrong patch.
    assert not [each for each in processes if 0 in commits_read(each) or warnings_of(each)]
    assert len(cached_segments(server, lake, table)) > len(first_segments) + 10

    first = ask(maxFiles=len(model.live) // 2)
    newcomer = start()
    delete_cached_snapshot(server, table)
    assert listing(*pages(table.via(newcomer).query, first)) == model.listing()
    assert 0 in commits_read(newcomer)
