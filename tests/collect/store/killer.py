"""Runs a nodetop command that halts before each step that changes the store, until told to go on.

    python killer.py ROOT ARGUMENT...

It prints a line at each halt. What is on the disk then is exactly what SIGKILL would leave.
"""

import os
import sys

from nodetop.cli.main import run


def halt(event, arguments):
    if event in ("os.rename", "os.remove", "os.rmdir"):
        path = str(arguments[1] if event == "os.rename" else arguments[0])
        if path.startswith(sys.argv[1]) and "_drafts" not in path:
            os.write(1, f"halt {event} {path}\n".encode())
            os.read(0, 1)


sys.addaudithook(halt)
sys.exit(run(["--store", *sys.argv[1:]]))
