"""The older job slot limits, which are set on queues, hosts and users."""

from collections.abc import Iterable
from dataclasses import dataclass

from nodetop.collect.lsf import columns
from nodetop.collect.lsf.columns import Flaws, Record, number
from nodetop.collect.lsf.groups import Groups, bare
from nodetop.collect.lsf.limits import per_processor, user_scope
from nodetop.collect.lsf.nodes import Machine
from nodetop.collect.lsf.queue_listings import Queue
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows
from nodetop.collect.units import LARGEST_COUNT, count

_HELD = ("RUN", "SSUSP", "USUSP", "RSV")
# A column of busers, its resource and measure, and the columns that count against it.
_USER_LIMITS = (
    ("MAX", "cpus", "running", _HELD),
    ("MPEND", "cpus", "submitted", ("PEND",)),
    ("MPJOBS", "jobs", "submitted", ("PJOBS",)),
)


def parse_users(text: str, flaws: Flaws) -> dict[str, Record]:
    users = {record["USER/GROUP"]: record for record in columns.records(text, "USER/GROUP", flaws)}
    if not users:
        raise ValueError("it lists no user")
    return users


def total(record: Record, names: Iterable[str] = _HELD) -> int:
    return sum(count(record.get(name)) or 0 for name in names)


@dataclass(frozen=True)
class SlotLimits:
    machines: dict[str, Machine]
    rows: Rows
    has_every_job: bool
    has_own_jobs: bool  # Whether the job list is whole at least for the caller.
    when_too_big: str  # What becomes of a job with more slots than its queue or its user may ever hold.

    def _add_counted(self, limit: Row, at_most: int | None = None) -> None:
        """A limit whose usage only the job list shows."""
        is_known = self.has_every_job or at_most == 0 or (self.has_own_jobs and limit.get("per_user"))
        source = {"usage_source": "jobs"} if is_known else {"usage_source": "hidden", "unseen_usage": at_most}
        self.rows.add("limits", resource="cpus", measure="running", **limit, **source)

    def add_queue(self, name: str, queue: Queue, hosts: list[str]) -> None:
        held = queue.held_slots
        for column in ("MAX", "JL/U", "JL/H", "JL/P"):
            if (amount := number(queue.counts.get(column))) is None:
                continue
            limit: Row = {"limit_id": f"queue:{name}:{column}", "name": f"{name} {column}", "queues": [name]}
            if column in ("MAX", "JL/U"):
                limit["when_too_big"] = self.when_too_big
            if column == "JL/P":
                for part in per_processor(limit | {"hosts": hosts or None}, amount, self.machines):
                    self._add_counted(part, held)
            elif column != "MAX":
                self._add_counted(
                    limit | {"amount": amount, "per_user" if column == "JL/U" else "per_host": True}, held
                )
            elif held is None:
                self._add_counted(limit | {"amount": amount})
            else:
                self.rows.add("limits", resource="cpus", measure="running", amount=amount, **limit)
                self.rows.add("reported_usage", limit_id=limit["limit_id"], used=held)

    def add_hosts(self) -> None:
        by_amount: dict[int, list[str]] = {}
        for name, machine in self.machines.items():
            if (amount := count(machine.slots.get("JL/U"))) is not None:
                by_amount.setdefault(amount, []).append(name)
        for amount, names in by_amount.items():
            limit = {"limit_id": f"host:JL/U:{amount}", "name": "host JL/U", "amount": amount, "hosts": names}
            busiest = max(count(self.machines[name].slots.get("NJOBS")) or 0 for name in names)
            self._add_counted(limit | {"per_user": True, "per_host": True}, busiest)

    def add_pending(self, parameters: dict[str, str], queues: dict[str, Queue]) -> None:
        """The whole cluster's limits on waiting work."""
        jobs = sum(job["state"] in ("pending", "held") for job in self.rows.tables["jobs"])
        slots = sum(count(queue.counts.get("PEND")) or 0 for queue in queues.values())
        # Where MAX_PEND_SLOTS does not exist yet, MAX_PEND_JOBS counts slots.
        counts_jobs = "MAX_PEND_SLOTS" in parameters
        for name, is_jobs in (("MAX_PEND_SLOTS", False), ("MAX_PEND_JOBS", counts_jobs)):
            if amount := _limit(parameters, name):
                limit = {
                    "limit_id": name,
                    "name": name,
                    "resource": "jobs" if is_jobs else "cpus",
                    "amount": amount,
                }
                self.rows.add(
                    "limits", **limit, measure="submitted", when_too_big="rejected", when_full="rejected"
                )
                self.rows.add("reported_usage", limit_id=name, used=jobs if is_jobs else slots)

    def add_users(self, listed: dict[str, Record], groups: Groups) -> None:
        pools = {
            name: record for name, record in listed.items() if name[-1:] in "/@" or groups.group_named(name)
        }
        people = {name: record for name, record in listed.items() if name not in pools and name != "others"}
        for column, resource, measure, counted in _USER_LIMITS:
            kind: Row = {"resource": resource, "measure": measure, "when_too_big": self.when_too_big}
            if measure == "submitted":
                kind |= {"when_too_big": "rejected", "when_full": "rejected"}
            for amount, scope, members in _alike(people, column):
                limit_id = f"user:{column}:{amount:g}"
                self.rows.add(
                    "limits", limit_id=limit_id, name=f"user {column}", amount=amount, **kind, **scope
                )
                for user in members:
                    if used := total(people[user], counted):
                        self.rows.add("reported_usage", limit_id=limit_id, user_name=user, used=used)
            for name, record in pools.items():
                # With @, each member has the limit, and busers lists it beside the member.
                if (pooled := _limit(record, column)) is not None and not name.endswith("@"):
                    limit_id, scope = f"group:{bare(name)}:{column}", user_scope([f"{bare(name)}/"], groups)
                    self.rows.add(
                        "limits",
                        limit_id=limit_id,
                        name=f"{bare(name)} {column}",
                        amount=pooled,
                        **kind,
                        **scope,
                    )
                    self.rows.add("reported_usage", limit_id=limit_id, used=total(record, counted))
        for amount, scope, _ in _alike(people, "JL/P"):
            limit = {"limit_id": f"user:JL/P:{amount:g}", "name": "user JL/P", **scope}
            for part in per_processor(limit, amount, self.machines):
                self._add_counted(part)


def _limit(record: Record, column: str) -> float | None:
    amount = number(record.get(column))
    return amount if amount is not None and amount < LARGEST_COUNT else None


def _alike(people: dict[str, Record], column: str) -> list[tuple[float, Row, list[str]]]:
    """One limit for all the users who have the same amount. The row `default` is everyone not listed."""
    by_amount: dict[float, list[str]] = {}
    for name, record in people.items():
        if (amount := _limit(record, column)) is not None:
            by_amount.setdefault(amount, []).append(name)
    found = []
    for amount, names in by_amount.items():
        scope = (
            {"users_excluded": sorted(people.keys() - set(names))} if "default" in names else {"users": names}
        )
        found.append((amount, scope | {"per_user": True}, [name for name in names if name != "default"]))
    return found
