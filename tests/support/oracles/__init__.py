"""This package judges results independently of Headgate: by DuckDB, by markers and by a model of IAM."""
