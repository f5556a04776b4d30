"""This module gives one test its own cache table and work bucket, which it may empty or damage."""

from local import template
from local.settings import RESOURCES
from support.clients.iceberg_rest import new_bucket
from support.stack.internals import all_but
from support.stack.server import unique


class OwnWork:
    """This class holds a new cache table and work bucket, and starts functions on them."""

    def __init__(self, server, lake, new_functions):
        self.dynamodb = server.dynamodb
        self.lake = lake
        self.new_functions = new_functions
        self.table = unique("cache")
        self.bucket = new_bucket(server, "work")
        [definition] = [table for table in template.tables() if table["TableName"] == RESOURCES["CacheTable"]]
        self.dynamodb.create_table(**definition | {"TableName": self.table})

    def start(self, *functions, proxied=False, **settings):
        """New processes of these functions. They cut a segment for every two files."""
        own = {"HEADGATE_CACHE_TABLE": self.table, "HEADGATE_WORK_BUCKET": self.bucket, "HEADGATE_SEGMENT_FILES": "2"}
        return self.new_functions(own | settings, proxied=proxied, without=all_but(*functions))

    def items(self):
        return self.dynamodb.scan(TableName=self.table, ConsistentRead=True)["Items"]

    def objects(self):
        return self.lake.paths(f"s3://{self.bucket}/")

    def empty_table(self):
        for item in self.items():
            self.dynamodb.delete_item(TableName=self.table, Key={key: item[key] for key in ("pk", "sk")})

    def empty(self):
        """Object by object in the order of their names, as `aws s3 rm --recursive` goes."""
        self.empty_table()
        self.lake.delete(f"s3://{self.bucket}/")

    def is_called(self, call):
        return call.path.startswith(f"/{self.bucket}/") or self.table.encode() in call.body
