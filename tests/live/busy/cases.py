"""A case is one script with what was said of it and what happened. Saved cases can be judged again offline."""

import gzip
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from tests.labs.slurm.site import Site
from tests.labs.slurm.sites.scripts import Script
from tests.live.differential import OBSERVABLE

START = re.compile(r"(?<=to start at )\S+")
_AWAITS_NODES = re.compile("None|Resources|Priority|ReqNodeNotAvail|Nodes required|Reservation")
_NOW_SECONDS = 5
_START_MINUTES = 3


@dataclass
class Answer:
    """`outcome` is one of nodetop's, or `error` where the command failed."""

    outcome: str
    detail: str = ""
    start: str | None = None
    """If every job uses all its time."""

    @classmethod
    def of_why(cls, stdout: str, stderr: str) -> "Answer":
        """For a held job, what it is said to do once released."""
        if not stdout:
            return cls("error", stderr.strip()[-300:])
        why = json.loads(stdout)
        blockers = "; ".join(f"{blocker['code']}: {blocker['detail']}" for blocker in why.get("blockers", []))
        released = [
            fix for fix in why.get("fixes", []) if (fix["alter_line"] or "").startswith("scontrol release")
        ]
        outcome = released[0]["outcome"] if released else why["outcome"]
        start = None if why.get("start_from_scheduler") else why.get("earliest_start")
        return cls(outcome, f"{why['verdict']} in {why.get('queue')}. {blockers}", start)


@dataclass
class DryRun:
    """What `sbatch --test-only` printed, and when it ended."""

    exit_code: int
    stderr: str
    at: float

    @property
    def start(self) -> datetime | None:
        found = START.search(self.stderr)
        return datetime.fromisoformat(found[0]).replace(tzinfo=UTC) if found else None

    @property
    def answer(self) -> Answer:
        if self.exit_code or not self.start:
            return Answer("rejected", self.stderr.strip())
        is_now = self.start.timestamp() <= self.at + _NOW_SECONDS
        return Answer("starts" if is_now else "waits", self.stderr.strip())


@dataclass
class Case:
    script: Script
    """With the ids of this run filled in."""
    dry_run: DryRun
    truth: dict
    nodetop: Answer | None = None
    snapshot: str | None = None
    """A key of the run's `snapshots`."""
    is_steady: bool = True
    """False if the queue moved between question and submission, or a second submission fared differently."""
    once_empty: str | None = None
    """For a job that pended: `waits` if it starts on the emptied site, `stuck` if not. None if not tried."""
    number: int = 0
    about: list[str] | None = None
    """The arguments of `why`, if it is asked about a waiting job and not about the script."""
    is_timed: bool = False
    """Whether backfill's plan for the job is exact."""

    @property
    def outcome(self) -> str:
        """What happened, in nodetop's words. A job that pended `waits`, unless it was seen to be stuck."""
        names = {"started": "starts", "pending": self.once_empty or "waits", "rejected": "rejected"}
        return names[self.truth["outcome"]]

    def is_right(self, answer: Answer) -> bool:
        return OBSERVABLE.get(answer.outcome) == self.truth["outcome"]

    def confuses_waiting(self, answer: Answer) -> bool:
        return self.is_right(answer) and self.once_empty not in (None, answer.outcome)

    @property
    def planned_start(self) -> str | None:
        """Slurm names a time for a job that a limit holds too, but has made no plan for it.

        Of an array, older releases list the last task's.
        """
        is_planned = self.is_timed and self.truth["reason"] and _AWAITS_NODES.match(self.truth["reason"])
        is_array = re.search(r"--array| -a|SBATCH_ARRAY_INX", str(self.script))
        return self.truth.get("planned_start") if is_planned and not is_array else None

    @property
    def minutes_late(self) -> float | None:
        """How long after backfill's plan nodetop put the start, where both name one."""
        if not (self.planned_start and self.nodetop and self.nodetop.start):
            return None
        ours, theirs = map(datetime.fromisoformat, (self.nodetop.start, self.planned_start))
        return (ours - theirs).total_seconds() / 60

    @property
    def miss(self) -> str | None:
        """What kind of miss nodetop made, if any."""
        if not (self.nodetop and self.is_steady):
            return None
        said = self.nodetop.outcome
        if self.confuses_waiting(self.nodetop):
            return f"said {said}, really {self.once_empty}"
        if not self.is_right(self.nodetop):
            return f"said {said}, really {self.truth['outcome']}"
        late = self.minutes_late or 0
        return f"start off by {late:+.0f} minutes" if abs(late) > _START_MINUTES else None

    def __str__(self) -> str:
        rows = [
            f"{self.miss or ('right' if self.is_steady else 'unsteady')}: {self.script}"
            + (f" (why {' '.join(self.about)})" if self.about else ""),
            f"slurm: {self.truth['outcome']} {self.truth['nodes'] or self.truth['reason']}",
            f"nodetop: {self.nodetop and self.nodetop.detail}",
            f"--test-only: {self.dry_run.answer.outcome}: {' | '.join(self.dry_run.stderr.splitlines())}",
        ]
        return "\n    ".join(rows[:-1] if self.about else rows)


@dataclass
class Run:
    """The cases of one site."""

    name: str
    site: Site
    cases: list[Case] = field(default_factory=list)
    snapshots: dict[str, str] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{self.name}.json.gz").write_bytes(gzip.compress(json.dumps(asdict(self)).encode()))

    @classmethod
    def read(cls, path: Path) -> "Run":
        saved = json.loads(gzip.decompress(path.read_bytes()))
        parts = {"script": Script, "dry_run": DryRun, "nodetop": Answer}
        cases = [
            Case(**case | {key: kind(**case[key]) for key, kind in parts.items() if case[key]})
            for case in saved["cases"]
        ]
        return cls(saved["name"], Site.from_dict(saved["site"]), cases, saved["snapshots"])


def _tally(answered: Sequence[tuple[Case, Answer]]) -> str:
    said = Counter(answer.outcome for _, answer in answered)
    right = sum(case.is_right(answer) for case, answer in answered)
    false = sum(answer.outcome == "starts" and not case.is_right(answer) for case, answer in answered)
    unknown = said["unknown"] + said["error"]
    return f"right {right} of {len(answered)}, false RUN NOW {false} of {said['starts']}, unknown {unknown}"


def score(title: str, cases: Sequence[Case]) -> str:
    steady = [case for case in cases if case.is_steady]
    really = Counter(case.truth["outcome"] for case in steady)
    counts = ", ".join(f"{really[outcome]} {outcome}" for outcome in ("started", "pending", "rejected"))
    rows = [f"{title}: {counts}, {len(cases) - len(steady)} unsteady"]
    if asked := [(case, case.nodetop) for case in steady if case.nodetop]:
        emptied = [(case, answer) for case, answer in asked if case.once_empty and case.is_right(answer)]
        told = sum(not case.confuses_waiting(answer) for case, answer in emptied)
        rows.append(f"nodetop      {_tally(asked)}; waits or stuck right {told} of {len(emptied)}")
    if planned := [case for case, _ in asked if case.planned_start]:
        given = [case for case in planned if case.minutes_late is not None]
        right = sum(not case.miss for case in given)
        rows.append(f"starts       right {right} of {len(given)}; none given for {len(planned) - len(given)}")
    if tested := [(case, case.dry_run.answer) for case in steady if not case.about]:
        rows.append(f"--test-only  {_tally(tested)}")
    return "\n  ".join(rows)
