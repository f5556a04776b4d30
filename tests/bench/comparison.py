"""The figures of two builds side by side. Each section's are kept apart, so that one can be measured again alone."""

import json

from bench import report, turns
from bench.results import Figures, duration, size
from bench.sections import SECTIONS

# A figure is marked if it has grown by more than this share.
TOLERANCE = 0.10
FORMATS = {"time": duration, "memory": size}


def measure(section, before, after):
    """Runs a section on both rigs in turns, and returns a name, a kind and both values for each of its figures."""
    for rig in (before, after):
        rig.figures.clear()
        rig.peak_memory.clear()
    turns.alternately(lambda: list(SECTIONS[section](before)), lambda: list(SECTIONS[section](after)))
    old, new = _figures(before), _figures(after)
    return [[name, kind, value, new[name, kind]] for (name, kind), value in old.items() if (name, kind) in new]


def save(folder, section, rows, before, after):
    """`rows` is None for a section that failed."""
    document = {"setup": _setup(before, after), "rows": rows}
    _path(folder, section).write_text(json.dumps(document, indent=1) + "\n")


def write(folder, before, after):
    """Writes and returns the Markdown for every section that was last compared on these builds and inputs."""
    paths = {section: _path(folder, section) for section in SECTIONS}
    saved = {section: json.loads(path.read_text()) for section, path in paths.items() if path.exists()}
    saved = {section: each["rows"] for section, each in saved.items() if each["setup"] == _setup(before, after)}
    rows = [_row(section, *row) for section, found in saved.items() for row in found or []]
    worse = [row for row in rows if row[-1]]

    blocks = [
        f"Before is {before.functions}, and after is {after.functions}. They took turns on {report.hardware()}, "
        f"with up to {after.largest:,} files and a file of {after.file_mib:,} MiB to rewrite.",
        f"Of {len(rows)} figures, {len(worse)} are more than {TOLERANCE:.0%} worse.",
    ]
    if missing := [section for section in SECTIONS if saved.get(section) is None]:
        blocks.append(f"Not compared: {', '.join(missing)}.")
    columns = ["Section", "Figure", "Before", "After", "Ratio", "Result"]
    blocks += report.blocks_of(Figures("Before and after", columns, rows))
    markdown = "\n\n".join(blocks) + "\n"
    (folder / "comparison.md").write_text(markdown)
    return markdown


def _figures(rig):
    peaks = {(f"`{name}` at its peak", "memory"): peak for name, peak in rig.peak_memory.items() if peak}
    return rig.figures | peaks


def _row(section, name, kind, old, new):
    verdict = "**worse**" if new > old * (1 + TOLERANCE) else ""
    return [section, name, FORMATS[kind](old), FORMATS[kind](new), f"{new / old:.2f}", verdict]


def _path(folder, section):
    return folder / f"{section}.compared.json"


def _setup(before, after):
    return {"builds": [before.build, after.build], "files": after.largest, "file_mib": after.file_mib}
