"""This package holds what the test suites share."""
