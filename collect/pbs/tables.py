"""The summary tables that people paste most, as records with the few attributes that they show."""

import re

from nodetop.collect.pbs import markup
from nodetop.collect.pbs.records import Attributes, Listing

HEADERS = {
    "queue_limits": r"Queue +Memory +CPU Time +Walltime +Node +Run +Que +Lm +State",
    "queue_counts": r"Queue +Max +Tot +Ena +Str +Que +Run ",
    "job_table": r"Job [iI][dD] +(?:Name +User +Time Use S Queue|Username +Queue +Jobname +SessID)",
    "node_table": r"vnode +state +njobs +run +susp +f/t +f/t +f/t +f/t +jobs",
}
_QUEUE_LIMITS = re.compile(r"^ *(\S+) +(\S+) +(\S+) +(\S+) +(\S+) +\d+ +\d+ +(\S+) +([ED]) ([RS]) *$", re.M)
_QUEUE_COUNTS = re.compile(r"^ *(\S+) +(\d+) +-?\d+ +(yes|no) +(yes|no)(?: +-?\d+){6} +([ER])", re.M)
_JOB = re.compile(r"^ *(\d\S*) +(\S.{0,300}?) +(\S+) +\S+ +([A-Z]) +(\S+) *$", re.M)
_JOB_WITH_REQUEST = re.compile(
    r"^ *(\d\S*) +(\S+) +(\S+) +(\S+) +\S+ +(\S+) +(\S+) +\S+ +(\S+) +([A-Z]) ", re.M
)
_NODE = re.compile(r"^ *(\S+) +(\S+)(?: +\d+){3} +\S+(?: b)?/\S+(?: b)? +(-?\d+/\d+) +\S+ +(-?\d+/\d+)", re.M)


def _shown(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value not in ("--", "")}


def _clock(text: str) -> str:
    """Hours first, with the seconds that a narrow column leaves off."""
    return ":".join(part or "0" for part in [*text.split(":"), "0"][:3]) if ":" in text else ""


def queue_limits(text: str) -> Listing:
    """`qstat -q`."""
    server = re.search(r"(?m)^ *server: (\S+)", text)
    listing = Listing(server=server[1] if server else None)
    for name, memory, cpu_time, walltime, nodes, running, enabled, started in _QUEUE_LIMITS.findall(text):
        listing.records[name] = _shown(
            {
                "resources_max.mem": memory,
                "resources_max.cput": _clock(cpu_time),
                "resources_max.walltime": _clock(walltime),
                "resources_max.nodect": nodes,
                "max_running": running,
                "enabled": str(enabled == "E"),
                "started": str(started == "R"),
            }
        )
    return listing


def queue_counts(text: str) -> Listing:
    """`qstat -Q`."""
    listing = Listing()
    for name, running, enabled, started, kind in _QUEUE_COUNTS.findall(text):
        listing.records[name] = _shown(
            {
                "queue_type": "Route" if kind == "R" else "Execution",
                "max_running": running.lstrip("0"),
                "enabled": str(enabled == "yes"),
                "started": str(started == "yes"),
            }
        )
    return listing


def job_table(text: str) -> Listing:
    """`qstat`, and `qstat -a`."""
    listing = Listing()
    if "SessID" not in text[: markup.HEAD]:
        for job_id, name, user, state, queue in _JOB.findall(text):
            listing.records[job_id] = {
                "Job_Name": name,
                "Job_Owner": user,
                "job_state": state,
                "queue": queue,
            }
        return listing
    for job_id, user, queue, name, nodes, cpus, walltime, state in _JOB_WITH_REQUEST.findall(text):
        listing.records[job_id] = _shown(
            {
                "Job_Name": name,
                "Job_Owner": user,
                "job_state": state,
                "queue": queue,
                "Resource_List.nodect": nodes,
                "Resource_List.ncpus": cpus,
                "Resource_List.walltime": _clock(walltime),
            }
        )
    return listing


def _node(name: str, state: str, cpus: str, gpus: str) -> Attributes:
    attributes = {"state": state, "resources_available.host": name.partition("[")[0]}
    for resource, pair in (("ncpus", cpus), ("ngpus", gpus)):
        if match := re.fullmatch(r"(-?[0-9]{1,9})/([0-9]{1,9})", pair):
            attributes[f"resources_available.{resource}"] = match[2]
            attributes[f"resources_assigned.{resource}"] = str(int(match[2]) - int(match[1]))
    return attributes


def node_table(text: str) -> Listing:
    """`pbsnodes -aSj`, without its memory: that is rounded so far that 124gb can print as 0tb."""
    if markup.json_start(text) is None:
        rows = _NODE.findall(text)
    else:
        listed = {name: markup.flat(node) for name, node in markup.read_json(text)[0]["nodes"].items()}
        rows = [(name, node["State"], node["ncpus f/t"], node["ngpus f/t"]) for name, node in listed.items()]
    listing = Listing({row[0]: _node(*row) for row in rows})
    divided = {name.partition("[")[0] for name in listing.records if "[" in name}
    for name, attributes in listing.records.items():
        # Without -v, a host with several vnodes shows 0/0.
        if attributes.get("resources_available.ncpus") == "0" and name not in divided:
            attributes.update(dict.fromkeys(("resources_available.ncpus", "resources_available.ngpus"), "?"))
    return listing
