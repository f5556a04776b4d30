"""This test is a short run of what `make soak` does at length. `test_stalls.py` has the stalls."""

from support.faults.run import run_and_check


def test_under_faults_a_client_gets_the_right_rows_or_an_error(server, lake, new_functions, monkeypatch):
    run_and_check(server, lake, new_functions, monkeypatch, requests=150, seeds=[1])
