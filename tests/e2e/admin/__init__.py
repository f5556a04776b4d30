"""These tests cover what an operator uses: statements, the `headgate` command, settings and metrics."""
