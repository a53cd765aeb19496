"""qsub -w p asks about the cluster as it is and -w v about an empty one. Neither submits the job."""

import re
from collections.abc import Sequence

from nodetop.collect.backend import DryRun
from nodetop.collect.record import NOT_STARTED, TIMED_OUT, Output, Query
from nodetop.collect.sge.site import Site
from nodetop.collect.sge.submission import Submission

_PASSED = re.compile(r"^verification: found (suitable queue|possible assignment)", re.MULTILINE)
_UNFIT = "no suitable queues"
_ABOUT_A_QUEUE = re.compile(r'(cluster queue|queue instance) "')
_SILENT = re.compile(r"commlib error|unable to (contact|send message to) qmaster|failed receiving gdi", re.I)
# What qsub refuses before it looks at any queue.
_REJECTIONS = (
    (r"no access to project", "ACCOUNT_MISMATCH"),
    (r"no project assigned|requested project .* does not exist", "NO_ACCOUNT"),
    (r"unknown queue", "UNKNOWN_QUEUE"),
    (
        r"not allowed to (run|submit)|no permission|has no access|is no submit host|does not exist as",
        "ACCESS_DENIED",
    ),
    (r"jobs are allowed per|more than [0-9]+ tasks", "QUOTA_EXCEEDED"),
    (r"unknown resource|parallel environment|is not an? .* value|non requestable", "SHAPE_UNAVAILABLE"),
)
# Why the scheduler finds no place, the most telling first.
_CAUSES = (
    (r"has no permission for cluster queue", "ACCESS_DENIED"),
    (r"(correct|excluded) project .* cluster queue", "ACCOUNT_MISMATCH"),
    (r"exceeds limit", "QUOTA_EXCEEDED"),
    (r"h_rt=.* because (of cluster queue|it offers only qf:h_rt)", "TIME_LIMIT"),
    (r"cannot run|does not|no permission", "SHAPE_UNAVAILABLE"),
    (r"dropped because", "QUEUE_CLOSED"),
)


def queries(asked: Submission) -> list[Query]:
    """The mode comes last, so that nothing before it can turn the test into a submission."""
    asked.kept = {option: value for option, value in asked.kept.items() if option not in ("-w", "-now")}
    flags = asked.flags()
    return [Query(f"verify:{mode}", ("qsub", *flags, "-w", mode, "-b", "y", "/bin/true")) for mode in "pv"]


def read(asked: Submission, outputs: Sequence[Output], site: Site) -> DryRun:
    if len(outputs) != 2:
        return DryRun("UNKNOWN", "qsub -w was not run")
    now, empty = outputs
    is_hopeless = _UNFIT in empty.stderr + empty.stdout
    if is_hopeless and asked.when_hopeless == "rejected":
        return DryRun(*_cause(empty.stderr + empty.stdout, asked))
    if _PASSED.search(now.stdout + now.stderr):
        return DryRun("OK")
    said = now.stderr + now.stdout
    if now.exit_code == TIMED_OUT or _SILENT.search(said):
        return DryRun("CONTROL_PLANE_DOWN", now.failure)
    if now.exit_code == NOT_STARTED:
        return DryRun("NOT_SUPPORTED", now.failure)
    if _UNFIT not in said:
        return _rejection(now)
    if asked.is_on("-now"):
        return DryRun("UNKNOWN", "qsub -w cannot test a job with -now y")
    if not is_hopeless or _is_misjudged(asked, empty, site):
        category, reason = _cause(said, asked)
        is_about_access = category in ("ACCESS_DENIED", "ACCOUNT_MISMATCH")
        return DryRun("SHAPE_UNAVAILABLE" if is_about_access else category, reason, "waits")
    return DryRun(*_cause(empty.stderr + empty.stdout, asked), "stuck")


def _rejection(output: Output) -> DryRun:
    text = " ".join(output.stderr.split())
    reason = text.rpartition("Unable to run job: ")[2].removesuffix(" Exiting.")[:300]
    if output.ok or "Unable to run job" not in text:
        return DryRun("UNKNOWN", output.failure)
    category = next((name for words, name in _REJECTIONS if re.search(words, reason)), "POLICY_DENIED")
    return DryRun(category, reason, filter_verdict="rejected" if "jsv" in reason.lower() else None)


def _is_misjudged(asked: Submission, empty: Output, site: Site) -> bool:
    """The empty cluster of -w v has no load values, and still has its exclusive jobs."""
    entries = filter(None, map(site.complexes.find, asked.resources))
    gauges = {name for offer in site.queues.values() for name in offer.on_hosts}.union(site.unfitted)
    asks_load = any(entry.consumable == "NO" and entry.name in gauges for entry in entries)
    return asks_load or "is already in use" in empty.stderr


def _cause(said: str, asked: Submission) -> tuple[str, str]:
    lines = [re.sub(r"^(Unable to run job: )?Job [0-9]+ ", "", line) for line in said.splitlines()]
    queues = tuple(f'"{item.partition("@")[0]}' for item in asked.queues)
    # It also speaks of queues that the job did not ask for.
    lines = [
        line for line in lines if not _ABOUT_A_QUEUE.search(line) or any(name in line for name in queues)
    ]
    lines = [line for line in lines if "hard queue list" not in line]
    for words, category in _CAUSES:
        if line := next((line for line in lines if re.search(words, line)), None):
            return category, line[:300]
    return "SHAPE_UNAVAILABLE", _UNFIT
