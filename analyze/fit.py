"""Binds requests to the fit rules, with dry runs where they can be made, and reads back the best candidates."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from nodetop.analyze import dry_runs
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.dry_runs import DryRuns, Trial
from nodetop.collect.record import Row
from nodetop.collect.request import Request

_MAX_HOPS = 8
_BEST = """
select b.*, n.* exclude (way_id) from _best as b left join _machine_notes as n using (way_id) order by b.request_id
"""
_TRIALS = """
select request_id, row_id, entry, queue, account, asked_qos, default_qos, verdict,
    _outcome_rank(outcome) * 10 + _verdict_rank(verdict) as rank
from _ranked order by request_id, place
"""


@dataclass(frozen=True)
class Ask:
    """One submission to judge. With `is_search`, the account and QOS that it leaves open are chosen for it."""

    request: Request
    is_search: bool = False
    job_id: str | None = None
    accounts: Sequence[str] = ()  # The only ones that a search may try.


@dataclass
class Binding:
    """The rows of `_requests`, with the spelling of the request that each stands for."""

    rows: list[Row] = field(default_factory=list)
    spelled: list[Request] = field(default_factory=list)


def _stops(
    analysis: Analysis, queue: str, seen: tuple[str, ...] = ()
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """A queue and, depth first, those that it forwards to, each with the queues before it."""
    yield queue, seen
    for destination in analysis.queues.get(queue, {}).get("routes_to", ()):
        if destination not in (*seen, queue) and len(seen) < _MAX_HOPS:
            yield from _stops(analysis, destination, (*seen, queue))


def bind_asks(analysis: Analysis, asks: Sequence[Ask]) -> Binding:
    backend, settings, binding = analysis.backend, analysis.settings, Binding()
    defaults = [name for name, queue in analysis.queues.items() if queue["is_default"]] or ["(default)"]
    for request_id, ask in enumerate(asks):
        narrowed = [replace(ask.request, account=account) for account in ask.accounts] or [ask.request]
        for request in (spelled for one in narrowed for spelled in backend.spellings(one, settings)):
            for entry in request.queues or defaults:
                row_ids: dict[str, int] = {}
                for queue, before in _stops(analysis, entry):
                    row_ids[queue] = len(binding.rows)
                    own = {"row_id": row_ids[queue], "request_id": request_id, "queue": queue, "entry": entry}
                    own |= {
                        "via": [row_ids[name] for name in before],
                        "is_search": ask.is_search,
                        "job_id": ask.job_id,
                    }
                    binding.rows.append(vars(backend.prepare(request, queue, settings)) | own)
                    binding.spelled.append(request)
    analysis.database.bind("_requests", binding.rows)
    return binding


def _as_submitted(ask: Ask, spelled: Request, way: Row) -> Request:
    if not ask.is_search:
        return spelled
    qos = way["asked_qos"] if way["asked_qos"] != way["default_qos"] else spelled.qos
    return replace(spelled, queues=(way["entry"],), account=way["account"], qos=qos)


def lanes(
    analysis: Analysis, asks: Sequence[Ask], binding: Binding, skipped: Sequence[str]
) -> list[list[Trial]]:
    """For each request and queue, the ways to test, best first, but for those with a skipped verdict."""
    found: dict[tuple[int, str], list[Trial]] = {}
    for way in analysis.rows(_TRIALS):
        ask = asks[way["request_id"]]
        if ask.job_id or (ask.is_search and way["verdict"] in skipped):
            continue
        request = _as_submitted(ask, binding.spelled[way["row_id"]], way)
        if len(request.queues) > 1:
            request = replace(request, queues=(way["entry"],))
        trial = Trial(request, way["queue"], way["account"], way["asked_qos"], way["row_id"], way["rank"])
        found.setdefault((way["request_id"], way["queue"]), []).append(trial)
    return list(found.values())


def apply_answers(
    analysis: Analysis, binding: Binding, answers: Sequence[Row], known: Sequence[Row] = ()
) -> None:
    dry_runs.bind(analysis, [*known, *answers])
    admitted = {a["row_id"]: a["said"].admitted for a in answers if "said" in a and a["said"].admitted}
    rows = [row | vars(admitted[row["row_id"]]) if row["row_id"] in admitted else row for row in binding.rows]
    analysis.database.bind("_requests", rows)


def judge(
    analysis: Analysis, asks: Sequence[Ask], runs: DryRuns | None = None, *, known: Sequence[Row] = ()
) -> list[Row]:
    """Each ask's best candidate, with the request to submit under `request`. The rules stay bound afterwards.

    `known` is what earlier dry runs showed of any request.
    """
    dry_runs.bind(analysis, known)
    binding = bind_asks(analysis, asks)
    if runs:
        skipped = ["BLOCKED"] if analysis.backend.dry_run_rewrites else ["BLOCKED", "WRONG HW", "TOO FEW"]
        apply_answers(analysis, binding, runs.ask(lanes(analysis, asks, binding, skipped)), known)
    return read_best(analysis, asks, binding)


def read_best(analysis: Analysis, asks: Sequence[Ask], binding: Binding) -> list[Row]:
    found = analysis.rows(_BEST)
    for best in found:
        request = _as_submitted(asks[best["request_id"]], binding.spelled[best["row_id"]], best)
        # No scheduler knows of --needs or --gpu-mem, so the submit line must steer round the cards that fail them.
        steered = tuple(dict.fromkeys([*request.excluded_nodes, *sorted(best["weak_nodes"] or ())]))
        best["request"] = replace(request, excluded_nodes=steered)
    return found


def submit_line(analysis: Analysis, best: Row, flags: list[str]) -> str | None:
    """Where nothing is submitted, the way in is to log in."""
    if analysis.backend.submit_command:
        return analysis.backend.submit_line(flags)
    return next((shlex.join(["ssh", "--", node]) for node in best["some_free_nodes"] or ()), None)


def dry_runs_for(analysis: Analysis, declared: bool) -> DryRuns | None:
    return None if declared or analysis.why_no_dry_run else DryRuns(analysis)
