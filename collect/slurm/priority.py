"""The priority that a new job would get: `sshare`, and the PriorityWeight settings."""

import re
from collections.abc import Iterator

from nodetop.collect.record import Row
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import records
from nodetop.collect.slurm.accounting import THRESHOLD_FLAG, Accounting
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.records import Fields, names, tres, unsigned
from nodetop.collect.units import MIB, count

Association = tuple[str, str, str]  # Account, user, partition.
_FIRST_BASIC = 0xFFFF0000  # priority/basic counts down from here.


def read_shares(text: str) -> dict[Association, float]:
    return {
        (row["Account"].strip(), row["User"], row.get("Partition", "")): float(row["FairShare"])
        for row in records.table(text, "FairShare")
        if row["User"] and re.fullmatch(r"[01]\.[0-9]+", row["FairShare"])
    }


def _rounded_shares(associations: dict[Association, Fields]) -> dict[Association, float]:
    """assoc_mgr prints the factor to two places, so this is the least that it can be."""
    return {
        association: max(float(factor[1]) - 0.005, 0)
        for association, record in associations.items()
        if (factor := re.search(r"/([01]\.[0-9]+)$", record.get("SharesRaw/Norm/Level/Factor", "")))
    }


def _has_flag(config: Config, flag: str) -> bool:
    return flag in names(config.values.get("PriorityFlags"))


def _is_raw(config: Config, factor: str) -> bool:
    return _has_flag(config, f"NO_NORMAL_{factor}") or _has_flag(config, "NO_NORMAL_ALL")


def _scaled(values: dict[str, int], weight: int, is_raw: bool) -> dict[str, float]:
    """The highest value gets the whole weight."""
    highest = 1 if is_raw else max(values.values(), default=1)
    return {name: weight * value / highest for name, value in values.items() if weight and value}


def _by_association(factor: str, weight: float, values: dict[Association, float]) -> Iterator[Row]:
    for (account, user, queue), value in values.items():
        if user:
            own: Row = {"user_name": user, "account": account, "queue": queue or None}
            own |= {"fraction": value} if factor == "fair share" else {}
            yield own | {"factor": factor, "points": round(weight * value, 2)}


def fair_shares(rows: Rows, config: Config, accounting: Accounting) -> dict[Association, float]:
    """Empty where nothing turns on them."""
    if not (config.weight("FairShare") or accounting.qos_with(THRESHOLD_FLAG)):
        return {}
    # sshare is only more exact than assoc_mgr, so a source without it lacks nothing.
    output = rows.capture.by_question.get("shares")
    if output and not output.ok:
        rows.gap("other", "absent", f"{output.failure}; so a new job's fair share is less exact")
    shares = output and output.ok and rows.read("shares", "other", read_shares, absent=None, decides=False)
    return _rounded_shares(accounting.usage.associations if accounting.usage else {}) | (shares or {})


def _of_user(config: Config, accounting: Accounting, shares: dict[Association, float]) -> Iterator[Row]:
    associations = accounting.usage.associations if accounting.usage else {}
    if weight := config.weight("FairShare"):
        yield from _by_association("fair share", weight, shares)
    values = {key: float(unsigned(record.get("Priority")) or 0) for key, record in associations.items()}
    is_raw = _is_raw(config, "ASSOC")
    # The highest priority may be that of a user whom PrivateData hides.
    if (weight := config.weight("Assoc")) and any(values.values()) and (is_raw or not config.hides("users")):
        yield from _by_association("association", weight / (1 if is_raw else max(values.values())), values)


def _of_size(nodes: list[Row], config: Config) -> Iterator[Row]:
    weight, cpus = config.weight("JobSize"), sum(node["cpus_total"] or 0 for node in nodes)
    if not (weight and cpus):
        return
    if _has_flag(config, "SMALL_RELATIVE_TO_TIME"):
        rates = {"cpus_per_minute": weight / cpus}
    else:
        rates = {"nodes": weight / 2 / len(nodes), "cpus": weight / 2 / cpus}
    favours_small = config.values.get("PriorityFavorSmall", "").lower() == "yes"
    if favours_small:
        yield {"factor": "size", "points": weight}
    for resource, rate in rates.items():
        yield {"factor": "size", "resource": resource, "points": -rate if favours_small else rate}


def _of_resources(partitions: list[Fields], config: Config) -> Iterator[Row]:
    """PriorityWeightTRES: a job that asks for all that its partition has of a resource gets the whole weight."""
    weights = config.values.get("PriorityWeightTRES", "") if config.is_multifactor else ""
    for name, weight in re.findall(r"([\w/:.-]+)=(-?[0-9]{1,10}(?:\.[0-9]+)?)", weights):
        resource = records.resource_of(name.lower())
        unit = MIB if resource == "memory_bytes" else 1
        for partition in partitions:
            if total := unit if _is_raw(config, "TRES") else tres(partition.get("TRES")).get(resource):
                own = {"queue": partition["PartitionName"], "resource": resource}
                yield own | {"factor": "resources", "points": float(weight) / total}


def _of_order(jobs: list[Row], config: Config) -> Iterator[Row]:
    """priority/basic puts a job after the last that it placed. A priority far below those was set by hand."""
    if "basic" in config.values.get("PriorityType", ""):
        placed = (job["priority"] for job in jobs if (job["priority"] or 0) > _FIRST_BASIC // 2)
        yield {"factor": "order", "points": min(placed, default=_FIRST_BASIC) - 1}


def add_priority_terms(
    rows: Rows,
    partitions: list[Fields],
    config: Config,
    accounting: Accounting,
    shares: dict[Association, float],
) -> None:
    """A new job has no age yet."""
    by_qos = {qos["Name"]: unsigned(qos.get("Priority")) or 0 for qos in accounting.qos}
    by_queue = {p["PartitionName"]: count(p.get("PriorityJobFactor")) or 0 for p in partitions}
    rows.tables["priority_terms"] += [
        *_of_order(rows.tables["jobs"], config),
        *_of_user(config, accounting, shares),
        *(
            {"factor": "QOS", "qos": name, "points": points}
            for name, points in _scaled(by_qos, config.weight("QOS"), _is_raw(config, "QOS")).items()
        ),
        *(
            {"factor": "queue", "queue": name, "points": points}
            for name, points in _scaled(by_queue, config.weight("Partition"), _is_raw(config, "PART")).items()
        ),
        *_of_size(rows.tables["nodes"], config),
        *_of_resources(partitions, config),
    ]
