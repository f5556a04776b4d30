"""This package holds what `test_upgrade.py` runs, and what the release c16b0a7 gave when it ran the same."""
