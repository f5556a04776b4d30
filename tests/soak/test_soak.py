"""REQUESTS sets the length. SEED repeats a schedule; without it, each soak has a new one."""

import os
import secrets

from support.faults.run import STEPS_PER_STALL, run_and_check

RUNS = 3


def test_under_faults_a_client_gets_the_right_rows_or_an_error(server, lake, new_functions, monkeypatch, capsys):
    requests = int(os.environ.get("REQUESTS") or 10_000)
    seed = int(os.environ.get("SEED") or secrets.randbelow(1_000_000))
    with capsys.disabled():
        print(f"\nREQUESTS={requests} SEED={seed}\n")
        tally = run_and_check(server, lake, new_functions, monkeypatch, requests, range(seed, seed + RUNS))
    stalls = sum(calls for (kind, _), calls in tally.faults.items() if kind == "stall")
    assert stalls >= requests // (RUNS * STEPS_PER_STALL)
