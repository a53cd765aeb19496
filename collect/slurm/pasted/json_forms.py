"""The `--json` forms of scontrol, sinfo, squeue and sacctmgr, which slurmrestd also serves."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Any

from nodetop.collect.slurm import redaction
from nodetop.collect.slurm.pasted import json_fields, sacctmgr
from nodetop.collect.slurm.pasted.listings import SHARES, Listings
from nodetop.collect.slurm.records import Fields, names
from nodetop.collect.units import write_clock

Object = dict[str, Any]

_SUBJECTS = "sinfo|nodes|partitions|jobs|reservations|licenses|qos|associations|users|slurm_conf"
_OPENING = re.compile(rf'^\{{\s*"(?:meta|errors|warnings|last_update|{_SUBJECTS})"\s*:', re.MULTILINE)
_LISTING = re.compile(rf'"({_SUBJECTS})"\s*:\s*[\[{{]')
_FREE_TEXT = ("comment", "extra")
_UNITS: dict[str, Callable[[int], str | None]] = {
    "minutes": lambda amount: write_clock(amount * 60),
    "seconds": write_clock,
    "mebibytes": lambda amount: f"{amount}M",
    "nonzero": lambda amount: str(amount) if amount else None,
    "time": lambda amount: datetime.fromtimestamp(amount, UTC).isoformat() if amount else None,
}
_PARTITION_FLAGS = {"DEFAULT": "Default", "HIDDEN": "Hidden", "ROOT_ONLY": "RootOnly", "REQ_RESV": "ReqResv"}
_QOS_FLAGS = {
    "DENY_LIMIT": "DenyOnLimit",
    "OVERRIDE_PARTITION_QOS": "OverPartQOS",
    "PARTITION_MAXIMUM_NODE": "PartitionMaxNodes",
    "PARTITION_MINIMUM_NODE": "PartitionMinNodes",
    "REQUIRED_RESERVATION": "RequiresReservation",
}
_SHARING = {"none": "NO", "exclusive": "NO", "user": "USER", "mcs": "MCS", "topo": "NO"}


def _document(text: str) -> tuple[str, Object]:
    opening = _OPENING.search(text, 0, 4000)
    if opening is None:
        raise ValueError("it is not Slurm's JSON")
    document = json.JSONDecoder().raw_decode(text, text.index("{", opening.start()))[0]
    return next((key for key in _SUBJECTS.split("|") if key in document), ""), document


def subject(text: str) -> str | None:
    """What the document lists. One that is cut off is still known, so that it is reported as damaged."""
    if not _OPENING.search(text, 0, 4000):
        return None
    try:
        key, document = _document(text)
    except (ValueError, RecursionError):
        listing = _LISTING.search(text, 0, 4000)
        return listing[1] if listing else None
    items = document.get(key)
    if isinstance(items, list) and items and isinstance(items[0], dict):
        # sacct's jobs have ended, and PBS lists its nodes by name.
        return None if key == "jobs" and "job_state" not in items[0] else key
    return key if items == [] or key == "slurm_conf" else None


@cache
def _entries(fields: str) -> list[tuple[str, list[list[str]], str]]:
    found = []
    for name, _, place in (entry.partition("=") for entry in fields.split()):
        paths, _, unit = place.partition(":")
        title = name.replace("_", " ") if name.startswith("Def_") else name
        found.append((title, [path.split(".") for path in paths.split("|")], unit))
    return found


def redact(text: str) -> str:
    key, document = _document(text)
    if key == "jobs":
        kept = {path[0] for _, paths, _ in _entries(json_fields.JOB) for path in paths}
        kept.update(json_fields.ALSO_KEPT_OF_JOB)
        document[key] = [{name: item for name, item in job.items() if name in kept} for job in document[key]]
    elif key == "slurm_conf":
        lines = {name: f"{name} = {_text(item, 'null')}" for name, item in document[key].items()}
        document[key] = {
            name: redaction.redact("config", " ".join(line.split())).partition("=")[2].strip()
            for name, line in lines.items()
        }
    elif any(item.get(name) for item in document[key] for name in _FREE_TEXT):
        document[key] = [item | dict.fromkeys(_FREE_TEXT, "") for item in document[key]]
    else:
        return text
    return json.dumps(document) + "\n"


def _at(item: Any, *path: str) -> Any:
    for key in path:
        item = item.get(key) if isinstance(item, dict) else None
    return item


def _text(value: Any, unit: str = "") -> str | None:
    """None for a value that is empty, unset or unlimited."""
    if isinstance(value, dict) and "type" in value:
        return "/".join(filter(None, [value["type"], value.get("name")])) + f"={value['count']}"
    if isinstance(value, dict):
        value = value.get("number") if value.get("set") and not value.get("infinite") else None
    if isinstance(value, list):
        value = ",".join(filter(None, map(_text, value)))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int) and unit in _UNITS:
        return _UNITS[unit](value)
    return ("(null)" if unit == "null" else None) if value in (None, "") else str(value)


def _fields(item: Object, fields: str) -> Fields:
    return {
        name: text
        for name, paths, unit in _entries(fields)
        if (text := next(filter(None, (_text(_at(item, *path), unit) for path in paths)), None))
    }


def _reason(text: str | None, user: str | None, moment: Any) -> str | None:
    stamp = _text(moment, "time")
    return (text and (f"{text} [{user}@{stamp}]" if user and stamp else text)) or None


def _state(*parts: Any) -> str:
    return (_text(list(parts)) or "").upper().replace(",", "+")


def _add_node(listings: Listings, item: Object) -> None:
    reason = _reason(item.get("reason"), item.get("reason_set_by_user"), item.get("reason_changed_at"))
    state = _state(item["state"], item.get("state_flags"))
    listings.record("nodes", item["name"], **_fields(item, json_fields.NODE), State=state, Reason=reason)


def _add_node_group(listings: Listings, item: Object) -> None:
    _add_partition(listings, item["partition"])
    hosts, state = item["nodes"]["nodes"], _state(item["node"]["state"])
    sizes = {"CPUTot": "cpus", "RealMemory": "memory", "ThreadsPerCore": "threads"}
    sizes |= {"Sockets": "sockets", "CoresPerSocket": "cores"}
    node = {key: _text(item[name]["minimum"]) for key, name in sizes.items() if _is_uniform(item[name])}
    # The group has one sum of CPUs, and the memory of only one of its nodes.
    if len(hosts) == 1 or not item["cpus"]["allocated"]:
        node |= {"CPUAlloc": _text(item["cpus"]["allocated"]), "AllocMem": _text(item["memory"]["allocated"])}
    elif item["cpus"]["allocated"] == item["cpus"]["total"]:
        node["CPUAlloc"] = node.get("CPUTot")
    said = item.get("reason", {})
    node["Reason"] = _reason(
        said.get("description"), said.get("user") or item.get("reason_set_by_user"), said.get("time")
    )
    for host in hosts:
        listings.record(
            "nodes", host, NodeName=host, State=state, **_fields(item, json_fields.NODE_GROUP), **node
        )
    listings.lacks.append(("occupancy", "`sinfo --json` sums the nodes that are alike"))


def _is_uniform(amounts: Object) -> bool:
    return bool(amounts["minimum"] == amounts["maximum"])


def _add_partition(listings: Listings, item: Object) -> None:
    partition = _fields(item, json_fields.PARTITION)
    partition |= {key: "YES" for flag, key in _PARTITION_FLAGS.items() if flag in item.get("flags", ())}
    if partition.get("PreemptMode") == "CLUSTER_GLOBAL":
        del partition["PreemptMode"]
    if "oversubscribe" not in item.get("partition", {}):
        detail = "this version's JSON does not say which partition is the default, exclusive or for root only"
        listings.lacks.append(("queues", detail))
    listings.record("partitions", item["name"], **partition)


def _shares(item: Object) -> str | None:
    """What the job holds on each node, where the version says."""
    held, devices = _at(item, "job_resources", "nodes", "allocation") or [], item.get("gres_detail") or []
    lines = [
        f"Nodes={share['name']} CPU_IDs=0-{share['cpus']['count'] - 1} Mem={share['memory']['allocated']}"
        f" GRES={devices[place] if place < len(devices) else ''}"
        for place, share in enumerate(held)
    ]
    return " ".join(lines) or None


def _add_job(listings: Listings, item: Object) -> None:
    job = _fields(item, json_fields.JOB)
    words = names(job["JobState"])
    job["JobState"] = next((word for word in words if word in ("COMPLETING", "CONFIGURING")), words[0])
    for owner, part in (("ArrayJobId", "ArrayTaskId"), ("HetJobId", "HetJobOffset")):
        if owner not in job:
            job.pop(part, None)
    if not _text(item.get("time_minimum"), "nonzero"):
        job.pop("TimeMin", None)
    if most := _text(item.get("max_nodes"), "nonzero"):
        job["NumNodes"] += f"-{most}"
    job["OverSubscribe"] = _SHARING.get(_text(item.get("shared")) or "", "OK")
    listings.record("jobs", job["JobId"], **job, **{SHARES: _shares(item)})


def _add_reservation(listings: Listings, item: Object) -> None:
    booked = _fields(item, json_fields.RESERVATION)
    if item.get("core_specializations"):
        booked["CoreIDs"] = item["core_specializations"][0]["core"]
    if not booked.keys() & {"Users", "Groups", "Accounts"}:
        listings.lacks.append(
            ("reservations", f"the JSON does not say who may use reservation {item['name']}")
        )
    listings.record("reservations", item["name"], **booked)


def _add_license(listings: Listings, item: Object) -> None:
    # A hierarchical resource has one record for each set of nodes.
    listings.record(
        "licenses", f"{item['LicenseName']} {item.get('Nodes')}", **_fields(item, json_fields.LICENSE)
    )


def _accounting(items: list[Object], fields: str) -> str:
    rows = [_fields(item, fields) for item in items]
    for row in rows:
        flags = (_QOS_FLAGS.get(flag) or flag.title().replace("_", "") for flag in names(row.get("Flags")))
        row["Flags"] = ",".join(flags)
        row["PreemptMode"] = row.get("PreemptMode", "").replace("DISABLED", "cluster").lower()
    return sacctmgr.parsable(rows, [title for title, _, _ in _entries(fields)])


def _config(document: Object) -> str:
    values = document["slurm_conf"] | {"SLURM_VERSION": _at(document, "meta", "slurm", "release")}
    lines = (
        f"{name.replace('Fairshare', 'FairShare')} = {_text(value, 'null')}\n"
        for name, value in values.items()
    )
    return "".join(lines)


_RECORDS = {
    "nodes": _add_node,
    "sinfo": _add_node_group,
    "partitions": _add_partition,
    "jobs": _add_job,
    "reservations": _add_reservation,
    "licenses": _add_license,
}
_TABLES = {"qos": json_fields.QOS, "associations": json_fields.ASSOCIATION, "users": json_fields.USER}


def add(listings: Listings, text: str) -> None:
    key, document = _document(text)
    if errors := document.get("errors"):
        raise ValueError(f"Slurm reported: {errors[0].get('description') or errors[0].get('error')}")
    if key == "slurm_conf":
        listings.texts["config"] = _config(document)
        if _text(document[key].get("DefMemPerCPU")) in (None, "0") and "DefMemPerNode" not in document[key]:
            listings.lacks.append(("config", "the JSON of the configuration leaves out DefMemPerNode"))
    elif key in _TABLES:
        listings.texts[key] = _accounting(document[key], _TABLES[key])
    else:
        listings.records.setdefault("nodes" if key == "sinfo" else key, {})
        for item in document[key]:
            _RECORDS[key](listings, item)
