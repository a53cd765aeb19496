"""Job and reservation listings without environments, command lines and paths.

Attributes are kept by name, never dropped by name, so one that a later version adds cannot leak.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from nodetop.collect.pbs import markup, records

_KEPT = re.compile(
    r"(?:Resource_List|resources_used|estimated|Walltime)\.[\w.-]+|array\w*|job_array_\w+|[cmqes]time"
    r"|Job_Name|Job_Owner|job_state|substate|queue|queue_type|server|Account_Name|project|Priority"
    r"|exec_host|exec_vnode|exec_gpus|Hold_Types|Execution_Time|depend|comment|euser|egroup|group_list"
    r"|start_time|eligible_time|run_count|max_run_subjobs|interactive|fault_tolerant|Rerunable|[Ee]xit_status"
)
_FREE_TEXT = r"(?:Variable_List|Submit_arguments|submit_args|executable|argument_list|job_arguments)"
_FREE_TEXT_START = re.compile(rf"\n[ \t]++{_FREE_TEXT} =")
_ENVIRONMENT = re.compile(r"PBS_O_[A-Z]+=")
_RESERVATION_VARIABLES = re.compile(
    r"^ *Variable_List =.*(?:\n(?!\n*(?:Resv ID|Name): | *[\w.]+ = |\n*\Z).*)*\n?", re.M
)


class _JobText:
    """`qstat -f` prints a newline in a value raw, so a value can look like attributes, or like a job."""

    def __init__(self, first_body: str) -> None:
        wrap = records.continuation(first_body)
        self.attribute = re.compile(rf"(\n(?!{wrap})[ \t]++({_KEPT.pattern}) =.*(?:\n{wrap}.*)*)")
        self.stray = re.compile(rf"\n(?!{wrap}|[ \t]++[\w.-]++ =|[ \t]*+(?:\n|\Z))")

    def past_value(self, part: str) -> str:
        """What follows a free-text value, which runs at least to the last line that is plainly its own."""
        end = max(part.rfind("PBS_O_"), 0)
        for stray in self.stray.finditer(part, end):
            end = stray.end()
        line_end = part.find("\n", end)
        return part[line_end:] if line_end >= 0 else ""

    def kept(self, body: str) -> str:
        head, *parts = _FREE_TEXT_START.split(body)
        lines: dict[str, str] = {}
        for line, name in self.attribute.findall("".join([head, *map(self.past_value, parts)])):
            lines.setdefault(name, line)
        return "".join(lines.values())


def _is_kept(name: str) -> bool:
    return _KEPT.fullmatch(name) is not None


def _real_jobs(text: str) -> Iterator[tuple[str, str]]:
    """Each job's id and text, with what only looks like a job put back into the value that it came from."""
    open_jobs: list[tuple[str, list[str]]] = []  # The last job with a free-text value, and those since.
    for job_id, body in records.split(text, "jobs"):
        value = _FREE_TEXT_START.search(body)
        own = body[: value.start()] if value else body
        if open_jobs and (_ENVIRONMENT.search(own) or (len(open_jobs) == 1 and "Job_Owner" not in own)):
            del open_jobs[1:]
            open_jobs[0][1].append(f"Job Id: {job_id}{body}")
        elif value:
            yield from ((name, "".join(pieces)) for name, pieces in open_jobs)
            open_jobs = [(job_id, [body])]
        elif open_jobs:
            open_jobs.append((job_id, [body]))
        else:
            yield job_id, body
    yield from ((name, "".join(pieces)) for name, pieces in open_jobs)


def _job_text(text: str) -> str:
    reader, jobs = None, []
    for job_id, body in _real_jobs(text):
        reader = reader or _JobText(body)
        if lines := reader.kept(body):
            jobs.append(f"Job Id: {job_id}{lines}\n")
    if reader is None:
        if "=" in text:
            raise ValueError("it has attributes but no job")
        return text
    # The closing blank line, or its absence, shows whether the listing is whole.
    return "\n".join([*jobs, ""] if text.endswith("\n\n") else jobs)


def _job_json(text: str) -> str:
    document, is_cut = markup.read_json(text)
    kept: dict[str, Any] = {
        name: document[name]
        for name in ("timestamp", "pbs_version", "pbs_server")
        if isinstance(document.get(name), str)
    }
    listed = document.get("Jobs")
    kept["Jobs"] = {
        job_id: {
            name: value
            for name, value in job.items()
            if _is_kept(f"{name}.x" if isinstance(value, dict) else name)
        }
        for job_id, job in (listed.items() if isinstance(listed, dict) else ())
        if isinstance(job, dict)
    }
    return json.dumps(kept, indent=4).removesuffix("}" if is_cut else "") + "\n"


def _job_xml(text: str) -> str:
    from html import escape

    listing = records.read(text, "jobs")
    lines = ["<Data>"]
    for job_id, attributes in listing.records.items():
        kept = {"Job_Id": job_id} | {name: value for name, value in attributes.items() if _is_kept(name)}
        lines.append(
            f"<Job>{''.join(f'<{name}>{escape(value)}</{name}>' for name, value in kept.items())}</Job>"
        )
    return "\n".join(lines if listing.is_cut else [*lines, "</Data>"]) + "\n"


def redact(question: str, text: str) -> str:
    if question == "reservations":
        return _RESERVATION_VARIABLES.sub("", text)
    if question == "owners":
        return "".join(
            f"{name}:x::{group}\n"
            for name, group in re.findall(r"(?m)^([^:\n]+):[^:\n]*:[0-9]*:([0-9]+)", text)
        )
    if question != "jobs":
        return text
    if markup.json_start(text) is not None:
        return _job_json(text)
    return _job_xml(text) if markup.is_xml(text) else _job_text(text)
