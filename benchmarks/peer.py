"""nodetop 0.7.0, in an environment of its own that the labs' users can read."""

import os
import subprocess
from pathlib import Path


def peer() -> str:
    folder = Path(os.environ.get("NODETOP_PEER") or "/var/tmp/nodetop-peer")
    if not (folder / "bin/nodetop").exists():
        subprocess.run(["/usr/bin/python3", "-m", "venv", folder], check=True, umask=0o022)
        subprocess.run([folder / "bin/pip", "install", "--quiet", "nodetop==0.7.0"], check=True, umask=0o022)
    return str(folder / "bin/nodetop")
