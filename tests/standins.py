"""Stand-in scheduler programs on PATH, which print a recording and log each call."""

import json
import os
import sys
from pathlib import Path

from nodetop.collect import snapshot_file
from tests.support import FIXTURES

_PROGRAM = """#!{python} -S
import json, os, sys, time
folder = os.path.dirname(os.path.abspath(sys.argv[0]))
argv = [os.path.basename(sys.argv[0]), *sys.argv[1:]]
with open(folder + "/calls", "a") as log:
    log.write(json.dumps([os.getpid(), argv]) + "\\n")
line = " ".join(argv)
for words, code, stdout, stderr in json.load(open(folder + "/answers")):
    if words == line or (isinstance(words, list) and all(word in line for word in words)):
        if code is None:
            time.sleep(600)
        sys.stdout.write(stdout)
        sys.stderr.write(stderr)
        sys.exit(code)
sys.exit("stand-in: not recorded")
"""
ACCEPTED = "sbatch: Job 1 to start at 2026-01-01T00:00:00 using 1 processors on nodes n in partition p\n"


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class StandIns:
    def __init__(self, folder, monkeypatch, scene="slurm-22.05"):
        self.capture = snapshot_file.read(FIXTURES / scene / "snapshot.json.gz").capture
        self.folder = folder / "bin"
        self.folder.mkdir()
        self._answers = [[" ".join(o.argv), o.exit_code, o.stdout, o.stderr] for o in self.capture.outputs]
        self._answers.append([["sbatch --test-only"], 0, "", ACCEPTED])
        self._answers.append([["format=Name,LimitFactor"], 1, "", "Unknown field 'LimitFactor'\n"])
        for name in {output.argv[0] for output in self.capture.outputs} | (
            {"sbatch"} if "slurm" in scene else set()
        ):
            (self.folder / name).write_text(_PROGRAM.format(python=sys.executable))
            (self.folder / name).chmod(0o755)
        self._save()
        monkeypatch.setenv("PATH", f"{self.folder}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("USER", self.capture.user or "ada")

    def _save(self):
        (self.folder / "answers").write_text(json.dumps(self._answers))
        (self.folder / "calls").touch()

    def answer(self, *words, code=0, stdout="", stderr=""):
        """From now on, a command line that holds all these words gets this. A code of None hangs."""
        self._answers.insert(0, [list(words), code, stdout, stderr])
        self._save()

    def calls(self):
        """The process id and argv of each call since they were last taken."""
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]

    def take_calls(self):
        calls = self.calls()
        (self.folder / "calls").write_text("")
        return calls

    def take_dry_runs(self):
        return [argv for _, argv in self.take_calls() if argv[0] == "sbatch"]
