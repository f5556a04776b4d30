"""This module has the one KMS key of the tests' MinIO, and puts objects under it."""

import base64

from support.tables.lake import bucket_and_key

KEY = "arn:aws:kms:test"
# SAM's uploads ask for encryption too.
MINIO_KMS = {"MINIO_KMS_SECRET_KEY": f"test:{base64.b64encode(bytes(32)).decode()}"}


def encrypt(lake, location):
    """Writes a table's data files again, under the key."""
    for path in lake.paths(f"{location}/"):
        if path.endswith(".parquet"):
            bucket, key = bucket_and_key(path)
            encryption = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": KEY}
            lake.s3.put_object(Bucket=bucket, Key=key, Body=lake.read(path), **encryption)
    return location


def keys_of(lake, paths):
    """The KMS keys of these objects, with None for an object that has none."""
    heads = (lake.s3.head_object(Bucket=bucket, Key=key) for bucket, key in map(bucket_and_key, paths))
    return {head.get("SSEKMSKeyId") for head in heads}
