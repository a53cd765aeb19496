"""`metrics`: the derived figures of one snapshot as gauges. A figure that is not known has no sample."""

from dataclasses import dataclass

from nodetop.analyze.analysis import Analysis
from nodetop.collect.record import Row
from nodetop.result import Result


@dataclass(frozen=True)
class _Family:
    """A query whose columns are `labels`, and one column for each gauge. It is left out without `fact`."""

    prefix: str
    sql: str
    labels: tuple[str, ...]
    gauges: dict[str, tuple[str, str]]  # A column, with its gauge's name and help.
    fact: str | None = None


def _room(prefix: str, noun: str, usable: str) -> dict[str, tuple[str, str]]:
    return {
        f"{prefix}_total": (f"{prefix}_installed", f"{noun} that the scheduler can hand out."),
        f"{prefix}_allocated": (f"{prefix}_allocated", f"{noun} that jobs hold."),
        f"{prefix}_free_advertised": (f"{prefix}_free_advertised", f"{noun} that no job holds."),
        usable: (f"{prefix}_usable", f"{noun} that a new job could be given."),
    }


_NODES = {
    "nodes": ("nodes", "Machines."),
    "nodes_schedulable": ("nodes_schedulable", "Machines that take jobs."),
}
_CPUS = _room("cpus", "CPUs", "effective_free_cpus")
_ACCELERATORS = _room("accelerators", "Accelerators", "effective_free_accelerators")
_SLICES = _room("slices", "Slices of cards, among the accelerators,", "effective_free_slices")
_FAMILIES = (
    _Family("", "select * from cluster_capacity", (), _NODES | _CPUS | _ACCELERATORS | _SLICES, "nodes"),
    _Family(
        "queue_",
        "select * from queue_capacity order by queue",
        ("queue",),
        {"usable": ("usable", "1 if the queue can start anything.")}
        | _NODES
        | _CPUS
        | _ACCELERATORS
        | _SLICES,
        "nodes",
    ),
    _Family(
        "model_",
        "select * replace (coalesce(model, 'unidentified') as model) from model_capacity order by model",
        ("model",),
        _ACCELERATORS,
        "nodes",
    ),
    _Family(
        "stranded_",
        "select * from stranded_capacity order by cause",
        ("cause",),
        {
            "cpus": ("cpus", "CPUs that are advertised as free and that no job can be given."),
            "accelerators": (
                "accelerators",
                "Accelerators that are advertised as free and that no job can be given.",
            ),
        },
        "nodes",
    ),
    _Family(
        "",
        "select cause, count(*) as nodes from node_health group by cause order by cause",
        ("cause",),
        {"nodes": ("nodes_unhealthy", "Machines that are out, or degraded.")},
        "nodes",
    ),
    _Family(
        "pending_",
        """
        select queue, coalesce(jobs, 0) as jobs, if(jobs is null, 0, cpus) as cpus,
            if(jobs is null, 0, accelerators) as accelerators
        from pending_demand full join queues using (queue) order by queue
        """,
        ("queue",),
        {
            "jobs": ("jobs", "Jobs that wait."),
            "cpus": ("cpus", "CPUs that waiting jobs ask for."),
            "accelerators": ("accelerators", "Accelerators that waiting jobs ask for."),
        },
        "jobs",
    ),
    _Family(
        "limit_",
        "select *, name as limit from limit_headroom where fraction > 0 or not $1 order by limit_id",
        ("limit", "limit_id", "resource"),
        {
            "capacity": ("capacity", "What the limit allows its fullest instance, in the resource's unit."),
            "headroom": ("headroom", "What its fullest instance has left."),
            "fraction": ("used_ratio", "How full its fullest instance is."),
            "instances_full": ("instances_full", "Instances that have nothing left."),
        },
    ),
    _Family(
        "command_",
        """
        select split_part(question, ':', 1) as question, bool_and(exit_code = 0) as ok,
            max(duration_seconds) as took
        from commands group by all order by 1
        """,
        ("question",),
        {
            "ok": ("success", "1 if the scheduler's command succeeded."),
            "took": ("duration_seconds", "How long the scheduler's command took."),
        },
    ),
)


def _gauge(name: str, text: str, samples: list[tuple[Row, float | None]]) -> Row:
    known = [{"labels": labels, "value": float(value)} for labels, value in samples if value is not None]
    return {"name": f"nodetop_{name}", "help": text, "samples": known}


def _up(own: Row, is_up: bool) -> Row:
    return _gauge("up", "1 if the cluster's nodes could be read.", [(own, is_up)])


def metrics(analysis: Analysis, *, used_limits: bool = False) -> Result:
    """With `used_limits`, a limit that nothing counts against has no sample."""
    own = {"cluster": analysis.header["cluster"]}
    broken = {gap["fact"] for gap in analysis.gaps if gap["cause"] != "hidden"}
    is_cut = any(gap["fact"] == "nodes" and gap["cause"] == "damaged" for gap in analysis.gaps)
    is_up = bool(analysis.rows("select node from nodes limit 1")) and not is_cut
    unknown = broken - {"nodes"} if is_up else {"nodes", "jobs"}
    failed = len(analysis.result("metrics", {}).errors)
    gauges = [
        _up(own, is_up),
        _gauge(
            "snapshot_timestamp_seconds",
            "When the snapshot was taken.",
            [(own, analysis.captured_at.timestamp())],
        ),
        _gauge("snapshot_errors", "Facts that could not be read.", [(own, failed)]),
    ]
    if analysis.changes:
        gauges.append(_gauge("hypothetical", "1 if these figures follow --if.", [(own, 1)]))
    for family in _FAMILIES:
        rows = (
            [] if family.fact in unknown else analysis.rows(family.sql, [used_limits] * ("$1" in family.sql))
        )
        labels = [own | {label: row[label] or "" for label in family.labels} for row in rows]
        gauges += [
            _gauge(family.prefix + name, text, list(zip(labels, (row[column] for row in rows), strict=True)))
            for column, (name, text) in family.gauges.items()
        ]
    return analysis.result("metrics", {"metrics": [gauge for gauge in gauges if gauge["samples"]]})


def unreachable(cluster: str | None, detail: str) -> Result:
    """What stands in for the figures when there is no snapshot, so that old ones do not linger."""
    return Result(
        "metrics",
        {},
        {"nodes": detail},
        [],
        {"metrics": [_up({"cluster": cluster} if cluster else {}, False)]},
    )
