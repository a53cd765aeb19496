"""A request as one partition would hold it."""

import re
from functools import partial
from math import inf

from nodetop.collect import hostlist
from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Demand, Refusal, Request
from nodetop.collect.slurm import (
    constraint,
    coverage,
    gpu_counts,
    layout,
    memory,
    records,
    refusals,
    switches,
    topology,
)
from nodetop.collect.slurm.accounting import NO_RESERVATION
from nodetop.collect.slurm.choices import FEATURES, LICENSES
from nodetop.collect.slurm.config import UNFEDERATED, Config
from nodetop.collect.slurm.flags import MAGNET
from nodetop.collect.slurm.licenses import IN_RESERVATION
from nodetop.collect.slurm.nodes import ONE_DEVICE, SHARED_KINDS
from nodetop.collect.slurm.reservations import RESERVED, closed_to


def _partitions(settings: Settings) -> dict[str, Row]:
    return {row["queue"]: row for row in settings.table("queues")}


def _members(settings: Settings) -> dict[str, list[Row]]:
    """Each partition's nodes, with its MaxCPUsPerNode."""
    nodes = {node["node"]: node for node in settings.table("nodes")}
    found: dict[str, list[Row]] = {}
    for pair in settings.table("queue_nodes"):
        node = nodes[pair["node"]]
        found.setdefault(pair["queue"], []).append(
            node | {"cpus_limit": pair["cpus_limit"]} if pair["cpus_limit"] else node
        )
    return found


def nodes_of(queue: str, settings: Settings) -> list[Row]:
    return settings.once(_members).get(queue, [])


def _refused(request: Request, code: str, detail: str, outcome: str = "rejected") -> Request:
    return replace(request, refusals=(*request.refusals, Refusal(code, detail, outcome)))


def _with_demands(request: Request, demands: list[Demand]) -> Request:
    return replace(request, demands=(*request.demands, *demands))


def _licenses_left(name: str, request: Request, seconds: int | None, settings: Settings) -> float:
    """How many stay free while the job runs, once others' reservations have begun; unlimited if none begins."""
    now = settings.table("snapshots")[0]["captured_at"]
    booked = sum(
        row["resources"][name]
        for row in settings.table("reservations")
        if name in (row["resources"] or ())
        and row["reservation"] != request.reservation
        and 0 < (row["starts_at"] - now).total_seconds() < (seconds or inf)
    )
    if not booked:
        return inf
    total = next((row["amount"] for row in settings.table("limits") if row["limit_id"] == name), None)
    used = next((row["used"] for row in settings.table("reported_usage") if row["limit_id"] == name), None)
    left: float = (total or 0) - (used or 0) - booked
    return left


def _with_licenses(request: Request, seconds: int | None, settings: Settings) -> Request:
    """A hierarchical resource is a licence of some nodes, and each of the job's nodes takes the amount."""
    given = request.native
    wanted = records.licenses(
        f"{given.get(LICENSES, given.get('licenses', ''))},{given.get('resources', '')}"
    )
    if not wanted:
        return request
    counted = {row["resource"] for row in settings.table("limits")}
    on_nodes = {row["resource"] for row in settings.table("node_resources")}
    may_omit_server = Config(settings).parameter("LicenseParameters", "remotefuzzymatch") is not None
    for name, amount in wanted.items():
        if may_omit_server and name not in counted:
            name = next((known for known in counted if known.startswith(f"{name}@")), name)
        if name in on_nodes:
            request = _with_demands(request, [Demand(name, per_node=amount)])
            if layout.spans_nodes(request):
                request = replace(request, unmodelled=(*request.unmodelled, f"{name} on several nodes"))
            continue
        request = _with_demands(request, [Demand(name, per_job=amount)])
        if name not in counted and "Licenses" in settings:
            request = _refused(request, "UNKNOWN_RESOURCE", f"there is no {name}")
        elif amount > _licenses_left(name, request, seconds, settings):
            detail = f"a reservation takes the {name} that it needs before it would end"
            request = _refused(request, "LICENSES_RESERVED", detail, "waits")
    return request


def _most_on_one_gpu(resource: str, queue: str, settings: Settings) -> float:
    gpus = {node["node"]: node["accelerators_total"] for node in nodes_of(queue, settings)}
    rows = (
        row
        for row in settings.table("node_resources")
        if row["resource"] == resource and gpus.get(row["node"])
    )
    return max((-(-row["total"] // gpus[row["node"]]) for row in rows if row["total"]), default=inf)


def _with_shares(request: Request, queue: str, settings: Settings) -> Request:
    """A job's shards all come from one GPU. At submission they are only counted over the node."""
    for demand in request.demands:
        kind = demand.resource.partition(":")[0]
        if kind in SHARED_KINDS:
            request = _with_demands(request, [replace(demand, resource=ONE_DEVICE.format(kind))])
            if demand.per_node > (most := _most_on_one_gpu(kind, queue, settings)):
                detail = f"its {kind} must all be on one GPU, and none has more than {most:.0f}"
                request = _refused(request, "UNAVAILABLE_RESOURCE", detail, "stuck")
    return request


def _in_reservation(request: Request, queue: str, settings: Settings) -> Request:
    """A reservation of cores gives its jobs no more than those cores, and its GPUs."""
    name = request.reservation
    # A magnetic reservation draws a job in only after it was accepted without one.
    if not name or name == request.native.get(MAGNET):
        request = replace(request, traits=(*request.traits, NO_RESERVATION))
        if name and settings.once(_partitions).get(queue, {}).get("needs_reservation"):
            return _refused(request, "RESERVATION_DENIED", f"a job in {queue} must name its reservation")
    if not name:
        return request
    request = replace(request, traits=(*request.traits, IN_RESERVATION.format(name)))
    row = next((row for row in settings.table("reservations") if row["reservation"] == name), None)
    if row is None:
        return request
    request = replace(request, unmodelled=(*request.unmodelled, *row["unmodelled"]))
    if queue in row["queues_denied"]:
        request = _refused(
            request, "RESERVATION_DENIED", f"the AllowedPartitions of {name} leave out {queue}"
        )
    if not row["cpus_per_node"] or row["allows_other_nodes"]:
        return request
    gpus = max(request.accelerators_per_node, min(request.accelerators_per_job, 1))
    demands = [
        Demand(RESERVED.format("CPUs", name), per_task=request.cpus_per_task or 1),
        Demand(RESERVED.format("GPUs", name), per_node=gpus, per_task=request.accelerators_per_task),
    ]
    counted = {row["resource"] for row in settings.table("node_resources")}
    return _with_demands(request, [demand for demand in demands if demand.resource in counted])


def _doubts(request: Request, partition: Row, settings: Settings) -> list[str]:
    """What is not modelled, and bears on this job on this cluster."""
    found = []
    if hosts := partition.get("submit_hosts"):
        found.append(f"AllocNodes={hosts}")
    for name in request.native.keys() & {*coverage.ONLY_UNDER, *coverage.ONLY_ACROSS_NODES}:
        setting, pattern = coverage.ONLY_UNDER.get(name, ("", ""))
        is_live = setting not in settings or re.search(pattern, settings[setting], re.IGNORECASE)
        if name == "switches" and switches.is_modelled(request, partition.get("queue", ""), settings):
            continue
        if is_live and (name not in coverage.ONLY_ACROSS_NODES or layout.spans_nodes(request)):
            found.append(f"--{name}")
    if refusals.has_shares(request) and Config(settings).selects_by("one_task_per_sharing_gres"):
        found.append("ONE_TASK_PER_SHARING_GRES")
    if request.wants_accelerators and "ntasks-per-socket" in request.native:
        found.append("--ntasks-per-socket with GPUs")  # It also bounds the sockets that the GPUs come from.
    # The controller drops the priority that an ordinary user asks for.
    if request.native.get("priority", "0") != "0" and refusals.is_operator(settings):
        found.append("--priority")
    if Config(settings).is_elsewhere(request.native.get("clusters")):
        found.append("--clusters")
    if "deadline" in request.native and not refusals.instant(request, "deadline", settings):
        found.append("--deadline")
    if "cluster-constraint" in request.native and UNFEDERATED not in settings:
        found.append("--cluster-constraint")
    return sorted(found)


def _on_nodes(request: Request, shape: layout.Layout, nodes: list[Row]) -> Request:
    reasons = [(node["node"], *layout.misfits(request, shape, node)) for node in nodes]
    return replace(
        request,
        node_caps=request.node_caps or tuple(layout.task_caps(request, shape, nodes)),
        barred_nodes=tuple((name, never) for name, never, _ in reasons if never),
        busy_nodes=tuple((name, now) for name, _, now in reasons if now),
    )


def _after_reboot(request: Request, nodes: list[Row]) -> Request:
    """If too few nodes have the features active, the job takes whole nodes that can reboot into them."""
    active = [node for node in nodes if constraint.matches(request.selector, node["labels"])]
    able = [
        n["node"]
        for n in nodes
        if constraint.matches(request.selector, n["labels"] + n["labels_after_reboot"])
    ]
    if len(active) >= min(request.nodes or 1, len(able)):
        return request
    request = replace(request, selector=(), only_nodes=tuple(able), sharing="node")
    return _refused(
        request, "NODES_ASLEEP", "its nodes must first reboot into the features that it asks for", "waits"
    )


def _may_preempt(request: Request, nodes: list[Row]) -> bool:
    """From 26.05 a job with `[a|b]` preempts only for the last of those that any node of its size has."""
    for text in reversed(constraint.choices(request.native.get("constraint", ""))):
        selector = constraint.read(text) or ()
        least = replace(
            request, nodes=1, tasks=None, required_nodes=(), accelerators_per_node=0, accelerators_per_job=0
        )
        if _could_hold(least, [node for node in nodes if constraint.matches(selector, node["labels"])]):
            return request.native[FEATURES] == text
    return True


def _could_hold(request: Request, nodes: list[Row]) -> bool:
    """By their sizes alone."""
    each = request.cpus_per_task or 1
    gpus = max(request.accelerators_per_node, min(request.accelerators_per_job, 1))
    able = [
        node
        for node in nodes
        if (node["cpus_total"] or inf) >= each * layout.tasks_on_a_node(request)
        and (node["memory_total_bytes"] or inf) >= (request.memory_per_node_bytes or 0)
        and (node["accelerators_total"] or 0) >= gpus
    ]
    return (
        len(able) >= (request.nodes or 1)
        and {node["node"] for node in able}.issuperset(request.required_nodes)
        and sum((node["cpus_total"] or 2**31) // each for node in able) >= (request.tasks or 0)
        and sum(node["accelerators_total"] or 0 for node in able) >= request.accelerators_per_job
    )


def _with_preference(request: Request, nodes: list[Row]) -> Request:
    """At submission the job is checked with the features of --prefer, as if it needed them."""
    allowed = set(request.only_nodes or (node["node"] for node in nodes)) - set(request.excluded_nodes)
    for selector in map(constraint.read, constraint.choices(request.native["prefer"])):
        preferred = [
            node
            for node in nodes
            if node["node"] in allowed
            and (not selector or constraint.matches(selector, node["labels"] + node["labels_after_reboot"]))
        ]
        if not nodes or _could_hold(request, preferred):
            return request
    return _refused(
        request, "UNAVAILABLE_RESOURCE", "too few nodes with the features of --prefer could hold it"
    )


def _under_linear(request: Request, partition: Row, nodes: list[Row]) -> Request:
    """select/linear gives a job the memory for every CPU of its nodes, and does not check that at submission."""
    default = (
        None if request.memory_per_node_bytes is not None else partition.get("default_memory_per_cpu_bytes")
    )
    each = request.memory_per_cpu_bytes or default or 0
    sizes = [
        (node["cpus_total"] or 0, node["memory_total_bytes"] or inf)
        for node in nodes
        if not request.selector or constraint.matches(request.selector, node["labels"])
    ]
    passed, able = (sum(each * min(cpus, most) <= memory for cpus, memory in sizes) for most in (1, inf))
    if passed >= (request.nodes or 1) > able:
        detail = (
            "it gets every CPU of its nodes, and the memory per CPU for all of them is too much; use --mem"
        )
        return _refused(request, "MEMORY_BEYOND_NODES", detail, "stuck")
    return request


def _within_gpu_cpus(request: Request, partition: Row, settings: Settings) -> Request:
    """From 23.11 a node gives a job just the CPUs of its GPUs there, and --ntasks must fit in those."""
    default = partition.get("default_cpus_per_accelerator") or 0
    each = request.cpus_per_accelerator or default
    most = int(each * request.accelerators_per_node)
    if request.cpus_per_task or request.sharing == "node" or Config(settings).is_before((23, 11)):
        return request
    is_per_task = request.accelerators_per_task and "ntasks-per-gpu" not in request.native
    if is_per_task and request.accelerator_kind and each < default:
        # With a type, each task gets DefCpuPerGPU all the same. That is more than its GPUs bring, so one fits.
        request, most = replace(request, cpus_per_accelerator=default), 1
    elif request.tasks_per_node or not 0 < most < (request.tasks or 0):
        return request
    nodes = nodes_of(partition.get("queue", ""), settings)
    return replace(request, node_caps=tuple((node["node"], most, most) for node in nodes))


def _admits_qos(partition: str, qos: str | None, settings: Settings) -> bool:
    lists = (
        rule for rule in settings.table("access_rules") if rule.get("queue") == partition and rule.get("qos")
    )
    return qos is None or all((qos in rule["qos"]) == (rule["effect"] == "allow") for rule in lists)


def _whole_nodes(request: Request, queue: str, settings: Settings) -> Request:
    # Once a whole-node partition has looked at a job, the job keeps whole nodes in its other partitions too.
    partitions, outcome = settings.once(_partitions), "rejected" if request.sharing == "node" else "stuck"
    has_own_cores = request.native.keys() & {"core-spec", "thread-spec"}
    if has_own_cores and settings.get("AllowSpecResourcesUsage", "").lower() == "yes":
        request = replace(request, sharing="node")
    whole = [name for name in request.queues if name in partitions and partitions[name]["sharing"] == "node"]
    if any(name == queue or _admits_qos(name, request.qos, settings) for name in whole):
        request = replace(request, sharing="node")
    own = partitions.get(queue, {})
    if request.sharing == "node" and own.get("cpus_declared") != own.get("cpus_installed"):
        nodes = nodes_of(queue, settings)
        if nodes and all((node["cpus_total"] or 0) > node.get("cpus_limit", 2**31) for node in nodes):
            detail = "a whole node is more than the partition's MaxCPUsPerNode"
            return _refused(request, "UNAVAILABLE_RESOURCE", detail, outcome)
    return request


def prepare(request: Request, queue: str, settings: Settings) -> Request:
    config, partition = Config(settings), settings.once(_partitions).get(queue, {})
    nodes = partial(nodes_of, queue, settings)  # Most requests never need them.
    shape = layout.read(request, config)
    if implied := layout.implied_nodes(request, partition, config):
        request = replace(request, bounded_nodes=implied)
    written = request
    if len(request.queues) > 1:
        request = replace(
            request, traits=(*request.traits, *(f"listed with {name}" for name in request.queues))
        )
    if len(request.queues) > 1 and not request.walltime_seconds:
        first = settings.once(_partitions).get(request.queues[0], {})
        request = replace(request, walltime_seconds=first.get("default_walltime_seconds"))
    seconds = request.walltime_seconds or partition.get("default_walltime_seconds")
    held = (*request.refusals, *refusals.of(written, seconds, settings))
    request = replace(request, refusals=held, begins_at=refusals.instant(request, "begin", settings))
    request = layout.overcommitted(gpu_counts.settled(layout.applied(request, shape, config), shape.sockets))
    request = layout.counted(request, partition, config)
    if request.max_nodes and len(request.required_nodes) > request.max_nodes:
        request = replace(request, required_nodes=(), only_nodes=request.required_nodes)
    if not config.selects_by("multiple_sharing_gres_pj"):
        request = _with_shares(request, queue, settings)
    request = _with_licenses(_whole_nodes(request, queue, settings), seconds, settings)
    request = _within_gpu_cpus(_in_reservation(request, queue, settings), partition, settings)
    request = memory.counted(request, partition, nodes, settings)
    if config.gives_whole_nodes and config.enforces_memory:
        request = _under_linear(request, partition, nodes())
    if any(shape) or "tmp" in request.native:
        request = _on_nodes(request, shape, nodes())
    request = memory.unallocated(request, partition, nodes, settings)
    if request.reservation not in (None, request.native.get(MAGNET)):
        closed = closed_to(request.reservation, seconds, nodes(), settings)
        request = replace(request, barred_nodes=tuple((closed | dict(request.barred_nodes)).items()))
    if request.selector and settings.get("NodeFeaturesPlugins") != "(null)":
        request = _after_reboot(request, nodes())
    if (
        request.native.get("prefer")
        and config.parameter("SchedulerParameters", "ignore_prefer_validation") is None
    ):
        request = _with_preference(request, nodes())
    if FEATURES in request.native and not request.native.get("prefer") and config.version >= (26, 5):
        request = replace(request, may_preempt=_may_preempt(request, nodes()))
    if switches.TREE in request.native:
        request = switches.in_tree(request, queue, settings)
    if switches.LEAF in request.native:
        request = switches.under_leaf(request, queue, settings)
    takes_blocks = (
        partition.get("takes_whole_blocks") or request.native.get("exclusive", "").lower() == "topo"
    )
    if takes_blocks or (partition.get("topology") and layout.spans_nodes(request)):
        request = topology.placed(request, partition, nodes(), settings, is_alone=takes_blocks)
    return replace(request, unmodelled=(*request.unmodelled, *_doubts(request, partition, settings)))


def on_smaller_nodes(request: Request, queue: str, hosts: str, settings: Settings) -> Request | None:
    """A job that takes all of a node's CPUs or memory is charged by the nodes that it gets, here `hosts`."""
    held, named = prepare(request, queue, settings), set(hostlist.expand(hosts))
    is_whole = held.sharing == "node"
    if not is_whole and not memory.takes_all(held, settings.once(_partitions).get(queue, {})):
        return None
    nodes = nodes_of(queue, settings)
    sizes = (
        ("cpus_total", "accelerators_total", "memory_total_bytes") if is_whole else ("memory_total_bytes",)
    )
    most = {
        key: max((n[key] or 0 for n in nodes if n["node"] in named), default=inf)
        for key in (*sizes, "weight")
    }
    larger = [node for node in nodes if any((node[key] or 0) > most[key] for key in sizes)]
    # Among whole nodes of one weight, a real submission does not choose as the dry run does.
    if not larger or (is_whole and any((node["weight"] or 0) <= most["weight"] for node in larger)):
        return None
    passed = {node["node"]: "the scheduler chooses a smaller node" for node in larger}
    return replace(held, busy_nodes=tuple((passed | dict(held.busy_nodes)).items()))
