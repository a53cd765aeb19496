"""Small captures whose contents a test can count for itself."""

from datetime import UTC, datetime, timedelta

from nodetop.analyze.sources.history import open_history
from nodetop.collect.record import Capture, Output
from nodetop.collect.snapshot import ParsedSnapshot
from nodetop.collect.source import Source
from nodetop.collect.store import arrivals
from nodetop.collect.store.arrivals import Arrival
from nodetop.collect.store.layout import Store

START = datetime(2026, 1, 5, 12, tzinfo=UTC)
NODES, CPUS = 3, 8


def listings(drained=0, cluster="tiny"):
    """Three idle nodes of eight CPUs in one partition, the first few of them drained."""
    nodes = "".join(
        f"NodeName=n{number} CoresPerSocket={CPUS}\n   CPUAlloc=0 CPUTot={CPUS}\n"
        "   RealMemory=1000 AllocMem=0\n"
        f"   State=IDLE{'+DRAIN' * (number < drained)} ThreadsPerCore=1\n   Partitions=all\n"
        "   CfgTRES=cpu=8,mem=1000M\n   AllocTRES=\n   CurrentWatts=0 AveWatts=0\n\n"
        for number in range(NODES)
    )
    return {
        "nodes": nodes,
        "partitions": "PartitionName=all\n   AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL\n   Default=YES\n"
        "   MaxTime=UNLIMITED\n   Nodes=n[0-2]\n   State=UP TotalCPUs=24 TotalNodes=3\n"
        "   DefMemPerNode=UNLIMITED MaxMemPerNode=UNLIMITED\n\n",
        "jobs": "No jobs in the system\n",
        "config": f"Configuration data as of 2026-01-05T12:00:00\nClusterName = {cluster}\n"
        "AccountingStorageType = accounting_storage/none\nAccountingStorageEnforce = none\n"
        "SelectType = select/cons_tres\nSLURM_VERSION = 22.05.8\n",
    }


def capture(minutes=0, *, drained=0, cluster="tiny", start=START):
    outputs = tuple(
        Output(question, ("scontrol",), 0, text) for question, text in listings(drained, cluster).items()
    )
    return Capture("slurm", start + timedelta(minutes=minutes), "UTC", outputs, "ada")


def outage(minutes, start=START):
    outputs = tuple(Output(question, ("scontrol",), 1, "", "no controller") for question in listings())
    return Capture("slurm", start + timedelta(minutes=minutes), "UTC", outputs, "ada", cluster="tiny")


def compacted(root, *captures):
    arrivals.add_captures(Store(root), captures)
    return root


def recent(root, *captures):
    for one in captures:
        arrivals.add_recent(Store(root).create(), Arrival(ParsedSnapshot(one)))
    return root


def history(root, **options):
    return open_history(Source(store=str(root), **options))


def counts(opened, table):
    """Rows by snapshot."""
    rows = opened.database.rows(f"select snapshot_id, count(*) as n from {table} group by all")
    return {row["snapshot_id"]: row["n"] for row in rows}


def file_of(root, table, date="2026-01-05"):
    return root / table / "cluster=tiny" / f"date={date}" / "data.parquet"


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 1
    path.write_bytes(data)


def tree(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}
