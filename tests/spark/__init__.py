"""Spark as the writer and as a client. Run with `make test-spark`.

Spark fetches Delta Lake, Iceberg and the sharing connector from Maven Central, and `SPARK_CONNECTOR_JARS` names local
jars of the connector and its client instead. If the connector cannot be had, its tests fail and the others still run.
Delta Spark writes the tables, and every read through Headgate is compared with its direct read. One table has UniForm's
properties and field ids, but UniForm's own converter is not run.
"""
