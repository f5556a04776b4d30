"""Asks Spark what expressions and views mean, and writes its answers for the Rust tests to replay."""
