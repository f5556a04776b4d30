"""These tests cover the Delta Sharing protocol: listings, queries, history, formats and the snapshot cache."""
