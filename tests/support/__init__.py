"""This package holds what the test suites share.

`stack` is the provider's side, and `clients` the recipient's. `tables` builds tables, `faults` injects failures, and
`oracles` holds independent judges of a result. Use `lake.create` for an ordinary table, `Handwritten` for a log with
exactly the actions that a test gives, and `Modelled` for a history as Spark would write it, with known rows and
changes.

The local stack differs from AWS in these ways, each of which something here makes up for:

- The gateway sends HTTP API events from 127.0.0.1, so `stack/gateway_events.py` posts REST API events with any address.
- IAM roles are not enforced, and MinIO applies no bucket policy to a session. `oracles/iam` records each call, and
  models how AWS combines a role, a session and a bucket policy.
- The functions take MinIO for an S3-compatible store, and send it other session policies and no checksums.
  `stack/like_aws.py` runs functions that take it for S3.
- The gateway finds the end of a buffered reply of over 8 KiB only at the function's next call on that connection, so
  `stack/runtime_relay.py` gives each call its own. A test that still gets the gateway's own 500 page runs once more.
- dynoxide never throttles or leaves a batch unprocessed, so `faults/proxy.py` does.
- An asynchronous invocation blocks, and nothing runs on a schedule, so the tests invoke the worker directly.
"""
