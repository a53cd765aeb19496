"""Where PrivateData hides an account's usage, each QOS still counts what that account, and everyone, has under it."""

from functools import cache, cached_property
from math import inf

from nodetop.collect.slurm import usage
from nodetop.collect.slurm.accounting import Accounting
from nodetop.collect.slurm.records import Fields, names

# An association's counter, and that of a QOS for one account. No QOS counts the minutes that an account has spent.
_COUNTERS = {
    "GrpTRES": "MaxTRESPA",
    "GrpTRESRunMins": "MaxTRESRunMinsPA",
    "GrpJobs": "MaxJobsPA",
    "GrpSubmitJobs": "MaxSubmitJobsPA",
}


class AccountUsage:
    def __init__(self, accounting: Accounting, partitions: list[Fields]) -> None:
        self._accounting = accounting
        self._of_partitions = {partition.get("QoS") for partition in partitions}
        self.of_everyone = cache(self._of_everyone)  # It is the same for every association.

    @cached_property
    def _of_jobs(self) -> dict[str, usage.QosUsage]:
        """Every QOS but those that only a partition has."""
        named = {name for record in self._accounting.associations for name in names(record.get("QOS"))}
        every = self._accounting.usage.qos if self._accounting.usage else {}
        return {name: qos for name, qos in every.items() if name in named or name not in self._of_partitions}

    @cached_property
    def _with_users(self) -> set[str]:
        return {record["Account"] for record in self._accounting.associations if record["User"]}

    @cached_property
    def _unplaced(self) -> set[str]:
        counted = {account for qos in self._of_jobs.values() for account in qos.by_account}
        return counted - set(self._accounting.family("root"))

    def bounds(self, account: str, counter: str | None, resource: str) -> tuple[float, float] | None:
        """The least and the most that the account and those below it can be using.

        A job counts under its partition's QOS as well as its own, and a node under every QOS that has a job on it.
        An account that the user's listing leaves out may be below any but their own.
        """
        if not (self._accounting.usage and counter in _COUNTERS):
            return None
        family = set(self._accounting.family(account))
        members = family if account in self._with_users else family | self._unplaced
        sure, doubtful = [0.0], 0.0
        for name, qos in self._of_jobs.items():
            for member in members & qos.by_account.keys():
                if (used := usage.used(qos.by_account[member], _COUNTERS[counter], resource)) is None:
                    return None
                if member in family and name not in self._of_partitions:
                    sure.append(used)
                else:
                    doubtful += used
        return max(sure) if resource == "nodes" else sum(sure), sum(sure) + doubtful

    def _of_everyone(self, counters: tuple[str, ...], resource: str) -> float | None:
        """The sum of these counters over every QOS, which no account's can exceed.

        None if one of the user's own associations has more, as after a QOS was reset or removed.
        """
        if not (counted := self._accounting.usage) or not counted.qos:
            return None
        total = 0.0
        for counter in counters:
            each = [usage.used(qos.pooled, counter, resource) for qos in counted.qos.values()]
            # Each is printed with its fraction cut off.
            most = sum(inf if amount is None else amount + 1 for amount in each)
            own = (usage.used(record, counter, resource) or 0 for record in counted.associations.values())
            if most == inf or max(own, default=0) > most:
                return None
            total += most
        return total
