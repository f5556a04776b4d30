"""This module has the fixtures that only the end-to-end tests use."""

import threading

import pytest


@pytest.fixture
def released():
    """Set at the test's end at the latest, so that no held call stays held."""
    event = threading.Event()
    yield event
    event.set()
