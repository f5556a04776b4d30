"""One signature against the floor: SHA-256 over the bytes that it must hash."""

import json
import subprocess

from bench import turns
from bench.results import BenchError, Target, duration, times


def run(rig):
    turns.give_way()
    done = subprocess.run([rig.binary("bench-signing")], capture_output=True, text=True)
    if done.returncode:
        raise BenchError(f"bench-signing failed: {done.stderr.strip()}")
    figures = json.loads(done.stdout)
    ours, floor, sdk = (figures[name] / 1e9 for name in ("sign_ns", "floor_ns", "sdk_ns"))
    rig.keep("signing one URL", time=ours)
    measured = f"{times(ours / floor)}: {duration(ours)} against {duration(floor)}; the SDK takes {duration(sdk)}"
    yield Target("Signing one URL", "at most 2 times the floor", measured, ours <= 2 * floor)
