"""The limits of QOS and associations, with Slurm's precedence as ranks, and their usage."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nodetop.collect.record import Row
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import usage
from nodetop.collect.slurm.account_usage import AccountUsage
from nodetop.collect.slurm.accounting import Accounting
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.records import Fields, names, resource_of, tres
from nodetop.collect.units import MIB, clock, count

# The first level that sets a limit wins, even over a stricter one.
OVER_PARTITION, PARTITION_QOS, JOB_QOS, ASSOCIATION = 1, 2, 3, 4

# The limits that Flags=Relative makes percentages, and those that a LimitFactor multiplies.
_RELATIVE = ("GrpTRES", "MaxTRES", "MaxTRESPerNode", "MaxTRESPU", "MaxTRESPA", "MinTRES")
_SCALED = ("GrpTRES", "MaxTRESPerJob")


class Kind(NamedTuple):
    name: str
    precedence_group: str  # Only like replaces like.
    measure: str
    resource: str | None = None  # None for a TRES list.
    counter: str | None = None  # Its usage in assoc_mgr.
    per: str | None = None


_KINDS = {
    "GrpTRES": Kind("GrpTRES", "GrpTRES", "running", counter="GrpTRES"),
    "GrpTRESMins": Kind("GrpTRESMins", "GrpTRESMins", "budget_minutes", counter="GrpTRESMins"),
    "GrpTRESRunMins": Kind("GrpTRESRunMins", "GrpTRESRunMins", "running_minutes", counter="GrpTRESRunMins"),
    "GrpJobs": Kind("GrpJobs", "GrpJobs", "running", "jobs", "GrpJobs"),
    "GrpSubmit": Kind("GrpSubmitJobs", "GrpSubmit", "submitted", "jobs", "GrpSubmitJobs"),
    "GrpWall": Kind("GrpWall", "GrpWall", "budget_minutes", "jobs", "GrpWall"),
    "MaxTRES": Kind("MaxTRESPerJob", "MaxTRES", "job"),
    "MaxTRESPerNode": Kind("MaxTRESPerNode", "MaxTRESPerNode", "node"),
    "MaxTRESMins": Kind("MaxTRESMinsPerJob", "MaxTRESMins", "job_minutes"),
    "MinTRES": Kind("MinTRESPerJob", "MinTRES", "job_floor"),
    "MaxWall": Kind("MaxWall", "MaxWall", "job", "walltime_seconds"),
    "MaxJobs": Kind("MaxJobs", "MaxJobs", "running", "jobs", "GrpJobs"),
    "MaxSubmit": Kind("MaxSubmitJobs", "MaxSubmit", "submitted", "jobs", "GrpSubmitJobs"),
}
for _short, _per in (("PU", "user"), ("PA", "account")):
    _long = f"Per{_per.title()}"
    _KINDS |= {
        f"MaxTRES{_short}": Kind(
            f"MaxTRES{_long}", f"MaxTRES{_short}", "running", None, f"MaxTRES{_short}", _per
        ),
        f"MaxJobs{_short}": Kind(f"MaxJobs{_long}", "MaxJobs", "running", "jobs", f"MaxJobs{_short}", _per),
        f"MaxSubmit{_short}": Kind(
            f"MaxSubmitJobs{_long}", "MaxSubmit", "submitted", "jobs", f"MaxSubmitJobs{_short}", _per
        ),
        f"MaxTRESRunMins{_short}": Kind(
            f"MaxTRESRunMins{_long}",
            f"RunMins{_short}",
            "running_minutes",
            None,
            f"MaxTRESRunMins{_short}",
            _per,
        ),
    }


def _amounts(kind: Kind, text: str) -> Mapping[str, float | None]:
    if kind.resource is None:
        return tres(text)
    if not kind.name.endswith("Wall"):
        return {kind.resource: count(text)}
    seconds = clock(text)
    return {kind.resource: seconds and (seconds / 60 if kind.measure == "budget_minutes" else seconds)}


def _limits(level: str, owner: str, record: Fields, config: Config) -> Iterator[tuple[Kind, Row]]:
    for column, text in record.items():
        if not text or not (kind := _KINDS.get(column)):
            continue
        for resource, amount in _amounts(kind, text).items():
            counts_jobs = resource == "jobs" and kind.measure != "budget_minutes"
            too_big = (
                "by_policy" if not counts_jobs else "rejected" if kind.measure == "submitted" else "stuck"
            )
            yield (
                kind,
                {
                    "limit_id": f"{level}:{owner}:{kind.name}:{resource}",
                    "name": f"{owner}:{kind.name}",
                    "resource": resource,
                    "measure": kind.measure,
                    "amount": amount,
                    "precedence_group": f"{kind.precedence_group}:{resource}",
                    "when_too_big": too_big,
                    "when_full": "rejected" if kind.measure == "submitted" else "waits",
                    "counts_request": kind.measure != "budget_minutes" or config.enforces("safe"),
                    "is_checked_first": resource in ("jobs", "walltime_seconds"),
                    "is_enforced": config.enforces("limits"),
                },
            )


def _counters(kind: Kind, config: Config) -> tuple[str, ...]:
    """Under `safe`, the minutes that running jobs may still use count as spent."""
    is_safe = kind.name == "GrpTRESMins" and config.enforces("safe")
    return (*filter(None, [kind.counter]), *["GrpTRESRunMins"] * is_safe)


class _Counter:
    """Adds a limit with its usage: the controller's own count if we have it, else a sum over the jobs."""

    def __init__(self, rows: Rows, config: Config, sees_jobs: bool) -> None:
        self._rows, self._config, self._sees_jobs = rows, config, sees_jobs

    def add(self, kind: Kind, limit: Row, instances: list[tuple[Row, Fields]] | None) -> None:
        self._rows.tables["limits"].append(limit)
        if kind.counter is None:
            return
        if instances is None:
            can_sum = self._sees_jobs and kind.measure != "budget_minutes"
            limit["usage_source"] = "jobs" if can_sum else "hidden"
            return
        counters = _counters(kind, self._config)
        for labels, record in instances:
            spent, *to_come = (usage.used(record, key, limit["resource"]) for key in counters)
            promised = 0.0 if spent is None else sum(filter(None, to_come), 0.0)
            used = None if spent is None else spent + promised
            self._rows.add(
                "reported_usage", limit_id=limit["limit_id"], used=used, promised=promised, **labels
            )


def _absolute(qos: Fields, totals: Mapping[str, int | None]) -> Fields:
    """Under Flags=Relative, a limit on TRES is a percentage of the partition's, or else of the cluster's."""

    def amount(item: str) -> str:
        name, _, share = item.partition("=")
        percent, total = count(share.rstrip("M")), totals.get(resource_of(name))
        if percent is None or total is None:
            return f"{name}=unknown"
        return f"{name}={(total // MIB if name == 'mem' else total) * percent // 100}"

    return qos | {key: ",".join(map(amount, names(qos[key]))) for key in _RELATIVE if qos.get(key)}


def _cluster_totals(rows: Rows) -> dict[str, int | None]:
    nodes, totals = rows.tables["nodes"], Counter[str]()
    for node in nodes:
        totals.update(cpus=node["cpus_total"] or 0, memory_bytes=node["memory_total_bytes"] or 0, nodes=1)
    for card in rows.tables["accelerators"]:
        totals.update(
            dict.fromkeys(["accelerators", f"accelerators:{card['kind']}".lower()], card["total"] or 0)
        )
    return dict(totals)


def add_job_count_limit(rows: Rows, config: Config) -> None:
    """MaxJobCount is shown only where an array could reach it."""
    most, jobs = count(config.values.get("MaxJobCount")), rows.tables["jobs"]
    used = sum(job.get("job_count", 1) for job in jobs)
    if most and used + (count(config.values.get("MaxArraySize")) or 1) >= most > used:
        limit = {"name": "MaxJobCount", "resource": "jobs", "measure": "submitted", "amount": most - 1}
        rows.add("limits", limit_id="MaxJobCount", when_too_big="rejected", when_full="rejected", **limit)
        rows.add("reported_usage", limit_id="MaxJobCount", used=used)


def add_limits(
    rows: Rows,
    accounting: Accounting,
    partitions: list[Fields],
    config: Config,
    *,
    sees_jobs: bool,
) -> None:
    counter, counted = _Counter(rows, config, sees_jobs), accounting.usage
    by_qos = AccountUsage(accounting, partitions)
    for qos in accounting.qos:
        name = qos["Name"]
        scope = {
            "qos": [name],
            "rank": OVER_PARTITION if "OverPartQOS" in names(qos.get("Flags")) else JOB_QOS,
            "attached_queues": [p["PartitionName"] for p in partitions if p.get("QoS") == name],
            "attached_rank": PARTITION_QOS,
        }
        if "Relative" in names(qos.get("Flags")):
            own = next((p.get("TRES", "") for p in partitions if p.get("QoS") == name), None)
            qos = _absolute(qos, _cluster_totals(rows) if own is None else tres(own))
        record = counted.qos.get(name) if counted else None
        for kind, limit in _limits("qos", name, qos, config):
            instances: list[tuple[Row, Fields]] | None = None
            if record and kind.per == "user":
                instances = [({"user_name": user}, fields) for user, fields in record.by_user.items()]
            elif record and kind.per == "account":
                instances = [({"account": account}, fields) for account, fields in record.by_account.items()]
            elif record and kind.per is None:
                instances = [({}, record.pooled)]
            counter.add(kind, limit | scope | ({f"per_{kind.per}": True} if kind.per else {}), instances)

    own_partitions: dict[tuple[str, str], list[str]] = {}
    for association in accounting.associations:
        if association.get("Partition"):
            own_partitions.setdefault((association["Account"], association["User"]), []).append(
                association["Partition"]
            )
    for association in accounting.associations:
        account, user, partition = key = (
            association["Account"],
            association["User"],
            association.get("Partition", ""),
        )
        fields = counted.associations.get(key) if counted else None
        for kind, limit in _limits("association", "/".join(filter(None, key)), association, config):
            if user:
                limit |= {
                    "users": [user],
                    "accounts": [account],
                    "queues": [partition] if partition else None,
                }
                limit["queues_excluded"] = [] if partition else own_partitions.get((account, user), [])
            elif kind.name.startswith("Grp"):
                limit["accounts"] = accounting.family(account)
            else:
                continue  # sacctmgr repeats an account's Max limits on each user that inherits them.
            limit |= {"rank": ASSOCIATION, "is_scaled": kind.name in _SCALED}
            is_hidden = not (user or fields or sees_jobs)
            if bounds := is_hidden and by_qos.bounds(account, kind.counter, limit["resource"]):
                rows.add("limits", unseen_usage=bounds[1] - bounds[0], **limit)
                rows.add("reported_usage", limit_id=limit["limit_id"], used=bounds[0])
            else:
                counter.add(kind, limit, [({}, fields)] if fields else None)
            if limit.get("usage_source") == "hidden" and kind.measure.endswith("_minutes"):
                limit["unseen_usage"] = by_qos.of_everyone(_counters(kind, config), limit["resource"])
