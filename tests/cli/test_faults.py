"""Each query of each backend fails, hangs, prints nothing, warns first, or stops in mid-record."""

import random
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.history import outcomes
from nodetop.analyze.verdicts import judge
from nodetop.collect import duck, registry, snapshot_file
from nodetop.collect.capture import redacted
from nodetop.collect.database import Database
from nodetop.collect.parse import parse
from nodetop.collect.record import TIMED_OUT
from nodetop.collect.request import Request
from nodetop.collect.snapshot import ParsedSnapshot, TableSource
from nodetop.queries import catalog
from tests.support import FIXTURES

SCENES = sorted(
    path.parent.name for path in FIXTURES.glob("*/snapshot.json.gz") if path.parent.name != "format-1"
)
SHAPES = [
    {},
    {"cpus_per_task": 12, "memory_per_node_bytes": 2**33},
    {"accelerators_per_node": 4},
    {"walltime_seconds": 10**5},
]


def recording(scene):
    return snapshot_file.read(FIXTURES / scene / "snapshot.json.gz").capture


def with_output(capture, output):
    clean = redacted(registry.named(capture.backend), output)
    outputs = tuple(clean if old.question == output.question else old for old in capture.outputs)
    return replace(capture, outputs=outputs, recorded_id=None)


def faults(output, chance):
    text = output.stdout
    yield "fails", replace(output, exit_code=1, stdout="", stderr="error: it broke")
    yield "hangs", replace(output, exit_code=TIMED_OUT, stdout="", stderr="no answer within 30 s")
    yield "prints nothing", replace(output, stdout="")
    yield "warns first", replace(output, stdout=f"Warning: your password expires in 3 days\n{text}")
    inside = [at for at in range(1, len(text) - 1) if "\n" not in text[at - 1 : at + 1]]
    for at in chance.sample(inside, min(3, len(inside))):
        yield f"stops at {at}", replace(output, stdout=text[:at])


def told(tables):
    return {gap["detail"] for gap in tables["gaps"]}


class Many(TableSource):
    """Several snapshots as one history, so that the rules run once for all."""

    def __init__(self, snapshots):
        self.snapshots = snapshots

    def load(self, connection, table):
        rows = [
            row | {"snapshot_id": name} for name, tables in self.snapshots.items() for row in tables[table]
        ]
        duck.load_rows(connection, table, catalog.tables()[table].columns, rows)


@pytest.mark.parametrize("scene", SCENES)
def test_no_damage_claims_more_without_saying_so(scene):
    capture, chance = recording(scene), random.Random(scene)
    whole = parse(capture)
    silent = {"whole": whole}
    for output in capture.outputs:
        for fault, damaged in faults(output, chance) if output.ok else ():
            tables = parse(with_output(capture, damaged))
            is_changed = any(
                tables[name] != whole[name] for name in whole if name not in ("snapshots", "commands")
            )
            if is_changed and not told(tables) - told(whole):
                # A pool's host that does not answer is a finding about that host, and no gap.
                assert fault not in ("fails", "hangs") or capture.backend == "sshpool", output.question
                silent[f"{output.question} {fault}"] = tables

    analysis = Analysis(ParsedSnapshot(capture), "scene")
    requests = [
        Request(**{"queues": (q,), "nodes": 1, "walltime_seconds": 3600} | s)
        for q in analysis.queues
        for s in SHAPES
    ]
    database = Database(Many(silent), viewer=analysis.user)
    given = outcomes.inputs_for(database, [judge.Ask(request) for request in requests])
    gained = """
        select snapshot_id, entry from _best where outcome = 'starts'
        and request_id not in (select request_id from _best where snapshot_id = 'whole' and outcome = 'starts')
    """
    raised = """
        select a.snapshot_id from cluster_capacity as a join cluster_capacity as b on b.snapshot_id = 'whole'
        where a.effective_free_cpus > b.effective_free_cpus or a.effective_free_accelerators > b.effective_free_accelerators
    """
    with database.given(given):
        assert database.rows(gained) == database.rows(raised) == []


@pytest.mark.parametrize("scene", SCENES)
def test_garbage_in_any_place_still_loads(scene):
    capture = recording(scene)
    garbage = st.sampled_from(
        ["-1", "", "9" * 30, "nan", "1e999", "=", "[", "\x1b[2J", "\n", "|", '"', "²", "0"]
    )

    @settings(max_examples=12)
    @given(st.sampled_from([o for o in capture.outputs if o.stdout]), garbage, st.integers(0, 2**32))
    def check(output, text, seed):
        chance = random.Random(seed)
        changed = re.sub(r"\d+|\w+", lambda word: text if chance.random() < 0.03 else word[0], output.stdout)
        snapshot = ParsedSnapshot(with_output(capture, replace(output, stdout=changed)))
        database = Database(snapshot)
        database.need(name for name, rows in snapshot.tables.items() if rows)
        negative = "least(cpus_total, cpus_allocated, memory_total_bytes, memory_allocated_bytes, accelerators_total) < 0"
        assert database.rows(f"select node from nodes where {negative} or contains(node, chr(27))") == []

    check()
