"""This module sends many damaged inputs through the same processes, and reports every fault, not only the first."""

import re
import resource
import threading
from contextlib import contextmanager
from pathlib import Path

import requests

# What one small table may add to a process's peak.
MOST_GROWTH = 256 << 20
# Protects the machine: a process that wants more ends, which is a fault as well.
MOST_MEMORY = 2 << 30
# A request gives up on a worker that is stuck. Resolving a backtrace would take seconds, and much memory.
SETTINGS = {"HEADGATE_WAIT_SECONDS": "20", "RUST_BACKTRACE": "0"}


class WatchedProcess:
    """This class watches one function's process for panics, exits and growth in memory."""

    def __init__(self, child, gateway):
        self.child = child
        self.process = child.process
        self.read = 0
        threading.Thread(target=self._end_with, args=[gateway.process], daemon=True).start()
        resource.prlimit(self.process.pid, resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
        self.peak = self.peak_now()

    def _end_with(self, gateway):
        """The local gateway would wait for ever for a function that has died."""
        self.process.wait()
        gateway.kill()

    def peak_now(self):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) << 10

    def has_ended(self):
        return self.process.returncode is not None

    def faults(self):
        """Since the last look."""
        with self.child.log.open(errors="replace") as log:
            log.seek(self.read)
            text = log.read()
            self.read = log.tell()
        found = [" ".join(words.split())[:300] for words in re.findall(r"panicked.*\n?.*", text)[:1]]
        if self.has_ended():
            last_words = re.findall(r"memory allocation.*|stack overflow", text)[:1]
            found.append(f"ended with status {self.process.returncode} {last_words}")
        elif (peak := self.peak_now()) > self.peak + MOST_GROWTH:
            found.append(f"grew to {peak >> 20} MB")
        return [f"{self.child.name} {fault}" for fault in found]


class Sweep:
    """A sweep runs many cases on the same functions and collects their faults.

    `start()` gives new functions. They are replaced after harm, so that a case answers for itself alone.
    """

    def __init__(self, start):
        self.start = start
        self.faults = []
        self.refusals = 0
        self._begin()

    def _begin(self):
        self.functions = self.start()
        children = self.functions.processes.children
        self.watched = [
            WatchedProcess(child, children["gateway"]) for name, child in children.items() if name != "gateway"
        ]

    def renew(self):
        self.functions.processes.stop()
        self._begin()

    @contextmanager
    def case(self, name):
        try:
            yield
        except (AssertionError, requests.RequestException) as error:
            self.faults.append(f"{name}: {str(error).splitlines()[0][:300]}")
        if harm := [fault for process in self.watched for fault in process.faults()]:
            self.faults.append(f"{name}: {'; '.join(harm)}")
            self.renew()

    def judge(self, response, read, sound, independent):
        """A refusal in words, the `sound` answer, or what the `independent` reader makes of the damaged table."""
        if not response.ok:
            assert response.status_code == 400, f"{response.status_code} {response.text}"
            assert re.search("The table cannot be (read|shared)|Iceberg readers would", response.text), response.text
            self.refusals += 1
        elif (found := read(response)) != sound:
            try:
                expected = independent()
            except Exception as error:
                expected = error
            assert found == expected, f"answered {found} for {sound}, where another reader says {expected!r}"

    def finish(self):
        assert not self.faults, "\n".join(["", *self.faults])
