"""`kubectl describe nodes`, restated as the nodes and pods that `kubectl get -o json` would list."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from email.utils import parsedate_to_datetime

from nodetop.collect.kubernetes.shapes import Object
from nodetop.collect.record import Capture, Output
from nodetop.collect.rows import Rows

QUESTION = "described"
PHASE = "Non-terminated"  # All that is said of a pod's state.

_OPENING = re.compile(r"^Name: +(\S+) *\nRoles?: ", re.MULTILINE)
_SECTION = re.compile(r"^(\w[\w -]*):(.*(?:\n[ \t].*)*)", re.MULTILINE)
# Annotations and events are left out: they are anyone's text.
_KEPT = "Name|Roles?|Labels|Taints|Unschedulable|Conditions|Capacity|Allocatable|Non-terminated Pods|Allocated resources"
_DATE = r"\w{3}, \d\d \w{3} \d{4} [\d:]{8} [+-]\d{4}"
_CONDITION = re.compile(rf"^ +(\w+) +(True|False|Unknown) +{_DATE} +({_DATE}) *(\S*) *(.*)", re.MULTILINE)
_AMOUNT = re.compile(r"^ +([\w./-]+):? +([0-9]\S*)", re.MULTILINE)
_USE = r"(\S+) \(-?\d+%\)"
_POD = re.compile(rf"^ +(\S+) +(\S+) +{_USE} +{_USE} +{_USE}", re.MULTILINE)


def recognise(text: str) -> str | None:
    opening = _OPENING.search(text, 0, 4000)
    return opening and QUESTION


def redact(text: str) -> str:
    return "".join(match[0] + "\n" for match in _SECTION.finditer(text) if re.fullmatch(_KEPT, match[1]))


def _descriptions(text: str) -> list[dict[str, str]]:
    found: list[dict[str, str]] = []
    for title, body in _SECTION.findall(text):
        if title == "Name":
            found.append({})
        if found:
            found[-1][title] = body
    return found


def _listed(body: str) -> list[str]:
    return [word for word in body.split() if word != "<none>"]


def _node(said: dict[str, str]) -> Object:
    taints = [re.fullmatch(r"([^=:]+)=?([^:]*):?(.*)", word) for word in _listed(said.get("Taints", ""))]
    conditions = [
        {
            "type": kind,
            "status": status,
            "lastTransitionTime": parsedate_to_datetime(since).isoformat(),
            "reason": reason,
            "message": message.strip(),
        }
        for kind, status, since, reason, message in _CONDITION.findall(said.get("Conditions", ""))
    ]
    labels = dict(word.partition("=")[::2] for word in _listed(said.get("Labels", "")))
    return {
        "kind": "Node",
        "metadata": {"name": said["Name"].strip(), "labels": labels},
        "spec": {
            "unschedulable": said.get("Unschedulable", "").strip() == "true",
            "taints": [{"key": taint[1], "value": taint[2], "effect": taint[3]} for taint in taints if taint],
        },
        "status": {
            "capacity": dict(_AMOUNT.findall(said.get("Capacity", ""))),
            "allocatable": dict(_AMOUNT.findall(said.get("Allocatable", ""))),
            "conditions": conditions,
        },
    }


def _pods(said: dict[str, str]) -> list[Object] | None:
    """None where the user may not list pods, or the table is not whole.

    GPUs and other resources are listed only as the node's totals, so the first pod carries them.
    """
    table, totals = (
        said.get("Non-terminated Pods", ""),
        dict(_AMOUNT.findall(said.get("Allocated resources", ""))),
    )
    lines = _POD.findall(table)
    if f"({len(lines)} in total)" not in table or "memory" not in totals:
        return None
    pods: list[Object] = []
    for namespace, name, cpu, _, memory in lines:
        requests = ({} if pods else totals) | {"cpu": cpu, "memory": memory}
        spec = {
            "nodeName": said["Name"].strip(),
            "containers": [{"name": name, "resources": {"requests": requests}}],
        }
        metadata = {"name": name, "namespace": namespace}
        pods.append({"kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": PHASE}})
    return pods


def _listing(question: str, items: list[Object]) -> Output:
    return Output(question, (), 0, json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))


def _outputs(text: str) -> tuple[list[Output], set[str]]:
    """The listings, and the nodes whose use is not known."""
    found = {said["Name"].strip(): said for said in _descriptions(text)}
    pods = {name: _pods(said) for name, said in found.items()}
    outputs = [_listing("nodes", [_node(said) for said in found.values()])]
    if any(listed is not None for listed in pods.values()):
        outputs.append(_listing("pods", [pod for listed in pods.values() for pod in listed or ()]))
    return outputs, {name for name, listed in pods.items() if listed is None}


def _withdraw(rows: Rows, unread: set[str]) -> None:
    tables = rows.tables
    with_gpus = {node["node"] for node in tables["nodes"] if node["accelerators_allocated"] != 0}
    unsure = {share["job_id"] for share in tables["allocations"] if share["node"] in with_gpus}
    for row in (*tables["jobs"], *tables["allocations"]):
        row["accelerators"] = None if row["job_id"] in unsure else 0
    for job in tables["jobs"]:
        job["resources"] = {}
    for row in (*tables["nodes"], *tables["accelerators"], *tables["node_resources"]):
        if row["node"] in unread:
            row |= dict.fromkeys(column for column in row if "allocated" in column)
    if unread:
        rows.gap("occupancy", "absent", f"the pods of {len(unread)} of the nodes are not all listed")
    detail = "`kubectl describe nodes` shows no waiting pods, pod-level requests, affinities or DRA devices"
    rows.gap("jobs", "absent", detail, prevents_start=True)


@contextmanager
def restated(rows: Rows) -> Iterator[None]:
    """Puts the description in the place of the listings that the capture lacks."""
    capture: Capture = rows.capture
    outputs, unread = rows.read(QUESTION, "nodes", _outputs, absent=None) or ([], set())
    asked = {part.partition(":")[0] for question in capture.by_question for part in question.split("+")}
    outputs = [output for output in outputs if output.question not in asked]
    rows.capture = replace(capture, outputs=(*capture.outputs, *outputs))
    yield
    rows.capture = capture
    if any(output.question == "pods" for output in outputs):
        _withdraw(rows, unread)
