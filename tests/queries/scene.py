"""A few rows as a cluster, to test a rule on."""

from datetime import timedelta

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import judge
from nodetop.collect.request import Request
from nodetop.collect.snapshot import ParsedSnapshot
from nodetop.queries import catalog
from tests.support import NOON, capture_of

GIB = 2**30
HOUR = 3600


def hours(count):
    return NOON + timedelta(hours=count)


class Scene:
    """A node has 8 CPUs and 32 GiB, all free, and the queue of its own name, unless told otherwise."""

    def __init__(self, user="ada"):
        self._snapshot = ParsedSnapshot(capture_of("slurm"))
        self.tables = vars(self._snapshot)["tables"] = {name: [] for name in catalog.tables()}
        self.add(
            "snapshots", cluster="c", backend="slurm", captured_at=NOON, captured_by=user, time_zone="UTC"
        )
        self.add("user_groups", user_name="ada", group_name="astro")

    def add(self, table, **row):
        self.tables[table].append(row)

    def queue(self, name, **columns):
        self.add("queues", **{"queue": name, "accepts_jobs": True, "starts_jobs": True} | columns)

    def node(self, name, queues=None, cards=(), pair=None, **columns):
        """`cards` are (kind, total, allocated)."""
        sizes = {
            "cpus_total": 8,
            "cpus_allocated": 0,
            "memory_total_bytes": 32 * GIB,
            "memory_allocated_bytes": 0,
        }
        gpus = {
            "accelerators_total": sum(c[1] for c in cards),
            "accelerators_allocated": sum(c[2] for c in cards),
        }
        self.add("nodes", node=name, **sizes | gpus | columns)
        for kind, total, allocated in cards:
            self.add("accelerators", node=name, kind=kind, hints=[kind], total=total, allocated=allocated)
        for queue in [name] if queues is None else queues:
            if all(known["queue"] != queue for known in self.tables["queues"]):
                self.queue(queue)
            self.add("queue_nodes", queue=queue, node=name, **pair or {})

    def limit(self, name, resource, measure, amount, **columns):
        self.add(
            "limits", limit_id=name, name=name, resource=resource, measure=measure, amount=amount, **columns
        )

    def job(self, job_id, queue, node=None, cpus=1, **columns):
        state = "running" if node else "pending"
        self.add(
            "jobs",
            **{
                "job_id": job_id,
                "queue": queue,
                "state": state,
                "cpus": cpus,
                "node_count": 1,
                "user_name": "bob",
            }
            | columns,
        )
        if node:
            self.add("allocations", job_id=job_id, node=node, cpus=cpus, memory_bytes=0, accelerators=0)

    def open(self):
        return Analysis(self._snapshot, "scene")

    def check(self, *cases):
        """Each case is a queue, the fields of a request, and `outcome` or `outcome CODE`. All are judged at once."""
        asks = [
            judge.Ask(Request(queues=tuple(q.split(",")), **{"walltime_seconds": HOUR} | fields))
            for q, fields, _ in cases
        ]
        found = []
        for best, (queue, fields, expected) in zip(judge.judge(self.open(), asks), cases, strict=True):
            codes = [blocker.code for blocker in best.blockers]
            found.append((queue, fields, " ".join([best.outcome, *codes[: " " in expected]])))
        assert found == list(cases), [pair for pair in zip(found, cases, strict=True) if pair[0] != pair[1]]
