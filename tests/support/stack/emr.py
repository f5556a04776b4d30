"""This module stands in for the API of EMR Serverless, and holds each request and reply to botocore's model of it."""

import io
import json
import re
import threading
import time
import uuid
from dataclasses import dataclass, field
from functools import cache

import botocore.session
import pyarrow as pa
import pyarrow.parquet as pq
from botocore.validate import ParamValidator

from local.settings import HOST
from support.faults.proxy import FaultProxy, Reply
from support.stack.parameters import stack_with
from support.stack.policies import invoke_worker
from support.tables.lake import bucket_and_key

APPLICATION = "00application"
ROLE = "arn:aws:iam::000000000000:role/headgate-spark"
ENDED = ("SUCCESS", "FAILED", "CANCELLED")


@cache
def model():
    return botocore.session.get_session().get_service_model("emr-serverless")


def faults_in(value, shape):
    """Botocore's own validator leaves out the patterns, the maxima and the enumerations."""
    report = ParamValidator().validate(value, shape)
    return [report.generate_report()] if report.has_errors() else list(_beyond_botocore(value, shape))


def _beyond_botocore(value, shape):
    limits = shape.metadata
    if "max" in limits and (value if isinstance(value, int | float) else len(value)) > limits["max"]:
        yield f"{shape.name} is past {limits['max']}"
    if "pattern" in limits and not re.fullmatch(limits["pattern"], value, re.DOTALL):
        yield f"{shape.name} does not match {limits['pattern']}"
    if value not in limits.get("enum", [value]):
        yield f"{shape.name} is none of {limits['enum']}"
    match shape.type_name:
        case "structure":
            parts = [(member, shape.members[name]) for name, member in value.items()]
        case "list":
            parts = [(member, shape.member) for member in value]
        case "map":
            parts = [pair for key, member in value.items() for pair in ((key, shape.key), (member, shape.value))]
        case _:
            parts = []
    for part in parts:
        yield from _beyond_botocore(*part)


def error_reply(status, code, message):
    return Reply(status, {"x-amzn-errortype": code}, json.dumps({"message": message}).encode())


@dataclass
class Job:
    """A job is one that was started. It does nothing until a test ends it."""

    request: dict
    lake: object
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    state: str = "RUNNING"
    details: str = "The job is running."

    def __post_init__(self):
        self.submit = self.request["jobDriver"]["sparkSubmit"]
        [self.specification_uri] = self.submit["entryPointArguments"]
        self.specification = json.loads(self.lake.read(self.specification_uri))
        self.output = self.specification["output"]
        self.folder = self.request["name"].removeprefix("view-")
        [defaults] = self.request["configurationOverrides"]["applicationConfiguration"]
        assert defaults["classification"] == "spark-defaults"
        self.properties = defaults["properties"]

    def listed_files(self):
        lists = [uri for source in self.specification["sources"] for uri in source["file_lists"]]
        return [json.loads(line) for uri in lists for line in self.lake.read(uri).splitlines()]

    def write(self, columns, key=None):
        """Writes one file of rows where the script would, and returns its name."""
        name = f"part-00000-{uuid.uuid4()}-c000.snappy.parquet"
        pq.write_table(pa.table(columns), body := io.BytesIO())
        bucket, path = bucket_and_key(f"{self.output}rows/{name}")
        encryption = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": key} if key else {}
        self.lake.s3.put_object(Bucket=bucket, Key=path, Body=body.getvalue(), **encryption)
        return name

    def end(self, state, report=None, details="The job has ended."):
        if report:
            self.lake.put(f"{self.output}report", json.dumps(report))
        self.state, self.details = state, details

    def succeed(self, *files, key=None):
        self.end("SUCCESS", {"state": "succeeded", "files": [self.write(columns, key) for columns in files]})


class EmrServerless:
    """This class answers StartJobRun, GetJobRun and CancelJobRun on loopback.

    `faults` has whatever did not fit the model. `alter` may replace the reply to a call that has taken effect.
    """

    def __init__(self, lake):
        self.lake = lake
        self.jobs = []
        self.faults = []
        self.operations = []
        self.alter = lambda operation, reply: reply
        self._lock = threading.Lock()
        self._service = FaultProxy(None)
        self._service.intercept = self._answer
        self.settings = {
            "AWS_ENDPOINT_URL_EMR_SERVERLESS": f"http://{HOST}:{self._service.port}",
            "HEADGATE_SPARK_APPLICATION": APPLICATION,
            "HEADGATE_SPARK_ROLE_ARN": ROLE,
        }

    def stop(self):
        self._service.stop()
        assert not self.faults

    def _answer(self, call):
        for name, act in {"StartJobRun": self._start, "GetJobRun": self._get, "CancelJobRun": self._cancel}.items():
            operation = model().operation_model(name)
            route = re.fullmatch(re.sub(r"{(\w+)}", r"(?P<\1>[^/?]+)", operation.http["requestUri"]), call.path)
            if route and call.method == operation.http["method"]:
                with self._lock:
                    self.operations.append(name)
                    request = json.loads(call.body or "{}") | route.groupdict()
                    return self.alter(name, self._act(operation, act, request))
        self.faults.append(f"{call.method} {call.path}")
        return error_reply(404, "UnknownOperationException", "no such operation")

    def _act(self, operation, act, request):
        if faults := faults_in(request, operation.input_shape):
            self.faults += faults
            return error_reply(400, "ValidationException", faults[0])
        job = next((job for job in self.jobs if job.id == request.get("jobRunId")), None)
        if request["applicationId"] != APPLICATION or ("jobRunId" in request and not job):
            return error_reply(404, "ResourceNotFoundException", "no such application or job run")
        document = act(job or request)
        self.faults += faults_in(document, operation.output_shape)
        return Reply(200, {"content-type": "application/json"}, json.dumps(document).encode())

    def _start(self, request):
        job = next((job for job in self.jobs if job.request["clientToken"] == request["clientToken"]), None)
        if not job:
            self.jobs.append(job := Job(request, self.lake))
        if job.request != request:
            self.faults.append("a client token came again with another request")
        return _identity(job)

    def _get(self, job):
        described = {"state": job.state, "stateDetails": job.details, "jobDriver": job.request["jobDriver"]}
        described |= {"createdAt": time.time(), "updatedAt": time.time(), "releaseLabel": "emr-7.13.0"}
        return {"jobRun": _identity(job) | described | {"createdBy": ROLE, "executionRole": ROLE}}

    def _cancel(self, job):
        job.state = job.state if job.state in ENDED else "CANCELLING"
        return {"applicationId": APPLICATION, "jobRunId": job.id}


def _identity(job):
    arn = f"arn:aws:emr-serverless:us-east-1:000000000000:/applications/{APPLICATION}/jobruns/{job.id}"
    return {"applicationId": APPLICATION, "jobRunId": job.id, "arn": arn}


@cache
def _end_event():
    [target] = stack_with(LargeViews="true").resources["SparkJobRule"]["Properties"]["Targets"]
    return json.loads(target["Input"])


def announce_end(functions):
    """Gives the worker the event that the template's rule sends when a job ends."""
    invoke_worker(functions, _end_event())
