"""Asks the product about a request, really submits it, and keeps the score."""

import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

# What a lab can see of each outcome within seconds. An unknown matches nothing.
OBSERVABLE = {"starts": "started", "waits": "pending", "stuck": "pending", "rejected": "rejected"}


def draws(default):
    return int(os.environ.get("NODETOP_DRAWS") or default)


def seed():
    return int(os.environ.get("NODETOP_SEED") or 1)


def program():
    """The installed command. The lab's users must be able to read it."""
    return os.environ.get("NODETOP_BIN") or str(Path(sys.executable).with_name("nodetop"))


def run(lab, *arguments, user="ada", **env):
    return lab.run([program(), *map(str, arguments)], user=user, env={"NODETOP_ACCESS_TTL": "0", **env})


def ask(lab, *arguments, user="ada", **env):
    done = run(lab, "--json", *arguments, user=user, **env)
    assert done.returncode in (0, 1), f"{arguments}: {done.stderr}"
    return json.loads(done.stdout)


@dataclass
class Score:
    total: int = 0
    fixes: int = 0
    wrong: list = field(default_factory=list)
    unknown: list = field(default_factory=list)
    false_starts: list = field(default_factory=list)

    def add(self, request, outcome, truth):
        """`outcome` is ours; `truth` is what the lab's `truth` returned."""
        self.total += 1
        if OBSERVABLE.get(outcome) == truth["outcome"]:
            return
        miss = (
            f"{request}: we said {outcome}, and it was {truth['outcome']} ({str(truth.get('reason'))[:120]})"
        )
        (self.unknown if outcome == "unknown" else self.wrong).append(miss)
        if outcome == "starts":
            self.false_starts.append(miss)

    def add_fix(self, line, truth):
        self.fixes += 1
        if truth["outcome"] != "started":
            self.false_starts.append(f"the fix {line} was {truth['outcome']} ({truth.get('reason')})")

    def __str__(self):
        right = self.total - len(self.wrong) - len(self.unknown)
        head = f"{right} of {self.total} right, {len(self.false_starts)} false starts, {len(self.unknown)} unknown"
        return "\n".join(
            [
                f"{head}; {self.fixes} fixes submitted",
                *dict.fromkeys([*self.false_starts, *self.wrong]),
                *self.unknown[:10],
            ]
        )

    def check(self, *, allow_unknown=False):
        print(self)
        assert not self.false_starts, str(self)
        assert len(self.wrong) + (0 if allow_unknown else len(self.unknown)) <= 0.03 * self.total, str(self)
