"""`sbatch --test-only`: both the site filter's answer and the controller's."""

import re
from dataclasses import replace
from datetime import datetime, tzinfo

from nodetop.collect.backend import DryRun, Settings
from nodetop.collect.record import Output, Query, Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import (
    admission,
    blind_spots,
    estimate,
    flags,
    hidden_reservations,
    miscounts,
    records,
    script,
    switches,
    tested_size,
    victims,
)
from nodetop.collect.slurm.choices import named_partitions
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import partition_named

_START = re.compile(
    r"Job \d+ to start at (?P<time>\S+)(?: on cluster (?P<cluster>\S+))?(?: a)? using (?P<cpus>[0-9]{1,9}) processors"
    r" on nodes (?P<nodes>\S+)(?: in partition (?P<partition>\S+))?"
)
# These would hide the answer, ask something else, hold a value that only a variable may,
# or put the user's commands and variables in the process list.
_NEVER_PASSED = frozenset(
    "autocomplete export export-file get-user-env help quiet requeue test-only usage verbose version wait wrap".split()
)
_CHOSEN_QOS = re.compile(
    r"(?i)\b(?:(?:using|setting|assigned|selected|chose|changed?|forcing)\b[\w ]{0,20}?qos\b(?: to)?"
    r"|qos(?:-flag)? ?(?=[:=])|qos (?:is |was )?(?:set|changed) to)[\s:=\"'\[]+([\w.-]*\w)"
)
_CATEGORIES = (
    (
        "CONTROL_PLANE_DOWN",
        r"unable to contact|connect failure|timed out|no answer within|temporarily un|rate limit",
    ),
    ("NOT_SUPPORTED", r"cannot run sbatch|unrecognized option '--(?:test-only|wrap)"),
    ("POLICY_DENIED", r"unrecognized option|dependency problem|submissions disabled|gres option unsupported"),
    ("NOT_ENTITLED", r"invalid membership|not a member|not authori[sz]ed|not entitled"),
    ("ACCOUNT_MISMATCH", r"invalid account"),
    (
        "NO_ACCOUNT",
        r"(?:specify|provide) (?:an? )?(?:valid )?account|account (?:is )?(?:required|not specified)",
    ),
    ("GROUP_DENIED", r"group not permitted"),
    ("INVALID_QOS", r"invalid qos"),
    ("POLICY_DENIED", r"access denied to requested reservation|reservation is invalid"),
    ("ACCESS_DENIED", r"permission denied|access denied|not permitted"),
    ("UNKNOWN_QUEUE", r"invalid partition"),
    ("QUEUE_CLOSED", r"partition not available"),
    ("TIME_LIMIT", r"time limit is invalid"),
    ("QUOTA_EXCEEDED", r"violates accounting|insufficient (?:allocation|balance|funds|su\b)"),
    ("POLICY_DENIED", r"invalid (?:feature|generic resource|license|node name|job array|wckey)|\*rejected\*"),
    (
        "SHAPE_UNAVAILABLE",
        r"configuration is not available|node not available|more processors|node count|memory spec"
        r"|nodes are busy|disk spec|maintenance reservation|invalid time specified|licenses currently"
        r"|not (?:available|usable) now",
    ),
    # Any other error of the controller, or of sbatch's own checks.
    (
        "POLICY_DENIED",
        r"allocation failure: (?!zero bytes|.*(?:protocol|socket|authenticat|standby|communicat|connect))"
        r"|sbatch: error: (?:invalid|unrecognized|failed to validate|incompatible|cannot specify|too few|--)"
        r"|sbatch: fatal: -|must be enabled to use|cli_filter plugin terminated",
    ),
)


def _left_out(request: Request) -> list[str]:
    return [name for name in (script.HETEROGENEOUS, script.FOREIGN) if name in request.native]


def lists_settle_access(queue: str, settings: Settings) -> bool:
    if Config(settings).enforces("wckeys") or any(
        gap["fact"] in ("access", "config") for gap in settings.table("gaps")
    ):
        return False
    return not any(row["queue"] == queue and row["submit_hosts"] for row in settings.table("queues"))


def queries(request: Request, settings: Settings) -> list[Query]:
    """Each option is one word that follows --test-only and --wrap, so none can undo them or take them as its value."""
    if any(refusal.outcome == "rejected" for refusal in request.refusals):
        return []
    if Config(settings).is_elsewhere(request.native.get("clusters")):
        return []
    options = flags.to_options(request)
    if request.reservation:
        options["reservation"] = request.reservation  # The test tries only the first of a list.
    if len(request.queues) > 1:
        # The controller drops these from a list too.
        closed = {row["queue"] for row in settings.table("queues") if row["accepts_jobs"] is False}
        options["partition"] = ",".join(
            [name for name in request.queues if name not in closed] or request.queues
        )
    dropped = _NEVER_PASSED.union(_left_out(request))
    passed = flags.as_flags({name: text for name, text in options.items() if name not in dropped})
    return [Query("dry_run", ("sbatch", "--test-only", "--wrap=true", *passed), 20)]


def _partition(request: Request, named: str | None, settings: Settings) -> str | None:
    """The one that the answer names. Only a filter can move a job to one that it did not ask for."""
    if named in request.queues:
        return named
    is_listed = Config(settings).has_submit_filter and any(
        row["queue"] == named for row in settings.table("queues")
    )
    return named if is_listed else None


def _has_room_later(
    request: Request, start: datetime, hosts: str, output: Output, partition: Row, settings: Settings
) -> bool | None:
    """What a start that is put off says. It takes every job to work out, so only a job in doubt is worth it."""
    is_hidden = any(gap["cause"] == "hidden" and gap["prevents_start"] for gap in settings.table("gaps"))
    held = admission.prepare(request, partition.get("queue", ""), settings)
    is_unmodelled = held.unmodelled or partition.get("unmodelled")
    if not (partition and (is_hidden or is_unmodelled)):
        return None
    has_room = estimate.is_only_delayed(start, output, partition, settings)
    if not has_room:
        return has_room
    if is_unmodelled and partition["longest_delay_seconds"] is None:
        return None  # The seconds alone are too little to lift that doubt.
    return None if hidden_reservations.may_hold(request, hosts, partition, settings) else True


def _has_room(
    request: Request, start: datetime, hosts: str, output: Output, partition: Row, settings: Settings
) -> bool | None:
    preempts = victims.named_in(output.stderr)
    if not preempts and miscounts.fails_on(request, partition, hosts, settings):
        return False
    # Of a list of partitions, the delay can be that of another.
    listed = named_partitions(request, settings) if len(request.queues) > 1 else []
    has_room = estimate.has_room(start, output, listed or [partition])
    if has_room is None and not listed and estimate.awaits_an_end(start, output, settings):
        has_room = False
    if has_room is None:
        has_room = _has_room_later(request, start, hosts, output, partition, settings)
    if has_room and preempts and blind_spots.may_be_held(request, partition, settings):
        return None
    if not has_room and blind_spots.mixes_defaults(listed):
        return None
    is_blind = (
        blind_spots.sees_less(request, partition, settings)
        if has_room
        else blind_spots.sees_fewer_choices(request, settings)
    )
    return None if is_blind else has_room


def _accepted(
    request: Request, start: re.Match[str], output: Output, settings: Settings, zone: tzinfo
) -> DryRun:
    accepted = DryRun("OK", "", "", left_out=tuple(f"--{name}" for name in _left_out(request)))
    if Config(settings).is_elsewhere(start["cluster"]):
        return replace(accepted, reason=f"the federation would run it on {start['cluster']}")
    if switches.spans_trees(start["nodes"], start["partition"], settings):
        return accepted  # No real job is placed so.
    moment = records.local_time(start["time"], zone, output.started_at)
    if accepted.left_out or moment is None or output.started_at is None:
        return accepted  # Its estimate is for another job, or cannot be placed in time.
    partition = partition_named(start["partition"], settings)
    has_room = _has_room(request, moment, start["nodes"], output, partition, settings)
    # A start that is not put off means that no waiting job goes before it.
    admitted = (
        victims.behind_released(request, output.stderr, partition, settings) if has_room is None else None
    )
    if not admitted and has_room is not False:
        placement = tested_size.Placement(start["partition"], start["nodes"], int(start["cpus"]))
        admitted = tested_size.applied(request, placement, settings)
    return replace(
        accepted,
        queue=_partition(request, start["partition"], settings),
        admitted=admitted,
        predicted_start=moment,
        predicted_nodes=start["nodes"],
        has_room=has_room,
        preempts=bool(victims.named_in(output.stderr)),
        is_conclusive=blind_spots.is_conclusive(request, partition, start["nodes"], settings),
    )


def _without_nodes(answer: DryRun, request: Request, settings: Settings) -> DryRun:
    if blind_spots.wants_unallocated_memory(request, settings):
        return DryRun("OK", "", "", left_out=("--mem-per-cpu",))
    # The test holds each partition of a list to the settings of the first.
    if len(request.queues) > 1 or any(
        gap["fact"] in ("nodes", "reservations") for gap in settings.table("gaps")
    ):
        return answer
    partitions = named_partitions(request, settings)
    if any(blind_spots.pends_for_ever(request, row, settings) for row in partitions):
        return replace(answer, outcome="stuck")
    if blind_spots.sees_every_kind(request, settings):
        if any(blind_spots.may_be_held(request, row, settings) for row in partitions):
            return replace(answer, outcome="stuck")
        return replace(answer, outcome="rejected", is_conclusive=True)
    if "time-min" in request.native:  # The nodes may be reserved only after the shorter time.
        return DryRun("OK", "", "", left_out=("--time-min",))
    is_blind = (
        blind_spots.sees_fewer_choices(request, settings)
        or request.native.keys() & {"licenses", "resources"}
        or blind_spots.meets_reserved_cores(request, settings)
    )
    return answer if is_blind else replace(answer, has_room=False)


def _refused(text: str, output: Output) -> DryRun:
    lines = [re.sub(r"^sbatch: (?:error: |fatal: )?", "", line).strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith(('Try "sbatch', "Ignoring -"))]
    category = next(
        (name for name, pattern in _CATEGORIES if re.search(pattern, text, re.IGNORECASE)), "UNKNOWN"
    )
    told = [
        line.removeprefix("allocation failure: ") for line in lines if not line.startswith("Verification:")
    ]
    reason = "; ".join(line for line in told if line != "Unspecified error" or len(told) == 1)
    # A count of nodes is checked before any node is looked at, so that nodes which are down cannot be the cause.
    is_final = "Node count specification" in text or "sbatch: fatal:" in text
    may_pass = category == "SHAPE_UNAVAILABLE" and not is_final
    return DryRun(category, reason or output.failure, "waits" if may_pass else "rejected")


def read(request: Request, output: Output, settings: Settings, zone: tzinfo) -> DryRun:
    text = output.stderr + output.stdout
    chosen, start = _CHOSEN_QOS.search(text), _START.search(text)
    said = "rejected" if "*REJECTED*" in text else "passed" if "*PASSED*" in text else None
    if output.ok and start and said != "rejected":
        answer = _accepted(request, start, output, settings, zone)
    elif "node configuration is not available" in text and (
        flag := blind_spots.misreads_size(request, settings)
    ):
        answer = DryRun("OK", "", "", left_out=(flag,))  # That check is the last, so the others passed.
    elif re.search("node configuration is not available|reservation is invalid", text) and (
        flag := blind_spots.misreads_reservation(request, settings)
    ):
        answer = DryRun("OK", "", "", left_out=(flag,))
    elif "Invalid time specified" in text and blind_spots.awaits_reservation(request, settings):
        answer = DryRun("OK", "", "")
    else:
        answer = _refused(text, output)
        if "node configuration is not available" in text:
            answer = _without_nodes(answer, request, settings)
    return replace(answer, filter_verdict=said, effective_qos=chosen and chosen[1].lower())
