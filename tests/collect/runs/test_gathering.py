"""`collect` and `backfill` against a Slurm whose accounting comes and goes."""

import re
from dataclasses import dataclass, field, replace

import pytest

from nodetop.collect.record import Output
from nodetop.collect.runs import gathering
from nodetop.collect.runs.gathering import Gatherer
from nodetop.collect.runs.reading import StoredRuns
from nodetop.collect.snapshot import ParsedSnapshot
from nodetop.collect.store.layout import Store
from nodetop.errors import SchedulerUnavailableError
from tests.collect.store.history import START, capture, recent
from tests.support import FIXTURES

NOW, HOUR, DAY = int(START.timestamp()), 3600, 86400


@dataclass
class Sacct:
    """A runner whose sacct knows one job for each of these ends."""

    ends: list
    fault: str = ""
    fails_before: int = 0
    private: str = "none"
    asked: list = field(default_factory=list)

    def has(self, _):
        return True

    def run(self, query, _backend):
        if query.argv[0] == "sacctmgr":
            return Output(
                "",
                query.argv,
                0,
                f"PrivateData = none\nSlurmDBD configuration:\nPrivateData = {self.private}\n",
            )
        first, last = map(int, re.findall(r"uts(\d+)", " ".join(query.argv)))
        self.asked.append((first, last))
        text = "JobID|User|State|Submit|Start|End\n" + "".join(
            f"{end}|ada|COMPLETED|{end - 9}|{end - 5}|{end}\n" for end in self.ends if first <= end <= last
        )
        if self.fault == "down" or first < self.fails_before:
            return Output("", query.argv, 1, "", "sacct: error: Connection refused")
        return Output("", query.argv, 0, text[:-3] if self.fault == "cut" else text)


def edited(one, **changes):
    outputs = (replace(o, stdout=changes.get(o.question, lambda text: text)(o.stdout)) for o in one.outputs)
    return replace(one, outputs=tuple(outputs))


ACCOUNTED = edited(capture(), config=lambda text: text.replace("storage/none", "storage/slurmdbd"))


def gatherer(root, runner, monkeypatch, now=NOW, of=ACCOUNTED):
    monkeypatch.setattr(gathering.time, "time", lambda: now)
    return Gatherer(Store(root).create(), ParsedSnapshot(of), runner)


def stored(root, *columns):
    return sorted(StoredRuns(Store(root), "tiny").frame(columns or ["job_id"]).rows())


@pytest.mark.parametrize("fault", ["down", "cut"])
def test_what_a_failed_query_missed_is_made_up_in_bounded_queries(fault, tmp_path, monkeypatch):
    sacct = Sacct([NOW - HOUR, NOW + HOUR, NOW + DAY + 2 * HOUR, NOW + 2 * DAY])
    assert gatherer(tmp_path, sacct, monkeypatch).add_newest() == (1, [])
    sacct.fault = fault
    warned = [gatherer(tmp_path, sacct, monkeypatch, NOW + n * DAY).add_newest()[1] for n in (1, 2)]
    assert [len(warnings) for warnings in warned] == [1, 0]
    sacct.fault = ""
    for tick in range(1, 4):
        gatherer(tmp_path, sacct, monkeypatch, NOW + 2 * DAY + 300 * tick).add_newest()
    assert stored(tmp_path) == [(str(end),) for end in sacct.ends]
    assert len(sacct.asked) == 6
    assert max(last - first for first, last in sacct.asked) < DAY + HOUR


def test_backfill_goes_on_where_it_stopped(tmp_path, monkeypatch):
    sacct = Sacct([NOW - 2 * DAY - HOUR, NOW - DAY - HOUR, NOW - HOUR], fails_before=NOW - 2 * DAY)
    one, span = gatherer(tmp_path, sacct, monkeypatch), (NOW - 3 * DAY, NOW - 600)
    with pytest.raises(SchedulerUnavailableError, match="2 job runs were stored"):
        one.from_accounting(one.accounting, span, lambda _: None)
    sacct.fails_before, sacct.asked = 0, []
    assert one.from_accounting(one.accounting, span, lambda _: None) == 1
    assert max(last for _, last in sacct.asked) < NOW - 2 * DAY + HOUR


@pytest.mark.parametrize("where", ["slurm.conf", "slurmdbd.conf"])
def test_under_private_data_the_runs_say_whose_they_are(where, tmp_path, monkeypatch):
    sacct = Sacct([NOW - HOUR], private="jobs,usage" if where == "slurmdbd.conf" else "none")
    hiding = edited(ACCOUNTED, config=lambda text: text + "PrivateData = jobs\n" * (where == "slurm.conf"))
    gatherer(tmp_path, sacct, monkeypatch, of=hiding).add_newest()
    [note] = StoredRuns(Store(tmp_path), "tiny").notes
    assert "only those of ada" in note


def test_without_accounting_runs_are_worked_out_from_snapshots(tmp_path, monkeypatch):
    [listing] = (FIXTURES / "slurm-22.05" / "saved").glob("*job*")
    job = listing.read_text().split("\n\n")[0].replace("2026-12-25T05:26:10", "2026-01-05T11:59:00") + "\n\n"
    recent(tmp_path, edited(capture(0), jobs=lambda _: job), capture(5))
    sacct = Sacct([])
    assert gatherer(tmp_path, sacct, monkeypatch, NOW + 300, capture(5)).add_newest() == (1, [])
    assert stored(tmp_path, "job_id", "source", "started_at", "ended_at") == [
        ("1", "snapshots", START.replace(hour=11, minute=59), START.replace(minute=5))
    ]
    assert sacct.asked == []
