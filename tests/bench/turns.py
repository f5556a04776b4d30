"""Two threads that run the same section, each on its own build, and take turns so that noise falls on both alike.

Only one of them runs at any time. Outside `alternately`, the other functions here change nothing.
"""

import threading
from collections import deque

from bench.results import BenchError

_own = threading.local()


class _Pair:
    """The two threads' shared state. Side 0 leads, and side 1 is always one step behind it."""

    def __init__(self):
        self.may_run = [threading.Semaphore(1), threading.Semaphore(0)]
        self.decisions = deque()
        self.errors = []
        self.one_has_ended = False

    def run(self, side, work):
        _own.pair, _own.side = self, side
        try:
            self.may_run[side].acquire()
            work()
        except BaseException as error:
            self.errors.append(error)
        finally:
            _own.pair, self.one_has_ended = None, True
            self.may_run[1 - side].release()


def alternately(first, second):
    """Runs both functions, and raises the first error of either. `first` stays in this thread, which gets signals."""
    pair = _Pair()
    follower = threading.Thread(target=pair.run, args=(1, second), daemon=True)
    follower.start()
    pair.run(0, first)
    follower.join()
    if pair.errors:
        raise pair.errors[0]


def is_alternating():
    return getattr(_own, "pair", None) is not None


def give_way():
    """Waits while the other thread catches up. It is called before each step that is timed."""
    if not is_alternating():
        return
    pair = _own.pair
    if not pair.one_has_ended:
        pair.may_run[1 - _own.side].release()
        pair.may_run[_own.side].acquire()
    if pair.errors:
        raise BenchError("The other build failed")


def agreed(decision):
    """Returns the leading thread's decision in both threads, so that they stay in step."""
    if not is_alternating():
        return decision
    if _own.side == 0:
        _own.pair.decisions.append(decision)
        return decision
    return _own.pair.decisions.popleft()
