"""This package starts, configures and inspects the deployment under test."""
