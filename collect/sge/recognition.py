"""Which question a piece of saved output answers."""

import re

from nodetop.collect.sge import job_details, qconf, qhost, qstat, quota_usage, reservations
from nodetop.collect.sge.listing import root_name

_HEAD = 4000
_VALUE = re.compile(r"^\s+(?:Host Resource\(s\):\s+)?[ghq][lLcfF]:\S+=", re.MULTILINE)
_FIRST_KEY = re.compile(
    rf"^({'|'.join({kind.first for kind in qconf.KINDS.values()})})[ \t]+(\S+)[ \t]*$", re.MULTILINE
)
_LEGACY = {
    "qhost -q -F": "host_values",
    "qstat -f": "instances",
    "qconf -sql": "queue_names",
    "qconf -srqsl": "quota_set_names",
}
_LEGACY_OBJECTS = {"-sq": "queue", "-se": "host", "-srqs": "quota_set", "-su": "access_list"}


def recognise(text: str) -> str | None:
    head = text[:_HEAD]
    if root := root_name(head):
        return _xml(root, text)
    return _listing(head, text) or _configuration(head, text)


def legacy_question(command: str) -> str | None:
    words = command.split(" ")
    if len(words) == 3 and words[0] == "qconf" and words[1] in _LEGACY_OBJECTS:
        return f"{_LEGACY_OBJECTS[words[1]]}:{words[2]}"
    return _LEGACY.get(command)


def _hosts(has_values: bool, has_queues: bool, has_jobs: bool) -> str:
    if has_values:
        return "host_values"
    return "host_queues" if has_queues else "host_jobs" if has_jobs else "hosts"


def _xml(root: str, text: str) -> str | None:
    if root == "qhost":
        return _hosts("<resourcevalue" in text, "<queuevalue" in text, "<jobvalue" in text)
    if root == "job_info":
        if "<cluster_queue_summary>" in text:
            return "queue_summary"
        if "<Queue-List>" in text:
            return "instance_values" if "<resource " in text else "instances"
        return "job_requests" if "<full_job_name>" in text else "jobs"
    if root == "detailed_job_info" and (job := re.search(r"<JB_job_number>([0-9]+)<", text)):
        return f"job_details:{job[1]}"
    if root == "qrstat":
        detail = re.search(r"<id>([0-9]+)<", text) if "<granted_slots" in text else None
        return f"reservation_details:{detail[1]}" if detail else "reservations"
    if root == "message" and "<SME_" in text:
        return "messages"
    return "quota_usage" if root == "qquota_result" else None


def _listing(head: str, text: str) -> str | None:
    if qhost.HEADER.search(head):
        return _hosts(bool(_VALUE.search(text)), bool(qhost.QUEUE_LINE.search(text)), " job-ID " in text)
    if qstat.FULL_HEADER.search(head):
        return "instance_values" if _VALUE.search(text) else "instances"
    if qstat.JOB_HEADER.search(head):
        return "job_requests" if "Full jobname:" in text else "jobs"
    if job := job_details.JOB_START.search(head):
        return f"job_details:{job[1]}"
    if reservation := reservations.DETAIL_START.search(head):
        return f"reservation_details:{reservation[1]}"
    headers = {
        "queue_summary": qstat.SUMMARY_HEADER,
        "messages": job_details.MESSAGES_START,
        "quota_usage": quota_usage.HEADER,
        "reservations": reservations.HEADER,
        "complexes": qconf.COMPLEX_HEADER,
    }
    return next((question for question, header in headers.items() if header.search(head)), None)


def _configuration(head: str, text: str) -> str | None:
    if (quota := qconf.QUOTA_START.search(head)) and re.search(r"^\s*limit\s.*\bto\b", text, re.MULTILINE):
        return f"quota_set:{quota[1]}"
    first = _FIRST_KEY.search(head)
    if not first:
        return None
    record = qconf.split_records(text if text.endswith("\n") else f"{text}\n", first[1])[:1]
    for kind, (key, required) in qconf.KINDS.items():
        if record and key == first[1] and all(name in record[0] for name in required):
            if kind in ("scheduler", "cluster"):
                return kind
            host = record[0].get("hostname") if kind == "queue" else None
            return f"{kind}:{first[2]}@{host}" if host else f"{kind}:{first[2]}"
    return None
