"""This module lists the ways in which S3, STS and DynamoDB fail, and injects them at a proxy."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum
from random import Random

from support.faults.proxy import Cut, Reply, failure
from support.stack.internals import is_sts

ALWAYS = 1000
SERVICES = ("S3", "STS", "DynamoDB")
THROTTLES = {
    "S3": [(503, "SlowDown"), (400, "RequestTimeout"), (400, "KMS.ThrottlingException")],
    "STS": [(400, "Throttling")],
    "DynamoDB": [(400, "ProvisionedThroughputExceededException"), (400, "ThrottlingException")],
}


def service_of(call):
    """None for a recipient's own download, which comes to the same proxy."""
    if call.operation:
        return "DynamoDB"
    if "X-Amz-Signature=" in call.path or "x-amz-security-token" in call.headers:
        return None
    return "STS" if is_sts(call) else "S3"


class Effect(Enum):
    """An effect says which responses are allowed while a fault is injected."""

    TRANSIENT = "the right answer, 429 or 5xx"
    PERMANENT = "the right answer or 4xx"
    REFUSING = "429 or 5xx, and no answer"


@dataclass(frozen=True)
class Fault:
    """A fault is one way in which one service fails."""

    kind: str
    service: str
    # Takes the injection, the proxy and the call.
    inject: Callable
    effect: Effect = Effect.TRANSIENT
    matches: Callable = lambda call: True
    # What a request must do to meet it, if that is more than to call the service.
    needs: str | None = None
    # An injection draws the share of calls that fail, and how many tries of each. A request makes three.
    shares: tuple = (1, 0.5, 0.2, 0.2)
    tries: tuple = (1, 1, 2, ALWAYS)
    weight: float = 1


@dataclass
class Injection:
    """An injection applies one fault for as long as one step of a run lasts."""

    fault: Fault
    random: Random
    share: float = 1
    tries: int = 1
    most: int = ALWAYS
    injected: int = 0
    over: threading.Event = field(default_factory=threading.Event)
    _tries_left: dict = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __str__(self):
        return f"{self.fault.kind} at {self.fault.service} ({self.share:.0%} of calls, {self.tries} tries each)"

    def intercept(self, proxy, call):
        if service_of(call) != self.fault.service or not self.fault.matches(call):
            return None
        with self._lock:
            same = (call.method, call.path, call.body)
            left = self._tries_left.setdefault(same, self.tries if self.random.random() < self.share else 0)
            if not left or self.injected == self.most:
                return None
            self._tries_left[same] -= 1
            self.injected += 1
        return self.fault.inject(self, proxy, call)


def throttle(injection, proxy, call):
    return failure(call, *injection.random.choice(THROTTLES[injection.fault.service]))


def server_error(injection, proxy, call):
    # A load balancer's page has no code in it.
    return injection.random.choice([failure(call), Reply(502, {"content-type": "text/html"}, b"<h1>Bad Gateway</h1>")])


def reset(injection, proxy, call):
    return Cut()


def lose_reply(injection, proxy, call):
    """The call has its effect, and its caller cannot know."""
    proxy.forward(call)
    return Cut()


def shorten(injection, proxy, call):
    reply = proxy.forward(call)
    return Cut(reply if reply.body else None)


def delay(injection, proxy, call):
    """Calls that were made together end in another order."""
    time.sleep(injection.random.uniform(0, 0.05))


def stall(injection, proxy, call):
    return Cut(until=injection.over)


def leave_unprocessed(injection, proxy, call):
    reply = proxy.forward(call)
    wanted = json.loads(call.body)["RequestItems"]
    body = json.loads(reply.body) | {"UnprocessedKeys": {}}
    keys = [(table, key) for table, request in wanted.items() for key in request["Keys"]]
    for table, key in injection.random.sample(keys, injection.random.randint(1, len(keys))):
        body["UnprocessedKeys"].setdefault(table, {"Keys": []})["Keys"].append(key)
        found = body["Responses"].get(table, [])
        body["Responses"][table] = [item for item in found if (item["pk"], item["sk"]) != (key["pk"], key["sk"])]
    return replace(reply, body=json.dumps(body).encode())


def conflict(injection, proxy, call):
    reasons = [{"Code": "None"} for _ in json.loads(call.body)["TransactItems"]]
    injection.random.choice(reasons)["Code"] = "TransactionConflict"
    reply = failure(call, 400, "TransactionCanceledException")
    return replace(reply, body=json.dumps(json.loads(reply.body) | {"CancellationReasons": reasons}).encode())


def deny(injection, proxy, call):
    return failure(call, 400, "AccessDeniedException") if call.operation else failure(call, 403, "AccessDenied")


def is_operation(name, table=""):
    return lambda call: call.operation == name and table.encode() in call.body


def everywhere(kind, inject, **options):
    return [Fault(kind, service, inject, **options) for service in SERVICES]


THROUGHOUT = {"shares": (1,), "tries": (ALWAYS,)}
FAULTS = [
    *everywhere("throttling", throttle),
    *everywhere("500", server_error),
    *everywhere("reset", reset),
    *everywhere("lost reply", lose_reply),
    *everywhere("short body", shorten),
    *everywhere("delay", delay, weight=0.5),
    Fault("unprocessed keys", "DynamoDB", leave_unprocessed, matches=is_operation("BatchGetItem"), tries=(1, 1, 1, 9)),
    Fault(
        "conflict",
        "DynamoDB",
        conflict,
        matches=is_operation("TransactWriteItems"),
        needs="transaction",
        shares=(0.5,),
        weight=4,
    ),
    *(
        Fault(kind, "DynamoDB", server_error, Effect.REFUSING, matches, weight=0.3, **THROUGHOUT)
        for kind, matches in [
            ("no access check", is_operation("BatchGetItem", "headgate-catalog")),
            ("no audit", lambda call: b"headgate-audit" in call.body),
        ]
    ),
    *everywhere("access denied", deny, effect=Effect.PERMANENT, shares=(1, 0.3), tries=(ALWAYS,)),
]
