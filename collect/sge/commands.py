"""The commands that a live capture runs, and how to tell Grid Engine's clients from others."""

import re
from collections.abc import Mapping

from nodetop.collect import identity
from nodetop.collect.backend import Host
from nodetop.collect.record import Output, Query
from nodetop.collect.sge import qconf

# qconf shows several objects in one call, but asks qmaster for each. Past this many hosts, totals are
# worked out from what is free and what jobs hold.
MAX_OBJECTS = 1000
MAX_RESERVING_JOBS = 100

# The kinds that are listed by name first: the option that lists them, and the one that shows one.
LISTED = {
    "host": ("-sel", "-se"),
    "host_group": ("-shgrpl", "-shgrp"),
    "access_list": ("-sul", "-su"),
    "pe": ("-spl", "-sp"),
    "project": ("-sprjl", "-sprj"),
    "calendar": ("-scall", "-scal"),
    "user": ("-suserl", "-suser"),
}
# Occupancy first, since it changes fastest. -ext adds the project, and -urg brings back the times.
_FIRST = (
    Query("instances", ("qstat", "-f", "-r", "-ext", "-urg", "-explain", "aAcE", "-u", "*", "-xml"), 90),
    Query("host_values", ("qhost", "-q", "-F", "-xml"), 90),
    Query("quota_usage", ("qquota", "-u", "*", "-xml")),
    Query("messages", ("qstat", "-j")),
    Query("reservations", ("qrstat", "-u", "*", "-xml")),
    Query("complexes", ("qconf", "-sc")),
    Query("queue", ("qconf", "-sq", "*")),
    Query("quota_set", ("qconf", "-srqs")),
    Query("quota_set_names", ("qconf", "-srqsl")),
    Query("scheduler", ("qconf", "-ssconf")),
    Query("cluster", ("qconf", "-sconf")),
    *(Query(f"{kind}_names", ("qconf", option)) for kind, (option, _) in LISTED.items()),
)
_WAITING = re.compile(r"<JB_job_number>([0-9]+)</JB_job_number>(?:(?!<state>).)*<state>R?qw?<", re.DOTALL)


def detect(host: Host) -> bool:
    """PBS, Torque and Slurm's wrappers have a qstat too, but none of them has qconf or qhost."""
    return all(map(host.has, ("qconf", "qhost", "qstat")))


def is_none_defined(output: Output) -> bool:
    """qconf fails when a list is empty."""
    said = output.stderr + output.stdout
    return bool(re.search(r"^(no .* defined|No resource quota set found)\s*$", said, re.MULTILINE))


def _names(output: Output | None) -> list[str]:
    try:
        found = qconf.read_names(output.stdout) if output and output.ok else []
    except ValueError:
        return []
    return [name for name in found if not name.startswith("-") and name.isprintable()]


def _silent_last(hosts: list[str], listing: str) -> list[str]:
    """qconf stops at a name that it cannot resolve, which is likeliest for a host that is long gone."""
    silent = set(re.findall(r"<host name='([^']*)'>\s*<hostvalue name='arch_string'>-<", listing))
    return sorted(hosts, key=lambda host: host in silent)


def _reserving(done: Mapping[str, Output]) -> list[str]:
    """The first waiting jobs, if the scheduler keeps room for those that ask."""
    if not re.search(r"^max_reservation +[1-9]", done["scheduler"].stdout, re.MULTILINE):
        return []
    waiting = done["instances"].stdout.partition("</queue_info>")[2].split("</job_list>")
    numbers = (match[1] for job in waiting if (match := _WAITING.search(job)))
    return list(dict.fromkeys(numbers))[:MAX_RESERVING_JOBS]


def queries(done: Mapping[str, Output]) -> list[Query]:
    if any(query.question not in done for query in _FIRST):
        return list(_FIRST)
    due = []
    for kind, (_, option) in LISTED.items():
        names = _names(done[f"{kind}_names"])
        if kind == "host" and done["host_names"].ok:
            names = ["global", *_silent_last(names, done["host_values"].stdout)]
        elif kind == "user":
            # Only a default project is wanted of a user, and the caller's most of all.
            caller = identity.local_user()
            names = sorted(names, key=lambda name: name != caller) if _names(done["project_names"]) else []
        if names:
            options = (word for name in names[:MAX_OBJECTS] for word in (option, name))
            due.append(Query(kind, ("qconf", *options), 60))
    if ids := re.findall(r"<id>([0-9]+)</id>", done["reservations"].stdout):
        due.append(Query("reservation_details", ("qrstat", "-ar", ",".join(ids[:MAX_OBJECTS]), "-xml")))
    if numbers := _reserving(done):
        due.append(Query("job_details", ("qstat", "-j", ",".join(numbers))))
    return due
