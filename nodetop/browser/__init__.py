"""The interactive browser: the printed reports, one level at a time, under a cursor."""

import os
import sys


def is_in_foreground() -> bool:
    """False for a background job, which would be stopped if it touched the terminal."""
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return True
