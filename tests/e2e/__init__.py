"""End-to-end tests drive the built functions and the command through real clients. Each folder is one group.

Headgate has never run on AWS. These assumptions about AWS have a local stand-in in the test that follows each, where
`group/name` means `test_name.py` in that group or in tests/template:

- CloudFormation creates, updates and deletes the stack, and keeps what it should (template/resources,
  template/parameters).
- A new account takes the stack with `FunctionMemory=512` (template/parameters).
- `make deploy` asks nothing and keeps the parameters (template/make_deploy).
- The roles allow every call that the functions make (template/iam_tour).
- The roles allow nothing more (template/iam_bounds).
- The command finds the stack, with a profile, a role, SSO or `aws login` (admin/cli_aws_settings).
- The domain and the web ACL pass partners' requests (template/parameters).
- A stream carries 200 MiB, at 2 MiB/s after the first 6 (protocol/response_size).
- Path parameters arrive percent-encoded, and query values decoded (protocol/rest_events).
- An unknown route reaches the catch-all (template/routes).
- An event's source address is the caller's own (access/ip_filter).
- An asynchronous invocation starts the worker (protocol/async).
- A large rewrite runs on many workers at once (policy/copy_jobs).
- A session policy confines credentials to one table (access/directory_access, iceberg/credentials).
- The explicit denies hold against a bucket policy with `Principal: "*"`, and leave KMS working
  (access/explicit_denies).
- S3 takes the checksums of writes, also under Object Lock (resilience/checksums).
- An IP filter binds URLs and credentials, and leaves KMS working (access/ip_filter).
- Copies are written under their source's key, and recipients can read them (policy/encrypted_copies).
- Buckets in other regions and accounts work as set up (admin/registration).
- Glue records Delta tables as its writers' documentation says (admin/metastores).
- The bucket policy of an Iceberg export is enough for its engine (iceberg/location).
- S3 takes an export's statements, gives them back alike, and stops the reads once they are removed (iceberg/location).
- S3 and DynamoDB throttle, conflict and fail as documented (resilience/faults).
- The schedules reach the worker on time, on which the bounds for deleted data and for pointers rest
  (admin/audit_rollup, policy/copy_collection).
- S3's events match the `WarmOnCommit` rule (template/resources, policy/copies).
- CloudWatch reads the metric lines, and the alarms and dashboard work (admin/metrics).
- The worker's failures reach the dead-letter queue (template/parameters).
"""
