"""Lambda's Invoke, for the worker: an event is accepted at once, and runs in an idle process or a new one."""

import json
import threading
import time

from bench.results import BenchError
from support.faults.proxy import FaultProxy, Reply, failure

WORKER = "worker"


class Workers(FaultProxy):
    """`start` returns a new `Function`."""

    def __init__(self, start):
        super().__init__(upstream_port=None)
        self._start = start
        self._lock = threading.Lock()
        self._all, self._idle, self._jobs, self._errors = [], [], [], []

    def forward(self, call):
        is_event = call.headers.get("x-amz-invocation-type") == "Event"
        if not is_event or not call.path.endswith(f"/functions/{WORKER}/invocations"):
            return failure(call, 400, "InvalidAction")
        job = threading.Thread(target=self._run, args=(json.loads(call.body),), daemon=True)
        with self._lock:
            job.start()
            self._jobs.append(job)
        return Reply(202, {}, b"")

    def warm(self):
        """Leaves a process idle, so that its start-up is not in the next job's time."""
        self._idle.append(self._take())

    def settle(self):
        """Waits for every job, those that they start included."""
        while any(job.is_alive() for job in self._jobs):
            time.sleep(0.01)
        if self._errors:
            raise BenchError(f"A worker failed. {self._errors[0]}")

    def count(self):
        return len(self._all)

    def peak_memory(self):
        """Of the largest process, since Lambda gives each its own memory."""
        return max((function.peak_memory() for function in self._all), default=0)

    def stop(self):
        super().stop()
        for function in self._all:
            function.kill()
        for job in self._jobs:
            job.join()
        for function in self._all:
            function.stop()

    def _take(self):
        with self._lock:
            if self._idle:
                return self._idle.pop()
        function = self._start()
        self._all.append(function)
        return function

    def _run(self, event):
        try:
            function = self._take()
            function.run(event)
            self._idle.append(function)
        except (BenchError, OSError) as error:
            self._errors.append(error)
