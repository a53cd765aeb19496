"""qhost, with any of -F, -q and -j, as text or XML."""

import re

from nodetop.collect.sge.listing import (
    STAMP,
    HostLine,
    Instance,
    JobLine,
    Listing,
    Value,
    moment,
    named_value,
    root_name,
    value_line,
    whole_lines,
    xml_records,
)
from nodetop.collect.sge.values import finite
from nodetop.collect.units import count

HEADER = re.compile(r"^HOSTNAME +ARCH +(?:NCPU|NPROC) .*MEMTOT.*$", re.MULTILINE)
QUEUE_LINE = re.compile(
    r"^ +(\S+) +([BIPCN]+) +(?:[0-9]+/)?([0-9]+)/([0-9]+)(?: +([A-Za-z]+))? *$", re.MULTILINE
)
_JOB = re.compile(rf" *([0-9]+) +(\S+) +(\S+) +(\S+) +([A-Za-z]+) +({STAMP})\S* +(\S+) +([A-Z]+) *(\S*) *")
_TASK = re.compile(r" {20,}(\S+) +(MASTER|SLAVE)\b.*")
_COLUMNS = {
    "ARCH": "arch",
    "NCPU": "num_proc",
    "NPROC": "num_proc",
    "LOAD": "load_avg",
    "NLOAD": "np_load_avg",
    "MEMTOT": "mem_total",
    "MEMUSE": "mem_used",
}


def read(text: str) -> Listing:
    listing = _read_xml(text) if root_name(text) else _read_text(text)
    if not listing.hosts:
        raise ValueError("it lists no host")
    return listing


def _host(name: str, summary: dict[str, str]) -> HostLine:
    values = {key: Value("hl", text) for key, text in summary.items() if text not in ("", "-")}
    return HostLine(name, values, is_silent=not values.keys() & {"load_avg", "np_load_avg", "mem_used"})


def _read_text(text: str) -> Listing:
    header = HEADER.search(text)
    if not header:
        raise ValueError("it has no HOSTNAME header")
    titles = header[0].split()
    listing = Listing()
    for line in whole_lines(text[header.end() :]):
        words = line.split()
        if not words or words[0].startswith("---") or words == titles:
            continue
        if not line[0].isspace():
            # A long name can run into the next column; then only the name is sure.
            cells = dict(zip(titles, words, strict=True)) if len(words) == len(titles) else {}
            if cells or (len(words) == len(titles) - 1 and finite(words[-2]) is not None):
                summary = {key: cells[title] for title, key in _COLUMNS.items() if title in cells}
                listing.hosts.append(_host(words[0], summary))
        elif listing.hosts:
            _read_detail(line, listing)
    return listing


def _read_detail(line: str, listing: Listing) -> None:
    host = listing.hosts[-1]
    if value := value_line(line):
        host.values[value[0]] = value[1]
        listing.has_values = True
    elif match := QUEUE_LINE.fullmatch(line):
        queue, kinds, used, slots, state = match.groups("")
        listing.instances.append(Instance(queue, host.name, kinds, count(used), count(slots), state))
    elif match := _JOB.fullmatch(line):
        number, priority, name, owner, state, stamp, queue, role, tasks = match.groups()
        job = JobLine(number, tasks, name, owner, state=state, priority=finite(priority), slots=1, role=role)
        job.started_at = moment(stamp)
        # The column is ten wide: without its @, the queue's name is cut short.
        job.instance = f"{queue.partition('@')[0] if '@' in queue else ''}@{host.name}"
        listing.jobs.append(job)
    elif (match := _TASK.fullmatch(line)) and listing.jobs:
        last = listing.jobs[-1]
        listing.jobs.append(JobLine(last.number, last.tasks, instance=last.instance, slots=1, role=match[2]))


def _read_xml(text: str) -> Listing:
    listing = Listing()
    for element in xml_records(text, "qhost", "host"):
        summary = {child.get("name", ""): child.text or "" for child in element.findall("hostvalue")}
        summary["arch"] = summary.get("arch_string", "")
        host = _host(element.get("name", ""), {key: summary.get(key, "") for key in _COLUMNS.values()})
        if not host.name:
            continue
        listing.hosts.append(host)
        values = element.findall("resourcevalue")
        host.values.update(named_value(v.get("name", ""), v.get("dominance", "hl"), v.text) for v in values)
        listing.has_values |= bool(values)
        for child in element.findall("queue"):
            cells = {cell.get("name"): (cell.text or "").strip() for cell in child}
            used, slots = count(cells.get("slots_used")), count(cells.get("slots"))
            kinds, state = cells.get("qtype_string", ""), cells.get("state_string")
            listing.instances.append(Instance(child.get("name", ""), host.name, kinds, used, slots, state))
        for child in element.findall("job"):
            cells = {cell.get("name"): (cell.text or "").strip() for cell in child}
            job = JobLine(
                child.get("name", ""),
                cells.get("taskid", ""),
                cells.get("job_name"),
                cells.get("job_owner"),
                state=cells.get("job_state", ""),
                priority=finite(cells.get("priority", "").strip("'")),
                started_at=moment(cells.get("start_time")),
                instance=cells.get("qinstance_name") or cells.get("queue_name") or f"@{host.name}",
                slots=1,
                role=cells.get("pe_master", ""),
            )
            listing.jobs.append(job)
    return listing
