"""A cold start through the first answered request over TLS, against an empty function that makes the same calls."""

from contextlib import ExitStack
from statistics import median

from bench import model
from bench.events import gateway_event
from bench.measure import check
from bench.relay import new_certificate, relay
from bench.results import BenchError, Target, duration, times
from bench.rig import QUERY
from bench.table import BUCKET, CACHE_TABLE
from bench.wire import Discard
from local import template
from local.settings import HOST

ROUNDS = 41
FILES = 100
MOST = 1.3


def run(rig):
    table = rig.table(FILES, 5)
    with rig.start(QUERY) as query:
        check(query.asking(table), FILES)
    for how, delays in (("", (0, 0)), (", with delays", (model.S3_SECONDS, model.DYNAMODB_SECONDS))):
        for name, files in (("table-version", 0), (QUERY, FILES)):
            event = gateway_event(QUERY, table.path_names, {}, _calls(rig, name, table, files))
            with _over_tls(rig, *delays):
                runs = [(_ours(rig, name, table, files), _empty(rig, event)) for _ in range(ROUNDS)]
            ours, empty = map(median, zip(*runs, strict=True))
            rig.keep(f"`{name}` through its first request{how}", time=ours)
            yield Target(
                f"`{name}`{how}",
                f"a cold start over TLS takes at most {MOST} times an empty function's",
                f"{times(ours / empty)}: {duration(ours)} against {duration(empty)}",
                ours <= MOST * empty,
            )


def _calls(rig, name, table, files):
    """The body that has the empty function make as many calls of each kind as a new process of this one."""
    with rig.metered(name) as (instance, s3, dynamodb):
        rig.sts.calls.clear()
        check(instance.asking(table), files)
        calls = model.counted(s3, dynamodb, rig.sts)
    counts = {"s3": calls.s3, "sts": calls.sts, "dynamodbReads": calls.dynamodb_reads}
    names = {"table": CACHE_TABLE, "bucket": BUCKET, "prefix": table.log_key("")}
    role = template.functions()[QUERY]["HEADGATE_SIGNING_ROLE_ARN"]
    return counts | names | {"dynamodbWrites": calls.audit_writes + calls.other_writes, "role": role}


def _over_tls(rig, s3_seconds, dynamodb_seconds):
    own, trusted = new_certificate(rig.folder)
    services = {"S3": (rig.ports.s3, s3_seconds), "DYNAMODB": (rig.ports.dynamodb, dynamodb_seconds)}
    with ExitStack() as stack:
        for name, (port, seconds) in (services | {"STS": (rig.sts.port, 0)}).items():
            url = f"https://{HOST}:{stack.enter_context(relay(port, seconds, own))}"
            stack.enter_context(rig.setting(**{f"AWS_ENDPOINT_URL_{name}": url}))
        stack.enter_context(rig.setting(SSL_CERT_FILE=str(trusted)))
        return stack.pop_all()


def _ours(rig, name, table, files):
    with rig.start(name) as instance:
        return instance.function.start_seconds + check(instance.asking(table), files).seconds


def _empty(rig, event):
    with rig.start("bench-empty") as instance:
        reply = instance.function.invoke(event, Discard())
    if reply.status != 200:
        raise BenchError(f"The empty function gave status {reply.status}")
    return instance.function.start_seconds + reply.seconds
