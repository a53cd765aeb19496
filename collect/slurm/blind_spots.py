"""Where `sbatch --test-only` differs from a real submission, so that a part of its answer does not hold."""

from collections import Counter
from functools import partial
from math import ceil, inf

from nodetop.collect import hostlist
from nodetop.collect.backend import Settings
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import (
    admission,
    blocks,
    constraint,
    cores,
    coverage,
    cpu_memory,
    gpu_cpus,
    gpu_miscounts,
    layout,
    memory,
    miscounts,
    one_node,
    shards,
    sockets,
)
from nodetop.collect.slurm.choices import FEATURES, named_partitions
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import nodes_of, reservation_named

_HARDWARE = ("cpus_total", "sockets", "memory_total_bytes", "accelerators_total", "scratch_bytes")
_GPU_DEFAULTS = ("default_cpus_per_accelerator", "default_memory_per_accelerator_bytes")
_DEFAULTS = (*_GPU_DEFAULTS, "default_memory_per_cpu_bytes", "default_memory_per_node_bytes")


def misreads_size(request: Request, settings: Settings) -> str | None:
    """The flag for which the test places a job of another size than a real submission does.

    It looks only at the nodes of --nodelist, keeps to MinNodes and MaxNodes though a QOS may waive them, and keeps
    the --cpus-per-task and --mem-per-cpu that MaxMemPerCPU replaces.
    """
    by_tasks = ceil((request.tasks or 0) / (request.tasks_per_node or 1))
    most = request.max_nodes or request.nodes or by_tasks or request.accelerators_per_job
    if 0 < len(request.required_nodes) < most:
        return "--nodelist"
    nodes = request.nodes or len(request.required_nodes)
    for row in named_partitions(request, settings):
        if memory.shared_among_tasks(request, row, Config(settings)):
            return "--mem"
        if request.memory_per_cpu_bytes and memory.may_add_cpus(request, row):
            return "--mem-per-cpu"
        if nodes and not (row["default_min_nodes"] or 0) <= nodes <= (row["default_max_nodes"] or inf):
            return "--nodes" if request.nodes else "--nodelist"
    return None


def misreads_reservation(request: Request, settings: Settings) -> str | None:
    """The flag for which the test, and no real submission, is refused for the nodes of the job's reservation.

    A held job is not matched to them. On 24.11 and 25.05, the test of a list ends at a partition that has none.
    """
    if reservation_named(request.reservation, settings) is None:
        return None
    if len(request.queues) > 1 and (24, 11) <= Config(settings).version < (25, 11):
        return "--reservation"
    return "--hold" if "hold" in request.native and request.required_nodes else None


def awaits_reservation(request: Request, settings: Settings) -> bool:
    """The test passes such a job, and then finds no place for it: "Invalid time specified"."""
    now = settings.table("snapshots")[0]["captured_at"]
    own = reservation_named(request.reservation, settings)
    return bool(own and own["starts_at"] and own["starts_at"] > now)


def knows_spread(request: Request, settings: Settings) -> bool:
    """Whether a job with no -N gets as many nodes as in the test. From 26.05 that takes as many as it can."""
    if request.nodes or misreads_size(request, settings) == "--mem":
        return False
    return "spread-job" in request.native or Config(settings).is_before((26, 5))


def sees_fewer_choices(request: Request, settings: Settings) -> bool:
    """The test does not shorten a job to --time-min, tries one set of features, and waits for --begin."""
    return bool(
        request.native.keys() & {"time-min", "begin", FEATURES}
        or misreads_size(request, settings)
        or wants_unallocated_memory(request, settings)
        or any(cpu_memory.hides_nodes(request, row, settings) for row in named_partitions(request, settings))
    )


def _ties_nodes(request: Request) -> bool:
    """The test takes no notice of the features in brackets, or of their counts."""
    return any(constraint.ties_nodes(request.native.get(name, "")) for name in constraint.FLAGS)


def _skips_submit_hosts(request: Request, partition: Row, settings: Settings) -> bool:
    """Under EnforcePartLimits=NO, the test finds room in a partition of a list whose AllocNodes shuts the job out."""
    is_lenient = Config(settings).partition_limits == "NO"
    return is_lenient and len(request.queues) > 1 and bool(partition.get("submit_hosts"))


def sees_less(request: Request, partition: Row, settings: Settings) -> bool:
    """Whether something that the test leaves out could hold the job. A licence may be a hierarchical resource."""
    nodes = partial(nodes_of, partition.get("queue", ""), settings)
    may_be_on_nodes = "licenses" in request.native and any(
        row["resource"].startswith("license") for row in settings.table("node_resources")
    )
    return (
        Config(settings).has_mcs
        or _ties_nodes(request)
        or may_be_on_nodes
        or (bool(request.required_nodes) and sockets.may_spill(request, partition, settings))
        or miscounts.may_misplace_added_cpus(request, partition, settings)
        or gpu_miscounts.may_gather_tasks(request, nodes, Config(settings))
        or _skips_submit_hosts(request, partition, settings)
        or bool(request.native.keys() & {*coverage.UNSEEN_BY_TEST})
    )


def _knows_time(request: Request, partition: Row, settings: Settings) -> bool:
    """A time limit that comes from the QOS is held against MaxTime only in a real submission."""
    has_time = request.walltime_seconds or partition.get("default_walltime_seconds")
    return bool(has_time) or Config(settings).partition_limits == "NO"


def _knows_memory(request: Request, partition: Row, settings: Settings) -> bool:
    """Only a real submission asks whether a whole node has the memory for every one of its CPUs, and the CPUs and
    memory for every GPU, and gives the job the CPUs that MaxMemPerCPU calls for."""
    own = request.cpus_per_accelerator, request.memory_per_accelerator_bytes
    by_gpus = (*own, *map(partition.get, _GPU_DEFAULTS))
    is_multiplied = memory.asked(request, partition)[0] or (request.wants_accelerators and any(by_gpus))
    if is_multiplied and admission.gets_whole_nodes(request, partition, settings):
        return False
    return not memory.may_add_cpus(request, partition)


def knows_cores(hosts: str, settings: Settings) -> bool:
    """Under CR_Socket, only a real submission leaves out the sockets that have a specialized core."""
    named = set(hostlist.expand(hosts)) if Config(settings).selects_by("cr_socket") else ()
    nodes = (node for node in settings.table("nodes") if node["node"] in named) if named else ()
    return all(node["cpus_total"] == node["sockets"] * cores.socket_size(node) for node in nodes)


def may_be_held(request: Request, partition: Row, settings: Settings) -> bool:
    """Where a real job is put on hold or never starts for lack of cores, the test fails, or goes on to preempt elsewhere."""
    held = admission.prepare(request, partition.get("queue", ""), settings)
    checks = gpu_cpus.may_lack_cores, sockets.may_spill, miscounts.skipping_cores, one_node.may_pend
    return any(check(held, partition, settings) for check in checks)


def pends_for_ever(request: Request, partition: Row, settings: Settings) -> bool:
    """The test refuses a job for which no node is ever found, even where a real one is accepted."""
    held = admission.prepare(request, partition.get("queue", ""), settings)
    return any(one.code == "UNAVAILABLE_RESOURCE" and one.outcome == "stuck" for one in held.refusals)


def _reservations_met(request: Request, settings: Settings) -> list[Row]:
    """Those that begin before the job would end."""
    now, seconds = settings.table("snapshots")[0]["captured_at"], request.walltime_seconds
    return [
        row
        for row in settings.table("reservations")
        if not seconds or "begin" in request.native or (row["starts_at"] - now).total_seconds() < seconds + 60
    ]


def meets_reserved_cores(request: Request, settings: Settings) -> bool:
    """Whether a job that cares for sockets may be refused only for where on them a reservation's cores lie."""
    if not any(layout.read(request, Config(settings))):
        return False
    shared = {n for row in _reservations_met(request, settings) if row["cpus_per_node"] for n in row["nodes"]}
    queues = named_partitions(request, settings) if shared else []
    return any(node["node"] in shared for queue in queues for node in nodes_of(queue["queue"], settings))


def _absent_nodes(request: Request, settings: Settings) -> set[str]:
    """Those that the test leaves out: down, or reserved at some time while the job would run."""
    absent = {name for row in _reservations_met(request, settings) for name in row["nodes"]}
    nodes = settings.table("nodes")
    return absent | {node["node"] for node in nodes if node["out_cause"] or node["is_changing_power"]}


def _kind(node: Row) -> object:
    return *(node[key] for key in _HARDWARE), *sorted(node["labels"]), *node["topology"]


def sees_every_kind(request: Request, settings: Settings) -> bool:
    """The test is also refused for nodes that are only reserved or down, where a real job would wait.

    They are not the cause if, for each, the test saw as many of its kind as the job could take.
    """
    config = Config(settings)
    if (
        request.native.keys() & {"licenses", "resources", "switches"}
        or request.reservation
        or shards.asked(request)
    ):
        return False
    # To the test, a job that it has suspended keeps its memory and GPUs for ever.
    if config.has_submit_filter or config.gives_whole_nodes or "GANG" in config.values.get("PreemptMode", ""):
        return False
    absent = _absent_nodes(request, settings)
    for queue in named_partitions(request, settings):
        if blocks.is_exclusive(request, queue, config):
            return False  # It also leaves out the idle nodes of a block that is in use.
        kinds = {node["node"]: _kind(node) for node in nodes_of(queue["queue"], settings)}
        seen = Counter(kinds[name] for name in kinds.keys() - absent - set(request.excluded_nodes))
        most = max(
            request.nodes or request.tasks or request.accelerators_per_job, queue["default_min_nodes"] or 1
        )
        if any(seen[kinds[name]] < most or name in request.required_nodes for name in kinds.keys() & absent):
            return False
    return True


def wants_unallocated_memory(request: Request, settings: Settings) -> bool:
    """Whether the test rules out a node for memory that the main scheduler does not ask of it."""
    for queue in named_partitions(request, settings):
        if least := memory.least_for_backfill(request, queue, Config(settings)):
            sizes = (node["memory_total_bytes"] for node in nodes_of(queue["queue"], settings))
            if any(size and size < least for size in sizes):
                return True
    return False


def is_conclusive(request: Request, partition: Row, hosts: str, settings: Settings) -> bool:
    """Whether a pass on these nodes means that a real submission is accepted."""
    return (
        _knows_time(request, partition, settings)
        and _knows_memory(request, partition, settings)
        and knows_cores(hosts, settings)
        and not _ties_nodes(request)
        and not gpu_miscounts.has_cpus_of_one_task(request, Config(settings))
        and not mixes_defaults(named_partitions(request, settings))
    )


def mixes_defaults(partitions: list[Row]) -> bool:
    """The test holds each partition of a list to the defaults of the first."""
    return len({tuple(row[key] for key in _DEFAULTS) for row in partitions}) > 1
