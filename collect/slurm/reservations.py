"""`scontrol show reservation`."""

import re
from collections.abc import Mapping, Sequence

from nodetop.collect import hostlist
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import cores, coverage, gres, records
from nodetop.collect.slurm.accounting import Accounting
from nodetop.collect.slurm.cores import Holding
from nodetop.collect.slurm.records import Fields, names, tres, value

RESERVED = "{} of the reservation {}"

_CORES = re.compile(r"\sNodeName=(\S+) CoreIDs=(\S+)")


def read_reservations(text: str) -> list[Fields]:
    return records.whole_listing(text, "ReservationName=", "Users", "No reservations")


def unix_groups(reservations: list[Fields]) -> set[str]:
    return {group for reservation in reservations for group in names(reservation.get("Groups"))}


def _add_access(rows: Rows, record: Fields, accounting: Accounting) -> None:
    guard = {"reservation": record["ReservationName"], "outcome": "rejected"}
    for key in ("Users", "Groups", "Accounts", "QOS"):
        if not (members := names(record.get(key))):
            continue
        is_denied = members[0].startswith("-")
        members = [member.lstrip("-") for member in members]
        rule = guard | {"detail": f"{key}={record[key]}"}
        if key == "Accounts":
            members = [child for member in members for child in accounting.family(member.lower())]
        if key == "QOS":
            members = [member.lower() for member in members]
        rows.add("access_rules", effect="deny" if is_denied else "allow", **rule, **{key.lower(): members})
    if "TIME_FLOAT" in names(record.get("Flags")):
        rows.add("access_rules", effect="allow", users=[], detail="Flags=TIME_FLOAT", **guard)


def _denied_partitions(rows: Rows, listed: list[str]) -> list[str]:
    """AllowedPartitions=a,b admits those alone, and -a,-b all others."""
    if not listed or listed[0].startswith("-"):
        return [name.lstrip("-") for name in listed]
    return [queue["queue"] for queue in rows.tables["queues"] if queue["queue"] not in listed]


def _add_share(rows: Rows, name: str, node: Row, cpus: set[int], gpus: int, held: Sequence[Holding]) -> None:
    """Other jobs lose what no job has taken of a reservation yet, and its own jobs get no more than that."""
    inside = [holding for holding in held if holding.reservation == name]
    gpus_used = min(sum(gres.total(gres.read(holding.devices), "gpu") or 0 for holding in inside), gpus)
    unused = {"cpus": len(cpus - cores.taken(held)), "accelerators": gpus - gpus_used}
    rows.add("booked_shares", reservation=name, node=node["node"], **unused)
    for noun, key, left in (
        ("CPUs", "cpus", unused["cpus"]),
        ("GPUs", "accelerators", unused["accelerators"]),
    ):
        # A job that is larger than the reservation, but not than its nodes, is accepted.
        if (total := node[f"{key}_total"]) and (gpus or noun == "CPUs"):
            resource = RESERVED.format(noun, name)
            rows.add(
                "node_resources", node=node["node"], resource=resource, total=total, allocated=total - left
            )


def add_reservations(
    rows: Rows, text: str, accounting: Accounting, held: Mapping[str, list[Holding]]
) -> None:
    instant = records.clock_reader(rows.capture.zone, rows.capture.captured_at)
    known = {node["node"]: node for node in rows.tables["nodes"]} if "CoreIDs=" in text else {}
    for record, raw in zip(read_reservations(text), records.split(text, "ReservationName="), strict=True):
        name, flags = record["ReservationName"], coverage.flags_of(record.get("Flags"))
        nodes = hostlist.expand(value(record, "Nodes") or "")
        starts_at = instant(record.get("StartTime"))
        if starts_at is None:
            raise ValueError(f"the start of {name} is not a standard time; unset SLURM_TIME_FORMAT")
        amounts = tres(record.get("TRES")) if "CoreIDs" in record and nodes else {}
        # The listing gives the GPUs of all its nodes together.
        cpus, gpus = (-(-(amounts.get(key) or 0) // (len(nodes) or 1)) for key in ("cpus", "accelerators"))
        unknown = coverage.in_force(coverage.RESERVATION_FIELDS, record)
        rows.add(
            "reservations",
            reservation=name,
            starts_at=starts_at,
            ends_at=instant(record.get("EndTime")),
            nodes=nodes,
            cpus_per_node=cpus or None,
            resources=records.licenses(record.get("Licenses")),
            is_maintenance="MAINT" in flags,
            is_magnetic="MAGNETIC" in flags,
            allows_other_nodes=bool({"FLEX", "ANY_NODES", "LICENSE_ONLY"} & set(flags)),
            allows_other_times="FLEX" in flags,
            overlaps_others=bool({"OVERLAP", "MAINT"} & set(flags)),
            queue=value(record, "PartitionName"),
            queues_denied=_denied_partitions(rows, names(record.get("AllowedPartitions"))),
            unmodelled=[*unknown, *coverage.RESERVATION_FLAGS.unmodelled(flags)],
        )
        _add_access(rows, record, accounting)
        listed = {
            node: core_ids for hosts, core_ids in _CORES.findall(raw) for node in hostlist.expand(hosts)
        }
        for node in filter(known.__contains__, nodes if cpus else ()):
            every = f"0-{(known[node]['cpus_total'] or cpus) - 1}"
            own = cores.cpus_of(listed.get(node, ""), known[node]) or set(cores.ids(every))
            _add_share(rows, name, known[node], own, gpus, held.get(node, ()))


def _admits(reservation: Row, rule: Row, job: Row) -> bool:
    """Other users' groups are not known, so a job's plan must show that it is in one."""
    if "groups" in rule:
        return bool(job.get("planned_nodes")) and set(job["planned_nodes"]) <= set(reservation["nodes"])
    own = {"users": job["user_name"], "accounts": job["account"], "qos": job["qos"]}
    is_named = any(name in rule.get(column, ()) for column, name in own.items())
    return is_named if rule["effect"] == "allow" else not is_named


def draw_in(rows: Rows) -> None:
    """Name the magnetic reservations that each waiting job is tried in."""
    loose = [job for job in rows.tables["jobs"] if job.get("turn") and not job.get("reservation")]
    for reservation in (row for row in rows.tables["reservations"] if row["is_magnetic"]):
        name = reservation["reservation"]
        rules = [rule for rule in rows.tables["access_rules"] if rule.get("reservation") == name]
        for job in loose:
            if "+" not in job["job_id"] and all(_admits(reservation, rule, job) for rule in rules):
                job.setdefault("drawn_into", []).append(name)
