"""The pool as neutral tables: one queue, a node for each host, and a job for each heavy process."""

from datetime import timedelta
from functools import partial

from nodetop.collect import hostlist
from nodetop.collect.record import TIMED_OUT, Capture, Output
from nodetop.collect.rows import Rows
from nodetop.collect.sshpool import listings
from nodetop.collect.sshpool.commands import ALONE, HOST
from nodetop.collect.sshpool.machine import Machine
from nodetop.collect.sshpool.shape import GPUS_ONLY

POOL = "pool"
UNNAMED = "gpu-host"


def fill(capture: Capture, rows: Rows) -> None:
    if ALONE in capture.by_question:
        _add_this_machine(rows)
    for output in capture.outputs:
        if output.question.startswith(HOST):
            _add_host(output, rows)
    if capture.by_question.keys() & listings.GPU_READERS.keys():
        _add_saved_gpus(rows)
    nodes = rows.tables["nodes"]
    if silent := [node["node"] for node in nodes if node.get("out_cause") == "unreachable"]:
        names = hostlist.collapse(silent)[:200]
        rows.gap("nodes", "failed", f"ssh: no answer from {len(silent)} of {len(nodes)} hosts: {names}")
    if nodes:
        rows.cluster = rows.cluster or POOL
        rows.add("queues", queue=POOL, state="open", accepts_jobs=True, starts_jobs=True, is_default=True)
    for node in nodes:
        rows.add("queue_nodes", queue=POOL, node=node["node"])


def _add_this_machine(rows: Rows) -> None:
    if machine := rows.read(ALONE, "nodes", listings.read_probe, absent=None):
        rows.cluster = machine.name or "localhost"
        _add_machine(rows.cluster, machine, rows)
        rows.add("settings", name="_headline", value="no scheduler found: this machine only")


def _add_host(output: Output, rows: Rows) -> None:
    name = output.question.removeprefix(HOST)
    is_legacy = rows.capture.origin == "legacy"
    # The old probe's status was that of its last test, so only its output says whether it ran.
    if not output.ok and not (is_legacy and output.stdout.strip()):
        said = output.stderr.strip().splitlines()
        reason = said[-1][:200] if said else f"exit status {output.exit_code}"
        reason = "no answer in time" if output.exit_code == TIMED_OUT else reason
        rows.add("nodes", node=name, state="unreachable", out_cause="unreachable", reason=reason)
        return
    try:
        machine = (listings.read_legacy if is_legacy else listings.read_probe)(output.stdout)
    except ValueError as error:
        rows.add("nodes", node=name, state="unknown", out_cause="unknown", reason=str(error))
        rows.gap("nodes", "damaged", f"{name}: {error}")
        return
    if is_legacy:
        rows.gap("jobs", "absent", "this source does not record who is using the nodes")
    _add_machine(name, machine, rows)


def _add_saved_gpus(rows: Rows) -> None:
    machine = Machine()
    for question, reader in listings.GPU_READERS.items():
        rows.read(question, "nodes", partial(reader, machine=machine), absent=None)
    if rows.tables["gaps"] and not machine.cards:
        return
    if not rows.tables["nodes"]:
        rows.add("settings", name="_headline", value="saved GPU listing: a pool of one")
        rows.add("settings", name=GPUS_ONLY, value="true")
    rows.gap("occupancy", "absent", "a GPU listing does not give the node's name, CPUs or memory")
    _add_machine(UNNAMED, machine, rows)


def _sum(values: list[bool | None] | list[int | None]) -> int | None:
    return None if None in values else sum(value or 0 for value in values)


def _add_machine(name: str, machine: Machine, rows: Rows) -> None:
    for fact, trouble in machine.troubles.items():
        rows.gap(fact, "failed" if rows.capture.origin == "live" else "absent", f"{name}: {trouble}")
    kinds: dict[tuple[str | None, int | None, bool], list[bool | None]] = {}
    for card in machine.cards:
        kinds.setdefault((card.model, card.total_bytes, bool(card.is_split)), []).append(
            machine.is_taken(card)
        )
    for (model, memory_bytes, is_split), taken in kinds.items():
        rows.add(
            "accelerators",
            node=name,
            kind="mig" if is_split else None,
            hints=[model] if model else [],
            total=len(taken),
            allocated=_sum(taken),
            memory_bytes=memory_bytes,
            is_generic=not is_split,
        )
    if slices := sum(card.slices or 0 for card in machine.cards):
        rows.add("node_resources", node=name, resource="mig_slices", total=slices)
    taken = [is_taken for kind in kinds.values() for is_taken in kind]
    is_counted = machine.knows_cards or bool(machine.cards)
    faults = [f"GPU {index}: {card.fault}" for index, card in enumerate(machine.cards) if card.fault]
    rows.add(
        "nodes",
        node=name,
        state="up",
        reason=("; ".join(faults) or None) if machine.knows_cards else machine.troubles.get("nodes"),
        cpus_total=machine.cpus,
        cpus_allocated=machine.busy_cpus,
        memory_total_bytes=machine.memory_bytes,
        memory_allocated_bytes=machine.used_bytes,
        accelerators_total=len(taken) if is_counted else None,
        accelerators_allocated=_sum(taken) if is_counted else None,
    )
    _add_processes(name, machine, rows)


def _add_processes(name: str, machine: Machine, rows: Rows) -> None:
    for process in machine.processes.values():
        age = process.age_seconds
        held = {
            "cpus": process.cpus,
            "memory_bytes": process.memory_bytes,
            "accelerators": len(process.cards),
        }
        job_id = f"{name}:{process.pid}"
        rows.add(
            "jobs",
            job_id=job_id,
            name=process.name,
            state="running",
            scheduler_state="running",
            user_name=process.user,
            queue=POOL,
            node_count=1,
            started_at=None if age is None else rows.capture.captured_at - timedelta(seconds=age),
            **held,
        )
        rows.add("allocations", job_id=job_id, node=name, **held)
