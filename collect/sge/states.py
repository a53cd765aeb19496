"""Whether a queue instance takes jobs: its state letters, its calendar and its load."""

import math
from collections import defaultdict
from datetime import datetime
from functools import cache

from nodetop.collect.record import Row
from nodetop.collect.sge import calendars
from nodetop.collect.sge.cell import Cell, Pair
from nodetop.collect.sge.stocks import evaluate, figure
from nodetop.collect.sge.values import assignments, finite
from nodetop.collect.sge.work import Work

# The most telling first: a dead host is in alarm too.
_LETTERS = {
    "u": ("unreachable", "its execution daemon does not answer"),
    "E": ("down", "in an error state"),
    "c": ("down", "its configuration is ambiguous"),
    "o": ("drained", "orphaned: no longer in the queue's host list"),
    "d": ("drained", "disabled"),
    "s": ("drained", "suspended"),
    "D": ("maintenance", "disabled by its calendar"),
    "C": ("maintenance", "suspended by its calendar"),
    "S": ("overloaded", "suspended while another queue on the host is in use"),
    "A": ("overloaded", "over a suspend threshold"),
    "a": ("overloaded", "over a load threshold"),
}


def trouble(states: str) -> tuple[str, str] | None:
    """The cause and the words for these state letters; None if there are none."""
    known = next((found for letter, found in _LETTERS.items() if letter in states), None)
    return known or (("unknown", f"in state {states}") if states else None)


class Outlook:
    """What the scheduler knows and qstat's letters do not show."""

    def __init__(self, cell: Cell, work: Work) -> None:
        self._cell = cell
        self._now = cell.capture.captured_at.astimezone(cell.capture.zone)
        self._adjustments = assignments(cell.scheduler.get("job_load_adjustments"))
        self._next_change = cache(self._read_calendar)
        self.looks_ahead = bool(finite(cell.scheduler.get("max_reservation")))
        # A new job counts as load until the measured load has had time to rise.
        self._fresh_slots: dict[str, float] = defaultdict(float)
        decay = finite(cell.scheduler.get("load_adjustment_decay_time"))
        for job in work.running if decay and self._adjustments else ():
            started = cell.local(job.line.started_at)
            left = 1 - max((self._now - started).total_seconds(), 0) / (decay or 1) if started else 0
            for share in job.shares if left > 0 else ():
                self._fresh_slots[share.host] += (share.slots or 0) * left

    def _read_calendar(self, name: str, moment: datetime) -> tuple[bool, datetime | None] | None:
        try:
            return calendars.next_change(self._cell.records["calendar"][name], moment)
        except (LookupError, ValueError, OverflowError):
            return None

    def calendar(self, pair: Pair) -> tuple[bool, datetime | None] | None:
        return self._next_change(pair.config.get("calendar", ""), self._now)

    def is_shut(self, pair: Pair) -> bool:
        """Whether only an administrator can open it."""
        state = pair.listed.state or ""
        if "D" in state or "C" in state:
            is_open, change = self.calendar(pair) or (False, None)
            return "d" in state or (not is_open and change is None)
        return "d" in state or "s" in state

    def closed_periods(self, pair: Pair) -> list[Row]:
        """The period in which its calendar has it closed now, and the next one."""
        name = pair.config.get("calendar", "")
        is_open, closes_at = self.calendar(pair) or (True, None)
        found: list[Row] = []
        if not is_open and closes_at:
            found.append({"ends_at": closes_at})
            closes_at = self._change_after(name, closes_at)
        if closes_at:
            found.append({"starts_at": closes_at, "ends_at": self._change_after(name, closes_at)})
            # With max_reservation, a job must end first. One that names no time counts as default_duration.
            usual = finite(self._cell.scheduler.get("default_duration"))
            is_short = usual is not None and usual < closes_at.timestamp() - self._now.timestamp()
            found[-1]["holds_back"] = "none" if not self.looks_ahead else "timed" if is_short else "all"
        return [period | {"name": f"calendar {name}"} for period in found]

    def _change_after(self, name: str, moment: datetime) -> datetime | None:
        return (self._next_change(name, moment) or (False, None))[1]

    def turn(self, pair: Pair) -> tuple[float, float]:
        """The key by which the scheduler orders instances."""
        load = evaluate(self._cell.scheduler.get("load_formula", "np_load_avg"), pair.machine) or 0
        sequence = finite(pair.config.get("seq_no")) or 0
        return (
            (sequence, load) if self._cell.scheduler.get("queue_sort_method") == "seqno" else (load, sequence)
        )

    def slots_below_threshold(self, pair: Pair) -> int | None:
        """How many slots can be filled before the load that they are expected to add raises an alarm."""
        counts = []
        for name, text in (
            assignments(pair.config.get("load_thresholds")).items() if self._adjustments else ()
        ):
            entry = self._cell.complexes.by_name.get(name)
            step, threshold = finite(self._adjustments.get(name)), finite(text)
            load = figure(pair.machine, name)
            if not entry or not step or step < 0 or threshold is None or load is None:
                continue
            if name.startswith("np_"):
                step /= figure(pair.machine, "num_proc") or 1
            margin = threshold - load if entry.relation.startswith(">") else load - threshold
            counts.append(max(math.ceil(margin / step - self._fresh_slots[pair.host]), 0))
        return min(counts, default=None)
