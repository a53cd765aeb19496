"""The tables of sinfo."""

import re
from collections import Counter, defaultdict

from nodetop.collect import hostlist
from nodetop.collect.slurm.pasted.columns import Table
from nodetop.collect.slurm.pasted.listings import Listings
from nodetop.collect.slurm.records import Fields

# sinfo's words, short and long, as scontrol's. What is not here counts as out of service.
_STATES = {
    "alloc": "ALLOCATED",
    "mix": "MIXED",
    "comp": "COMPLETING",
    "drng": "DRAINING",
    "drain": "DRAINED",
    "failg": "FAIL",
    "failing": "FAIL",
    "futr": "FUTURE",
    "inval": "INVALID_REG",
    "unk": "UNKNOWN",
    "boot": "REBOOT",
    "plnd": "IDLE+PLANNED",
    "planned": "IDLE+PLANNED",
    "resv": "IDLE+RESERVED",
    "reserved": "IDLE+RESERVED",
    "block": "IDLE+BLOCKED",
    "blocked": "IDLE+BLOCKED",
    "pow_dn": "IDLE+POWER_DOWN",
    "pow_up": "IDLE+POWERING_UP",
}
_STATE = re.compile(
    rf"({'|'.join(_STATES)}|idle|allocated|mixed|completing|draining|drained|down|fail|future|maint|unknown"
    r"|reboot\w*|npc|perfctrs|cloud|power\w+)((?:\+\w+)*)([*~#!%$@^+-]*)",
    re.IGNORECASE,
)
_AVAILABILITY = {"up": "UP", "down": "DOWN", "drain": "DRAIN", "inact": "INACTIVE", "inactive": "INACTIVE"}
_FOUR_COUNTS = re.compile(r"([0-9]+)/([0-9]+)/([0-9]+)/([0-9]+)")
_WHOLE_GRES = re.compile(r"\(null\)|.*:[0-9]+[KMGTP]?(?:\([^()]*\))?")
_HARDWARE = ("CPUS", "MEMORY", "GRES", "AVAIL_FEATURES")
_NAME = re.compile(r"[\w.-]+\*?")


def _state(row: Fields) -> str | None:
    if not (match := _STATE.fullmatch(row.get("STATECOMPLETE") or row.get("STATE", ""))):
        return None
    word, flags, marks = match.groups()
    state = (word if flags else _STATES.get(word.lower(), word)).upper() + flags.upper()
    return state + "+COMPLETING" * ("+" in marks) + marks.replace("+", "")


def _whole(text: str | None) -> str | None:
    """A number, unless it is only the least of several nodes', as in 32+."""
    return text if text and text.isdigit() else None


def _use(row: Fields, state: str, nodes: int) -> dict[str, str | None]:
    total, allocated = _whole(row.get("CPUS")), None
    if nodes == 1 and (counts := _FOUR_COUNTS.fullmatch(row.get("CPUS(A/I/O/T)", ""))):
        allocated, total = counts[1], counts[4]
    is_empty = bool(re.match("IDLE|DRAINED|DOWN", state)) and "COMPLETING" not in state
    memory = _whole(row.get("ALLOCMEM")) if nodes == 1 else None
    return {
        "CPUTot": total,
        "CPUAlloc": allocated or ("0" if is_empty else total if state.startswith("ALLOCATED") else None),
        "RealMemory": _whole(row.get("MEMORY")),
        "AllocMem": memory or ("0" if is_empty else None),
    }


def _reason(row: Fields) -> str | None:
    reason, user, moment = (row.get(title, "") for title in ("REASON", "USER", "TIMESTAMP"))
    if reason in ("", "none"):
        return None
    return f"{reason} [{user.partition('(')[0]}@{moment}]" if user and moment[:1].isdigit() else reason


def _add_nodes(listings: Listings, row: Fields, hosts: list[str], state: str | None) -> None:
    gres, used = (text if _WHOLE_GRES.fullmatch(text) else None for text in _cells(row, "GRES", "GRES_USED"))
    for host in hosts:
        node = listings.record(
            "nodes",
            host,
            NodeName=host,
            State=state,
            Gres=gres,
            GresUsed=used,
            ActiveFeatures=row.get("ACTIVE_FEATURES") or row.get("AVAIL_FEATURES"),
            **_use(row, state or "", len(hosts)),
        )
        # `sinfo -R` has the stamp, and other forms the longer text.
        if (reason := _reason(row)) and len(reason) > len(node.get("Reason", "")):
            node["Reason"] = reason


def _cells(row: Fields, *titles: str) -> list[str]:
    return [row.get(title, "") for title in titles]


def _add_partition(listings: Listings, row: Fields) -> None:
    name = row["PARTITION"].rstrip("*")
    longest, usual = (
        {"infinite": "UNLIMITED", "n/a": "NONE"}.get(text, text) or None
        for text in _cells(row, "TIMELIMIT", "DEFAULTTIME")
    )
    listings.record(
        "partitions",
        name,
        PartitionName=name,
        Default="YES" if row["PARTITION"].endswith("*") else None,
        State=_AVAILABILITY.get(row.get("AVAIL", "")),
        MaxTime=longest,
        DefaultTime=usual,
        PriorityTier=_whole(row.get("PRIO_TIER")),
    )


def _hosts(row: Fields) -> list[str] | None:
    """None for a line that is not sinfo's. A list that the column's width cut short names no node."""
    listed, stated = row.get("NODELIST") or row.get("HOSTNAMES", ""), row.get("NODES", "")
    is_stateless = any(row.get(title, "n/a") != "n/a" for title in ("STATE", "STATECOMPLETE")) and not _state(
        row
    )
    if (
        is_stateless
        or not _NAME.fullmatch(row.get("PARTITION") or "-")
        or not re.fullmatch(r"[\d.K]*", stated)
    ):
        return None
    try:
        hosts = hostlist.expand(listed)
    except ValueError:
        return []
    return [] if "NODELIST" in row and stated.isdigit() and int(stated) != len(hosts) else hosts


def add(listings: Listings, table: Table) -> None:
    members: dict[str, dict[str, None]] = defaultdict(dict)
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for row in table.rows:
        if (hosts := _hosts(row)) is None:
            table.strays += 1
            continue
        name, state = row.get("PARTITION", "").rstrip("*"), _state(row)
        if state or _reason(row) or any(_cells(row, *_HARDWARE)):
            _add_nodes(listings, row, hosts, state)
        if name:
            _add_partition(listings, row)
            members[name] |= dict.fromkeys(hosts)
            nodes, cpus = (text.rpartition("/")[2] for text in _cells(row, "NODES(A/I/O/T)", "CPUS(A/I/O/T)"))
            totals[name]["TotalNodes"] += int(_whole(row.get("NODES")) or _whole(nodes) or len(hosts))
            totals[name]["TotalCPUs"] += int(_whole(cpus) or 0)
        if row.get("NODELIST") and not hosts:
            listings.notes.append("sinfo cut some node lists short, and those nodes are left out")
    for name, hosts_of in members.items():
        partition = listings.record("partitions", name)
        partition["Nodes"] = hostlist.collapse([*hostlist.expand(partition.get("Nodes", "")), *hosts_of])
        for key, amount in (+totals[name]).items():
            partition[key] = str(max(amount, int(_whole(partition.get(key)) or 0)))
    if "REASON" in table.titles and "PARTITION" not in table.titles:
        listings.notes.append("`sinfo -R` lists only the nodes that are out of service")
    listings.lacks.append(("access", "sinfo shows no access lists, defaults or reservations"))


def _title(cells: list[str], is_first: bool) -> str:
    if all(_STATE.fullmatch(cell) for cell in cells):
        return "STATE"
    if all(_FOUR_COUNTS.fullmatch(cell) for cell in cells):
        # With one node on a line, a count of nodes has the total 1.
        return "" if all(cell.endswith("/1") for cell in cells) else "CPUS(A/I/O/T)"
    if any("gpu:" in cell for cell in cells):
        return "GRES_USED" if any("(IDX:" in cell for cell in cells) else "GRES"
    if not all(_NAME.fullmatch(cell) and not cell.isdigit() for cell in cells):
        return ""
    return "PARTITION" if any(cell.endswith("*") for cell in cells) else "NODELIST" if is_first else ""


def headless(text: str) -> Table | None:
    """`sinfo -h -N`, with the node first. Only columns whose values say what they are get a title."""
    separator = "|" if "|" in text[:2000] else None
    lines = [[cell.strip() for cell in line.split(separator)] for line in text.split("\n") if line.strip()]
    if not lines or len(lines[0]) < 2 or any(len(cells) != len(lines[0]) for cells in lines):
        return None
    titles = [_title(list(cells), not place) for place, cells in enumerate(zip(*lines, strict=True))]
    if titles[0] != "NODELIST" or "STATE" not in titles or titles.count("GRES") > 1:
        return None
    return Table(titles, rows=[dict(zip(titles, cells, strict=True)) for cells in lines])
