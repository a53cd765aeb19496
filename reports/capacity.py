"""Text for `status`, `queues` and `zoom`."""

from nodetop.analyze.wording import counted
from nodetop.collect.record import Row
from nodetop.collect.units import write_clock
from nodetop.reports import hardware
from nodetop.reports.common import models, number, plural, span
from nodetop.reports.page import BAD, GOOD, QUIET, STRONG, WARN, Cell, Column, Page, meter
from nodetop.result import Result

FUNNEL_WORDS = {
    "shown": "open to you",
    "no_access": "no access",
    "refused": "refused",
    "no_nodes": "without nodes",
    "routes": "only forward",
    "down": "down",
}


def _standing(queue: Row) -> Cell:
    if queue["standing"] == "down":
        return ("down", BAD)
    if queue["standing"] != "shown":
        return (queue["standing"], QUIET)
    return ("unconfirmed", WARN) if queue["access"] == "unconfirmed" else ""


def _usable(figures: Row, resource: str, usable: str = "") -> str:
    """Where nothing says whether a queue is up, the most that it could give."""
    amount, most = figures[usable or f"effective_free_{resource}"], figures.get(f"free_{resource}_at_most")
    return f"≤{number(most)}" if amount is None and most else number(amount)


def _share(queue: Row, resource: str) -> Cell:
    total = queue[f"{resource}_total"]
    unit = " slices" * (resource == "accelerators" and queue["slices_total"] == total)
    return [(_usable(queue, resource), ""), (f" of {number(total)}{unit}", QUIET)] if total else None


def _gpu_facts(yours: Row) -> list[Cell]:
    """Whole cards and slices apart, where it is known how many of each are free."""
    total, free = yours["accelerators_total"], yours["accelerators_free"]
    slices, free_slices = yours["slices_total"], yours["effective_free_slices"]
    if not slices or free is None or free_slices is None:
        gpus = _usable(yours, "accelerators", "accelerators_free")
        return [f"{gpus} of {total} GPUs{' and slices' * bool(slices)} free"] if total else []
    cards = f"{free - free_slices} of {total - slices} GPUs free" if total > slices else None
    return [cards, f"{free_slices} of {slices} GPU slices free"]


def queue_columns(result: Result) -> list[Column]:
    return [
        Column(result.snapshot["queue_term"], least=16),
        Column("nodes", True, optional=2),
        Column("idle", True, optional=3),
        Column("cpus free", True),
        Column("", optional=1),
        Column("gpus free", True),
        Column("models", optional=5, least=14),
        Column("max time", True, optional=4),
        Column(""),
    ]


def queue_cells(queues: list[Row]) -> list[list[Cell]]:
    """A meter's length is the queue's own free share; its tone, how its free CPUs rank among the rows."""
    sizes = sorted({queue["effective_free_cpus"] or 0 for queue in queues})
    tones = {size: place / max(len(sizes) - 1, 1) for place, size in enumerate(sizes)}
    return [
        [
            queue["name"],
            None if queue["routes"] else number(queue["nodes"]),
            None if queue["routes"] else _usable(queue, "nodes"),
            _share(queue, "cpus"),
            meter(
                queue["effective_free_cpus"], queue["cpus_total"], tones[queue["effective_free_cpus"] or 0]
            ),
            _share(queue, "accelerators"),
            models(queue["accelerator_models"]),
            span(queue["max_walltime_seconds"]) if queue.get("max_walltime_seconds") else None,
            _standing(queue),
        ]
        for queue in queues
    ]


def slice_facts(body: Row) -> list[Cell]:
    yours = body["yours"]
    share = (
        counted(body["nodes"], "node")
        if yours["nodes"] == body["nodes"]
        else f"{yours['nodes']} of {body['nodes']} nodes"
    )
    cpus = _usable(yours, "cpus")
    return [
        f"{share}, {yours['nodes_schedulable']} up",
        None if yours["cpus_total"] is None else f"{cpus} of {number(yours['cpus_total'])} CPUs free",
        *_gpu_facts(yours),
    ]


def status(page: Page, result: Result) -> None:
    body, funnel = result.body, result.body["funnel"]
    page.items(slice_facts(body) if body["nodes"] else [("no nodes are listed", BAD)])
    page.blank()
    terms = {
        term: f"{funnel[term]} {words}"
        for term, words in FUNNEL_WORDS.items()
        if funnel[term] or term == "shown"
    }
    if body["unconfirmed_names"]:
        terms["shown"] += f" ({len(body['unconfirmed_names'])} unconfirmed)"
    if funnel["total"]:
        page.items([(plural(result, funnel["total"]), STRONG), *terms.values()])
    if body["listed"]:
        page.table(queue_columns(result), queue_cells(body["listed"]))
    page.blank()
    ages = [
        queue["access_age_seconds"] for queue in body["listed"] if queue["access_age_seconds"] is not None
    ]
    if ages:
        page.prose(f"confirmed by dry runs up to {span(max(ages))} ago", QUIET, ("access    ", QUIET))
    if stranded := [cause for cause in body["stranded"] if cause["cpus"] or cause["accelerators"]]:
        parts = [
            " and ".join(
                [counted(c["cpus"], "CPU")] * bool(c["cpus"])
                + [counted(c["accelerators"] - c["slices"], "GPU")] * (c["accelerators"] > c["slices"])
                + [counted(c["slices"], "GPU slice")] * bool(c["slices"])
            )
            + f" ({c['cause']})"
            for c in stranded
        ]
        page.prose(f"idle but unusable: {', '.join(parts)}", QUIET, ("stranded  ", QUIET))
    if down := body["unusable_queues"]:
        idle = body["phantom_capacity"]
        names = [
            f"{name} ({counted(idle[name], 'idle node')} advertised)" if name in idle else name
            for name in down[:8]
        ]
        page.prose(
            ", ".join(names) + (f" and {len(down) - 8} more" if len(down) > 8 else ""),
            "",
            ("down      ", BAD),
        )


def queue_detail(page: Page, result: Result, queue: Row) -> None:
    mark = {True: ("● ", GOOD), False: ("○ ", BAD), None: ("? ", WARN)}[queue["usable"]]
    tags = [
        queue["state"],
        "default" * queue["is_default"],
        "hidden" * queue["hidden"],
        "group-only" * queue["dedicated"],
    ]
    page.line(mark, (queue["name"], STRONG), ("  " + ", ".join(filter(None, tags)), QUIET))

    def fact(label: str, text: str, style: str = "") -> None:
        page.prose(text, style, (f"  {label:<9} ", QUIET))

    if queue["routes"]:
        fact("forwards", ", ".join(queue["forwards_to"]))
    else:
        fact("nodes", f"{number(queue['nodes_schedulable'])} of {number(queue['nodes'])} schedulable")
        fact(
            "idle",
            f"{number(queue['effective_free_nodes'])} wholly free,"
            f" {number(queue['nodes_with_room'])} with something spare",
        )
        if queue["usable"] is False and queue["idle_nodes_advertised"]:
            fact(
                "",
                f"{counted(queue['idle_nodes_advertised'], 'idle node')} advertised, and none can be had",
                WARN,
            )
        advertised = f"{number(queue['cpus_free_advertised'])} advertised as free"
        fact(
            "cpus",
            f"{number(queue['effective_free_cpus'])} of {number(queue['cpus_total'])} usable; {advertised}",
        )
    if queue["accelerators_total"]:
        kinds = ", ".join(f"{total} {model}" for model, total in queue["accelerator_models"].items())
        fact(
            "gpus",
            f"{number(queue['effective_free_accelerators'])} of {queue['accelerators_total']} usable; {kinds}",
        )
    if longest := queue["max_walltime_seconds"]:
        own = queue["max_walltime_queue_seconds"]
        itself = (
            f"; the {result.snapshot['queue_term']} itself says {write_clock(own) if own else 'unlimited'}"
        )
        fact(
            "max time",
            f"{write_clock(longest)}, from {queue['max_walltime_source']}{itself if own != longest else ''}",
        )
    else:
        fact("max time", "no limit is listed")
    if queue["standing"] in ("no access", "refused"):
        fact("access", queue["standing_detail"] or queue["standing"], WARN)
    for position, blocker in enumerate(queue["blockers"]):
        fact("" if position else "blockers", f"{blocker['code']}  {blocker['detail']}", BAD)


def queues(page: Page, result: Result, detail: bool = False) -> None:
    rows = result.body["queues"]
    page.blank()
    if not rows:
        page.line(f"no {result.snapshot['queue_term']} matches")
    elif detail:
        for queue in rows:
            page.blank()
            queue_detail(page, result, queue)
    else:
        page.table(queue_columns(result), queue_cells(rows))
        page.blank()
        for queue in rows:
            if queue["blockers"]:
                page.prose(f"{queue['name']}: {queue['standing_detail']}", "", ("○ ", BAD))
    if hidden := result.body["hidden_no_access"]:
        page.blank()
        page.prose(f"{plural(result, hidden)} that you may not use: --all shows them", QUIET)


def zoom(page: Page, result: Result) -> None:
    queue = result.body["queue"]
    page.blank()
    queue_detail(page, result, queue)
    page.blank()
    if queue["nodes_with_room"] and queue["effective_free_nodes"] == 0:
        page.prose("No node is wholly free, but a job that needs only part of one can still fit.")
        page.blank()
    hardware.node_table(page, result.body["members"], result.body["held_back"])
