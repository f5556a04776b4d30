"""These tests read Delta tables that other programs wrote through Headgate. docs/conformance.md has the results."""
