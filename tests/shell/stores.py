"""A store of a four-node Slurm cluster, small enough to work every figure out by hand.

Monday 2026-01-05, UTC. Each node has 8 CPUs; the last column is the minutes that a snapshot stands for.

    10:00  idle                              10
    10:10  n1 busy                           10
    10:20  n1 and n2 busy                    20   one run was missed, which is no gap
    10:40  all busy                          10
    10:50  n1 and n2 busy, n3 and n4 drained 10
    11:00  the controller does not answer    10   not readable
    11:10  idle                              10   then nothing was collected until 14:00
    14:00  all busy                          10
    14:10  n1 busy                           10
"""

import atexit
import shutil
import tempfile
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from nodetop.collect import snapshot_file
from nodetop.collect.record import Capture, Output
from nodetop.collect.store.arrivals import add_captures
from nodetop.collect.store.layout import Store
from tests.support import ROOT

STORY = {
    "10:00": "....",
    "10:10": "B...",
    "10:20": "BB..",
    "10:40": "BBBB",
    "10:50": "BBDD",
    "11:00": None,
    "11:10": "....",
    "14:00": "BBBB",
    "14:10": "B...",
}
_NODE = """NodeName=n{number} CoresPerSocket=8
   CPUAlloc={cpus} CPUEfctv=8 CPUTot=8
   AvailableFeatures=(null)
   ActiveFeatures=(null)
   Gres=(null)
   RealMemory=16000 AllocMem={memory} Sockets=1 Boards=1
   State={state} ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A
   Partitions={queue}
   CfgTRES=cpu=8,mem=16000M,billing=8
   AllocTRES=
   CurrentWatts=0 AveWatts=0{reason}

"""
_PARTITION = """PartitionName={queue}
   AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL
   AllocNodes=ALL Default=YES QoS=N/A
   MaxNodes=UNLIMITED MaxTime={max_time} MinNodes=0
   Nodes=n[1-{count}]
   PriorityTier=1 RootOnly=NO ReqResv=NO OverSubscribe=NO
   State={state} TotalCPUs={cpus} TotalNodes={count}
   DefMemPerCPU=100 MaxMemPerNode=UNLIMITED

"""


@cache
def _config():
    text = snapshot_file.read(ROOT / "data" / "demo" / "lab.json.gz").capture.by_question["config"].stdout
    for old, new in (("associations,limits,qos,safe", "none"), ("slurmdbd", "none"), ("= lab\n", "= tiny\n")):
        text = text.replace(old, new)
    return text


def at(clock):
    return f"2026-01-05T{clock}:00+00:00"


def capture(clock, marks, *, queue="main", state="UP", max_time="1-00:00:00", reason="bad fan", **changed):
    """`marks` has a letter for each node: B for busy, D for drained. None is an outage."""
    nodes = "".join(
        _NODE.format(
            number=number,
            cpus=8 * (mark == "B"),
            memory=800 * (mark == "B"),
            state={".": "IDLE", "B": "ALLOCATED", "D": "IDLE+DRAIN"}[mark],
            queue=queue,
            reason=f"\n   Reason={reason} [root@2026-01-05T09:00:00]" * (mark == "D"),
        )
        for number, mark in enumerate(marks or "", 1)
    )
    count = len(marks or "")
    texts = {
        "nodes": nodes,
        "partitions": _PARTITION.format(
            queue=queue, state=state, max_time=max_time, count=count, cpus=8 * count
        ),
        "jobs": "No jobs in the system\n",
        "reservations": "No reservations in the system\n",
        "licenses": "No licenses configured in Slurm.\n",
        "config": _config(),
    } | changed
    outputs = tuple(
        Output(question, ("scontrol", question), 0, text)
        if marks and text is not None
        else Output(question, ("scontrol", question), 1, "", "Unable to contact slurm controller")
        for question, text in texts.items()
    )
    moment = datetime.fromisoformat(at(clock)).astimezone(UTC)
    return Capture("slurm", moment, "UTC", outputs, "ada", ("ada",), cluster="tiny")


def saved(folder, one):
    path = folder / f"{one.snapshot_id}.json"
    snapshot_file.write(one, path)
    return path


@cache
def tiny():
    """The options that read the store. It is made once, as no test changes it."""
    folder = Path(tempfile.mkdtemp(prefix="nodetop-test-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    add_captures(Store(folder / "store"), (capture(clock, marks) for clock, marks in STORY.items()))
    return ("--store", folder / "store", "--as", "ada")
