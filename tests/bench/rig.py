"""What the sections share: storage, one recipient, the generated tables, and new processes of the functions."""

import json
import os
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from boto3.s3.transfer import TransferConfig

from bench import events, logs, model, turns
from bench.gateway import Gateway
from bench.relay import relay
from bench.results import BenchError
from bench.runtime import Function
from bench.stand_ins import Meter, Sts
from bench.table import BUCKET, SHARE, Table
from bench.workers import WORKER, Workers
from local import stack, template
from local.processes import Processes, free_ports
from local.settings import HOST, Ports

QUERY = "query-table"
FILE_MIB = 1024
SHORTEST_WAIT_SECONDS = 15
# ext4 allows 65,000.
MOST_LINKS = 50_000


@dataclass
class Instance:
    """One process of a function, called as the recipient."""

    name: str
    function: Function
    token: str

    def asking(self, table, body=None, gzip=False, is_patient=False, zstd=False):
        """An `ask`, as `bench.measure` takes it. A patient one asks again while the worker is at it, on one clock."""
        encoding = "zstd" if zstd else "gzip" if gzip else None
        headers = {"Authorization": f"Bearer {self.token}", "Accept-Encoding": encoding or "identity"}
        body = body or ({} if self.name == QUERY else None)

        def ask(sink):
            turns.give_way()
            waited = 0
            while True:
                reply = self.function.invoke(events.gateway_event(self.name, table.path_names, headers, body), sink)
                # A 503 that comes sooner is a failure, and not the end of the function's wait.
                if not (is_patient and reply.status == 503 and reply.seconds >= SHORTEST_WAIT_SECONDS):
                    break
                waited += reply.seconds
            # A stale answer, or another encoding, would be a different measurement. Iceberg has no such header.
            version = None if self.name.startswith("iceberg") else str(table.version)
            seen = reply.headers.get("delta-table-version"), reply.headers.get("content-encoding")
            if reply.status == 200 and seen != (version, encoding):
                raise BenchError(f"Expected version {table.version} and encoding {encoding}, but got {reply.headers}")
            return replace(reply, seconds=waited + reply.seconds)

        return ask


class Rig:
    def __init__(self, functions, cli, cache, log_folder, largest, file_mib):
        self.functions, self.cli, self.cache, self.log_folder = functions, cli, cache, log_folder
        self.sizes = [files for files in logs.SIZES if files <= largest]
        self.largest, self.file_mib = largest, file_mib
        self.is_trial = largest < logs.SIZES[-1] or file_mib < FILE_MIB
        self.build = [self.binary(QUERY).stat().st_size, self.binary(QUERY).stat().st_mtime]
        # The baseline and the reference server would take minutes for more.
        self.compared = min(largest, 100_000)
        self.compared_sizes = [files for files in (100, 10_000) if files < self.compared] + [self.compared]
        self.peak_memory = {}
        self.timings = {}
        self.figures = {}
        self._tables = {}
        self._variables = {}

    def __enter__(self):
        with ExitStack() as started:
            self.folder = Path(started.enter_context(TemporaryDirectory(prefix="headgate-bench-")))
            self.sts = Sts()
            started.callback(self.sts.stop)
            # There is no gateway. The stand-in refuses whatever is sent to one.
            self.ports = self.reached = Ports(self.sts.port, *free_ports(2))
            self.ports.apply()
            # MinIO's background scan would take from the cores that are measured.
            os.environ["MINIO_SCANNER_SPEED"] = "slowest"
            processes = Processes(self.log_folder)
            started.callback(processes.stop)
            stack.start_storage(processes, self.ports, self.folder / "data")
            stack.ensure_bucket(self.ports, BUCKET)
            self.s3, self.dynamodb = self.ports.client("s3"), self.ports.client("dynamodb")
            self.sql(f"CREATE SHARE {SHARE}; CREATE RECIPIENT acme; GRANT SELECT ON SHARE {SHARE} TO RECIPIENT acme")
            self.profile = json.loads(self._headgate("profile", "acme"))
            self._started = started.pop_all()
        return self

    def __exit__(self, *_):
        self._started.close()

    def sql(self, script):
        return self._headgate("sql", script)

    def table(self, files, columns):
        if (files, columns) not in self._tables:
            self._tables[files, columns] = Table(self, files, columns)
            # Otherwise the upload would be written to disk during a measurement.
            os.sync()
        return self._tables[files, columns]

    def store(self, path, bucket, keys):
        """Uploads the file once. Further keys are hard links in MinIO's folder: 100,000 uploads would take minutes."""
        first, *others = keys
        self.s3.upload_file(path, bucket, first, Config=TransferConfig(multipart_chunksize=64 << 20, max_concurrency=2))
        folder = self.folder / "data" / "s3" / bucket
        # That one file holds the whole of a small object, and not its name.
        original = folder / first / "xl.meta"
        if others and list(original.parent.iterdir()) != [original]:
            for key in others:
                shutil.copytree(original.parent, folder / key, copy_function=os.link)
            return
        for number, key in enumerate(others, 1):
            (folder / key).mkdir(parents=True)
            link = folder / key / original.name
            if number % MOST_LINKS:
                link.hardlink_to(original)
            else:
                original = shutil.copy(original, link)

    def objects(self, bucket, prefix, containing=""):
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        return [entry for page in pages for entry in page.get("Contents", []) if containing in entry["Key"]]

    def delete(self, bucket, prefix, containing=""):
        keys = [{"Key": entry["Key"]} for entry in self.objects(bucket, prefix, containing)]
        for start in range(0, len(keys), 1000):
            reply = self.s3.delete_objects(Bucket=bucket, Delete={"Objects": keys[start : start + 1000]})
            if errors := reply.get("Errors"):
                raise BenchError(f"MinIO did not delete an object: {errors[0]}")

    def record(self, name, timing):
        """Keeps a timing's runs for the JSON."""
        self.timings[name] = timing
        self.keep(name, time=timing.seconds)
        return timing

    def keep(self, name, **figures):
        """Keeps a `time` in seconds, a `memory` in bytes or both, for a comparison of two builds."""
        self.figures |= {(name, kind): value for kind, value in figures.items()}

    def binary(self, name):
        """In cargo's layout or in cargo-lambda's."""
        for path in (self.functions / name, self.functions / name / "bootstrap"):
            if path.is_file():
                return path
        raise BenchError(f"{self.functions} has no binary of {name}")

    @contextmanager
    def start(self, name, *, limited=True, ports=None):
        """A new process. `limited` keeps the template's limit on the size of a response."""
        turns.give_way()
        function = self._spawn(name, limited, ports or self.reached)
        try:
            yield Instance(_role(name), function, self.profile["bearerToken"])
        finally:
            self._note_memory(name, function)
            function.stop()

    def with_memory(self, megabytes):
        """The functions that start meanwhile are told that they have this much memory."""
        return self.setting(AWS_LAMBDA_FUNCTION_MEMORY_SIZE=str(megabytes))

    @contextmanager
    def with_workers(self, name):
        """A new process, and the workers that its jobs reach. One of them has started."""
        workers = Workers(lambda: self._spawn(WORKER, True, ports))
        ports = replace(self.reached, gateway=workers.port)
        try:
            workers.warm()
            with self.start(name, ports=ports) as instance:
                yield instance, workers
        finally:
            self._note_memory(WORKER, workers)
            workers.stop()

    @contextmanager
    def with_gateway(self, *names):
        """Yields a gateway to the worker and to these functions, whose URLs then open files, and its ports."""
        gateway = Gateway(lambda name: self._spawn(name, True, ports), names)
        ports = replace(self.reached, gateway=gateway.port)
        try:
            with self.setting(AWS_ENDPOINT_URL_STS=ports.aws_environment()["AWS_ENDPOINT_URL_STS"]):
                yield gateway, ports
        finally:
            gateway.stop()

    @contextmanager
    def setting(self, **variables):
        """The functions that start meanwhile have these variables too."""
        before, self._variables = self._variables, self._variables | variables
        try:
            yield
        finally:
            self._variables = before

    @contextmanager
    def delayed(self):
        """Whatever starts meanwhile reaches S3 and DynamoDB as slowly as the model has it."""
        with relay(self.ports.s3, model.S3_SECONDS) as s3, relay(self.ports.dynamodb, model.DYNAMODB_SECONDS) as tables:
            self.reached = replace(self.ports, s3=s3, dynamodb=tables)
            try:
                yield
            finally:
                self.reached = self.ports

    def both_ways(self):
        """Yields the words for a measure: once as it is, and once while the calls are delayed."""
        yield ""
        with self.delayed():
            yield ", with delays"

    @contextmanager
    def metered(self, name, s3_seconds=0, dynamodb_seconds=0):
        """A new process, and the meters through which it reaches S3 and DynamoDB."""
        s3, dynamodb = Meter(self.ports.s3, s3_seconds), Meter(self.ports.dynamodb, dynamodb_seconds)
        try:
            with self.start(name, ports=replace(self.ports, s3=s3.port, dynamodb=dynamodb.port)) as instance:
                yield instance, s3, dynamodb
        finally:
            s3.stop()
            dynamodb.stop()

    def _spawn(self, name, limited, ports):
        properties = events.properties(_role(name))
        environment = ports.aws_environment() | template.functions()[_role(name)]
        environment |= {
            "AWS_ENDPOINT_URL_STS": f"http://{HOST}:{self.sts.port}",
            "AWS_LAMBDA_FUNCTION_NAME": name,
            "AWS_LAMBDA_FUNCTION_VERSION": "1",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(properties["MemorySize"]),
            # A killed process leaves its temporary files behind.
            "TMPDIR": str(self.folder),
        }
        if limited:
            common = template.load()["Globals"]["Function"]["Environment"]["Variables"]
            environment |= {limit: common[limit] for limit in template.LAMBDA_LIMITS}
        return Function(
            self.binary(name), environment | self._variables, properties["Timeout"], self.log_folder / f"{name}.log"
        )

    def _note_memory(self, name, running):
        self.peak_memory[name] = max(self.peak_memory.get(name, 0), running.peak_memory())

    def timed_command(self, ports, *arguments):
        """The seconds that the release build of the command takes, and its output."""
        started = time.perf_counter()
        output = self._headgate(*arguments, binary=self.binary("headgate"), ports=ports)
        return time.perf_counter() - started, output

    def _headgate(self, *arguments, binary=None, ports=None):
        environment = os.environ | (ports or self.ports).operator_environment()
        command = [binary or self.cli / "headgate", *map(str, arguments)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise BenchError(f"headgate {arguments[0]} failed: {done.stderr.strip()} {done.stdout[-1000:]}")
        return done.stdout


def _role(name):
    """The benchmark's own functions are set up as the one that they are compared with."""
    return name if name in template.functions() else QUERY
