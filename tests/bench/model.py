"""A model of one request on AWS. No figure in it was measured there."""

import json
import math
from dataclasses import dataclass

from bench.results import MIB
from support.stack.internals import is_listing, touches

S3_SECONDS, DYNAMODB_SECONDS = 0.020, 0.005
UNTHROTTLED_BYTES, BYTES_A_SECOND = 6 * MIB, 2 * MIB
GB = 1 << 30

# Dollars.
GB_SECOND, INVOCATION, STREAMED_GB = 0.0000166667, 0.20e-6, 0.008
GATEWAY_10_MB, TRANSFERRED_GB = 3.50e-6, 0.09
S3_READ, S3_LIST_OR_WRITE = 0.40e-6, 5.00e-6
READ_UNIT, WRITE_UNIT = 0.125e-6, 0.625e-6

ASSUMPTIONS = (
    f"Proxies add {S3_SECONDS * 1e3:.0f} ms to each S3 call and {DYNAMODB_SECONDS * 1e3:.0f} ms to each DynamoDB call. "
    "The last three columns are a model, not a measurement. Its time is the delayed time, or the time to the first "
    "byte plus Lambda's 2 MiB/s after the first 6 MiB if that is longer; it takes Lambda's cores to be as fast as "
    f"these. Assumed prices: ${GB_SECOND:.10f} a GB-second at the template's memory size, "
    f"${STREAMED_GB} a streamed GB, ${TRANSFERRED_GB} a GB to the internet, "
    f"and for a million: ${INVOCATION * 1e6:.2f} invocations, "
    f"${GATEWAY_10_MB * 1e6:.2f} gateway requests (one for each started 10 MB), ${S3_READ * 1e6:.2f} S3 reads, "
    f"${S3_LIST_OR_WRITE * 1e6:.2f} S3 listings or writes, ${READ_UNIT * 1e6:.3f} DynamoDB read units and "
    f"${WRITE_UNIT * 1e6:.3f} write units."
)
DYNAMODB_READS = {"BatchGetItem", "GetItem", "Query", "Scan", "TransactGetItems"}


@dataclass
class Calls:
    s3: int
    dynamodb_reads: int
    audit_writes: int
    other_writes: int
    sts: int
    dollars: float


def counted(s3, dynamodb, sts):
    """The calls that two meters and the stand-in STS have seen."""
    reads = [(call, length) for call, length in dynamodb.answered if call.operation in DYNAMODB_READS]
    writes = [call for call in dynamodb.calls if call.operation not in DYNAMODB_READS]
    audits = sum(touches(call, "AuditTable") for call in writes)
    dollars = sum(
        S3_LIST_OR_WRITE if is_listing(call) or call.method in ("PUT", "POST") else S3_READ for call in s3.calls
    )
    dollars += READ_UNIT * sum(max(_keys(call), math.ceil(length / 4096)) for call, length in reads)
    dollars += WRITE_UNIT * sum(math.ceil(len(call.body) / 1024) for call in writes)
    return Calls(len(s3.calls), len(reads), audits, len(writes) - audits, len(sts.calls), dollars)


def seconds(timing):
    return max(timing.seconds, timing.first_byte_seconds + _throttled(timing) / BYTES_A_SECOND)


def serving_dollars(timing, calls, megabytes):
    function = INVOCATION + GB_SECOND * megabytes / 1024 * seconds(timing) + STREAMED_GB * _throttled(timing) / GB
    return function + GATEWAY_10_MB * max(1, math.ceil(timing.size / 10e6)) + calls.dollars


def transfer_dollars(timing):
    return TRANSFERRED_GB * timing.size / GB


def _throttled(timing):
    return max(0, timing.size - UNTHROTTLED_BYTES)


def _keys(call):
    return sum(len(wanted["Keys"]) for wanted in json.loads(call.body).get("RequestItems", {}).values())
