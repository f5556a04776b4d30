"""End-to-end tests drive the built functions and the command through real clients. Each folder is one group."""
