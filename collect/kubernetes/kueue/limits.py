"""Kueue's quotas as rows of `limits`. A job is bound by those of the flavors that it is given."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from nodetop.collect.kubernetes import kueue, resources
from nodetop.collect.kubernetes.kueue import cohorts, workloads
from nodetop.collect.kubernetes.kueue.cohorts import Key, Member
from nodetop.collect.kubernetes.listings import namespace_of
from nodetop.collect.kubernetes.shapes import Object
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows


class _Limit(NamedTuple):
    limit_id: str
    name: str
    amount: int
    used: int
    trait: str
    counted: list[Member]  # The ClusterQueues whose Workloads hold it.
    is_enforced: bool = True


def _of_cluster_queue(member: Member, key: Key, relatives: list[Member]) -> Iterator[_Limit]:
    (flavor, resource), quota, used = key, member.quotas[key], member.used(key)
    stem, name = f"kueue/{member.name}/{flavor}/{resource}", f"ClusterQueue {member.name} ({flavor})"
    trait, cohort = kueue.flavor_trait(flavor, member.name), member.parent
    yield _Limit(
        kueue.nominal_id(member.name, *key),
        f"{name} quota before borrowing" if cohort else f"{name} quota",
        quota.nominal,
        used,
        trait,
        [member],
        not cohort,
    )
    if not cohort:
        return
    if quota.borrowing is not None:
        most = quota.nominal + quota.borrowing
        yield _Limit(f"{stem}/borrowing", f"{name} quota and borrowing limit", most, used, trait, [member])
    if quota.lending is not None:
        # Kueue does not say whose quota was borrowed. This much of it can have come from nowhere else.
        lent = max(min(quota.lending, quota.nominal - used) - max(cohort.available(key)[1], 0), 0)
        yield _Limit(
            f"{stem}/lending", f"{name} lending limit, on other queues", quota.lending, lent, trait, [], False
        )
    ever, now = member.through_cohort(key)
    shared = f"cohort {cohort.name} ({flavor})"
    if member.kept(key):
        name = f"{shared} with what {member.name} does not lend"
        yield _Limit(f"{stem}/cohort", name, ever, ever - now, trait, relatives)
    else:
        limit_id = f"cohort/{cohort.name}/{flavor}/{resource}"
        yield _Limit(limit_id, shared, ever, ever - now, kueue.cohort_trait(flavor, cohort.name), relatives)


def _add(rows: Rows, limit_id: str, resource: str, most: int | None, used: int, **columns: Any) -> Row:
    rows.add("reported_usage", limit_id=limit_id, used=resources.neutral_amount(resource, used))
    return rows.add(
        "limits",
        limit_id=limit_id,
        resource=resources.neutral_name(resource),
        measure="running",
        amount=resources.neutral_amount(resource, most),
        **columns,
    )


def add(rows: Rows, members: dict[str, Member], served: dict[str, list[str]], listed: list[Object]) -> None:
    """`served` has each ClusterQueue's local queues, and `listed` the Workloads."""
    holders: dict[tuple[str, Key], list[tuple[Object, int]]] = defaultdict(list)
    for workload in listed:
        for (cluster_queue, key), amount in workloads.quota_held(workload).items():
            holders[cluster_queue, key].append((workload, amount))
    families: dict[Member, list[Member]] = defaultdict(list)
    for member in members.values():
        families[list(member.lineage())[-1]].append(member)
    added: dict[str, Row] = {}
    for relatives in families.values():
        for member, key in ((each, key) for each in relatives for key in each.quotas):
            for limit in _of_cluster_queue(member, key, relatives):
                if limit.limit_id not in added:
                    added[limit.limit_id] = _add_limit(rows, limit, member, key)
                    held = [each for other in limit.counted for each in holders[other.name, key]]
                    _add_holders(rows, limit.limit_id, key[1], held)
                # A job that names only the namespace reaches a local queue by its label, or by default.
                queues = [name for queue in served[member.name] for name in (queue, queue.partition("/")[0])]
                added[limit.limit_id]["queues"] = sorted({*added[limit.limit_id]["queues"], *queues})


def _add_limit(rows: Rows, limit: _Limit, member: Member, key: Key) -> Row:
    siblings = member.parent.children if member.parent and limit.limit_id.startswith("cohort/") else []
    apart = [
        kueue.flavor_trait(key[0], other.name)
        for other in siblings
        if not other.children
        and any(flavor == key[0] for flavor, _ in other.quotas)
        and (other.kept(key) or key not in other.quotas)
    ]
    columns = {"name": limit.name, "traits": [limit.trait], "traits_excluded": apart, "queues": []}
    return _add(
        rows, limit.limit_id, key[1], limit.amount, limit.used, is_enforced=limit.is_enforced, **columns
    )


def _add_holders(rows: Rows, limit_id: str, resource: str, held: list[tuple[Object, int]]) -> None:
    for workload, amount in held:
        rows.add(
            "reported_holders",
            limit_id=limit_id,
            job_id=workloads.job_id(workload),
            amount=resources.neutral_amount(resource, amount),
            priority=workloads.priority(workload),
        )


def add_usage_only(rows: Rows, local_queue: Object) -> None:
    """A LocalQueue shows what it holds even to a user who may not see the quota. Raises ValueError."""
    queue = f"{namespace_of(local_queue)}/{local_queue['metadata']['name']}"
    for (flavor, resource), used in cohorts.reserved_by(local_queue).items():
        columns = {"name": f"LocalQueue {queue} ({flavor})", "queues": [queue], "is_enforced": False}
        _add(rows, f"localqueue/{queue}/{flavor}/{resource}", resource, None, used, **columns)
