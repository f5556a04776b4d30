"""Writes docs/reports/benchmark.md, and the README's statement of speed, from the results of the last run.

A section that the run did not measure keeps the figures that the page has. The targets stay in the run's own report.
"""

import argparse
import json
import re
import shutil
import sys
import textwrap
from pathlib import Path

from bench import logs, methods, report
from bench.results import Figures
from bench.rig import FILE_MIB
from bench.sections import SECTIONS
from local.settings import ROOT

PAGE = ROOT / "docs" / "reports" / "benchmark.md"
FIGURES = re.compile(r"<!-- (\w+) -->\n\n(.*?)\n\n<!-- end -->", re.DOTALL)
SPEED = re.compile(r"(?<=<!-- speed -->\n).*?(?=\n  <!-- end -->)", re.DOTALL)


def figures_of(document):
    """A section's notes and charts, and its tables or, where it has none, its single measurements."""
    measurements = [[target["measure"], target["measured"]] for target in document["targets"]]
    tables = [Figures(**each) for each in document["figures"]] or [Figures("", ["Measure", "Result"], measurements)]
    blocks = [f"![{chart['title']}]({chart['name']}.svg)" for chart in document["charts"]]
    blocks += [block for table in tables for block in report.table_of(table)]
    return "\n\n".join(blocks + [note["text"] for note in document["notes"]])


def page_of(figures):
    """`figures` has the Markdown of each section, of the memory table and of the sentence on hardware."""

    def marked(name):
        return f"<!-- {name} -->\n\n{figures.get(name, 'This has not been measured.')}\n\n<!-- end -->"

    blocks = [methods.INTRODUCTION, marked("hardware")]
    for name in [*SECTIONS, "memory"]:
        title, method = methods.SECTIONS[name]
        blocks += [f"## {title}", textwrap.fill(method, 120, break_on_hyphens=False), marked(name)]
    return "\n\n".join([*blocks, methods.RUNNING]) + "\n"


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.publish", description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / ".local" / "bench", help="the folder of the results")
    parser.add_argument("--page", type=Path, default=PAGE)
    parser.add_argument("--readme", type=Path, default=ROOT / "README.md")
    arguments = parser.parse_args()
    paths = [arguments.out / f"{section}.json" for section in SECTIONS]
    saved = {path.stem: json.loads(path.read_text()) for path in paths if path.exists()}
    if not saved:
        sys.exit(f"error: {arguments.out} has no results. Run make bench first.")

    figures = dict(FIGURES.findall(arguments.page.read_text()))
    if saved.keys() == SECTIONS.keys():
        figures = {"memory": "\n\n".join(report.table_of(report.memory(saved)))}
    for section, document in saved.items():
        setup = document["setup"]
        hardware = f"The machine had {setup['hardware']}."
        if (setup["files"], setup["file_mib"]) != (logs.SIZES[-1], FILE_MIB):
            sys.exit(f"error: {section} was a trial on smaller inputs. Measure it again.")
        if document["failed"]:
            sys.exit(f"error: {section} failed. Measure it again.")
        if figures.setdefault("hardware", hardware) != hardware:
            sys.exit(f"error: {section} was measured on other hardware than the rest. Measure every section.")
        figures[section] = figures_of(document)

    for document in saved.values():
        for chart in document["charts"]:
            shutil.copy(arguments.out / f"{chart['name']}.svg", arguments.page.parent)
        for headline in document["headlines"]:
            lines = textwrap.fill(headline["text"], 120, initial_indent="  ", subsequent_indent="  ")
            arguments.readme.write_text(SPEED.sub(lines, arguments.readme.read_text()))
    arguments.page.write_text(page_of(figures))


if __name__ == "__main__":
    main()
