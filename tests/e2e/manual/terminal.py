"""This module runs a command on a pseudo-terminal, as an operator would see it."""

import errno
import os
import pty
import subprocess
import termios


def on_terminal(command, width, **options):
    """Returns the exit status, and the text of standard output and standard error together."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, width))
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs, **options) as process:
        os.close(theirs)
        printed = b""
        try:
            while piece := os.read(ours, 1 << 16):
                printed += piece
        except OSError as error:
            # Linux reports the end of a terminal's output as this error.
            if error.errno != errno.EIO:
                raise
        finally:
            os.close(ours)
    return process.returncode, printed.decode().replace("\r\n", "\n")
