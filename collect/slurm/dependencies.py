"""--dependency: whether the jobs that a job waits for have done their part, will, or never can."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from nodetop.collect.backend import Settings
from nodetop.collect.record import Row
from nodetop.collect.request import Refusal
from nodetop.collect.slurm.config import Config

# What a waiting job's listing says of it, where its reason is not a dependency on another job.
ARRAY_LIMIT = "array"

_TARGET = re.compile(r"([0-9]+(?:_[0-9]+)?)(?:_\*)?(\+[0-9]+)?(?:\((\w+)\))?")
_KINDS = ("after", "afterany", "afterburstbuffer", "aftercorr", "afternotok", "afterok", "expand")
_ORDER = ("starts", "unknown", "waits", "stuck", "rejected")
_DEEPEST = 50


class State(NamedTuple):
    outcome: str
    detail: str = ""


MET = State("starts")


def _rank(state: State) -> int:
    return _ORDER.index(state.outcome)


def _by_id(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """An array's own id stands for all its tasks."""
    found: dict[str, list[Row]] = {}
    for row in rows:
        for name in {row["job_id"], re.split("[_+]", row["job_id"])[0], row.get("other_id") or row["job_id"]}:
            found.setdefault(name, []).append(row)
    return found


class Dependencies:
    def __init__(self, settings: Settings) -> None:
        self._jobs, self._ended = _by_id(settings.table("jobs")), _by_id(settings.table("ended_jobs"))
        unseen = {gap["cause"] for gap in settings.table("gaps") if gap["fact"] == "jobs"}
        self._sees_all, self._sees_own = not unseen, unseen <= {"hidden"}
        self._takes_unknown = Config(settings).is_before((23, 2))
        [snapshot] = settings.table("snapshots")
        self._own_names = {
            j["name"] for j in settings.table("jobs") if j["user_name"] == snapshot["captured_by"]
        }
        self._followed: dict[str, State] = {}

    def of(self, text: str, name: str | None, depth: int = 0) -> State:
        """A comma means all of them, a question mark any one."""
        states = [state for term in re.split("[,?]", text) for state in self._term(term.lower(), name, depth)]
        if "?" in text and all(state.outcome != "rejected" for state in states):
            return min(states, key=_rank)
        return max(states, key=_rank)

    def _term(self, term: str, name: str | None, depth: int) -> list[State]:
        if term.startswith("singleton"):
            is_free = term == "singleton" and self._sees_own and name not in self._own_names
            is_free = is_free and (name is not None or not self._own_names)
            return [
                MET if is_free else State("waits", "it waits for its owner's other jobs of the same name")
            ]
        kind, *texts = term.split(":") if ":" in term else ("afterany", term)
        targets = [found.groups("") for text in texts if (found := _TARGET.fullmatch(text))]
        if kind not in _KINDS or len(targets) < len(texts):
            return [
                State("rejected", f"Slurm cannot read --dependency={term}; try --dependency=afterok:1234")
            ]
        return [self._on(kind, job_id, delay, said, depth) for job_id, delay, said in targets]

    def _on(self, kind: str, job_id: str, delay: str, said: str, depth: int) -> State:
        unfinished = self._jobs.get(job_id) or [
            job
            for job in self._jobs.get(job_id.partition("_")[0], ())
            if "[" in job["job_id"] and job_id not in self._ended
        ]
        results = {job["has_succeeded"] for job in self._ended.get(job_id, ())}
        has_failed = (kind == "afterok" and False in results) or (
            kind == "afternotok" and results == {True} and not unfinished
        )
        if said == "failed" or has_failed:
            return State("stuck", f"it depends on {kind}:{job_id}, and that job ended the other way")
        if kind == "after" and not (delay or said):
            unfinished = [job for job in unfinished if job["state"] in ("pending", "held")]
        if unfinished or said or delay:
            return self._behind(kind, job_id, unfinished, depth)
        if results or job_id in self._jobs:
            return MET
        if not self._sees_all:
            return State("unknown", f"it depends on job {job_id}, which is not visible")
        if kind in ("afterok", "afternotok") and not self._takes_unknown:
            return State("rejected", f"it depends on job {job_id}, which Slurm does not know")
        return MET

    def _behind(self, kind: str, job_id: str, jobs: list[Row], depth: int) -> State:
        """A job waits as long as the one that it depends on does."""
        detail = f"it depends on job {job_id} ({kind})"
        job = next((job for job in jobs if job["state"] in ("pending", "held")), None)
        if job is None:
            return State("waits", detail + ", which is running" * bool(jobs))
        if job["state"] == "held":
            return State("waits", f"{detail}, which is held")
        own = next(
            (flag.partition("=")[2] for flag in job["flags"] if flag.startswith("--dependency=")), None
        )
        if own in (None, ARRAY_LIMIT) or depth >= _DEEPEST:
            return State("waits", f"{detail}, which is waiting")
        if job_id not in self._followed:
            self._followed[job_id] = State("waits")  # So that a circle ends.
            self._followed[job_id] = self.of(own, job["name"], depth + 1)
        root = self._followed[job_id]
        if root.outcome not in ("waits", "stuck") or not root.detail:
            return State("waits", f"{detail}, which is waiting")
        # A long chain is told by its first link and its last.
        last = root.detail.rpartition("; ")[2]
        return State(root.outcome, f"{detail}; " + re.sub("^it", f"job {job_id}", last))


def holds(text: str, name: str | None, settings: Settings) -> list[Refusal]:
    if text == ARRAY_LIMIT:
        return [Refusal("DEPENDENCY", "its array runs all the tasks that it may", "waits")]
    state = settings.once(Dependencies).of(text, name)
    return [] if state == MET else [Refusal("DEPENDENCY", state.detail, state.outcome)]
