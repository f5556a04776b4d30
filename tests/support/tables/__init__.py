"""This package builds the Delta tables that tests share."""
