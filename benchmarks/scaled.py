"""The lab's recording, padded with copies of its own nodes and jobs."""

import random
import re
from dataclasses import replace

from nodetop.collect import snapshot_file
from nodetop.collect.record import Capture
from nodetop.collect.slurm import records
from tests.support import FIXTURES


def _like(record: str, **fields: object) -> str:
    for key, value in fields.items():
        record = re.sub(rf"\b{key}=\S*", f"{key}={value}", record)
    return record


def scaled(node_count: int, job_count: int) -> Capture:
    """Half the jobs run, five to a node when there are ten for each; the others wait."""
    capture = snapshot_file.read(FIXTURES / "slurm-22.05/snapshot.json.gz").capture
    texts = {output.question: output.stdout for output in capture.outputs}
    node = next(r for r in records.split(texts["nodes"], "NodeName=") if r.startswith("NodeName=op-03"))
    queue = next(
        r for r in records.split(texts["partitions"], "PartitionName=") if r.startswith("PartitionName=open")
    )
    jobs = list(records.split_jobs(texts["jobs"]))
    running, waiting = (
        next(job for job in jobs if f"JobName={name}" in job) for name in ("homework", "too-long")
    )
    chance, held, added = random.Random(1), [0] * node_count, []
    node = _like(
        node, NodeName="bk-{0:05d}", CPUAlloc="{1}", AllocMem="{2}", State="MIXED", Partitions="bulk"
    )
    shared = {
        "JobId": "{0}",
        "Partition": "bulk",
        "Account": "fill",
        "UserId": "u{1}(1)",
        "TRES": "cpu={2},mem=4G,node=1",
    }
    running = _like(running, **shared, NodeList="bk-{3:05d}", Nodes="bk-{3:05d}", CPU_IDs="1-{2}")
    waiting = _like(waiting, **shared, Reason="Dependency")
    for number in range(job_count):
        cpus, at = chance.randint(1, 8), number // 2 % node_count
        held[at] += cpus * (number % 2)
        added.append(
            (running if number % 2 else waiting).format(1000 + number, chance.randrange(300), cpus, at)
        )
    texts["jobs"] += "".join(added)
    texts["nodes"] += "".join(node.format(at, cpus, cpus * 2000) for at, cpus in enumerate(held))
    texts["partitions"] += _like(
        queue, PartitionName="bulk", Nodes=f"bk-[00000-{node_count - 1:05d}]", TotalNodes=node_count
    )
    outputs = tuple(replace(output, stdout=texts[output.question]) for output in capture.outputs)
    return replace(capture, outputs=outputs, recorded_id=None)
