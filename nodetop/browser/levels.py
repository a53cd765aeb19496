"""The way down: every queue, a term of the funnel, a queue, a node, a job."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import dropwhile

from rich.cells import cell_len

from nodetop.analyze.capacity import jobs, nodes, queues
from nodetop.analyze.history import timeline
from nodetop.analyze.wording import counted
from nodetop.browser.past import POINTS
from nodetop.browser.reading import Reading
from nodetop.browser.sheet import Canvas, Level, Sheet, Spot
from nodetop.collect.record import Row
from nodetop.collect.units import write_clock
from nodetop.errors import UsageError
from nodetop.reports import capacity, common, verdicts, work
from nodetop.reports.charts import sparkline
from nodetop.reports.common import local_time, number, of, plural, since, size, until
from nodetop.reports.page import BAD, GOOD, QUIET, STRONG, WARN, Cell, Column, Page, meter
from nodetop.result import Result

_PAST = "color(67)"
# A full sparkline stops short of the top of its cell, or the rows would merge into one slab.
_HEADROOM = 1.4
_ACCESS = {
    "confirmed": "a dry run was accepted",
    "declared": "the access lists admit you",
    "unconfirmed": "the access lists admit you, but no dry run answered",
}


def _fact(page: Page, label: str, text: str | None, style: str = "") -> None:
    if text:
        page.prose(text, style, (f"  {label:<9} ", QUIET))


def _past(page: Page, series: list[float | None], total: float | None) -> Cell:
    """The time before the record begins is blank, and no gap."""
    recorded = list(dropwhile(lambda value: value is None, series))
    return [(" " * (POINTS - len(recorded)), ""), *sparkline(page, recorded, (total or 0) * _HEADROOM, _PAST)]


@dataclass(frozen=True)
class Overview(Level):
    show_all: bool = False

    def title(self, reading: Reading) -> str:
        return f"{'all ' * self.show_all}{reading.header['queue_term']}s"

    def widened(self) -> Level:
        return Overview(not self.show_all)

    def draw(self, page: Canvas, reading: Reading) -> Sheet:
        result, trends = reading.status(self.show_all), reading.trends
        listed, funnel = result.body["listed"], result.body["funnel"]
        if trends:
            cells = [_past(page, trends.get(queue["name"], []), queue["cpus_total"]) for queue in listed]
            page.extra = Column("over a day", optional=3), cells
        capacity.status(page, result)
        common.notes(page, replace(result, caveats=[*result.caveats, *reading.store_notes]))
        sheet = page.sheet([Queue(queue["name"]) for queue in listed])
        words = {"total": plural(result, funnel["total"])}
        words |= {term: f"{funnel[term]} {word}" for term, word in capacity.FUNNEL_WORDS.items()}
        for at, line in enumerate(sheet.head or sheet.tail):
            start = 0
            for text, _ in line:
                # A term may carry a remark in brackets.
                if term := next((t for t in words if text.partition(" (")[0] == words[t]), None):
                    del words[term]
                    sheet.terms.append(Spot(Term(term), at, columns=range(start, start + cell_len(text))))
                start += cell_len(text)
        return sheet


@dataclass(frozen=True)
class Term(Level):
    """The queues that one term of the funnel counts, each with what put it there."""

    term: str

    def title(self, reading: Reading) -> str:
        return capacity.FUNNEL_WORDS.get(self.term, "all")

    def draw(self, page: Canvas, reading: Reading) -> Sheet:
        result = reading.status()
        counted_here = [
            queue
            for queue in result.body["listed"]
            if self.term in ("total", queue["standing"].replace(" ", "_"))
        ]
        page.line((plural(result, len(counted_here)), STRONG), (f"  {self.title(reading)}", QUIET))
        page.blank()
        columns = [Column(result.snapshot["queue_term"], least=14), Column("counted as")]
        columns += [Column("nodes", True, optional=1), Column("cpus free", True, optional=2)]
        if counted_here:
            page.table([*columns, Column("why", least=36)], map(self._cells, counted_here))
        common.notes(page, result)
        asides = [page.aside(f"{queue['name']}: {self._why(queue)}") for queue in counted_here]
        return page.sheet([Queue(queue["name"]) for queue in counted_here], asides)

    @staticmethod
    def _why(queue: Row) -> str:
        otherwise = {
            "shown": _ACCESS.get(queue["access"]),
            "no nodes": "no node that is listed belongs to it",
        }
        return str(queue["standing_detail"] or otherwise.get(queue["standing"]) or queue["standing"])

    def _cells(self, queue: Row) -> list[Cell]:
        standing = queue["standing"].replace(" ", "_")
        style = {"shown": GOOD, "down": BAD}.get(standing, WARN)
        return [
            queue["name"],
            (capacity.FUNNEL_WORDS[standing], style) if self.term == "total" else None,
            None if queue["routes"] else number(queue["nodes"]),
            of(queue["effective_free_cpus"], queue["cpus_total"]),
            self._why(queue),
        ]


def _zoom(reading: Reading, name: str) -> Result:
    everything = nodes.Choice(show_all=True)
    return reading.listing(("zoom", name), lambda analysis: queues.zoom(analysis, name, everything))


@dataclass(frozen=True)
class Queue(Level):
    name: str

    def title(self, reading: Reading) -> str:
        return self.name

    def draw(self, page: Canvas, reading: Reading) -> Sheet:
        result = _zoom(reading, self.name)
        # `zoom` makes no dry run, so its standing gives way to the overview's.
        tested = next(queue for queue in reading.status().body["listed"] if queue["name"] == self.name)
        capacity.zoom(page, replace(result, body=result.body | {"queue": result.body["queue"] | tested}))
        common.notes(page, result)
        return page.sheet([Node(node["name"], self.name) for node in result.body["members"]])


@dataclass(frozen=True)
class Node(Level):
    name: str
    queue: str

    def title(self, reading: Reading) -> str:
        return self.name

    def draw(self, page: Canvas, reading: Reading) -> Sheet:
        node = next((n for n in _zoom(reading, self.queue).body["members"] if n["name"] == self.name), None)
        if node is None:
            raise UsageError(f"{self.name} is not in {self.queue} in this snapshot")
        result = reading.listing(("node", self.name), lambda analysis: jobs.jobs(analysis, node=self.name))
        _node_facts(page, result, node)
        page.blank()
        if result.body["jobs"]:
            page.line(
                (counted(len(result.body["jobs"]), "job"), STRONG),
                ("  each with its share of this node", QUIET),
            )
            page.table(work.job_columns(result), work.job_cells(page, result))
        else:
            page.prose(result.body["empty_reason"])
        common.notes(page, result)
        return page.sheet([Job(job["job_id"], self.name) for job in result.body["jobs"]])


def _node_facts(page: Page, result: Result, node: Row) -> None:
    mark, style = (
        ("○ ", BAD) if not node["schedulable"] else ("▲ ", WARN) if node["degraded"] else ("● ", GOOD)
    )
    state = (f"  {node['state'] or 'state unknown'}", QUIET if style == GOOD else style)
    page.line((mark, style), (node["name"], STRONG), state)
    _fact(page, "reason", node["reason"], "" if style == GOOD else style)
    who = [f"by {node['reason_set_by']}"] * bool(node["reason_set_by"])
    if moment := node["reason_set_at"]:
        who.append(f"at {local_time(result, moment)}, {since(result, moment)} before this snapshot")
    _fact(page, "set", " ".join(who))
    _fact(page, "contact", "the scheduler has lost contact with it" * node["unreachable"], BAD)
    _fact(page, "taints", ", ".join(node["taints"] or ()))

    def gauge(label: str, free: float | None, total: float | None, words: str) -> None:
        bar = meter(free, total)
        page.line((f"  {label:<9} ", QUIET), bar, "  " * bool(bar), words)

    def usable(kind: str) -> str:
        free, advertised = node[f"effective_free_{kind}"], node[f"{kind}_free_advertised"]
        words = f"{number(free)} of {number(node[f'{kind}_total'])} usable"
        cause = f" ({node['stranded_cause']})" * bool(node["stranded_cause"])
        return words if free == advertised else f"{words}; {number(advertised)} advertised{cause}"

    gauge("cpus", node["effective_free_cpus"], node["cpus_total"], usable("cpus"))
    free, total = node["memory_free_bytes"], node["memory_total_bytes"]
    gauge(
        "memory", free if node["schedulable"] else 0, total, f"{size(page, free)} of {size(page, total)} free"
    )
    if total := node["accelerators_total"]:
        model = node["accelerator_model"] or node["accelerator_label"] or "unidentified"
        gauge("gpus", node["effective_free_accelerators"], total, f"{usable('accelerators')}; {model}")


@dataclass(frozen=True)
class Job(Level):
    job_id: str
    node: str | None = None

    def title(self, reading: Reading) -> str:
        return f"job {self.job_id}"

    def draw(self, page: Canvas, reading: Reading) -> Sheet:
        result = reading.listing(
            self, lambda analysis: jobs.jobs(analysis, job_id=self.job_id, node=self.node)
        )
        if not result.body["jobs"]:
            raise UsageError(f"job {self.job_id} is not listed in this snapshot")
        job = result.body["jobs"][0]
        _job_facts(page, result, job)
        if job["state"] not in ("pending", "held"):
            common.notes(page, result)
            return page.sheet()
        page.blank()
        try:
            answer = reading.judgement(
                self, lambda a: timeline.why_job(a, self.job_id, declared=reading.declared)
            )
        except UsageError as error:
            page.prose(f"it cannot be traced: {error}", WARN)
            return page.sheet()
        if answer is None:
            page.line(("finding out why it waits…", QUIET))
            return replace(page.sheet(), is_pending=True)
        verdicts.why(page, answer)
        common.notes(page, answer)
        return page.sheet()


def _job_facts(page: Page, result: Result, job: Row) -> None:
    def holding(held: Row) -> list[str]:
        cpus, memory, gpus = held["cpus"], held["memory_bytes"], held["accelerators"]
        words = ["? CPUs" if cpus is None else counted(cpus, "CPU")]
        return words + [size(page, memory)] * bool(memory) + ([counted(gpus, "GPU")] if gpus else [])

    def moment(label: str, at: datetime | None) -> None:
        if at:
            is_past = label != "ends" and at <= result.snapshot["captured_at"]
            _fact(
                page,
                label,
                f"{local_time(result, at)}, {f'{since(result, at)} ago' if is_past else until(result, at)}",
            )

    style = GOOD if job["state"] == "running" else WARN
    own_word = job["scheduler_state"] or job["state"]
    state = job["state"] + f" ({own_word})" * (own_word.lower() != job["state"])
    page.line(
        ("● " if job["state"] == "running" else "◐ ", style),
        (f"job {job['job_id']}", STRONG),
        (f"  {state}", style),
    )
    _fact(page, "name", job["name"])
    terms = {
        "user": "user",
        "queue": result.snapshot["queue_term"],
        "account": result.snapshot["account_term"],
    }
    terms |= {"qos": "QOS", "reservation": "reservation"}
    _fact(page, "owner", ", ".join(f"{term} {job[key]}" for key, term in terms.items() if job[key]))
    spread = [counted(job["node_count"], "node")] if job["node_count"] else []
    _fact(page, "holds" if job["nodelist"] else "asks", ", ".join(spread + holding(job)))
    if job["share"]:
        _fact(page, "share", f"{', '.join(holding(job['share']))} on {result.body['node']}")
    _fact(page, "nodes", job["nodelist"])
    _fact(page, "array", counted(job["job_count"], "task") if (job["job_count"] or 1) > 1 else None)
    _fact(page, "max time", job["walltime_seconds"] and write_clock(job["walltime_seconds"]))
    _fact(page, "priority", None if job["priority"] is None else number(job["priority"]))
    moment("submitted", job["submitted_at"])
    if job["nodelist"]:
        moment("started", job["started_at"])
        moment("ends", job["ends_at"])
        _fact(page, "reason", job["reason"])
