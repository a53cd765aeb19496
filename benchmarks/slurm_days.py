"""A simulated Slurm cluster that prints what scontrol would, every five minutes.

The records are those of the demo's recording, with the fields that move in real life moving: run times,
loads, free memory, priorities, start estimates and the accounting counters.
"""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from nodetop.collect import snapshot_file
from nodetop.collect.record import Capture
from nodetop.collect.source import DEMO

STEP = timedelta(minutes=5)
USERS = 150
MEAN_RUN = timedelta(hours=4)
CPUS, MEGABYTES = 64, 250_000
_NODE_FIELDS = """NodeName NodeHostName CPUAlloc CPULoad Gres GresUsed AllocMem FreeMem State Partitions
    BootTime SlurmdStartTime LastBusyTime AllocTRES"""
_JOB_FIELDS = """JobId JobName UserId GroupId Priority Account JobState Reason RunTime TimeLimit SubmitTime
    EligibleTime AccrueTime StartTime EndTime PreemptEligibleTime LastSchedEval Partition NodeList BatchHost
    NumNodes NumCPUs NumTasks TRES Nodes CPU_IDs Mem MinCPUsNode MinMemoryNode"""


@dataclass
class Job:
    number: int
    user: int
    name: str
    queue: str
    cpus: int
    limit: timedelta
    submitted: datetime
    priority: int
    node: int | None = None
    started: datetime | None = None
    ends: datetime | None = None  # The real end of a running job; the estimated start of a waiting one.


def _stamp(moment: datetime | None) -> str:
    return moment.isoformat(timespec="seconds")[:19] if moment else "Unknown"


def _clock(span: timedelta) -> str:
    seconds = span.seconds
    return (
        f"{f'{span.days}-' * (span.days > 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    )


def _template(record: str, keys: str) -> str:
    for key in keys.split():
        record = re.sub(rf"(?<![^\s]){re.escape(key)}=\S*", f"{key}={{{key}}}", record)
    return record.rstrip("\n") + "\n"


class Cluster:
    """Two thirds of the jobs run, for four hours on average. One node in ten has GPUs."""

    def __init__(self, start: datetime, nodes: int = 600, jobs: int = 3000, seed: int = 1) -> None:
        self.now, self.size, self.job_count = start, nodes, jobs
        self._random = random.Random(seed)
        self._demo = snapshot_file.read(DEMO).capture
        self._numbers = iter(range(4_100_000, 10**9))
        self._used = [0] * nodes
        self._idle_since = [start] * nodes
        self._booted = start - timedelta(days=30)
        self._minutes = [self._random.randrange(10**6) for _ in range(USERS)]
        self._drained: dict[int, datetime] = {}
        self.jobs: list[Job] = []
        first = {name: output.stdout.split("\n\n")[0] for name, output in self._demo.by_question.items()}
        node = first["nodes"].replace("127.0.0.1", "{NodeName}").replace("128", str(CPUS))
        self._node = _template(node.replace("ThreadsPerCore=2", "ThreadsPerCore=1"), _NODE_FIELDS)
        self._job = _template(re.sub(r"ReqNodeList=\S+", "ReqNodeList=(null)", first["jobs"]), _JOB_FIELDS)
        self._waiting_job = re.sub(r" +(BatchHost|JOB_GRES|Nodes)=.*\n", "", self._job)
        self._partition = _template(first["partitions"], "PartitionName Nodes TotalCPUs TotalNodes")
        self.advance()
        for job in self.jobs:
            age = timedelta(seconds=int(self._random.expovariate(1 / MEAN_RUN.total_seconds())))
            job.submitted -= age
            job.started = job.started and job.started - min(age, job.limit - (job.ends - job.started))

    def _queue_nodes(self, queue: str) -> range:
        tenth = self.size // 10
        return {"gpu": range(tenth), "long": range(tenth, 4 * tenth), "batch": range(tenth, self.size)}[queue]

    def advance(self) -> None:
        draw = self._random
        self.now += STEP
        for job in self.jobs:
            if job.node is not None and job.ends <= self.now:
                self._used[job.node] -= job.cpus
                self._idle_since[job.node] = job.ends
        self.jobs = [job for job in self.jobs if job.node is None or job.ends > self.now]
        self._drained = {node: since for node, since in self._drained.items() if draw.random() > 0.01}
        if draw.random() < self.size / 6000:
            self._drained[draw.randrange(self.size)] = self.now
        while len(self.jobs) < self.job_count:
            user = int(USERS * draw.random() ** 2)
            queue = draw.choice(["batch"] * 7 + ["long", "long", "gpu"])
            name = f"{('md', 'fit', 'align', 'train', 'relax')[user % 5]}_{draw.randrange(1000)}"
            cpus, limit = draw.choice([1, 2, 4, 8, 16, 16, 32]), timedelta(hours=draw.choice([12, 24, 48]))
            submitted, priority = self.now - STEP * draw.random(), 10_000 + 37 * user + cpus
            self.jobs.append(Job(next(self._numbers), user, name, queue, cpus, limit, submitted, priority))
        room = self.job_count * 2 // 3 - sum(job.node is not None for job in self.jobs)
        for job in self.jobs:
            if job.node is not None:
                self._minutes[job.user] += 5 * job.cpus
            elif room > 0 and self._start(job):
                room -= 1
            else:
                job.priority += 3
                if draw.random() < 0.1:
                    job.ends = self.now + timedelta(seconds=draw.randrange(600, 40_000))

    def _start(self, job: Job) -> bool:
        nodes = self._queue_nodes(job.queue)
        for node in self._random.sample(nodes, min(8, len(nodes))):
            if self._used[node] + job.cpus <= CPUS and node not in self._drained:
                self._used[node] += job.cpus
                job.node, job.started = node, max(job.submitted, self.now - STEP * self._random.random())
                job.ends = job.started + min(MEAN_RUN * self._random.expovariate(1), job.limit)
                return True
        return False

    def _nodes(self) -> Iterator[str]:
        for node, used in enumerate(self._used):
            name, has_gpus = f"n{node:05}", node in self._queue_nodes("gpu")
            state = "IDLE" if not used else "ALLOCATED" if used == CPUS else "MIXED"
            since = self._drained.get(node)
            yield self._node.format(
                NodeName=name,
                NodeHostName=name,
                CPUAlloc=used,
                CPULoad=f"{used * self._random.uniform(0.9, 1.0):.2f}",
                Gres="gpu:a100:4" if has_gpus else "(null)",
                GresUsed=f"gpu:a100:{used // 16}" if has_gpus else "gpu:0",
                AllocMem=used * 3072,
                FreeMem=MEGABYTES - used * 2000 - self._random.randrange(4000),
                State=state + "+DRAIN" * bool(since),
                Partitions=",".join(q for q in ("batch", "long", "gpu") if node in self._queue_nodes(q)),
                BootTime=_stamp(self._booted),
                SlurmdStartTime=_stamp(self._booted),
                LastBusyTime=_stamp(self._idle_since[node]),
                AllocTRES=f"cpu={used},mem={used * 3}G" * bool(used),
            ) + (f"   Reason=health check [root@{_stamp(since)}]\n" if since else "")

    def _jobs(self) -> Iterator[str]:
        now = _stamp(self.now)
        for job in self.jobs:
            runs, user = job.node is not None, f"u{job.user:03}({70000 + job.user})"
            start, submitted = job.started or job.ends, _stamp(job.submitted)
            host = f"n{job.node:05}" if runs else ""
            yield (self._job if runs else self._waiting_job).format(
                **dict.fromkeys(("SubmitTime", "EligibleTime", "AccrueTime"), submitted),
                **dict.fromkeys(("NodeList", "BatchHost", "Nodes"), host),
                **dict.fromkeys(("NumCPUs", "NumTasks", "MinCPUsNode"), job.cpus),
                **dict.fromkeys(("StartTime", "PreemptEligibleTime"), _stamp(start)),
                JobId=job.number,
                JobName=job.name,
                UserId=user,
                GroupId=user,
                Priority=job.priority,
                Account=f"lab{job.user % 30}",
                JobState="RUNNING" if runs else "PENDING",
                Reason="None" if runs else "Priority",
                RunTime=_clock(self.now - job.started) if runs else "00:00:00",
                TimeLimit=_clock(job.limit),
                EndTime=_stamp(start and start + job.limit),
                LastSchedEval=_stamp(start) if runs else now,
                Partition=job.queue,
                NumNodes=1,
                TRES=f"cpu={job.cpus},mem={job.cpus * 3}G,node=1,billing={job.cpus}",
                CPU_IDs=f"0-{job.cpus - 1}",
                Mem=job.cpus * 3072,
                MinMemoryNode=f"{job.cpus * 3}G",
            )

    def _partitions(self) -> Iterator[str]:
        for queue in ("batch", "long", "gpu"):
            nodes = self._queue_nodes(queue)
            hosts = f"n[{nodes[0]:05}-{nodes[-1]:05}]"
            text = self._partition.format(
                PartitionName=queue, Nodes=hosts, TotalCPUs=CPUS * len(nodes), TotalNodes=len(nodes)
            )
            yield text.replace("QoS=wide", "QoS=N/A").replace("=YES", "=YES" if queue == "batch" else "=NO")

    def _accounting(self) -> tuple[str, str]:
        """Each user's association, capped in CPUs, and its counters."""
        head, rest = self._demo.by_question["usage"].stdout.split("ClusterName=", 1)
        record = _template("ClusterName=" + rest.split("ClusterName=")[0], "Account UserName ID")
        record = re.sub(r"(?<=Efctv=)\S+", "{minutes}.{cents}/0.01/0.01", record)
        record = record.replace("GrpTRES=cpu=N", "GrpTRES=cpu=2048")
        totals: dict[str, list[int]] = {name: [0] * USERS for name in ("cpus", "jobs", "left")}
        for job in self.jobs:
            if job.started:
                totals["cpus"][job.user] += job.cpus
                totals["jobs"][job.user] += 1
                totals["left"][job.user] += job.cpus * ((job.started + job.limit - self.now) // STEP) * 5
        for line, name in (("GrpTRES", "cpus"), ("GrpTRESMins", "minutes"), ("GrpTRESRunMins", "left")):
            counts = f"({{{name}}}),mem=N({{{name}_mem}}),energy=N(0),node=N({{jobs}}),billing=N({{{name}}})"
            record = re.sub(rf"( {line}=cpu=\w+)\(.*billing=N\(\d+\)", rf"\g<1>{counts}", record)
        record = re.sub(r"(?<=Jobs=N\()\d+", "{jobs}", record)
        listed, counted = [self._demo.by_question["associations"].stdout.splitlines()[0]], [head]
        for user in range(USERS):
            own = {name: values[user] for name, values in totals.items()} | {"minutes": self._minutes[user]}
            names = {"Account": f"lab{user % 30}", "UserName": f"u{user:03}({70000 + user})", "ID": user + 2}
            memory = {f"{name}_mem": value * 3072 for name, value in own.items()}
            counted.append(record.format(**own, **names, **memory, cents=own["minutes"] % 97))
            listed.append(f"lab|lab{user % 30}|u{user:03}|||normal||cpu=2048" + "|" * 11)
        qos = rest[rest.index("QOS Records") :]
        return "\n".join(listed) + "\n", "".join(counted) + "\n" + qos

    def capture(self) -> Capture:
        """The cluster now. It then moves on five minutes."""
        associations, usage = self._accounting()
        texts = {
            "nodes": "\n".join(self._nodes()) + "\n",
            "jobs": "\n".join(self._jobs()) + "\n",
            "partitions": "\n".join(self._partitions()) + "\n",
            "reservations": "No reservations in the system\n",
            "associations": associations,
            "usage": usage,
        }
        outputs = tuple(
            replace(
                output,
                stdout=texts.get(output.question, output.stdout),
                started_at=self.now,
                duration_seconds=round(self._random.random(), 3),
            )
            for output in self._demo.outputs
        )
        capture = replace(self._demo, captured_at=self.now, outputs=outputs, user="u000", recorded_id=None)
        self.advance()
        return capture
