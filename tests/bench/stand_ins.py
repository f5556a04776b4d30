"""An STS whose tokens are as long as AWS's, and proxies that count and delay calls."""

import base64
import random
import time
from datetime import UTC, datetime, timedelta

from local.settings import ACCESS_KEY, SECRET_KEY
from support.faults.proxy import FaultProxy, Reply, failure
from support.stack.internals import is_sts

SESSION_TOKEN = base64.b64encode(random.Random(0).randbytes(825)).decode()
# As long as AWS's too, since every URL carries it.
SESSION_KEY = ACCESS_KEY.upper().ljust(20, "0")


class Sts(FaultProxy):
    """Its sessions open nothing: the benchmark fetches no URL."""

    def __init__(self):
        super().__init__(upstream_port=None)

    def forward(self, call):
        if not is_sts(call):
            return failure(call, 400, "InvalidAction")
        body = (
            '<AssumeRoleResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleResult><Credentials>'
            f"<AccessKeyId>{SESSION_KEY}</AccessKeyId><SecretAccessKey>{SECRET_KEY}</SecretAccessKey>"
            f"<SessionToken>{SESSION_TOKEN}</SessionToken>"
            f"<Expiration>{datetime.now(UTC) + timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}</Expiration>"
            "</Credentials></AssumeRoleResult></AssumeRoleResponse>"
        )
        return Reply(200, {"content-type": "text/xml"}, body.encode())


class Meter(FaultProxy):
    """Delays each call, and lists it in `answered` with the length of its reply."""

    def __init__(self, upstream_port, delay_seconds):
        super().__init__(upstream_port)
        self.delay_seconds = delay_seconds
        self.answered = []

    def forward(self, call):
        time.sleep(self.delay_seconds)
        reply = super().forward(call)
        self.answered.append((call, len(reply.body)))
        return reply

    def reset(self):
        self.calls.clear()
        self.answered.clear()
