"""A request as one partition would hold it."""

import re
from functools import partial
from math import inf

from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import (
    blocks,
    bookings,
    carried,
    closed_nodes,
    coverage,
    cpu_memory,
    crashes,
    features,
    few_tasks,
    gpu_counts,
    gpu_cpus,
    gpu_miscounts,
    layout,
    memory,
    miscounts,
    near_gpus,
    one_node,
    overcommit,
    phantom_room,
    refusals,
    shards,
    sockets,
    switches,
)
from nodetop.collect.slurm.config import UNFEDERATED, Config
from nodetop.collect.slurm.members import nodes_of, partition_named


def _is_for_label(request: Request) -> bool:
    return request.native.get("exclusive", "").lower() == "mcs"


def _may_lack_cpus(request: Request, shape: layout.Layout, partition: Row, settings: Settings) -> bool:
    """--ntasks-per-socket bounds a node's CPUs too. Those of GPUs can be more, as can --mincpus on cores with threads."""
    is_unchecked = "mincpus" in request.native and not shape.mincpus_of_tasks
    nodes = nodes_of(partition.get("queue", ""), settings) if is_unchecked else []
    return gpu_cpus.bring_cpus(request, partition) or any(node["threads_per_core"] > 1 for node in nodes)


def _mixes_gpu_types(request: Request) -> bool:
    return any(demand.resource.startswith("accelerators:") for demand in request.demands)


def _counts_by_gpu(request: Request, partition: Row) -> bool:
    return gpu_cpus.bring_cpus(request, partition) or "ntasks-per-gpu" in request.native


def _doubts(
    request: Request, written: Request, shape: layout.Layout, partition: Row, settings: Settings
) -> list[str]:
    """What is not modelled, and bears on this job on this cluster."""
    found = []
    if hosts := partition.get("submit_hosts"):
        found.append(f"AllocNodes={hosts}")
    for name in request.native.keys() & {*coverage.ONLY_UNDER, *coverage.ONLY_ACROSS_NODES}:
        setting, pattern = coverage.ONLY_UNDER.get(name, ("", ""))
        is_live = setting not in settings or re.search(pattern, settings[setting], re.IGNORECASE)
        if name == "switches" and switches.is_modelled(request, partition.get("queue", ""), settings):
            continue
        if is_live and (name not in coverage.ONLY_ACROSS_NODES or layout.spans_nodes(request, partition)):
            found.append(f"--{name}")
    if shards.asked(request) and Config(settings).selects_by("one_task_per_sharing_gres"):
        found.append("ONE_TASK_PER_SHARING_GRES")
    if request.wants_accelerators and shape.tasks_per_socket and shape.binds_gpus:
        found.append("--ntasks-per-socket with bound GPUs")  # It also bounds the sockets that they come from.
    if _mixes_gpu_types(request) and (shape.binds_gpus or _counts_by_gpu(written, partition)):
        found.append("a mix of GPU types with binding, or with CPUs or tasks for each GPU,")
    if shape.tasks_per_socket and _may_lack_cpus(request, shape, partition, settings):
        found.append("--ntasks-per-socket with --mincpus or CPUs for each GPU")
    if _is_for_label(request) and Config(settings).has_mcs and not Config(settings).mcs_labels:
        found.append("--exclusive")
    if "gpus-per-socket" in request.native and not sockets.keeps_to_sockets(request, partition, settings):
        found.append("--gpus-per-socket")
    # The controller drops the priority that an ordinary user asks for.
    if request.native.get("priority", "0") != "0" and refusals.is_operator(settings):
        found.append("--priority")
    if gpu_cpus.may_not_hold_tasks(request, partition, Config(settings)):
        found.append("--gpus with fewer CPUs than tasks")
    if crashes.spreads_gpus(written, Config(settings)):
        found.append("--spread-job with these GPU flags")
    if overcommit.may_lack_gpus(request, Config(settings)):
        found.append("--overcommit with --gpus-per-task")
    if miscounts.skipping_cores(request, partition, settings):
        found.append("--gpus-per-task with one thread of each core, in this release,")
    if miscounts.may_spread_too_far(request, partition, settings):
        found.append("--spread-job on nodes of unlike weights")
    if miscounts.may_misplace_added_cpus(written, partition, settings):
        found.append("memory over MaxMemPerCPU, with these GPU flags,")
    if sockets.may_spill(request, partition, settings):
        found.append("--ntasks-per-node without a fixed --nodes, for more CPUs than are beside its GPUs,")
    if Config(settings).is_elsewhere(request.native.get("clusters")):
        found.append("--clusters")
    if "deadline" in request.native and not refusals.instant(request, "deadline", settings):
        found.append("--deadline")
    if "cluster-constraint" in request.native and UNFEDERATED not in settings:
        found.append("--cluster-constraint")
    return sorted(found)


def _on_nodes(
    request: Request, shape: layout.Layout, partition: Row, nodes: list[Row], config: Config
) -> Request:
    is_exclusive = layout.takes_whole_nodes(request, partition)
    grown = memory.with_added_cpus(request, partition, config) if shape.binds_gpus else request
    reasons = [(node["node"], *sockets.misfits(grown, shape, node)) for node in nodes]
    return replace(
        request.barred_from({name: never for name, never, _ in reasons if never}),
        node_caps=request.node_caps
        or tuple(sockets.task_caps(grown, shape, nodes, is_exclusive=is_exclusive)),
        busy_nodes=tuple((name, now) for name, _, now in reasons if now),
    )


def _admits_qos(partition: str, qos: str | None, settings: Settings) -> bool:
    lists = (
        rule for rule in settings.table("access_rules") if rule.get("queue") == partition and rule.get("qos")
    )
    return qos is None or all((qos in rule["qos"]) == (rule["effect"] == "allow") for rule in lists)


def _is_made_whole(request: Request, queue: str, settings: Settings) -> bool:
    """Whether its specialized cores, or its list of partitions, give it whole nodes."""
    has_own_cores = request.native.keys() & {"core-spec", "thread-spec"}
    if has_own_cores and settings.get("AllowSpecResourcesUsage", "").lower() == "yes":
        return True
    # Before 23.11.6, once a whole-node partition has looked at a job, the job keeps whole nodes in its others too.
    looked = (
        request.queues if Config(settings).is_before((23, 11, 6)) else {queue}.intersection(request.queues)
    )
    whole = [name for name in looked if partition_named(name, settings).get("sharing") == "node"]
    return any(name == queue or _admits_qos(name, request.qos, settings) for name in whole)


def gets_whole_nodes(request: Request, partition: Row, settings: Settings) -> bool:
    queue = partition.get("queue", "")
    return layout.takes_whole_nodes(request, partition) or _is_made_whole(request, queue, settings)


def _whole_nodes(request: Request, queue: str, settings: Settings) -> Request:
    is_partly = request.sharing == "user" or _is_for_label(request)
    if _is_made_whole(request, queue, settings):
        request = replace(request, sharing="node")
    own = partition_named(queue, settings)
    is_exclusive = request.sharing == "node" or (is_partly and Config(settings).is_before((24, 5)))
    if not is_exclusive or own.get("cpus_declared") == own.get("cpus_installed"):
        return request
    nodes, detail = nodes_of(queue, settings), "a whole node is more than the partition's MaxCPUsPerNode"
    larger = [node["node"] for node in nodes if (node["cpus_total"] or 0) > node.get("cpus_limit", inf)]
    if nodes and len(larger) == len(nodes):
        return request.refused("UNAVAILABLE_RESOURCE", detail)
    return request.barred_from(dict.fromkeys(larger, detail))


def _in_list(request: Request, settings: Settings) -> Request:
    """The first partition gives the default time. From 24.11 the list is then sorted by falling tier."""
    listed = {name: partition_named(name, settings) for name in request.queues}
    first = request.queues[0]
    seconds = request.walltime_seconds or listed[first].get("default_walltime_seconds")
    if not Config(settings).is_before((24, 11)):
        first = max(listed, key=lambda name: listed[name].get("priority_tier") or 0)
    traits = (*request.traits, *(f"listed with {name}" for name in listed))
    return replace(request, walltime_seconds=seconds, first_checked=first, traits=traits)


def prepare(request: Request, queue: str, settings: Settings) -> Request:
    config, partition = Config(settings), partition_named(queue, settings)
    nodes = partial(nodes_of, queue, settings)  # Most requests never need them.
    shape = layout.read(request, config)
    if implied := layout.implied_nodes(request, partition, settings):
        request = replace(request, bounded_nodes=implied)
    written = request
    if len(request.queues) > 1:
        request = _in_list(request, settings)
    seconds = request.walltime_seconds or partition.get("default_walltime_seconds")
    held = (*request.refusals, *refusals.of(written, seconds, settings))
    request = replace(request, refusals=held, begins_at=refusals.instant(request, "begin", settings))
    if "deadline" in request.native:  # Backfill then looks for room for the whole time limit.
        request = replace(request, min_walltime_seconds=None)
    request = gpu_counts.settled(layout.applied(request, shape, config), shape.sockets, config)
    listed = [partition_named(name, settings) for name in {queue, *request.queues}]
    request = few_tasks.under_min_nodes(request, listed, config)
    request = overcommit.applied(layout.counted(request, written, partition, config), partition, config)
    if request.max_nodes and len(request.required_nodes) > request.max_nodes:
        request = replace(request, required_nodes=(), only_nodes=request.required_nodes)
    request = few_tasks.applied(_whole_nodes(request, queue, settings), written, partition, config)
    spans_gpus = config.selects_by("multiple_sharing_gres_pj")
    request = shards.on_any_gpus(request) if spans_gpus else shards.on_one_gpu(request, queue, settings)
    request = bookings.with_licenses(miscounts.applied(request, partition, settings), seconds, settings)
    request = carried.cpus(bookings.in_reservation(request, queue, seconds, settings), partition, settings)
    request = memory.counted(gpu_cpus.applied(request, partition, settings), partition, nodes, settings)
    request = carried.memory(request, partition, settings)
    if any(shape) or "tmp" in request.native:
        request = _on_nodes(request, shape, partition, nodes(), config)
    if config.gives_whole_nodes and config.enforces_memory:
        request = cpu_memory.under_linear(request, partition, nodes())
    request = gpu_cpus.with_share_of_tasks(request, partition, settings)
    request = near_gpus.applied(request, partition, nodes, config)
    request = memory.unallocated(request, partition, nodes, settings)
    request = gpu_miscounts.applied(request, written, partition, nodes, config)
    request = closed_nodes.applied(request, seconds, nodes, settings)
    request = one_node.applied(request, partition, settings)
    request = features.applied(request, nodes, config)
    request = cpu_memory.beside_gpu_memory(request, partition, nodes, settings)
    if phantom_room.prevents_preemption(request, partition, settings):
        request = replace(request, may_preempt=False)
    if switches.TREE in request.native:
        request = switches.in_tree(request, queue, settings)
    if switches.LEAF in request.native:
        request = switches.under_leaf(request, queue, settings)
    request = blocks.in_segments(request, partition, nodes, settings)
    takes_blocks = blocks.is_exclusive(request, partition, config)
    if takes_blocks or (partition.get("topology") and layout.spans_nodes(request, partition)):
        request = blocks.placed(request, partition, nodes(), settings, is_alone=takes_blocks)
    doubts = _doubts(request, written, shape, partition, settings)
    if gpu_counts.has_tasks_of_one_node(request, config):  # Last, as no other rule takes it for --ntasks.
        request = replace(request, tasks=request.tasks_per_node)
    return request.doubting(*doubts)
