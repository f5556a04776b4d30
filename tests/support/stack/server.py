"""This module acts as the provider of a running stack."""

import json
import os
import subprocess
import uuid

from local.settings import RESOURCES, binaries
from support.clients.partner import Partner, SharedTable


def unique(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:10]}"


class Server:
    """A server is a running stack, on which a test runs commands and reads items and logs."""

    def __init__(self, ports, processes, s3_proxy=None, dynamodb_proxy=None):
        self.ports = ports
        self.processes = processes
        self.endpoint = ports.endpoint
        self.s3_proxy = s3_proxy
        self.dynamodb_proxy = dynamodb_proxy
        self.dynamodb = ports.client("dynamodb")
        self.names = RESOURCES

    def cli(self, *arguments, env=None, **options):
        """Runs `headgate`, and returns the finished process whatever its status."""
        return subprocess.run(
            [binaries() / "headgate", *map(str, arguments)],
            env=os.environ | self.ports.operator_environment() | (env or {}),
            **({"capture_output": True, "text": True, "timeout": 300} | options),
        )

    def sql(self, script):
        """The rows of the script's last statement."""
        done = self.cli("sql", "--json", input=script)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.split("\n")[-2])

    def sql_error(self, script):
        done = self.cli("sql", input=script)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr

    def activate(self, recipient, *options):
        done = self.cli("profile", recipient, *options)
        assert done.returncode == 0, done.stderr
        return Partner(recipient, json.loads(done.stdout), self.processes.logs)

    def partner(self, *shares, after=""):
        """A new recipient with these shares. The statements `after` run first, in the same process."""
        name = unique("partner")
        grants = "".join(f"GRANT SELECT ON SHARE {share} TO RECIPIENT {name};" for share in shares)
        self.sql(f"{after}CREATE RECIPIENT {name}; {grants}")
        return self.activate(name)

    def share(self, location, options="", registration=""):
        """Registers a table and shares it with a new recipient, in a new share."""
        share, name = unique("share"), unique("table")
        script = (
            f"CREATE TABLE lake.sales.{name} USING DELTA LOCATION '{location}' {registration};"
            f"CREATE SHARE {share}; ALTER SHARE {share} ADD TABLE lake.sales.{name} {options};"
        )
        return SharedTable(self.partner(share, after=script), share, "sales", name)

    def items(self, table, **holding):
        """The items of a DynamoDB table, named by its logical id in the template, whose attributes hold these texts."""
        options = {"TableName": self.names[table], "ConsistentRead": True}
        if holding:
            options["FilterExpression"] = " AND ".join(f"contains(#{name}, :{name})" for name in holding)
            options["ExpressionAttributeNames"] = {f"#{name}": name for name in holding}
            options["ExpressionAttributeValues"] = {f":{name}": {"S": text} for name, text in holding.items()}
        pages = self.dynamodb.get_paginator("scan").paginate(**options)
        return [item for page in pages for item in page["Items"]]

    def logs(self, function):
        return [json.loads(line) for line in (self.processes.logs / f"{function}.log").read_text().splitlines()]
