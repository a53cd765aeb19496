"""Binds requests to the fit rules, with dry runs where they can be made, and reads back the best candidates."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import dry_runs
from nodetop.analyze.verdicts.dry_runs import DryRuns, Trial
from nodetop.collect.record import Row
from nodetop.collect.request import Request

_MAX_HOPS = 8
_BEST = """
select b.*, n.* exclude (way_id) from _best as b left join _machine_notes as n using (way_id) order by b.request_id
"""
_LIKELIEST = """
select r.request_id, r.row_id, r.entry, w.queue, w.account, w.asked_qos, w.default_qos, 0 as rank
from _way_access as w inner join _requests as r using (row_id) inner join _queue_state as q on w.queue = q.queue
where len(q.routes_to) = 0 and len(r.via) = 0 and (not r.is_search or (
    w.is_listed is not false and q.usable is not false and (
        r.accelerators_per_node + r.accelerators_per_task + r.accelerators_per_job = 0
        or w.queue in (select queue from queue_nodes inner join accelerators using (node))
    )
))
order by r.request_id, r.row_id, w.departures, w.way_id
"""
_UNTESTED = """
select request_id, row_id, entry, queue, account, asked_qos, default_qos, verdict,
    coalesce(answer = 'unasked', true) as is_untested,
    _outcome_rank(outcome) * 10 + _verdict_rank(verdict) as rank
from _ranked
window queues as (partition by request_id, queue)
qualify is_untested and min(place) over queues = min(place) filter (where is_untested) over queues
order by request_id, place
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


def _lanes(ways: Sequence[Row], asks: Sequence[Ask], binding: Binding) -> list[list[Trial]]:
    found: dict[tuple[int, str], list[Trial]] = {}
    for way in ways:
        ask = asks[way["request_id"]]
        request = _as_submitted(ask, binding.spelled[way["row_id"]], way)
        if len(request.queues) > 1:
            request = replace(request, queues=(way["entry"],))
        trial = Trial(request, way["queue"], way["account"], way["asked_qos"], way["row_id"], way["rank"])
        if not ask.job_id:
            found.setdefault((way["request_id"], way["queue"]), []).append(trial)
    return list(found.values())


def lanes(
    analysis: Analysis, asks: Sequence[Ask], binding: Binding, skipped: Sequence[str]
) -> list[list[Trial]]:
    """For each request and queue whose best way is untested, the ways to test, but for a search's skipped verdicts."""
    ways = analysis.rows(_UNTESTED)
    return _lanes(
        [w for w in ways if not (asks[w["request_id"]].is_search and w["verdict"] in skipped)], asks, binding
    )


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
    known = [*known, *dry_runs.lasting(analysis.recorded_access)]
    dry_runs.bind(analysis, known)
    binding = bind_asks(analysis, asks)
    if runs:
        # Fitting is the slow step. So the likeliest ways are tested before it, and it is repeated only if
        # another way then comes out best. A refusal over a quota is left to that ranking.
        first = runs.ask(_lanes(analysis.rows(_LIKELIEST), asks, binding), only_access=True)
        answers = [row for row in first if row.get("category") not in dry_runs.ABOUT_THE_ACCOUNT]
        apply_answers(analysis, binding, answers, known)
        skipped = ["BLOCKED"] if analysis.backend.dry_run_rewrites else ["BLOCKED", "WRONG HW", "TOO FEW"]
        if untested := lanes(analysis, asks, binding, skipped):
            apply_answers(analysis, binding, [*answers, *runs.ask(untested)], known)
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
