"""These tests cover the Iceberg REST catalog and the metadata that is converted for it."""
