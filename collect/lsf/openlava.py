"""What OpenLava and its heirs, such as volclava, refuse at submission and IBM's LSF takes."""

import re
from collections.abc import Iterator
from dataclasses import replace

from nodetop.collect.lsf import submit_line, usage_limits
from nodetop.collect.lsf.site import QueueRules, Site
from nodetop.collect.request import Refusal, Request

_FLAGS = frozenset(
    "-a -b -B -c -C -D -e -E -f -F -H -i -I -Ip -Is -is -J -Jd -k -K -L -m -M -n -N -o -p -P -pack -q -r -R -s -S -sp "
    "-t -u -v -w -W -x -Zs".split()
)
_NEWER_SYNTAX = re.compile(
    r"[=<>]\s*[0-9.]+(?:[KMGT]B?\b|/[a-z]+)|\{|\b(?:same|cu|affinity)\s*\[", re.IGNORECASE
)


def syntax_refusals(options: list[tuple[str, str | None]]) -> Iterator[Refusal]:
    if sum(flag == "-R" for flag, _ in options) > 1:
        yield Refusal("INVALID_REQUEST", "this cluster's bsub takes -R only once")
    for flag, value in options:
        if flag not in _FLAGS:
            yield Refusal("INVALID_REQUEST", f"this cluster's bsub has no {flag}")
        elif flag in (*usage_limits.BY_FLAG, "-M") and flag != "-c" and not (value or "").isdigit():
            yield Refusal("INVALID_REQUEST", f"this cluster's bsub takes only a bare number after {flag}")
        elif flag == "-m" and "~" in (value or ""):
            yield Refusal("INVALID_REQUEST", "this cluster's bsub cannot exclude a host with ~")
        elif flag == "-R" and (newer := _NEWER_SYNTAX.search(value or "")):
            detail = (
                f"this cluster's bsub cannot read {newer[0].lstrip('=<> ')} in -R; give sizes as bare numbers"
            )
            yield Refusal("INVALID_REQUEST", detail)


def with_array_as_one_job(request: Request, site: Site) -> Request:
    """An array over MAX_JOB_ARRAY_SIZE is not refused: the brackets become part of one job's name."""
    if site.max_array is None or request.job_count <= site.max_array:
        return request
    note = f"an array may have {site.max_array} elements at most; this cluster would run it as ONE job"
    return replace(request, job_count=1, notes=(*request.notes, note))


def host_refusals(request: Request, queue: str, rules: QueueRules, site: Site) -> Iterator[Refusal]:
    """Every host after -m must be the queue's, and the hosts must have the job's slots between them."""
    served, unread = site.groups.hosts(rules.hosts or ["all"])
    words = request.native.get("hosts", "").split()
    named = site.groups.hosts([word for word in words if not word.startswith("others")])[0]
    if not unread and (strangers := named - served):
        yield Refusal("UNKNOWN_NODE", f"-m includes {min(strangers)}, which {queue} does not use")
    wanted = submit_line.slots(request)[0]
    is_confined = named and not any(word.startswith("others") for word in words)
    nodes = [node for node in site.table("nodes") if node["node"] in (named if is_confined else served)]
    # A host that is down has not told its size, and so the queue's check is skipped.
    if nodes and not unread and (is_confined or all(node["state"] != "unavail" for node in nodes)):
        total = sum(node["cpus_total"] or wanted for node in nodes)
        if wanted > total:
            whose = "the hosts after -m" if is_confined else f"the hosts of {queue}"
            yield Refusal("TOO_MANY_SLOTS", f"it needs {wanted} slots, and {whose} have {total:g}")
