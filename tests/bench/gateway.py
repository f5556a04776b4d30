"""A gateway for the `headgate` command. As on Lambda, each request has a process to itself, idle or new."""

import json
import re
import threading
from collections import defaultdict

from bench import events
from bench.measure import Kept
from bench.workers import Workers
from local import template
from support.faults.proxy import Reply

NOT_FOUND = "not-found"


class Gateway(Workers):
    """`start` returns a new `Function` of the name that it is given, and `names` are those with a route."""

    def __init__(self, start, names):
        super().__init__(lambda: start("worker"))
        self._start_named, self._pools, self._pools_lock = start, defaultdict(list), threading.Lock()
        routes = {name: events.first_route(name)["Path"] for name in names if name in template.functions()}
        self._routes = {name: re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path)) for name, path in routes.items()}

    def forward(self, call):
        if call.headers.get("x-amz-invocation-type"):
            return super().forward(call)
        matches = ((name, route.fullmatch(call.path)) for name, route in self._routes.items())
        name, names = next(((name, found.groupdict()) for name, found in matches if found), (NOT_FOUND, {}))
        with self._pools_lock:
            function = self._pools[name].pop() if self._pools[name] else None
        if function is None:
            self._all.append(function := self._start_named(name))
        body = Kept()
        event = events.gateway_event(name, names, call.headers, json.loads(call.body) if call.body else None)
        reply = function.invoke(event, body)
        self._pools[name].append(function)
        return Reply(reply.status, reply.headers, body.text)
