"""The tree of cohorts and ClusterQueues, and what each can borrow. The arithmetic is Kueue's resource_node.go."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from nodetop.collect.kubernetes.quantities import amount
from nodetop.collect.kubernetes.shapes import Object, at

Key = tuple[str, str]  # A flavor and a resource.
_MAX_DEPTH = 100


class Quota(NamedTuple):
    nominal: int = 0
    borrowing: int | None = None
    lending: int | None = None


@dataclass(eq=False)
class Member:
    """A ClusterQueue or a cohort."""

    name: str
    quotas: dict[Key, Quota] = field(default_factory=dict)
    reserved: dict[Key, int] = field(default_factory=dict)
    parent: "Member | None" = None
    children: list["Member"] = field(default_factory=list)
    _sums: dict[Key, tuple[int, int]] = field(default_factory=dict)

    def lineage(self) -> Iterator["Member"]:
        member: Member | None = self
        while member:
            yield member
            member = member.parent

    def _summed(self, key: Key) -> tuple[int, int]:
        if key not in self._sums:
            lent = sum(child.total(key) - child.kept(key) for child in self.children)
            drawn = sum(max(child.used(key) - child.kept(key), 0) for child in self.children)
            self._sums[key] = self.quotas.get(key, Quota()).nominal + lent, self.reserved.get(key, 0) + drawn
        return self._sums[key]

    def total(self, key: Key) -> int:
        """Its own quota, and all that those below it may lend."""
        return self._summed(key)[0]

    def used(self, key: Key) -> int:
        return self._summed(key)[1]

    def kept(self, key: Key) -> int:
        """The part that its lendingLimit keeps from the others."""
        lending = self.quotas.get(key, Quota()).lending
        return 0 if lending is None else max(self.total(key) - lending, 0)

    def through_cohort(self, key: Key) -> tuple[int, int]:
        """The most that it could ever have, and can have now, were it not for its own borrowingLimit."""
        if not self.parent:
            return self.total(key), self.total(key) - self.used(key)
        ever, now = self.parent.available(key)
        return self.kept(key) + ever, max(self.kept(key) - self.used(key), 0) + now

    def available(self, key: Key) -> tuple[int, int]:
        ever, now = self.through_cohort(key)
        borrowing = self.quotas.get(key, Quota()).borrowing
        if borrowing is None:
            return ever, now
        most = self.total(key) + borrowing
        return min(ever, most), min(now, most - self.used(key))


def parent_name(item: Object) -> str | None:
    """Version v1beta1 spells these without `Name`."""
    spec = item.get("spec", {})
    return next(filter(None, map(spec.get, ("cohortName", "cohort", "parentName", "parent"))), None)


def _readable(item: Object, entry: Object, name: str) -> int | None:
    value = amount(entry.get("name", ""), entry.get(name))
    if name in entry and value is None:
        raise ValueError(f"a {name} of {item['kind']} {item['metadata']['name']} could not be read")
    return value


def reserved_by(item: Object) -> dict[Key, int]:
    """The quota that the Workloads of a ClusterQueue or a LocalQueue hold. Raises ValueError."""
    return {
        (flavor.get("name", ""), entry.get("name", "")): _readable(item, entry, "total") or 0
        for flavor in at(item, "status", "flavorsReservation") or []
        for entry in flavor.get("resources", [])
    }


def _member(item: Object) -> Member:
    quotas = {
        (flavor.get("name", ""), entry.get("name", "")): Quota(
            _readable(item, entry, "nominalQuota") or 0,
            _readable(item, entry, "borrowingLimit"),
            _readable(item, entry, "lendingLimit"),
        )
        for group in at(item, "spec", "resourceGroups") or []
        for flavor in group.get("flavors", [])
        for entry in flavor.get("resources", [])
    }
    return Member(item["metadata"]["name"], quotas, reserved_by(item))


def tree(cluster_queues: list[Object], cohorts: list[Object]) -> dict[str, Member]:
    """The ClusterQueues by name, each under its cohort, which need have no object. Raises ValueError."""
    pairs = [(item, _member(item)) for item in (*cohorts, *cluster_queues)]
    parents = {member.name: member for _, member in pairs[: len(cohorts)]}
    for item, member in pairs:
        if name := parent_name(item):
            parent = parents.setdefault(name, Member(name))
            if member in parent.lineage():
                raise ValueError(f"cohort {name} is its own ancestor")
            member.parent = parent
            parent.children.append(member)
    if any(len(list(member.lineage())) > _MAX_DEPTH for _, member in pairs):
        raise ValueError(f"cohorts are nested more than {_MAX_DEPTH} deep")
    return {member.name: member for _, member in pairs[len(cohorts) :]}
