"""This module reads `TEST_DEPTH`. A depth of 20 makes twenty times the flipped bits and rounds, and skips no call."""

import os

DEPTH = int(os.environ.get("TEST_DEPTH", 1))
