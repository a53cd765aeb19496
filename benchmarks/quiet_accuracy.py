"""Random requests on the quiet site: our answer, nodetop 0.7.0's and `sbatch --test-only`'s, against a real submission.

usage: python -m benchmarks.quiet_accuracy [DRAWS] [KEY=VALUE]...
"""

import json
import re
import sys
from collections import Counter
from datetime import UTC, datetime

from benchmarks.peer import peer
from tests.labs.handle import Lab
from tests.live.differential import OBSERVABLE
from tests.live.slurm_draws import differential

# The sbatch options that nodetop 0.7 has a flag for.
_NEUTRAL = {
    r"-p ([\w-]+)": "--queue",
    r"-N (\d+)": "--nodes",
    r"-c (\d+)": "--cpus",
    r"--ntasks-per-node=(\d+)": "--tasks-per-node",
    r"--mem=(\d+G)": "--mem",
    r"-t (\S+)": "--time",
    r"-A (\S+)": "--account",
    r"-q (\S+)": "--qos",
    r"--gres=gpu:(\d+)": "--gpus",
}


def neutral(flags: list[str]) -> list[str] | None:
    line, found = f" {' '.join(flags)} ", []
    for pattern, flag in _NEUTRAL.items():
        if match := re.search(f" {pattern} ", line):
            found += [flag, match[1]]
            line = line.replace(match[0], " ")
    return found if not line.strip() and "--time" in found else None


def dry_run(lab: Lab, user: str, flags: list[str]) -> str:
    said = lab.run(["sbatch", "--test-only", *flags, "--wrap=true"], user=user)
    start = re.search(r"to start at (\S+)", said.stderr)
    if said.returncode or not start:
        return "rejected"
    wait = datetime.fromisoformat(start[1]).replace(tzinfo=UTC) - datetime.now(UTC)
    return "started" if wait.total_seconds() < 60 else "pending"


def main() -> None:
    count, settings = int((sys.argv[1:] or ["300"])[0]), sys.argv[2:]
    tallies: dict[tuple[str, str], Counter[str]] = {}
    program = peer()

    def note(draw: str, who: str, said: str | None, truth: str) -> None:
        tally = tallies.setdefault((draw, who), Counter())
        tally.update(requests=1, starts_or_not=(said == "started") == (truth == "started"))
        if "0.7" not in who:  # It does not tell a rejection from a wait.
            tally.update(right=said == truth)
        tally.update(said_start=said == "started", false_starts=said == "started" != truth)

    def watch(user: str, flags: list[str], outcome: str, truth: str) -> None:
        answers = {"nodetop": OBSERVABLE.get(outcome), "sbatch --test-only": dry_run(lab, user, flags)}
        for who, said in answers.items():
            note("all", who, said, truth)
        print(user, *flags, f"=> {outcome}, really {truth}", file=sys.stderr, flush=True)
        if not settings and (shape := neutral(flags)):
            named = shape if "--account" in shape else [*shape, "--account", "general"]
            done = lab.run([program, "--json", "where", *named], user=user, env={"NODETOP_ACCESS_TTL": "0"})
            places = [place for place in json.loads(done.stdout or "[]") if place["queue"] == shape[1]]
            answers["nodetop 0.7.0"] = "started" if places and places[0]["starts_now"] else None
            for who, said in answers.items():
                note("0.7 can ask", who, said, truth)

    with Lab("slurm", *(word for setting in settings for word in ("--set", setting))) as lab:
        print(differential(lab, count, watch))
    for (draw, who), tally in sorted(tallies.items()):
        print(f"{draw:12} {who:19}", *(f"{name}={number}" for name, number in tally.items()))


if __name__ == "__main__":
    main()
