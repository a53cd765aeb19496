"""Waiting demand over time, by cause: what more hardware would have served, and what was kept back."""

from collections.abc import Sequence

from nodetop.analyze.history.trend_series import Timeline
from nodetop.collect.record import Row
from nodetop.queries import catalog

SERVABLE = ("room", "priority")
_KEYS = {"cause": ("cause",), "shortage": ("short_of", "model"), "limit": ("limit_name", "limit_id")}
_FIGURES = ("jobs", "cpus", "memory_bytes", "accelerators", "share_of_time")
_MOST_LIMITS = 8


def demand(timeline: Timeline, queues: Sequence[str]) -> Row:
    keys = ["part", "queue", *(key for own in _KEYS.values() for key in own)]
    rows = timeline.grouped(catalog.select("trend/demand"), keys, _FIGURES, "has_jobs", [list(queues)])
    rows.sort(key=lambda row: -(row["mean"]["jobs"] or 0))

    def part(name: str) -> list[Row]:
        kept = (*_KEYS[name], "observed_seconds", "mean", "peak", "series")
        return [{key: row[key] for key in kept} for row in rows if row["part"] == name]

    def queues_of(shortage: Row) -> list[Row]:
        """Where it was short, the most first."""
        places = (row for row in rows if row["part"] == "place")
        own = (row for row in places if all(row[key] == shortage[key] for key in _KEYS["shortage"]))
        amounts = [{"queue": row["queue"], "mean": row["mean"][row["short_of"]]} for row in own]
        return sorted(amounts, key=lambda row: -row["mean"])

    shortages = [row | {"queues": queues_of(row)} for row in part("shortage")]
    causes = [{"hardware_would_serve": row["cause"] in SERVABLE} | row for row in part("cause")]
    return {
        "waiting_by_cause": sorted(causes, key=lambda row: not row["hardware_would_serve"]),
        "shortages": sorted(shortages, key=lambda row: -row["mean"]["share_of_time"]),
        "waiting_by_limit": part("limit"),
        "are_jobs_seen": bool(timeline.slices["has_jobs"].any()),
    }


def shortened(found: Row, show_all: bool) -> Row:
    """Of the limits, those that held the most jobs, and the one that held the most of each resource."""
    limits = found["waiting_by_limit"]
    worst = [max(limits, key=lambda row: row["mean"][kind]) for kind in ("cpus", "accelerators") if limits]
    kept = [row for at, row in enumerate(limits) if show_all or at < _MOST_LIMITS or row in worst]
    return found | {"waiting_by_limit": kept, "waiting_by_limit_not_shown": len(limits) - len(kept)}
