"""Reads `--if CHANGE`, and checks that what it names exists."""

import re
from collections.abc import Sequence
from dataclasses import replace
from math import isfinite

from nodetop.analyze import job_ids
from nodetop.analyze.analysis import Analysis
from nodetop.collect import hostlist, units
from nodetop.collect.changes import Change
from nodetop.collect.record import Row
from nodetop.errors import UsageError, near

MOST_CHANGES, MOST_ADDED = 100, 10_000
_FORMS = "drain HOSTS, resume HOSTS, add N like NODE, end JOBID or limit NAME=AMOUNT"
_CHANGE = re.compile(
    r"(?P<verb>drain|resume|end)\s+(?P<what>\S.*)"
    r"|add\s+(?P<count>[0-9]{1,9})\s+(?:nodes?\s+)?like\s+(?P<model>\S+)"
    r"|limit\s+(?P<limit>[^=]+?)\s*=\s*(?:(?P<resource>[^=]+?)\s*=\s*)?(?P<amount>[^=]+)",
    re.IGNORECASE,
)
_RESOURCES = {"cpu": "cpus", "mem": "memory_bytes", "memory": "memory_bytes", "node": "nodes"}
_NO_LIMIT = ("none", "unlimited", "infinite", "-1")


def check(texts: Sequence[str]) -> None:
    """Refuse what cannot be read, before the cluster is asked anything."""
    if len(texts) > MOST_CHANGES:
        raise UsageError(f"--if is given {len(texts)} times; the most is {MOST_CHANGES}")
    for text in texts:
        if not _CHANGE.fullmatch(text.strip()):
            raise UsageError(f"--if {text[:80]!r} cannot be read; write {_FORMS}")


def _nodes(analysis: Analysis, hosts: str) -> list[str]:
    try:
        names = hostlist.expand(hosts)
    except ValueError as error:
        raise UsageError(f"--if: {error}") from None
    known = set(analysis.node_names)
    if (stray := next((name for name in names or [hosts] if name not in known), None)) is not None:
        raise UsageError(f"--if names no node {stray!r}; {near(stray, analysis.node_names)}")
    return names


def _added(analysis: Analysis, count: int, model: str) -> Row:
    if not 0 < count <= MOST_ADDED or len(_nodes(analysis, model)) > 1:
        raise UsageError(f"--if can add from 1 to {MOST_ADDED:,} nodes like one node")
    first = sum(name.startswith(f"{model}-new") for name in analysis.node_names) + 1
    return {"model": model, "nodes": [f"{model}-new{number}" for number in range(first, first + count)]}


def _jobs(analysis: Analysis, ids: str) -> list[str]:
    """An array's own id means all its tasks."""
    found = []
    for job_id in ids.replace(",", " ").split() or [ids]:
        if (job := job_ids.find(analysis, job_id)) is None:
            raise UsageError(f"--if names no unfinished job {job_id!r}; `nodetop jobs --all` lists them")
        sql = (
            "select job_id from jobs where starts_with(job_id, $id || '_') or starts_with(job_id, $id || '[')"
        )
        found += [job["job_id"], *(row["job_id"] for row in analysis.rows(sql, {"id": job_id}))]
    return found


def _amount(text: str, resource: str) -> float | None:
    if text.lower() in _NO_LIMIT:
        return None
    if resource.endswith("_bytes"):
        return units.typed_size(text, "--if")
    if resource == "walltime_seconds":
        return units.typed_time(text, "--if")
    try:
        amount = float(text)
    except ValueError:
        amount = -1
    if amount < 0 or not isfinite(amount):
        raise UsageError(f"--if: {text!r} is not an amount of {resource}; give a number, or none")
    return amount


def _limit(analysis: Analysis, name: str, resource: str | None, amount: str) -> Row:
    sql = "select limit_id, resource from limits where lower(?) in (lower(name), lower(limit_id))"
    if not (limits := analysis.rows(sql, [name])):
        names = [row["name"] for row in analysis.rows("select distinct name from limits order by name")]
        raise UsageError(f"--if names no limit {name!r}; {near(name, names)}")
    resources = sorted({limit["resource"] for limit in limits})
    if resource:
        spelled = re.sub(r"^(gres/)?gpus?\b", "accelerators", resource.lower())
        chosen = [one for one in resources if one.lower() == _RESOURCES.get(spelled, spelled)]
    else:
        chosen = resources
    if len(chosen) != 1:
        raise UsageError(
            f"{name} limits {', '.join(resources)}; say which, as in 'limit {name}={resources[0]}={amount}'"
        )
    ids = [limit["limit_id"] for limit in limits if limit["resource"] == chosen[0]]
    return {"limits": ids, "amount": _amount(amount, chosen[0])}


def _read(analysis: Analysis, text: str) -> Change:
    match = _CHANGE.fullmatch(text := text.strip())
    assert match
    if match["limit"]:
        return Change("limit", _limit(analysis, match["limit"], match["resource"], match["amount"]), text)
    if match["model"]:
        return Change("add", _added(analysis, int(match["count"]), match["model"]), text)
    if (verb := match["verb"].lower()) == "end":
        return Change(verb, {"jobs": _jobs(analysis, match["what"])}, text)
    return Change(verb, {"nodes": _nodes(analysis, match["what"])}, text)


def changed(analysis: Analysis, texts: Sequence[str]) -> Analysis:
    """The same snapshot after these changes, each read on the cluster as the one before left it."""
    check(texts)
    if not texts:
        return analysis
    earlier = [change for change in analysis.changes if change.script != "turns"]
    changed = replace(analysis, changes=[*earlier, Change("replan")], notes=list(analysis.notes))
    for text in texts:
        changed.change(_read(changed, text))
    return changed
