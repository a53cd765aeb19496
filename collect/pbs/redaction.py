"""Job and reservation listings without environments, command lines and paths.

Attributes are kept by name, never dropped by name, so one that a later version adds cannot leak.
"""

import json
import re
from functools import lru_cache
from typing import Any

from nodetop.collect.pbs import markup, records

_KEPT = re.compile(
    r"(?:Resource_List|resources_used|estimated|Walltime)\.[\w.-]+|array\w*|job_array_\w+|[cmqes]time"
    r"|Job_Name|Job_Owner|job_state|substate|queue|queue_type|server|Account_Name|project|Priority"
    r"|exec_host|exec_vnode|exec_gpus|Hold_Types|Execution_Time|depend|comment|euser|egroup|group_list"
    r"|start_time|eligible_time|run_count|max_run_subjobs|interactive|fault_tolerant|Rerunable|[Ee]xit_status"
)
_FREE_TEXT = r"(?:Variable_List|Submit_arguments|submit_args|executable|argument_list|job_arguments)"
_FREE_TEXT_START = re.compile(rf"^(?=[ \t]+{_FREE_TEXT} =)", re.MULTILINE)
_ENVIRONMENT = re.compile(r"PBS_O_[A-Z]+=")
_RESERVATION_VARIABLES = re.compile(
    r"^ *Variable_List =.*(?:\n(?!\n*(?:Resv ID|Name): | *[\w.]+ = |\n*\Z).*)*\n?", re.M
)


class _JobText:
    """`qstat -f` prints a newline in a value raw, so a value can look like attributes, or like a job."""

    def __init__(self, first_body: str) -> None:
        wrap = records.continuation(first_body)
        self.attribute = re.compile(rf"^(?!{wrap})[ \t]+([\w.-]+) =.*(?:\n{wrap}.*)*", re.MULTILINE)
        self.stray = re.compile(rf"^(?!{wrap}|[ \t]+[\w.-]+ =|[ \t]*$).+", re.MULTILINE)

    def past_value(self, part: str) -> str:
        """What follows a free-text value, which runs at least to the last line that is plainly its own."""
        end = max(part.rfind("PBS_O_"), *(stray.start() for stray in self.stray.finditer(part)), 0)
        return part[end:].partition("\n")[2]

    def kept(self, body: str) -> str:
        head, *parts = _FREE_TEXT_START.split(body)
        lines: dict[str, str] = {}
        for part in (head, *map(self.past_value, parts)):
            for attribute in self.attribute.finditer(part):
                lines.setdefault(attribute[1], attribute[0])
        return "".join(f"{line}\n" for name, line in lines.items() if _is_kept(name))


@lru_cache(maxsize=1024)
def _is_kept(name: str) -> bool:
    return _KEPT.fullmatch(name) is not None


def _real_jobs(parts: list[str]) -> list[tuple[str, list[str]]]:
    """Each job's id and text, with what only looks like a job put back into the value that it came from."""
    jobs: list[tuple[str, list[str]]] = []
    last_with_value = None
    for job_id, body in zip(parts[::2], parts[1::2], strict=True):
        value = _FREE_TEXT_START.search(body)
        own = body[: value.start()] if value else body
        ends_environment = "PBS_O_" in own and _ENVIRONMENT.search(own)
        follows_value = last_with_value == len(jobs) - 1
        if last_with_value is not None and (ends_environment or (follows_value and "Job_Owner" not in own)):
            # Any job since that value began was a part of it too.
            del jobs[last_with_value + 1 :]
            jobs[-1][1].append(f"Job Id: {job_id}\n{body}")
        else:
            jobs.append((job_id, [body]))
            last_with_value = len(jobs) - 1 if value else last_with_value
    return jobs


def _job_text(text: str) -> str:
    _, *parts = re.split("(?m)^" + records.HEADERS["jobs"], records.straightened(text))
    if not parts:
        if "=" in text:
            raise ValueError("it has attributes but no job")
        return text
    reader = _JobText(parts[1])
    bodies = ((job_id, reader.kept("".join(pieces))) for job_id, pieces in _real_jobs(parts))
    kept = "\n".join(f"Job Id: {job_id}\n{body}" for job_id, body in bodies if body)
    return kept + "\n" if kept and text.endswith("\n\n") else kept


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
