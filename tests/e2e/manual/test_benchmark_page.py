"""These tests cover the command that publishes the benchmark's results."""

import json
import shutil
import sys

import pytest

from bench import logs, publish
from bench.rig import FILE_MIB
from e2e.manual.pages import README

PUBLISHED = dict(publish.FIGURES.findall(publish.PAGE.read_text()))
HARDWARE = PUBLISHED["hardware"].removeprefix("The machine had ").removesuffix(".")
SETUP = {"hardware": HARDWARE, "files": logs.SIZES[-1], "file_mib": FILE_MIB}
RESULTS = {
    "setup": SETUP,
    "failed": False,
    "targets": [{"measure": "One URL", "target": "at most a goal", "measured": "1 ms", "met": False}],
    "headlines": [{"text": "It takes 1 ms."}],
    **{kind: [] for kind in ("figures", "charts", "notes")},
}


@pytest.fixture
def published(tmp_path, monkeypatch):
    """Publishes results of the section `signing` into copies of the page and the README, and returns their texts."""

    def run(results):
        (tmp_path / "signing.json").write_text(json.dumps(results))
        page, readme = (shutil.copy(file, tmp_path) for file in (publish.PAGE, README))
        monkeypatch.setattr(sys, "argv", ["publish", "--out", str(tmp_path), "--page", page, "--readme", readme])
        publish.main()
        return (tmp_path / publish.PAGE.name).read_text(), (tmp_path / README.name).read_text()

    return run


def test_the_page_is_what_the_command_writes():
    assert publish.page_of(PUBLISHED) == publish.PAGE.read_text()


def test_a_section_replaces_only_its_own_figures_and_leaves_its_targets_out(published):
    page, readme = published(RESULTS)
    table = "| Measure | Result |\n|---|---|\n| One URL | 1 ms |"
    assert dict(publish.FIGURES.findall(page)) == PUBLISHED | {"signing": table}
    assert publish.SPEED.findall(readme) == ["  It takes 1 ms."]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"failed": True}, "failed"),
        ({"setup": SETUP | {"files": 10_000}}, "trial"),
        ({"setup": SETUP | {"hardware": "another machine"}}, "other hardware"),
    ],
)
def test_results_that_would_mislead_are_not_published(published, change, reason):
    with pytest.raises(SystemExit, match=reason):
        published(RESULTS | change)
