"""qstat -j: the scheduler's messages, and whole jobs, whose environment and command line are secret."""

import re
from dataclasses import replace
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from nodetop.collect.sge.listing import JobLine, moment, root_name, whole_lines, xml_tree
from nodetop.collect.sge.values import assignments, names
from nodetop.collect.units import count

JOB_START = re.compile(r"^job_number: +([0-9]+) *$", re.MULTILINE)
MESSAGES_START = re.compile(r"^scheduling info: ", re.MULTILINE)
_RULE = "=" * 62
_FIELD = re.compile(r"([a-z][a-z_ ()-]*?)(?: +[0-9]+)?: +(.*)")
_INFO = re.compile(r"^scheduling info: +(.*(?:\n {20,}.*)*)", re.MULTILINE)
# Only these are kept. A value in the environment may hold a line break, and so pass for a later field:
# each key counts once, and only with a value of its own form.
_KEPT_FIELDS = {
    "job_number": r"[0-9]+",
    "submission_time": r"[A-Z][a-z]{2} [A-Z][a-z]{2} [0-9: ]+|[0-9/:. -]+",
    "owner": r"\S+",
    "group": r"\S+",
    "job_name": r".+",
    "project": r"\S+",
    "reserve": r"[yn]",
    "hard resource_list": r"\S+",
    "hard_resource_list": r"\S+",
    "hard_queue_list": r"\S+",
    "parallel environment": r"\S+ range: \S+",
    "job-array tasks": r"[0-9,:-]+",
    "jid_predecessor_list": r"[0-9,]+",
    "usage": r"(?:cpu|wallclock)=[0-9:]+, [\w=:./, ]+",
}
_KEPT_ELEMENTS = re.compile(
    "JB_(job_number|job_name|owner|group|project|submission_time|reserve|pe|pe_range"
    "|hard_resource_list|hard_queue_list|ja_structure|ja_tasks)"
)
_KEPT_TASK_ELEMENTS = frozenset({"JAT_task_number", "JAT_start_time", "JG_qname", "JG_slots"})


def read_messages(text: str) -> dict[str, list[str]]:
    """What the last scheduling pass said of each job."""
    said: list[tuple[str, str]] = []
    if root_name(text):
        for entry in xml_tree(text, "message", "detailed_job_info").iterfind(".//SME_message_list/*"):
            said += ((job, entry.findtext("MES_message", "")) for job in _texts(entry, ".//ULNG_value"))
    else:
        heading = ""
        for line in text.split("\n"):
            if line.startswith("\t"):
                said += ((job, heading) for job in names(line))
            elif line[:1].strip():
                heading = line
    messages: dict[str, list[str]] = {}
    for job, message in dict.fromkeys(said):
        messages.setdefault(job, []).append(message)
    return messages


def redact(text: str) -> str:
    return _redact_xml(text) if root_name(text) else _redact_text(text)


def _text_jobs(text: str) -> list[dict[str, str]]:
    jobs = []
    for block in re.split(r"(?m)^(?=job_number: +[0-9]+ *$)", text)[1:]:
        fields: dict[str, str] = {}
        for line in block.split("\n"):
            match = _FIELD.fullmatch(line.rstrip()) if len(line) < 10_000 else None
            if match and re.fullmatch(_KEPT_FIELDS.get(match[1], "(?!)"), match[2]):
                fields.setdefault(match[1], match[2])
        if info := _INFO.findall(block):
            fields["scheduling info"] = info[-1]
        jobs.append(fields)
    return jobs


def _redact_text(text: str) -> str:
    if text and not text.endswith("\n"):
        raise ValueError("its output is cut off")
    fields = ("".join(f"{key + ':':27} {value}\n" for key, value in job.items()) for job in _text_jobs(text))
    return "".join(f"{_RULE}\n{lines}" for lines in fields)


def _xml_jobs(tree: Element) -> list[Element]:
    return [element for element in tree.iter() if element.find("JB_job_number") is not None]


def _redact_xml(text: str) -> str:
    tree = xml_tree(text, "detailed_job_info", "unknown_jobs")
    clean = Element("detailed_job_info")
    holder = ElementTree.SubElement(clean, "djob_info")
    for job in _xml_jobs(tree):
        kept = ElementTree.SubElement(holder, "element")
        for child in job:
            if child.tag == "JB_ja_tasks":
                # A task can hold the environments of its parallel subtasks.
                cells = [cell for cell in child.iter() if cell.tag in _KEPT_TASK_ELEMENTS]
                child = Element(child.tag)
                child.extend(cells)
            if _KEPT_ELEMENTS.fullmatch(child.tag):
                kept.append(child)
    clean.extend(tree.findall("messages"))
    for element in clean.iter():
        element.tail = None
    ElementTree.indent(clean)
    return ElementTree.tostring(clean, encoding="unicode") + "\n"


def read_jobs(text: str) -> list[JobLine]:
    if not root_name(text):
        return [_text_job(fields) for fields in _text_jobs("\n".join(whole_lines(text)))]
    tree = xml_tree(text, "detailed_job_info")
    messages = read_messages(text)
    return [line for element in _xml_jobs(tree) for line in _xml_job(element, messages)]


def _text_job(fields: dict[str, str]) -> JobLine:
    pe, _, pe_range = fields.get("parallel environment", "").partition(" range: ")
    return JobLine(
        fields["job_number"],
        name=fields.get("job_name"),
        owner=fields.get("owner"),
        group=fields.get("group"),
        project=fields.get("project", ""),
        state="r" if "usage" in fields else "",
        submitted_at=moment(fields.get("submission_time")),
        requests=assignments(fields.get("hard resource_list") or fields.get("hard_resource_list")),
        pe=pe or None,
        pe_range=pe_range or None,
        queues=names(fields.get("hard_queue_list")),
        waits_for=names(fields.get("jid_predecessor_list")),
        reserves=fields.get("reserve") == "y",
        messages=[line.strip() for line in fields.get("scheduling info", "").splitlines()],
    )


def _texts(element: Element, path: str) -> list[str]:
    return [found.text or "" for found in element.iterfind(path)]


def _xml_job(element: Element, messages: dict[str, list[str]]) -> list[JobLine]:
    """Univa repeats a list's fields where the others wrap each entry, so entries are read by position."""
    number = element.findtext("JB_job_number", "")
    resources = (_texts(element, f"JB_hard_resource_list//{key}") for key in ("CE_name", "CE_stringval"))
    bounds = zip(*(_texts(element, f"JB_pe_range//{key}") for key in ("RN_min", "RN_max")), strict=False)
    job = JobLine(
        number,
        name=element.findtext("JB_job_name"),
        owner=element.findtext("JB_owner"),
        group=element.findtext("JB_group"),
        project=element.findtext("JB_project", ""),
        submitted_at=moment(element.findtext("JB_submission_time")),
        requests=dict(zip(*resources, strict=False)),
        pe=element.findtext("JB_pe"),
        pe_range=",".join(low if low == high else f"{low}-{high}" for low, high in bounds) or None,
        queues=_texts(element, "JB_hard_queue_list//QR_name"),
        reserves=element.findtext("JB_reserve") == "true",
        messages=messages.get(number, []),
    )
    is_array = element.findtext("JB_ja_structure//RN_max", "1") != "1"
    lines: list[JobLine] = []
    for cell in element.iterfind("JB_ja_tasks//*"):
        if cell.tag == "JAT_task_number":
            lines.append(replace(job, tasks=(cell.text or "") if is_array else ""))
        elif lines and cell.tag == "JAT_start_time":
            lines[-1].started_at = moment(cell.text)
            lines[-1].state = "r" if lines[-1].started_at else ""
        elif lines and cell.tag == "JG_qname":
            if lines[-1].instance:
                lines.append(replace(lines[-1]))
            lines[-1].instance = cell.text or ""
        elif lines and cell.tag == "JG_slots":
            lines[-1].slots = count(cell.text)
    return lines or [job]
