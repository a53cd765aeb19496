"""qstat's listings of jobs and queue instances, with any of -f, -F, -r, -ext, -g and -explain."""

import re
from xml.etree.ElementTree import Element

from nodetop.collect.sge.listing import (
    STAMP,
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
    xml_tree,
)
from nodetop.collect.sge.values import finite, names
from nodetop.collect.units import count

FULL_HEADER = re.compile(r"^queuename +qtype +(?:resv/)?used/tot\.", re.MULTILINE)
JOB_HEADER = re.compile(r"^job-ID +prior .*\buser\b.*\bstate\b.*$", re.MULTILINE)
SUMMARY_HEADER = re.compile(r"^CLUSTER QUEUE +CQLOAD +USED .*$", re.MULTILINE)
_INSTANCE = re.compile(r"(\S+) +([BIPCN]+) +(?:[0-9]+/)?([0-9]+)/([0-9]+) +\S+ +(\S+)(?: +([A-Za-z]+))? *")
# Between the priority and the name, -ext, -urg and -pri add numbers; a job's name never starts with a digit.
_JOB = re.compile(
    r" *(?P<number>[0-9]+) +(?P<priority>-?[0-9.]+)(?: +-?[0-9.]+)* +(?P<name>\S+) +(?P<owner>\S+)"
    r"(?: +(?P<project>\S+) +\S+)?? +(?P<state>[dEhqrRsStTwPNz]{1,5})"
    rf"(?: +(?P<stamp>{STAMP}|[0-9-]{{10}} [0-9:]{{8}})\S*|(?= +(?:NA|[0-9]+)[ :]))(?P<rest>.*)"
)
# The last of -ext's figures is the share, and the only one with two decimals.
_EXTENDED = re.compile(r".* [0-9]\.[0-9]{2} ")
_TASK = re.compile(r" {20,}(?:.* )?(MASTER|SLAVE)\b.*")
_DETAIL = re.compile(r" +([A-Z][A-Za-z ()-]+): *(.*)")
_REQUEST = re.compile(r"([^\s=]+)=(.*?)(?: \((?:default|-?[0-9.]+)\))? *")
_SUMMARY_COLUMNS = {"USED": "used", "AVAIL": "available", "TOTAL": "total"}


def read(text: str) -> Listing:
    return _read_xml(text) if root_name(text) else _read_text(text)


def read_summary(text: str) -> dict[str, dict[str, int | None]]:
    """`qstat -g c`: the used, available and total slots of each cluster queue."""
    if root_name(text):
        return {
            entry.findtext("name", ""): {key: count(entry.findtext(key)) for key in _SUMMARY_COLUMNS.values()}
            for entry in xml_tree(text, "job_info").iter("cluster_queue_summary")
        }
    header = SUMMARY_HEADER.search(text)
    if not header:
        raise ValueError("it has no CLUSTER QUEUE header")
    titles = header[0].split()[1:]
    lines = [line.split() for line in whole_lines(text[header.end() :])]
    rows = [dict(zip(titles, words, strict=True)) for words in lines if len(words) == len(titles)]
    return {
        row["QUEUE"]: {key: count(row.get(title)) for title, key in _SUMMARY_COLUMNS.items()} for row in rows
    }


def _read_xml(text: str) -> Listing:
    listing = Listing()
    for element in xml_records(text, "job_info", "Queue-List", "job_list"):
        if element.tag == "job_list":
            listing.jobs.append(_xml_job(element))
            continue
        name = element.findtext("name", "")
        # Its own jobs have just ended.
        for job in listing.jobs[len(listing.jobs) - len(element.findall("job_list")) :]:
            job.instance, job.is_share = name, True
        queue, _, host = name.partition("@")
        used, slots = count(element.findtext("slots_used")), count(element.findtext("slots_total"))
        instance = Instance(queue, host, element.findtext("qtype", ""), used, slots)
        instance.state = element.findtext("state", "").strip()
        reasons = (child.text or "" for child in element if child.tag.endswith(("-reason", "message")))
        instance.reason = "; ".join(" ".join(reason.split()) for reason in reasons)
        values = element.findall("resource")
        instance.values.update(named_value(v.get("name", ""), v.get("type", "hl"), v.text) for v in values)
        listing.has_values |= bool(values)
        if arch := element.findtext("arch"):
            instance.values.setdefault("arch", Value("hl", arch))
        listing.instances.append(instance)
    return listing


def _xml_job(element: Element) -> JobLine:
    cells = {child.tag: child.text or "" for child in element}
    job = JobLine(
        cells.get("JB_job_number", ""),
        cells.get("tasks", ""),
        cells.get("JB_name"),
        cells.get("JB_owner"),
        project=cells.get("JB_project"),
        state=cells.get("state", ""),
        priority=finite(cells.get("JAT_prio")),
        submitted_at=moment(cells["JB_submission_time"]) if "JB_submission_time" in cells else None,
        started_at=moment(cells["JAT_start_time"]) if "JAT_start_time" in cells else None,
        instance=cells.get("queue_name", ""),
        slots=count(cells.get("slots")),
        role=cells.get("master", ""),
    )
    job.is_share = bool(job.role)
    if cells.keys() & {"full_job_name", "hard_request", "requested_pe", "hard_req_queue"}:
        job.requests = {}
        for child in element:
            name, text = child.get("name", ""), child.text or ""
            if child.tag == "hard_request":
                job.requests[name] = text
            elif child.tag == "requested_pe":
                job.pe, job.pe_range = job.pe or name, text
            elif child.tag == "granted_pe":
                job.pe, job.granted = name, count(text)
            elif child.tag == "hard_req_queue":
                job.queues.append(text)
            elif child.tag == "predecessor_jobs":
                job.waits_for.append(text)
    return job


def _read_text(text: str) -> Listing:
    header = FULL_HEADER.search(text) or JOB_HEADER.search(text)
    if not header:
        raise ValueError("it has no header")
    is_full = header[0].startswith("queuename")
    listing = Listing()
    instance: Instance | None = None
    job: JobLine | None = None
    label = ""
    for line in whole_lines(text[header.start() :])[1:]:
        if line.startswith(("###", "---")):
            instance = job = None
        elif match := _INSTANCE.fullmatch(line):
            instance, job = _text_instance(match), None
            listing.instances.append(instance)
        elif instance and (value := value_line(line)):
            instance.values[value[0]] = value[1]
            listing.has_values = True
        elif match := _JOB.fullmatch(line):
            job, label = _text_job(match, instance, is_full), ""
            listing.jobs.append(job)
        elif job and (match := _TASK.fullmatch(line)):
            place = next((word for word in line.split() if "@" in word), job.instance)
            listing.jobs.append(JobLine(job.number, job.tasks, instance=place, slots=1, role=match[1]))
        elif job and line.startswith("       "):
            detail = _DETAIL.fullmatch(line)
            label = detail[1] if detail else label
            _read_detail(job, label, (detail[2] if detail else line).strip())
        elif instance and line.startswith("\t"):
            instance.reason = "; ".join(filter(None, [instance.reason, line.strip()]))
    return listing


def _text_instance(match: re.Match[str]) -> Instance:
    name, kinds, used, slots, arch, state = match.groups("")
    queue, _, host = name.partition("@")
    instance = Instance(queue, host, kinds, count(used), count(slots), state)
    if arch != "-NA-":
        instance.values["arch"] = Value("hl", arch)
    return instance


def _text_job(match: re.Match[str], instance: Instance | None, is_full: bool) -> JobLine:
    job = JobLine(match["number"], "", match["name"], match["owner"], state=match["state"])
    job.priority = finite(match["priority"])
    job.project = "" if match["project"] == "NA" else match["project"]
    words = _EXTENDED.sub("", match["rest"] + " ", count=1).split()
    if instance:
        job.instance = f"{instance.queue}@{instance.host}"
    elif words and "@" in words[0]:
        job.instance = words.pop(0)
    job.role = next((word for word in words if word in ("MASTER", "SLAVE")), "")
    figures = [word for word in words if re.fullmatch(r"[0-9][0-9,:-]*", word)]
    if job.role:
        job.slots = 1
    elif figures and figures[0].isdigit():
        job.slots = count(figures.pop(0))
    job.tasks = figures[0] if figures and "cpu=" not in match["rest"] else ""
    job.is_share = is_full or bool(job.role)
    if job.instance:
        job.started_at = moment(match["stamp"])
    else:
        job.submitted_at = moment(match["stamp"])
    return job


def _read_detail(job: JobLine, label: str, text: str) -> None:
    """One of the lines that -r adds."""
    if job.requests is None:
        job.requests = {}
    if label == "Full jobname":
        job.name = text
    elif label == "Requested PE":
        job.pe, _, job.pe_range = text.partition(" ")
    elif label == "Granted PE":
        job.pe, _, granted = text.partition(" ")
        job.granted = count(granted)
    elif label == "Hard Resources" and not text.endswith("(default)"):
        if request := _REQUEST.fullmatch(text):
            job.requests[request[1]] = request[2]
    elif label == "Hard requested queues":
        job.queues = names(text)
    elif label == "Predecessor Jobs":
        job.waits_for = names(text)
