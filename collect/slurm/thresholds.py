"""EnforceUsageThreshold: a QOS that starts no job of a user whose fair share is under its UsageThreshold."""

import re
from collections import defaultdict

from nodetop.collect.rows import Rows
from nodetop.collect.slurm import records
from nodetop.collect.slurm.accounting import THRESHOLD_FLAG, Accounting
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.priority import Association
from nodetop.collect.slurm.records import Fields
from nodetop.collect.units import count


def _classic_share(record: Fields, config: Config) -> float:
    shares = re.findall(r"[0-9]+\.[0-9]+", record.get("SharesRaw/Norm/Level/Factor", ""))
    usage = re.findall(r"[0-9]+\.[0-9]+", record.get("UsageRaw/Norm/Efctv", ""))
    if not (shares and usage and float(shares[0])):
        return 0
    return 2 ** -(
        float(usage[-1]) / float(shares[0]) / (count(config.values.get("FairShareDampeningFactor")) or 1)
    )


def _compared(
    config: Config, accounting: Accounting, shares: dict[Association, float]
) -> dict[Association, float]:
    """Slurm compares the weighted share. With no weight it takes the bare one: before 25.11, not Fair Tree's."""
    listed = accounting.usage.associations if accounting.usage else {}
    weight = config.weight("FairShare")
    if not weight and config.is_before((25, 11)):
        return {association: _classic_share(record, config) for association, record in listed.items()}
    if not config.is_multifactor:  # No share is worked out, and so everyone's is 0.
        return dict.fromkeys(listed, 0)
    return {association: share * (weight or 1) for association, share in shares.items()}


def add(rows: Rows, config: Config, accounting: Accounting, shares: dict[Association, float]) -> None:
    """Each is a limit of no jobs. EnforcePartLimits treats it as one of the partition's."""
    enforcing = accounting.qos_with(THRESHOLD_FLAG)
    compared = _compared(config, accounting, shares) if enforcing else {}
    for qos in (qos for qos in accounting.qos if qos["Name"] in enforcing):
        name, least = qos["Name"], records.decimal(qos.get("UsageThres")) or 0
        under = defaultdict(list)
        for (account, user, queue), share in compared.items():
            if user and share < least:
                under[account, queue].append(user)
        for (account, queue), users in under.items():
            rows.add(
                "limits",
                limit_id=f"qos:{name}:UsageThreshold:{account}/{queue}",
                name=f"{name}:UsageThreshold (your fair share is under {least:g})",
                resource="jobs",
                measure="job",
                amount=0,
                users=users,
                accounts=[account],
                queues=[queue] if queue else None,
                qos=[name],
                when_too_big="stuck" if config.partition_limits == "NO" else "rejected",
                is_checked_first=config.version < (24, 11),
            )
