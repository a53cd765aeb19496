"""`scontrol show assoc_mgr`: what the controller has counted against each association and QOS."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from nodetop.collect.slurm import records
from nodetop.collect.slurm.records import Fields
from nodetop.collect.units import MIB

_MEMBER = re.compile(r"(?<!\S)([^\s=]+)(?:\s+|=\{)(?=MaxJobsP[UA]=)")
_COUNTED = re.compile(r"(?:([^=,]+)=)?[^(,=]*\(([0-9.]+)\)")


@dataclass
class QosUsage:
    pooled: Fields
    by_user: dict[str, Fields] = field(default_factory=dict)
    by_account: dict[str, Fields] = field(default_factory=dict)


@dataclass
class Usage:
    default_accounts: dict[str, str] = field(default_factory=dict)
    operators: set[str] = field(default_factory=set)
    parents: dict[str, str] = field(default_factory=dict)
    associations: dict[tuple[str, str, str], Fields] = field(
        default_factory=dict
    )  # Account, user, partition.
    qos: dict[str, QosUsage] = field(default_factory=dict)


def _name(text: str) -> str:
    """ada(7101) is ada."""
    return text.partition("(")[0]


def used(record: Fields, key: str, resource: str) -> float | None:
    """From `cpu=64(48),mem=N(96000)`, or from `1(1)` for a count of jobs."""
    for name, amount in _COUNTED.findall(record.get(key, "")):
        if not name or records.resource_of(name) == resource:
            return float(amount) * (MIB if name == "mem" else 1)
    return None


def group_limits(record: Fields) -> Fields:
    """An account's limits, under sacctmgr's names and as it would print them."""
    found = {}
    for key in ("GrpTRES", "GrpTRESMins", "GrpTRESRunMins", "GrpJobs", "GrpSubmitJobs", "GrpWall"):
        amounts = re.findall(r"(?:^|,)((?:[^=,]+=)?[0-9]+)\(", record.get(key, ""))
        found[key.removesuffix("Jobs") if "Submit" in key else key] = ",".join(amounts)
    return found


def read_usage(text: str) -> Usage:
    if "QOS Records" not in text and "No QOS currently cached" not in text:
        raise ValueError("the output is cut off before its QOS records")
    if not text.endswith("\n"):
        raise ValueError("the output ends in mid-line")
    usage, logins = Usage(), {}
    head, _, qos_part = text.partition("\nQOS Records")
    for login, uid, rest in re.findall(r"^UserName=(\S+)\(([0-9]+)\) (.*)", head, re.MULTILINE):
        logins[uid] = login
        usage.default_accounts[login] = records.fields(rest).get("DefAccount", "")
        if re.search("AdminLevel=(Operator|Administrator)", rest):
            usage.operators.add(login)
    for record in map(records.fields, records.split(head, "ClusterName=")):
        user = _name(record.get("UserName", ""))
        usage.associations[record["Account"], user, record.get("Partition", "")] = record
        if not user and record.get("ParentAccount"):
            usage.parents[record["Account"]] = _name(record["ParentAccount"])
        # From 23.11 a record names all its ancestors, also where PrivateData hides theirs.
        lineage = ["root", *filter(None, record.get("Lineage", "").partition("/0-")[0].split("/"))]
        usage.parents |= {child: parent for parent, child in pairwise(lineage)}
    for block in re.split(r"^(?=QOS=)", qos_part, flags=re.MULTILINE)[1:]:
        pooled, *members = _MEMBER.split(block)
        qos = usage.qos[_name(records.fields(pooled)["QOS"])] = QosUsage(records.fields(pooled))
        for member, body in zip(members[::2], members[1::2], strict=True):
            name = _name(member)
            if body.startswith("MaxJobsPU"):
                qos.by_user[logins.get(name, name)] = records.fields(body)
            else:
                qos.by_account[name] = records.fields(body)
    return usage
