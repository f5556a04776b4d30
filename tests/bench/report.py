"""The results as JSON, Markdown and charts. Each section's are kept apart, so that one can be measured again alone."""

import json
import os
import platform
import re
from dataclasses import asdict
from pathlib import Path

from bench import chart
from bench.events import properties
from bench.results import Chart, Figures, Headline, Note, Target, size
from bench.sections import SECTIONS
from local import template

VERDICTS = {True: "met", False: "**missed**", None: "not compared"}
KINDS = {"targets": Target, "figures": Figures, "charts": Chart, "notes": Note, "headlines": Headline}


def save(folder, section, results, rig, failed):
    found = {name: [result for result in results if isinstance(result, kind)] for name, kind in KINDS.items()}
    document = {"setup": _setup(rig), "build": rig.build, **found, "timings": rig.timings, "memory": rig.peak_memory}
    document["failed"] = failed
    (folder / f"{section}.json").write_text(json.dumps(document, indent=1, default=asdict) + "\n")


def write(folder, rig):
    """From every section that was last measured with this run's setup. Returns the Markdown."""
    paths = [folder / f"{section}.json" for section in SECTIONS]
    saved = {path.stem: json.loads(path.read_text()) for path in paths if path.exists()}
    saved = {section: document for section, document in saved.items() if document["setup"] == _setup(rig)}
    found = {
        name: [kind(**each) for one in saved.values() for each in one.get(name, [])] for name, kind in KINDS.items()
    }

    blocks = [f"Measured on {hardware()}, which the functions share with MinIO, dynoxide and the benchmark."]
    if rig.is_trial:
        blocks.append(f"A trial with {rig.largest:,} files and {rig.file_mib:,} MiB. The targets are set for more.")
    if missing := [section for section in SECTIONS if section not in saved]:
        blocks.append(f"Not measured: {', '.join(missing)}.")
    if older := [section for section, document in saved.items() if document["build"] != rig.build]:
        blocks.append(f"Measured on another build of the functions: {', '.join(older)}.")
    blocks += [note.text for note in found["notes"]]
    rows = [[row.measure, row.target, row.measured, VERDICTS[row.met]] for row in found["targets"]]
    blocks += blocks_of(Figures("Targets", ["Measure", "Target", "Measured", "Result"], rows))
    for each in found["charts"]:
        (folder / f"{each.name}.svg").write_text(chart.svg(each))
        blocks.append(f"![{each.title}]({each.name}.svg)")
    blocks += [block for figures in [*found["figures"], memory(saved)] for block in blocks_of(figures)]
    markdown = "\n\n".join(blocks) + "\n"
    (folder / "report.md").write_text(markdown)
    return markdown


def hardware():
    processor = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", processor, re.MULTILINE)
    hashing = "with" if re.search(r"\b(sha_ni|sha2)\b", processor) else "without"
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / (1 << 30)
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else 'an unnamed processor'}"
    return f"{cores} ({platform.machine()}, {hashing} SHA instructions) and {memory:.0f} GiB"


def _setup(rig):
    return {"hardware": hardware(), "functions": str(rig.functions), "files": rig.largest, "file_mib": rig.file_mib}


def memory(saved):
    """Functions that only started share a row for each memory size."""
    rows, idle = [], {}
    for name in template.functions():
        peaks = {section: document["memory"][name] for section, document in saved.items() if name in document["memory"]}
        given = f"{properties(name)['MemorySize']:,} MiB"
        if peaks.keys() - {"startup"}:
            section = max(peaks, key=peaks.get)
            rows.append([f"`{name}`", size(peaks[section]), section, given])
        elif peaks:
            idle.setdefault(given, {})[f"`{name}`"] = peaks["startup"]
    for given, peaks in idle.items():
        names = ", ".join(peaks) if len(peaks) <= 3 else f"The other {len(peaks)}"
        rows.append([names, size(max(peaks.values())), "startup", given])
    return Figures("Memory", ["Function", "Peak", "In the section", "In the template"], rows)


def blocks_of(figures):
    if not figures.rows:
        return []
    return [f"## {figures.title}", *table_of(figures)]


def table_of(figures):
    """The table, and the note under it if there is one."""
    header, *rows = (f"| {' | '.join(map(str, row))} |" for row in [figures.columns, *figures.rows])
    return ["\n".join([header, "|---" * len(figures.columns) + "|", *rows]), *filter(None, [figures.note])]
