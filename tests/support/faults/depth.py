"""`TEST_DEPTH=20` makes a long run: that many times the flipped bits and the rounds, and no call passed over."""

import os

DEPTH = int(os.environ.get("TEST_DEPTH", 1))
