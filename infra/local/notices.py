"""The licences of the crates that are built into the programs, which must go wherever those go."""

import json
import re
import subprocess
from pathlib import Path

from local.settings import ROOT

LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying|notice", re.IGNORECASE)
TARGETS = ("x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu")


def third_party_notices() -> str:
    """Each crate with its terms, then each distinct text once, under the crates that ship it."""
    platforms = [f"--filter-platform={target}" for target in TARGETS]
    command = ["cargo", "metadata", "--locked", "--format-version=1", *platforms]
    packages = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)["packages"]
    terms: list[str] = []
    users: dict[str, list[str]] = {}
    for package in (package for package in packages if package["source"]):
        name = f"{package['name']} {package['version']}"
        licence = package["license"] or "under the text below"
        terms.append(f"{name}: {licence}, {package['repository'] or 'on crates.io'}")
        for file in sorted(Path(package["manifest_path"]).parent.iterdir()):
            if file.is_file() and LICENCE_FILE.match(file.name):
                users.setdefault(file.read_text(errors="replace").strip(), []).append(name)
    texts = [f"From {', '.join(names)}:\n\n{text}" for text, names in users.items()]
    return f"\n\n{'=' * 80}\n".join(["\n".join(["Headgate is built with these crates.", "", *terms]), *texts]) + "\n"
