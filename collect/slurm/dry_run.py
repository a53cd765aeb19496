"""`sbatch --test-only`: both the site filter's answer and the controller's."""

import re
from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from math import inf

from nodetop.collect import hostlist
from nodetop.collect.backend import DryRun, Settings
from nodetop.collect.record import Output, Query, Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import (
    admission,
    constraint,
    cores,
    coverage,
    estimate,
    flags,
    gpu_cpus,
    layout,
    memory,
    records,
    refusals,
    script,
)
from nodetop.collect.slurm.choices import FEATURES, named_partitions
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import nodes_of, partition_named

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
_HARDWARE = ("cpus_total", "sockets", "memory_total_bytes", "accelerators_total", "scratch_bytes")
_DEFAULTS = (
    "default_cpus_per_accelerator",
    "default_memory_per_accelerator_bytes",
    "default_memory_per_cpu_bytes",
    "default_memory_per_node_bytes",
)
_CATEGORIES = (
    (
        "CONTROL_PLANE_DOWN",
        r"unable to contact|connect failure|timed out|no answer within|temporarily un|rate limit",
    ),
    ("NOT_SUPPORTED", r"cannot run sbatch|unrecognized option '--(?:test-only|wrap)"),
    ("POLICY_DENIED", r"unrecognized option|dependency problem|submissions disabled"),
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


def _misreads_size(request: Request, settings: Settings) -> str | None:
    """The flag for which the test places a job of another size than a real submission does.

    It looks only at the nodes of --nodelist, keeps to MinNodes and MaxNodes though a QOS may waive them, and keeps
    the --cpus-per-task that MaxMemPerCPU replaces.
    """
    most = request.max_nodes or request.nodes or request.tasks or request.accelerators_per_job
    if 0 < len(request.required_nodes) < most:
        return "--nodelist"
    nodes = request.nodes or len(request.required_nodes)
    for row in named_partitions(request, settings):
        if memory.shared_among_tasks(request, row, Config(settings)):
            return "--mem"
        if nodes and not (row["default_min_nodes"] or 0) <= nodes <= (row["default_max_nodes"] or inf):
            return "--nodes" if request.nodes else "--nodelist"
    return None


def _sees_fewer_choices(request: Request, settings: Settings) -> bool:
    """The test does not shorten a job to --time-min, tries one set of features, and waits for --begin."""
    return bool(request.native.keys() & {"time-min", "begin", FEATURES} or _misreads_size(request, settings))


def _ties_nodes(request: Request) -> bool:
    """The test takes no notice of the features in brackets, or of their counts."""
    return any(constraint.ties_nodes(request.native.get(name, "")) for name in constraint.FLAGS)


def _sees_less(request: Request, settings: Settings) -> bool:
    """Whether something that the test leaves out could hold the job. A licence may be a hierarchical resource."""
    has_labels = settings.get("MCSPlugin", "(null)") not in ("(null)", "mcs/none")
    may_be_on_nodes = "licenses" in request.native and any(
        row["resource"].startswith("license") for row in settings.table("node_resources")
    )
    return (
        has_labels
        or _ties_nodes(request)
        or may_be_on_nodes
        or bool(request.native.keys() & {*coverage.UNSEEN_BY_TEST})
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


def _knows_time(request: Request, partition: Row, settings: Settings) -> bool:
    """A time limit that comes from the QOS is held against MaxTime only in a real submission."""
    has_time = request.walltime_seconds or partition.get("default_walltime_seconds")
    return bool(has_time) or Config(settings).partition_limits == "NO"


def _knows_memory(request: Request, partition: Row) -> bool:
    """Only a real submission asks whether a whole node has --mem-per-cpu for every one of its CPUs and
    DefCpuPerGPU for every GPU, and gives the job the CPUs that MaxMemPerCPU calls for."""
    is_multiplied = request.memory_per_cpu_bytes or partition.get("default_cpus_per_accelerator")
    if is_multiplied and "node" in (request.sharing, partition.get("sharing")):
        return False
    return not memory.may_add_cpus(request, partition)


def _knows_cores(start: re.Match[str], settings: Settings) -> bool:
    """Under CR_Socket, only a real submission leaves out the sockets that have a specialized core."""
    named = set(hostlist.expand(start["nodes"])) if Config(settings).selects_by("cr_socket") else ()
    nodes = (node for node in settings.table("nodes") if node["node"] in named) if named else ()
    return all(node["cpus_total"] == node["sockets"] * cores.socket_size(node) for node in nodes)


def _is_in_doubt(request: Request, partition: Row, settings: Settings) -> bool:
    is_hidden = any(gap["cause"] == "hidden" for gap in settings.table("gaps"))
    held = admission.prepare(request, partition.get("queue", ""), settings)
    return is_hidden or bool(held.unmodelled or partition.get("unmodelled"))


def _may_be_held(request: Request, partition: Row, settings: Settings) -> bool:
    """Where a real job is put on hold for lack of cores, the test fails, or goes on to preempt elsewhere."""
    held = admission.prepare(request, partition.get("queue", ""), settings)
    return gpu_cpus.may_lack_cores(held, partition, settings)


def _has_room(
    request: Request, start: datetime, output: Output, partition: Row, settings: Settings
) -> bool | None:
    assert output.started_at
    asked, answered = output.started_at, output.started_at + timedelta(seconds=output.duration_seconds or 0)
    # Of a list of partitions, the delay can be that of another.
    listed = named_partitions(request, settings) if len(request.queues) > 1 else []
    has_room = estimate.has_room(start, answered, listed or [partition])
    if has_room is None and _is_in_doubt(request, partition, settings):
        has_room = estimate.is_only_delayed(start, asked, answered, partition, settings) or None
    if has_room and "Preempts:" in output.stderr and _may_be_held(request, partition, settings):
        return None
    if not has_room and len({tuple(row[key] for key in _DEFAULTS) for row in listed}) > 1:
        return None  # The test holds each partition of a list to the defaults of the first.
    is_blind = _sees_less(request, settings) if has_room else _sees_fewer_choices(request, settings)
    return None if is_blind else has_room


def _as_placed(request: Request, start: re.Match[str], settings: Settings, *, is_now: bool) -> Request | None:
    """The job with what the test gave it beyond its request, as limits count all of that.

    With no -N it can be spread over more nodes than it needs. With whole sockets, or bound to its GPUs', it can get
    far more CPUs than it asks for, and under CR_ONE_TASK_PER_CORE a core for each CPU of its GPUs.
    """
    config, nodes = Config(settings), max(len(hostlist.expand(start["nodes"])), 1)
    by_socket = config.selects_by("cr_socket")
    is_spread = is_now and nodes > 1 and not request.nodes and _misreads_size(request, settings) != "--mem"
    may_get_more = (
        by_socket or config.selects_by("cr_one_task_per_core") or layout.read(request, config).binds_gpus
    )
    if len(request.queues) > 1 or not (is_spread or may_get_more):
        return None
    if not any(row["queue"] == start["partition"] for row in named_partitions(request, settings)):
        return None
    held = admission.prepare(request, start["partition"], settings)
    placed = replace(held, spread_nodes=nodes) if is_spread and not held.tasks_per_node else held
    each = int(start["cpus"]) // nodes
    asked = (held.cpus_per_task or 1) * (held.tasks_per_node or held.tasks or 1)
    if (held.wants_accelerators or by_socket) and each > 2 * asked and _knows_cores(start, settings):
        placed = replace(placed, min_cpus_per_node=each)
    return None if placed is held else placed


def _accepted(
    request: Request, start: re.Match[str], output: Output, settings: Settings, zone: tzinfo
) -> DryRun:
    accepted = DryRun("OK", "", "", left_out=tuple(f"--{name}" for name in _left_out(request)))
    if Config(settings).is_elsewhere(start["cluster"]):
        return replace(accepted, reason=f"the federation would run it on {start['cluster']}")
    moment = records.local_time(start["time"], zone, output.started_at)
    if accepted.left_out or moment is None or output.started_at is None:
        return accepted  # Its estimate is for another job, or cannot be placed in time.
    partition = partition_named(start["partition"], settings)
    has_room = _has_room(request, moment, output, partition, settings)
    return replace(
        accepted,
        queue=_partition(request, start["partition"], settings),
        admitted=None if has_room is False else _as_placed(request, start, settings, is_now=bool(has_room)),
        predicted_start=moment,
        predicted_nodes=start["nodes"],
        has_room=has_room,
        is_conclusive=_knows_time(request, partition, settings)
        and _knows_memory(request, partition)
        and _knows_cores(start, settings)
        and not _ties_nodes(request),
    )


def _absent_nodes(request: Request, settings: Settings) -> set[str]:
    """Those that the test leaves out: down, or reserved at some time while the job would run."""
    now, seconds = settings.table("snapshots")[0]["captured_at"], request.walltime_seconds
    absent = {
        name
        for row in settings.table("reservations")
        if not seconds or "begin" in request.native or (row["starts_at"] - now).total_seconds() < seconds + 60
        for name in row["nodes"]
    }
    nodes = settings.table("nodes")
    return absent | {node["node"] for node in nodes if node["out_cause"] or node["is_changing_power"]}


def _kind(node: Row) -> object:
    return *(node[key] for key in _HARDWARE), *sorted(node["labels"])


def _sees_every_kind(request: Request, settings: Settings) -> bool:
    """The test is also refused for nodes that are only reserved or down, where a real job would wait.

    They are not the cause if, for each, the test saw as many of its kind as the job could take.
    """
    config = Config(settings)
    if (
        request.native.keys() & {"licenses", "resources", "switches"}
        or request.reservation
        or refusals.has_shares(request)
    ):
        return False
    # To the test, a job that it has suspended keeps its memory and GPUs for ever.
    if config.has_submit_filter or config.gives_whole_nodes or "GANG" in config.values.get("PreemptMode", ""):
        return False
    absent = _absent_nodes(request, settings)
    for queue in named_partitions(request, settings):
        kinds = {node["node"]: _kind(node) for node in nodes_of(queue["queue"], settings)}
        seen = Counter(kinds[name] for name in kinds.keys() - absent - set(request.excluded_nodes))
        most = max(
            request.nodes or request.tasks or request.accelerators_per_job, queue["default_min_nodes"] or 1
        )
        if any(seen[kinds[name]] < most or name in request.required_nodes for name in kinds.keys() & absent):
            return False
    return True


def _wants_unallocated_memory(request: Request, settings: Settings) -> bool:
    """Whether the test rules out a node for memory that the main scheduler does not ask of it."""
    for queue in named_partitions(request, settings):
        if least := memory.least_for_backfill(request, queue, Config(settings)):
            sizes = (node["memory_total_bytes"] for node in nodes_of(queue["queue"], settings))
            if any(size and size < least for size in sizes):
                return True
    return False


def _without_nodes(answer: DryRun, request: Request, settings: Settings) -> DryRun:
    if _wants_unallocated_memory(request, settings):
        return DryRun("OK", "", "", left_out=("--mem-per-cpu",))
    # The test holds each partition of a list to the settings of the first.
    if len(request.queues) > 1 or any(
        gap["fact"] in ("nodes", "reservations") for gap in settings.table("gaps")
    ):
        return answer
    if _sees_every_kind(request, settings):
        if any(_may_be_held(request, row, settings) for row in named_partitions(request, settings)):
            return replace(answer, outcome="stuck")
        return replace(answer, outcome="rejected", is_conclusive=True)
    if "time-min" in request.native:  # The nodes may be reserved only after the shorter time.
        return DryRun("OK", "", "", left_out=("--time-min",))
    is_blind = _sees_fewer_choices(request, settings) or request.native.keys() & {"licenses", "resources"}
    return answer if is_blind else replace(answer, has_room=False)


def _refused(text: str, output: Output) -> DryRun:
    lines = [re.sub(r"^sbatch: (?:error: |fatal: )?", "", line).strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith('Try "sbatch')]
    category = next(
        (name for name, pattern in _CATEGORIES if re.search(pattern, text, re.IGNORECASE)), "UNKNOWN"
    )
    told = [
        line.removeprefix("allocation failure: ") for line in lines if not line.startswith("Verification:")
    ]
    reason = "; ".join(line for line in told if line != "Unspecified error" or len(told) == 1)
    # A count of nodes is checked before any node is looked at, so that nodes which are down cannot be the cause.
    may_pass = category == "SHAPE_UNAVAILABLE" and "Node count specification" not in text
    return DryRun(category, reason or output.failure, "waits" if may_pass else "rejected")


def read(request: Request, output: Output, settings: Settings, zone: tzinfo) -> DryRun:
    text = output.stderr + output.stdout
    chosen, start = _CHOSEN_QOS.search(text), _START.search(text)
    said = "rejected" if "*REJECTED*" in text else "passed" if "*PASSED*" in text else None
    if output.ok and start and said != "rejected":
        answer = _accepted(request, start, output, settings, zone)
    elif "node configuration is not available" in text and (flag := _misreads_size(request, settings)):
        answer = DryRun("OK", "", "", left_out=(flag,))  # That check is the last, so the others passed.
    else:
        answer = _refused(text, output)
        if "node configuration is not available" in text:
            answer = _without_nodes(answer, request, settings)
    return replace(answer, filter_verdict=said, effective_qos=chosen and chosen[1].lower())
