"""`queues` and `zoom`."""

from collections.abc import Sequence

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.capacity import nodes
from nodetop.analyze.verdicts import access
from nodetop.collect.record import Row
from nodetop.result import Result

_QUEUES = """
select
    s.queue as name,
    q.state,
    q.accepts_jobs as enabled,
    q.starts_jobs as started,
    q.is_hidden as hidden,
    q.is_default,
    len(q.routes_to) > 0 as routes,
    q.routes_to as forwards_to,
    coalesce(b.blockers, []) as blockers,
    q.nodes_declared,
    s.term as standing,
    s.* exclude (snapshot_id, queue, term, found, is_listed, is_spared),
    s.is_spared as filter_lifted,
    coalesce(m.accelerator_models, map {{}}) as accelerator_models{walltime}
from _standing as s
inner join queues as q using (queue)
left join _queue_models as m using (queue)
left join (
    select queue, list({{code: code, detail: detail}} order by position) as blockers from queue_blockers group by queue
) as b using (queue){join}
order by s.term != 'shown', s.effective_free_cpus desc nulls last, s.effective_free_accelerators desc, s.queue
"""


def queue_rows(analysis: Analysis, *, with_walltime: bool = True) -> list[Row]:
    """Every queue, roomiest first, as the ways that are bound see it."""
    walltime = ", w.* exclude (snapshot_id, queue)" if with_walltime else ""
    join = "\nleft join _queue_walltime as w using (queue)" if with_walltime else ""
    rows = analysis.rows(_QUEUES.format(walltime=walltime, join=join))
    for row in rows:
        closed = "; ".join(blocker["detail"] for blocker in row["blockers"])
        forwards = row["forwards_to"] and f"forwards to {', '.join(row['forwards_to'])}"
        row["standing_detail"] = closed or forwards or access.explain(analysis, row)
        del row["denial"], row["dry_run_reason"]
    return rows


def _all(analysis: Analysis, names: Sequence[str]) -> list[Row]:
    analysis.check_queues(list(names))
    access.bind_every_way(analysis)
    return [row for row in queue_rows(analysis) if not names or row["name"] in names]


def queues(
    analysis: Analysis, names: Sequence[str] = (), *, unusable_only: bool = False, show_all: bool = False
) -> Result:
    rows = [row for row in _all(analysis, names) if not unusable_only or row["usable"] is False]
    shown = [row for row in rows if show_all or names or row["standing"] != "no access"]
    return analysis.result("queues", {"queues": shown, "hidden_no_access": len(rows) - len(shown)})


def zoom(analysis: Analysis, name: str, choice: nodes.Choice) -> Result:
    found = _all(analysis, [name])
    if not found:
        analysis.check_queues([name], strictly=True)
    listing = nodes.listing(analysis, [name], choice)
    return analysis.result("zoom", {"queue": found[0], "members": listing.pop("nodes"), **listing})
