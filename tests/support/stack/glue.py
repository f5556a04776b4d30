"""This module runs moto as Glue, and records tables in it as each kind of writer does."""

from contextlib import contextmanager

import boto3
from moto.server import ThreadedMotoServer

from local.settings import HOST

SYMLINK = "org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat"


def by_spark(location, **parameters):
    storage = {"Location": "s3://lake/warehouse/t-__PLACEHOLDER__", "SerdeInfo": {"Parameters": {"path": location}}}
    return {"Parameters": {"spark.sql.sources.provider": "DELTA"} | parameters, "StorageDescriptor": storage}


def marked(location, **parameters):
    return {"Parameters": parameters, "StorageDescriptor": {"Location": location}}


def with_manifests(location):
    return {"StorageDescriptor": {"Location": f"{location}/_symlink_format_manifest/", "InputFormat": SYMLINK}}


class Glue:
    """A Glue has the environment that leads a command to it."""

    def __init__(self, port):
        self.port = port
        self.environment = {"AWS_ENDPOINT_URL_GLUE": f"http://{HOST}:{port}"}
        keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none", "region_name": "us-east-1"}
        self.client = boto3.client("glue", endpoint_url=self.environment["AWS_ENDPOINT_URL_GLUE"], **keys)

    def create(self, schema, **tables):
        self.client.create_database(DatabaseInput={"Name": schema})
        for name, entry in tables.items():
            self.client.create_table(DatabaseName=schema, TableInput={"Name": name} | entry)

    def change(self, schema, name, entry):
        self.client.update_table(DatabaseName=schema, TableInput={"Name": name} | entry)


@contextmanager
def running_glue():
    server = ThreadedMotoServer(HOST, 0, verbose=False)
    server.start()
    try:
        yield Glue(server.get_host_and_port()[1])
    finally:
        server.stop()
