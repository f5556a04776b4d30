"""This package checks the calls that the functions make against their roles in the template."""
