"""The listings that are run, and how a saved one is told by its content."""

import re
from collections.abc import Mapping

from nodetop.collect.lsf import columns
from nodetop.collect.record import NOT_STARTED, TIMED_OUT, Output, Query

CONF_NAMES = ("LSF_UNIT_FOR_LIMITS", "LSB_JOB_MEMLIMIT")
CONF_END = "# end"
# The closing line tells a file that sets none of the names from a read that printed nothing.
_READ_CONF = (
    f"awk '/^[ \\t]*({'|'.join(CONF_NAMES)})[ \\t]*=/; END {{ print \"{CONF_END}\" }}' "
    '"${LSF_ENVDIR:-/etc}/lsf.conf"'
)

_OLD_FIELDS = "jobid stat user queue proj_name exec_host min_req_proc submit_time start_time"
_NEW_FIELDS = "jobindex runtimelimit estimated_start_time exclusive ask_hosts rsvid application gpu_num"
# Free text goes last. A resource requirement can hold `|`, so that is not the delimiter.
_TEXT_FIELDS = "dependency combined_resreq pend_reason job_name delimiter='^'"

_JOBS = Query("jobs", ("bjobs", "-u", "all", "-o", f"{_OLD_FIELDS} {_NEW_FIELDS} {_TEXT_FIELDS}"), 90)
# What to ask when a question is refused: older versions and OpenLava lack some fields and options.
_FALLBACKS = {
    "jobs": Query("jobs_fewer_fields", ("bjobs", "-u", "all", "-o", f"{_OLD_FIELDS} {_TEXT_FIELDS}"), 90),
    "jobs_fewer_fields": Query("jobs_long", ("bjobs", "-u", "all", "-UF"), 90),
    "jobs_long": Query("jobs_wide", ("bjobs", "-u", "all", "-w"), 90),
    "hosts": Query("hosts_wide", ("bhosts", "-w")),
    "parameters": Query("parameters_long", ("bparams", "-l")),
}
JOB_QUESTIONS = ("jobs", "jobs_fewer_fields", "jobs_long", "jobs_wide", "pending_reasons")

# What changes by the second comes first, so that it is read at nearly one instant.
_LISTINGS = (
    Query("hosts", ("bhosts", "-w", "-X")),
    _JOBS,
    Query("host_details", ("bhosts", "-l"), 90),
    Query("gpus", ("bhosts", "-gpu", "-w")),
    Query("queue_details", ("bqueues", "-l"), 60),
    Query("limit_usage", ("blimits", "-w")),
    Query("users", ("busers", "-w", "all")),
    Query("shared", ("bhosts", "-s")),
    Query("reservations", ("brsvs", "-w")),
    Query("queues", ("bqueues", "-w")),
    Query("hardware", ("lshosts", "-w")),
    Query("host_groups", ("bmgroup", "-r", "-w")),
    Query("user_groups", ("bugroup", "-r", "-w")),
    Query("limits", ("bresources",)),
    Query("methods", ("bresources", "-s")),
    Query("parameters", ("bparams", "-a")),
    Query("cluster", ("lsid",)),
    Query("lsf_conf", ("sh", "-c", _READ_CONF)),
)
TITLES = {query.question: " ".join(query.argv) for query in _LISTINGS} | {
    "jobs": "bjobs -u all -w",
    "lsf_conf": "cat lsf.conf",
}
LEGACY = {
    "bhosts -w": "hosts",
    "lshosts -w": "hardware",
    "bhosts -gpu -w": "gpus",
    "bqueues -l": "queue_details",
    "bmgroup -w": "host_groups",
}

_MARKS = {
    "queue_details": r"QUEUE: \S+[ \t]*\n(?:.*\n){0,40}?\s*PARAMETERS/STATISTICS",
    "host_details": r"HOST +\S+[ \t]*\n\s*STATUS +CPUF",
    "limits": r"[ \t]*Begin +Limit[ \t]*$",
    "methods": r"[ \t]*Begin +ReservationUsage",
    "limit_usage": r"[ \t]*(?:INTERNAL|EXTERNAL) RESOURCE LIMITS|No resource usage found",
    "jobs": r"No (?:unfinished|pending|running) job found|Job <[0-9]+(?:\[[0-9]+\])?>, (?:Job Name|User) <",
    "cluster": r"My cluster name is \S",
    "parameters": r"[ \t]*(?:lsb\.params configuration at|MBD_SLEEP_TIME = )",
    "lsf_conf": r"(?:LSF_UNIT_FOR_LIMITS|LSF_SERVERDIR)=\S",
}
_HEADERS = (
    ("hosts", {"HOST_NAME", "STATUS", "MAX"}),
    ("hosts", {"HOST_NAME", "STATUS", "NJOBS"}),
    ("gpus", {"HOST_NAME", "MODEL", "MUSED", "NJOBS"}),
    ("gpu_counts", {"HOST_NAME", "NGPUS", "NGPUS_ALLOC"}),
    ("gpu_models", {"HOST_NAME", "GPU_ID", "GPU_MODEL", "GPU_DRIVER"}),
    ("hardware", {"HOST_NAME", "NCPUS"}),
    ("queues", {"QUEUE_NAME", "STATUS"}),
    ("jobs", {"JOBID", "STAT"}),
    ("users", {"USER/GROUP", "MAX", "NJOBS"}),
    ("host_groups", {"GROUP_NAME", "HOSTS"}),
    ("user_groups", {"GROUP_NAME", "USERS"}),
    ("limit_usage", {"NAME", "USERS", "QUEUES", "HOSTS", "PROJECTS"}),
    ("shared", {"RESOURCE", "TOTAL", "RESERVED", "LOCATION"}),
    ("resource_names", {"RESOURCE_NAME", "TYPE", "ORDER"}),
    ("reservations", {"RSVID", "TYPE", "RSV_HOSTS"}),
)
_JSON_COMMAND = re.compile(r'"COMMAND"\s*:\s*"(bhosts|bqueues|bjobs|lshosts|busers)"')
_JSON_QUESTIONS = {
    "bhosts": "hosts",
    "bqueues": "queues",
    "bjobs": "jobs",
    "lshosts": "hardware",
    "busers": "users",
}
_HOOK = re.compile(
    r"^((?:HOST_)?(?:PRE|POST)_EXEC:|JOB_STARTER:|[ \t]+(?:SUSPEND|RESUME|TERMINATE):).*$", re.MULTILINE
)


def is_openlava(done: Mapping[str, Output]) -> bool:
    return "cluster" in done and "lava" in done["cluster"].stdout.strip().partition("\n")[0].lower()


def _is_refused(output: Output | None) -> bool:
    return bool(
        output and output.exit_code not in (0, TIMED_OUT, NOT_STARTED) and "job found" not in output.stderr
    )


def queries(done: Mapping[str, Output]) -> list[Query]:
    due = [*_LISTINGS, *(simpler for tried, simpler in _FALLBACKS.items() if _is_refused(done.get(tried)))]
    if "jobs_wide" in done and " PEND " in done["jobs_wide"].stdout:
        due.append(Query("pending_reasons", ("bjobs", "-u", "all", "-p"), 90))
    if is_openlava(done):
        due.append(Query("resource_names", ("lsinfo",)))
    return due


def last_asked(question: str, done: Mapping[str, Output]) -> str:
    """The question, or the last of its fallbacks that was asked."""
    found = question
    while question in _FALLBACKS:
        question = _FALLBACKS[question].question
        found = question if question in done else found
    return found


def recognise(text: str) -> str | None:
    head = columns.as_printed(text[:8192])
    if match := _JSON_COMMAND.search(head, 0, 400):
        is_gpus = match[1] == "bhosts" and '"STATUS"' not in head and '"NGPUS"' in head
        return "gpu_counts" if is_gpus else _JSON_QUESTIONS[match[1]]
    for line in head.splitlines()[:6]:
        names = set(columns.header(line)[0])
        if question := next((question for question, needed in _HEADERS if needed <= names), None):
            return question
    return next((question for question, mark in _MARKS.items() if re.search(f"(?m)^(?:{mark})", head)), None)


def without_hooks(queue_details: str) -> str:
    """A queue's listing without the command lines that it runs around each job."""
    return _HOOK.sub(r"\1", queue_details)
