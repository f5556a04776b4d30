"""These tests read other programs' Delta tables through Headgate. docs/reports/conformance.md has the results."""
