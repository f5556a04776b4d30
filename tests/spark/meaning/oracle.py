"""Runs the Java oracle on PySpark's jars, and turns its replies into the lines of a file of cases."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pyspark

from local.settings import HOST

JARS = Path(pyspark.__file__).with_name("jars") / "*"
OPENED = ["java.lang", "java.lang.invoke", "java.net", "java.nio", "java.util", "sun.nio.ch", "sun.util.calendar"]
JAVA_OPTIONS = [
    "-Xmx2g",
    "-XX:+DisplayVMOutputToStderr",
    "-Xlog:disable",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=256m",
    # Without this, the last digit of sin, cos and tan depends on the processor.
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-UseLibmIntrinsic",
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED),
]
PROPERTIES = {
    "file.encoding": "UTF-8",
    "log4j2.configurationFile": Path(__file__).with_name("java") / "log4j2.properties",
    "user.timezone": "UTC",
    "user.language": "en",
    "user.country": "US",
    "spark.master": "local[1]",
    "spark.driver.host": HOST,
    "spark.driver.bindAddress": HOST,
    "spark.ui.enabled": "false",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.session.timeZone": "UTC",
    # Spark would take the `${name}` of a named group in a replacement for a variable, and remove it.
    "spark.sql.variable.substitute": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    # This rule can drop the ORDER BY of a subquery with LIMIT 1, which then gives the wrong row.
    "spark.sql.optimizer.excludedRules": "org.apache.spark.sql.catalyst.optimizer.EliminateSorts",
    # Parquet's own filters order NaN and -0.0 otherwise than Spark does.
    "spark.sql.parquet.filterPushdown": "false",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED",
}


class UnsettledError(Exception):
    """A case has no answer worth recording, as when its value is not valid UTF-8."""


class Oracle:
    def __init__(self, process):
        self.process = process

    def table(self, table):
        """Creates the table, which the expressions after it read."""
        name = f"sales.{table.name}"
        statements = ["CREATE DATABASE IF NOT EXISTS sales", f"DROP TABLE IF EXISTS {name}", *table.statements(name)]
        reply = self.ask(table=name, statements=statements)
        return {"table": table.name, "columns": [column[:2] for column in table.columns], "rows": reply["rows"]}

    def expression(self, function, sql):
        line, reply = {"function": function, "sql": sql}, self.ask(sql=sql)
        if "refused" in reply:
            return line | {"refused": True}
        values = reply["values"]
        outcome = {"value": values[0]} if all(value == values[0] for value in values) else {"values": values}
        return line | {"type": reply["type"]} | outcome

    def view(self, function, query):
        line, reply = {"function": function, "query": query}, self.ask(query=query.replace("lake.sales.", "sales."))
        if "refused" in reply:
            return line | {"refused": True}
        outcome = {"error": True} if "error" in reply else {"rows": sorted(reply["rows"], key=as_json)}
        return line | {"columns": reply["columns"]} | outcome

    def ask(self, **request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line.startswith("{"):
            raise RuntimeError(f"The oracle ended on {request}.\n{line}{self.process.stdout.read()}")
        reply = json.loads(line)
        if "unsettled" in reply:
            raise UnsettledError(f"{request}: {reply['unsettled']}")
        return reply


def as_json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def java_tool(name):
    home = os.environ.get("JAVA_HOME")
    return f"{home}/bin/{name}" if home else name


@contextmanager
def started():
    with TemporaryDirectory() as folder:
        sources = Path(__file__).with_name("java").glob("*.java")
        subprocess.run([java_tool("javac"), "-proc:none", "-cp", JARS, "-d", folder, *sources], check=True)
        properties = PROPERTIES | {"spark.sql.warehouse.dir": f"{folder}/warehouse", "spark.local.dir": folder}
        options = [*JAVA_OPTIONS, *(f"-D{key}={value}" for key, value in properties.items())]
        with subprocess.Popen(
            [java_tool("java"), *options, "-cp", f"{folder}{os.pathsep}{JARS}", "Oracle"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            cwd=folder,
            env=os.environ | {"SPARK_LOCAL_IP": HOST},
        ) as process:
            yield Oracle(process)
