"""Telling PBS's clients from others of the same name, and the commands of a capture."""

import re
from collections.abc import Mapping

from nodetop.collect.backend import Host
from nodetop.collect.record import Output, Query

_PBS_VERSION = re.compile(r"^pbs_version = \D*([0-9]{1,4})", re.MULTILINE)
_TORQUE_VERSION = re.compile(r"^[Vv]ersion: *[0-9]+\.[0-9]", re.MULTILINE)
_OTHER_QSTAT = re.compile(r"^(?:[SUAO]?GE|OGS/GE|[OG]CS) [0-9]|SGE_ROOT|slurm", re.MULTILINE | re.IGNORECASE)
_GROUP_LIMIT = re.compile(r"\[g:|max_group_r")
_HOST_RULE = re.compile(r"acl_host_enable = True|acl_users = .*@[^*]")
_OWNER = re.compile(r"^    Job_Owner = (\w[\w.-]*)", re.MULTILINE)
_FIRST_WIDE_VERSION = 18  # Older clients may refuse -w beside -f.
_LISTING_SECONDS = 90


def _printed(output: Output) -> str:
    return f"{output.stdout}\n{output.stderr}"  # Torque gives its version on standard error.


def is_torque(version: Output) -> bool:
    return _TORQUE_VERSION.search(_printed(version)) is not None


def detect(host: Host) -> bool:
    """Grid Engine has a qstat and no pbsnodes. Slurm's wrappers have both, and no version of their own."""
    if not (host.has("qstat") and host.has("pbsnodes")):
        return False
    version = host.run(Query("qstat_version", ("qstat", "--version"), 10))
    if _PBS_VERSION.search(_printed(version)) or is_torque(version):
        return True
    if _OTHER_QSTAT.search(_printed(version)):
        return False
    # A site's own script in front of qstat may not pass --version on. Only PBS has -B.
    return "server_state = " in host.run(Query("qstat_server", ("qstat", "-B", "-f"), 10)).stdout


def _listings(version: Output) -> list[Query]:
    """Text, not JSON: one job named `nan` makes the JSON invalid, and it drops repeated limits."""
    pbs = _PBS_VERSION.search(_printed(version))
    wide = "w" if pbs and int(pbs[1]) >= _FIRST_WIDE_VERSION else ""
    queries = [
        Query("nodes", ("pbsnodes", "-av" if pbs else "-a"), _LISTING_SECONDS),
        Query("jobs", ("qstat", f"-ft{wide}"), _LISTING_SECONDS),
        Query("queues", ("qstat", f"-Qf{wide}")),
        Query("server", ("qstat", f"-Bf{wide}")),
    ]
    if not is_torque(version):
        queries += [
            Query("reservations", ("pbs_rstat", "-f")),
            Query("resources", ("qmgr", "-c", "list resource")),
            Query("schedulers", ("qmgr", "-c", "list sched")),
        ]
    return queries


def queries(done: Mapping[str, Output]) -> list[Query]:
    if "version" not in done:
        return [Query("version", ("pbsnodes", "--version"), 10)]
    asked = _listings(done["version"])
    policy = "".join(done[question].stdout for question in ("queues", "server") if question in done)
    if _HOST_RULE.search(policy):
        asked.append(Query("host", ("hostname", "-f"), 5))
    # A group limit counts jobs by their group, which qstat shows to managers only.
    if (
        "jobs" in done
        and _GROUP_LIMIT.search(policy)
        and (owners := set(_OWNER.findall(done["jobs"].stdout)))
    ):
        asked.append(Query("owners", ("getent", "passwd", *sorted(owners)), 10))
    if "owners" in done and (numbers := set(re.findall(r"(?m):([0-9]+)$", done["owners"].stdout))):
        asked.append(Query("owner_groups", ("getent", "group", *sorted(numbers)), 10))
    return asked
