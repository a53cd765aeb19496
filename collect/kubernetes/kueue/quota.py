"""One ClusterQueue's quota as the rows of `limits` give it, for choosing among its flavors."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nodetop.collect.backend import Settings
from nodetop.collect.kubernetes import kueue, resources
from nodetop.collect.kubernetes.kueue.cohorts import Key, parent_name
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.record import Row

Usage = Mapping[Key, int]


class Bound(NamedTuple):
    """One limit, in the units of `limits`."""

    row: Row
    used: float
    asked: float

    @property
    def short(self) -> float:
        """How much must be given back before the job fits."""
        return round(self.used + self.asked - float(self.row["amount"]), 3)

    @property
    def is_too_big(self) -> bool:
        return bool(self.asked > self.row["amount"])


class _Index:
    def __init__(self, settings: Settings) -> None:
        self.used = {row["limit_id"]: row["used"] for row in settings.table("reported_usage")}
        self.by_id = {row["limit_id"]: row for row in settings.table("limits")}
        self.by_trait: dict[tuple[str, str], list[Row]] = defaultdict(list)
        for row in self.by_id.values():
            if row["is_enforced"] and row["traits"]:
                self.by_trait[row["traits"][0], row["resource"]].append(row)
        self.holders: dict[str, list[Row]] = defaultdict(list)
        for row in settings.table("reported_holders"):
            self.holders[row["limit_id"]].append(row)


class Quotas:
    def __init__(self, cluster_queue: Object, site: Site) -> None:
        self.name: str = cluster_queue["metadata"]["name"]
        self.spec: Object = cluster_queue.get("spec", {})
        self.cohort = parent_name(cluster_queue)
        self._site, self._index = site, site.once(_Index)

    def _root(self) -> str | None:
        seen, name = [], self.cohort
        while name and name not in seen:
            seen.append(name)
            name = parent_name(self._site.find("cohorts", name) or {})
        return seen[-1] if seen else None

    def relatives(self) -> list["Quotas"]:
        """The other ClusterQueues that it can borrow from."""
        others = (Quotas(item, self._site) for item in self._site.every("clusterqueues") if self.cohort)
        return [other for other in others if other.name != self.name and other._root() == self._root()]

    def traits(self, flavor: str) -> list[str]:
        """Those by which the flavor's limits bind a request."""
        shared = [kueue.cohort_trait(flavor, self.cohort)] if self.cohort else []
        return [kueue.flavor_trait(flavor, self.name), *shared]

    def _bound(self, row: Row, resource: str, value: int) -> Bound:
        return Bound(row, self._index.used[row["limit_id"]], resources.neutral_amount(resource, value) or 0)

    def bounds(self, usage: Usage) -> Iterator[Bound]:
        for (flavor, resource), value in usage.items():
            traits = self.traits(flavor)
            for trait in traits:
                for row in self._index.by_trait[trait, resources.neutral_name(resource)]:
                    if traits[0] not in row["traits_excluded"]:
                        yield self._bound(row, resource, value)

    def nominal(self, key: Key, value: int = 0) -> Bound | None:
        row = self._index.by_id.get(kueue.nominal_id(self.name, *key))
        return self._bound(row, key[1], value) if row else None

    def has_room(self, usage: Usage) -> bool:
        return all(bound.short <= 0 or not bound.asked for bound in self.bounds(usage))

    def could_have_room(self, usage: Usage) -> bool:
        return not any(bound.is_too_big for bound in self.bounds(usage))

    def borrows(self, usage: Usage) -> bool:
        own = filter(None, (self.nominal(key, value) for key, value in usage.items()))
        return bool(self.cohort) and any(bound.short > 0 for bound in own)

    def is_within_nominal(self, usage: Usage) -> bool:
        return not any(bound.is_too_big for key in usage if (bound := self.nominal(key, usage[key])))

    def _holders(self, key: Key, policy: str | None, priority: float) -> list[Row]:
        """The Workloads here that a preemption policy lets a job of this priority displace."""
        if policy in (None, "Never"):
            return []
        held = self._index.holders[kueue.nominal_id(self.name, *key)]
        return [row for row in held if policy == "Any" or row["priority"] < priority]

    def victims(self, usage: Usage, priority: float) -> list[str]:
        """Workloads that Kueue might preempt to make this much room; none if that could not be enough."""
        policy, found = self.spec.get("preemption", {}), []
        may_borrow = at(policy, "borrowWithinCohort", "policy") not in (None, "Never") or self._shares_fairly
        for key, value in usage.items():
            short = max((bound.short for bound in self.bounds({key: value})), default=0)
            own, nominal = (
                self._holders(key, policy.get("withinClusterQueue"), priority),
                self.nominal(key, value),
            )
            if short <= 0 or not nominal:
                continue
            may_reclaim = may_borrow or nominal.short <= sum(row["amount"] for row in own)
            borrowers = [each for each in self.relatives() if may_reclaim and each.borrows({key: 0})]
            held = own + [
                row
                for each in borrowers
                for row in each._holders(key, policy.get("reclaimWithinCohort"), priority)
            ]
            if sum(row["amount"] for row in held) < short:
                return []
            found += [row["job_id"] for row in held]
        return list(dict.fromkeys(found))

    @property
    def _shares_fairly(self) -> bool:
        """Fair sharing is set in Kueue's own configuration, and shows only in this field."""
        return "fairSharing" in (at(self._site.find("clusterqueues", self.name), "status") or {})
