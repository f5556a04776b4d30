"""This module makes operators' statements race with each other."""

import itertools
from concurrent.futures import ThreadPoolExecutor


def before_commits(proxy, act):
    """Calls `act(number, call)` before each transaction, from 1. It may return a reply."""
    numbers = itertools.count(1)
    proxy.intercept = lambda call: act(next(numbers), call) if call.operation == "TransactWriteItems" else None


def overtaken(catalog, statement, by, at=1):
    """Runs `statement`, and all of the script `by` between its reads and its commit number `at`."""
    proxy, env = catalog.proxy()
    others = []
    before_commits(proxy, lambda number, _: others.append(catalog.cli("sql", by)) if number == at else None)
    done = catalog.cli("sql", statement, env=env)
    assert [other.returncode for other in others] == [0], others
    return done


def together(catalog, statements):
    with ThreadPoolExecutor(len(statements)) as pool:
        return list(pool.map(lambda statement: catalog.cli("sql", statement), statements))


def kinds(catalog):
    """The kinds of item that are stored, whether or not any command shows them."""
    return {pk.partition("#")[0] for pk, _ in catalog.stored()}
