"""A small store: the recorded lab each hour, with gn-07 and its four GPUs down in some of them."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from nodetop.collect import snapshot_file
from nodetop.collect.store.arrivals import add_captures
from nodetop.collect.store.layout import Store
from tests.support import FIXTURES

START = datetime(2025, 3, 3, 8, tzinfo=UTC)
HOUR = timedelta(hours=1)


def with_gn07_down(text):
    before, name, after = text.partition("NodeName=gn-07")
    return before + name + after.replace("State=IDLE", "State=DOWN", 1)


def fill(folder, down=(False, False, True, True, False)):
    recorded = snapshot_file.read(FIXTURES / "slurm-22.05" / "snapshot.json.gz").capture
    broken = tuple(
        replace(o, stdout=with_gn07_down(o.stdout)) if o.question == "nodes" else o for o in recorded.outputs
    )
    captures = [
        replace(
            recorded,
            captured_at=START + at * HOUR,
            outputs=broken if is_down else recorded.outputs,
            recorded_id=None,
        )
        for at, is_down in enumerate(down)
    ]
    add_captures(Store(folder), captures)
    return folder
