"""These tests hold the manual to the product: its examples, links, names and length, and what the command prints."""
