"""Programs that answer as LSF's do, from the made-up cluster's files."""

import os
import shlex
import shutil
import tempfile
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from nodetop.collect import capture, snapshot_file
from nodetop.collect.lsf import BACKEND
from nodetop.collect.runner import Runner
from tests.support import FIXTURES

SCENE = FIXTURES / "lsf-10.1"
# By program, the file for each list of arguments, as a shell pattern.
_FILES = {
    "bhosts": {"-w -X": "bhosts-w", "-l": "bhosts-l", "-gpu -w": "bhosts-gpu", "-s": "bhosts-s"},
    "bjobs": {"-u all -o *": "bjobs"},
    "blimits": {"-w": "blimits"},
    "bmgroup": {"-r -w": "bmgroup"},
    "bparams": {"-a": "bparams-a"},
    "bqueues": {"-l": "bqueues-l", "-w": "bqueues-w"},
    "bresources": {"": "bresources", "-s": "bresources-s"},
    "brsvs": {"-w": "brsvs"},
    "bugroup": {"-r -w": "bugroup"},
    "busers": {"-w all": "busers"},
    "lshosts": {"-w": "lshosts-w"},
    "lsid": {"": "lsid"},
}


def install(folder, **first):
    """Write the programs and lsf.conf into `folder`. `first` gives a program shell lines to run before.

    Each call is appended to `folder`/calls: the program and its arguments, parted by tabs.
    """
    folder.mkdir(exist_ok=True)
    shutil.copy(SCENE / "saved" / "lsf.conf", folder)
    for program, files in _FILES.items():
        cases = [
            f"{shlex.quote(arguments.rstrip('*'))}{'*' * arguments.endswith('*')})"
            f" cat {shlex.quote(str(SCENE / 'saved' / name))}.txt;;"
            for arguments, name in files.items()
        ]
        lines = [
            "#!/bin/sh",
            f'(IFS="\t"; echo "{program}\t$*") >> {shlex.quote(str(folder / "calls"))}',
            first.get(program, ""),
            'case "$*" in',
            *cases,
            f"*) echo '{program}: illegal option' >&2; exit 255;;",
            "esac",
        ]
        (folder / program).write_text("\n".join(lines) + "\n")
        (folder / program).chmod(0o755)


def calls(folder):
    return [line.rstrip("\t").split("\t") for line in (folder / "calls").read_text().splitlines()]


def as_the_scene(taken):
    """A capture of the stand-ins, with the made-up cluster's user and clock."""
    return replace(
        taken,
        captured_at=datetime.fromisoformat((SCENE / "captured_at").read_text().strip()),
        time_zone="+01:00",
        user="ada",
        groups=("ada", "chem"),
        group_members={"chem": ["ada"]},
        outputs=tuple(replace(output, started_at=None, duration_seconds=None) for output in taken.outputs),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        install(Path(scratch))
        os.environ |= {"PATH": f"{scratch}:{os.environ['PATH']}", "LSF_ENVDIR": scratch}
        snapshot_file.write(as_the_scene(capture.take(BACKEND, Runner())), SCENE / "snapshot.json.gz")
