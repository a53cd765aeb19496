"""Which command printed a saved text."""

import re

from nodetop.collect.pbs import markup, records, tables

# Headers as plain as `Queue: NAME` also need an attribute that only PBS has.
_PROOF = {
    "jobs": r"job_state = |Job_Owner = ",
    "queues": r"queue_type = |state_count = ",
    "server": r"server_state = ",
    "reservations": r"reserve_state = ",
    "nodes": r"\s(?:np|ntype|pcpus|resources_available\.\w+) = ",
    "resources": r"type = (?:long|string|size|float|boolean)",
    "schedulers": r"sched_\w+ = ",
}


def _json_question(head: str) -> str | None:
    if '"ncpus f/t"' in head:
        return "node_table"
    key = re.search(r'"(nodes|Queue|Server|Jobs)"\s*:\s*\{', head)
    if not key:
        # With no jobs, qstat prints the opening members alone.
        return "jobs" if re.search(r'"pbs_server"\s*:\s*"[^"]*"\s*\}\s*\Z', head) else None
    if not re.search(r'"(?:pbs_version|resources_available|queue_type|server_state|job_state)"', head):
        return None
    if key[1] == "nodes" and '"state"' not in head:
        return None
    return next(question for question, name in markup.JSON_KEYS.items() if name == key[1])


def recognise(text: str) -> str | None:
    head = records.straightened(text[: markup.HEAD])
    if "slurmstate=" in head:  # Slurm's imitation of pbsnodes.
        return None
    if markup.json_start(head) is not None:
        return _json_question(head)
    if markup.is_xml(head):
        tags = markup.XML_TAGS.items()
        return next(
            (question for question, (tag, key) in tags if re.search(rf"<{tag}>\s*<{key}>", head)), None
        )
    found = [
        (match.start(), question)
        for question, header in records.HEADERS.items()
        if (match := re.search("(?m)^" + header, head)) and re.search(_PROOF[question], head)
    ]
    if found:
        return min(found)[1]
    if re.search(r"(?m)^(?:set queue \S+ queue_type|set resource \S+ type|set server scheduling) = ", head):
        return "configuration"
    return next(
        (question for question, header in tables.HEADERS.items() if re.search("(?m)^" + header, head)), None
    )
