"""Ceilings on a job's own use, such as `bsub -c`. A job that sets one above its queue's is rejected."""

from typing import NamedTuple

from nodetop.collect.lsf import times
from nodetop.collect.lsf.site import Site
from nodetop.collect.units import KIB, count, size


class UsageLimit(NamedTuple):
    title: str  # In bqueues.
    resource: str


BY_FLAG = {
    "-c": UsageLimit("CPULIMIT", "cpu_time_seconds"),
    "-C": UsageLimit("CORELIMIT", "core_limit_bytes"),
    "-D": UsageLimit("DATALIMIT", "data_limit_bytes"),
    "-F": UsageLimit("FILELIMIT", "file_limit_bytes"),
    "-p": UsageLimit("PROCESSLIMIT", "processes"),
    "-S": UsageLimit("STACKLIMIT", "stack_limit_bytes"),
    "-T": UsageLimit("THREADLIMIT", "threads"),
    "-v": UsageLimit("SWAPLIMIT", "swap_limit_bytes"),
}


def amount(flag: str, text: str | None, site: Site) -> int | None:
    resource = BY_FLAG[flag].resource
    if resource.endswith("_seconds"):
        return times.run_limit(text)
    if resource.endswith("_bytes"):
        # LSF_UNIT_FOR_LIMITS does not reach these two.
        return size(text, KIB if flag in ("-D", "-F") else site.limit_unit)
    return count(text)
