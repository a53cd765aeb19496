"""What a queue makes of a request at submission: its defaults, its own requirement, and its refusals."""

import json
import re
from contextlib import suppress
from dataclasses import replace

from nodetop.collect.backend import Settings
from nodetop.collect.lsf import bsub, openlava, resreq, site, submit_line, usage_limits
from nodetop.collect.lsf.groups import bare
from nodetop.collect.lsf.resreq import ResReq
from nodetop.collect.lsf.site import DEFAULT_ROUTE, MEMORY_LIMIT, QueueRules, Site
from nodetop.collect.request import Clause, Demand, Request

_NO_HOST = ((Clause(("none of the hosts asked for",)),),)


def prepare(request: Request, queue: str, settings: Settings) -> Request:
    if queue == DEFAULT_ROUTE:
        return request
    where, asked = site.load(settings), request
    rules = where.queues.get(queue, QueueRules())
    request = _within_reserve_limits(_admitted(request, queue, rules, where), rules, where)
    try:
        own = resreq.parse(rules.res_req)
        request = _with_defaults(request, own, rules, where)
    except ValueError:
        own, request = ResReq(), _doubting(request, f"the RES_REQ of {queue}")
    # The queue's conditions on load were applied to its hosts when they were listed.
    conditions = [condition for condition in own.select if not resreq.load_condition(condition)]
    for condition in submit_line.own_conditions(request) + conditions:
        try:
            request = _selecting(request, condition, where)
        except (resreq.UnmodelledError, ValueError):
            request = _doubting(request, f"select[{condition}]")
    is_single = (request.nodes or request.tasks or 1) == 1
    for text in (*json.loads(request.native.get("sections", "[]")), *own.others):
        if not re.match(r"order|same|cu(?!.*excl)" if is_single else "order", text) and not _is_one_core(
            text
        ):
            request = _doubting(request, text)
    for text in (*json.loads(request.native.get("opaque", "[]")), *own.opaque):
        request = _doubting(request, f"-R {text}")
    if "nnodes" in request.native:
        request = _on_compute_nodes(request, where)
    if where.is_openlava:
        refusals = openlava.host_refusals(request, queue, rules, where)
        request = replace(request, refusals=(*request.refusals, *refusals))
    request = _counted(_on_gpu_model(_on_named_hosts(request, queue, rules, where), where), where)
    request = _timed_by_cpu_limit(_with_usage_limits(request, asked, where), queue, where)
    return replace(request, account=request.account or where.default_project)


def _with_usage_limits(request: Request, asked: Request, where: Site) -> Request:
    """Ceilings on its own use count only against the queue's maxima."""
    amounts = {MEMORY_LIMIT: submit_line.memory_limit(asked, where)} | {
        usage_limits.BY_FLAG[flag].resource: usage_limits.amount(flag, value, where)
        for flag, value in json.loads(asked.native.get("kept", "[]"))
        if flag in usage_limits.BY_FLAG
    }
    demands = (Demand(resource, per_job=amount) for resource, amount in amounts.items() if amount)
    return replace(request, demands=(*request.demands, *demands))


def _timed_by_cpu_limit(request: Request, queue: str, where: Site) -> Request:
    """A job with no run limit must end before a run window shuts by its CPU limit, shared among its slots."""
    periods = () if request.walltime_seconds else where.table("closed_periods")
    if not any(period["queue"] == queue and period["holds_back"] == "timed" for period in periods):
        return request
    resource = usage_limits.BY_FLAG["-c"].resource
    maxima = {
        limit["resource"]: limit["amount"] for limit in where.table("limits") if limit["queues"] == [queue]
    }
    seconds = next(
        (demand.per_job for demand in request.demands if demand.resource == resource), maxima.get(resource)
    )
    if not seconds or "walltime_seconds" in maxima:
        return request
    return replace(request, walltime_seconds=int(seconds // submit_line.slots(request)[0]))


def _on_compute_nodes(request: Request, where: Site) -> Request:
    """The Cluster Systems Manager marks compute nodes with the resource CN, and launch nodes with LN."""
    clause = Clause(("CN",)) if "CN" in where.labels else Clause(("LN",), negated=True)
    selector = resreq.both(request.selector or resreq.ANY_HOST, ((clause,),))
    return replace(request, sharing="node", selector=selector, tolerates=(*request.tolerates, "CN"))


def _is_one_core(section: str) -> bool:
    return bool(re.fullmatch(r"affinity\s*\[(?:core|thread)\(1\)(?:\*1)?\]", section))


def _doubting(request: Request, what: str) -> Request:
    return request.doubting(what[:80])


def _admitted(request: Request, queue: str, rules: QueueRules, where: Site) -> Request:
    if rules.policies is not None:
        if request.sharing == "node" and not any(word.startswith("EXCLUSIVE") for word in rules.policies):
            request = request.refused("POLICY_DENIED", f"{queue} does not take exclusive jobs (-x)")
        if "interactive" in request.traits and "NO_INTERACTIVE" in rules.policies:
            request = request.refused("POLICY_DENIED", f"{queue} does not take interactive jobs")
    if where.max_array is not None and request.job_count > max(1, where.max_array):
        request = request.refused("POLICY_DENIED", f"an array may have {where.max_array} elements at most")
    if where.resource_names and (
        unknown := _named_resources(request) - {*where.resource_names, *resreq.KEYWORDS}
    ):
        request = request.refused("UNKNOWN_RESOURCE", f"the cluster has no resource {min(unknown)}")
    if where.are_methods_lost and submit_line.slots(request)[0] > 1 and _asked(request, where):
        request = _doubting(request, "rusage for several slots, as bparams is unread")
    if queue in request.native.get("later_queues", "").split():
        request = _doubting(request, "-q with several queues, of which LSF takes the first that accepts")
    return request


def _named_resources(request: Request) -> set[str]:
    """The names in its select and rusage sections. What follows a comparison is a value."""
    conditions = re.sub(r"[=<>]\s*['\"]?[\w.-]+", "", " ".join(submit_line.own_conditions(request)))
    reserved = {demand.resource for demand in request.demands} - set(resreq.SIZES.values())
    return {*re.findall(r"\b[A-Za-z_]\w*", conditions), *reserved}


def _asked(request: Request, where: Site) -> dict[str, float]:
    """The amounts in the request's own rusage section, by resource."""
    asked = {
        demand.resource: demand.per_task or demand.per_node or demand.per_job for demand in request.demands
    }
    memory = submit_line.reserved_memory(request, where)
    return asked | ({"memory_bytes": memory[0]} if memory else {})


def _within_reserve_limits(request: Request, rules: QueueRules, where: Site) -> Request:
    """RESRSV_LIMIT bounds what a job may reserve. Where it is silent, the queue's own rusage is the most."""
    ranges = {name: ("RESRSV_LIMIT", *bounds) for name, bounds in rules.reserve_ranges.items()}
    with suppress(ValueError):
        for name, (printed, _) in resreq.parse(rules.res_req).rusage.items():
            if name in resreq.SIZES:
                ranges.setdefault(name, ("RES_REQ", "0", printed))
    asked = _asked(request, where)
    for name, (title, *bounds) in ranges.items():
        least, most = (resreq.amount(name, bound, where.reserve_unit) for bound in bounds)
        amount = asked.get(resreq.SIZES.get(name, name))
        if amount is not None and least is not None and most is not None and not least <= amount <= most:
            detail = f"the queue's {title} lets a job reserve {name} from {bounds[0]} to {bounds[1]}"
            request = request.refused("RESERVATION_LIMIT", detail)
    return request


def _with_defaults(request: Request, own: ResReq, rules: QueueRules, where: Site) -> Request:
    span = request.native.get("span") or own.span
    slots, most = submit_line.slots(request)[0], int(request.native.get("most_tasks", 0))
    # -n 2,8 in a queue that takes at least 4 becomes 4,8.
    given = rules.least_tasks if slots < (rules.least_tasks or 0) <= most else None
    if given := rules.default_tasks if "no_tasks" in request.native and slots == 1 else given:
        request = bsub.spanned(replace(request, nodes=None, tasks_per_node=None, tasks=given), span)
    elif request.nodes is None and "span" not in request.native:
        request = bsub.spanned(request, span)
    asked = _asked(request, where)
    has_gpus = request.accelerators_per_node or request.accelerators_per_task
    for name, (printed, method) in own.rusage.items():
        if resreq.SIZES.get(name, name) not in asked and not (name in resreq.GPU_RESOURCES and has_gpus):
            request = bsub.reserving(request, name, printed, method, where)
    return request


def _needing(request: Request, name: str, amount: float) -> Request:
    """With at least this much of a resource free on each host, reserved or not."""
    each = submit_line.slots(request)[1] or 1
    if name == "mem":
        short = int(amount) - (request.memory_per_cpu_bytes or 0) * each
        return (
            replace(request, memory_per_node_bytes=short)
            if short > (request.memory_per_node_bytes or 0)
            else request
        )
    resource = resreq.SIZES.get(name, name)
    if any(
        demand.resource == resource and demand.per_node + demand.per_task * each + demand.per_job >= amount
        for demand in request.demands
    ):
        return request
    others = tuple(demand for demand in request.demands if demand.resource != resource)
    return replace(request, demands=(*others, Demand(resource, per_node=amount)))


def _selecting(request: Request, condition: str, where: Site) -> Request:
    counted = ("mem", *where.host_resources, *where.shared_resources)
    name, sign, value = resreq.comparison(condition) or (condition, ">", "0")
    if name == "hname" and sign in ("==", "="):
        return _only_on(request, {where.groups.host_named(value) or value})
    if name == "hname" and sign == "!=":
        return replace(
            request, excluded_nodes=(*request.excluded_nodes, where.groups.host_named(value) or value)
        )
    if name in resreq.GPU_RESOURCES and (sign, resreq.amount(name, value, 1)) == (">", 0):
        return _only_on(request, set[str]().union(*where.gpu_hosts.values()))
    if name in counted and sign in (">", ">="):
        if (amount := resreq.amount(name, value, where.reserve_unit)) is None:
            raise resreq.UnmodelledError
        return _needing(request, name, amount + 1 if sign == ">" and name not in resreq.SIZES else amount)
    if name == "type" and value in ("any", "local") and sign != "!=":
        return request
    if where.values is None or set(re.findall(r"\w+", condition)) & set(counted):
        raise resreq.UnmodelledError
    chosen = resreq.selector(condition, where.values, where.reserve_unit)
    return replace(
        request,
        selector=resreq.both(request.selector or resreq.ANY_HOST, chosen),
        tolerates=(*request.tolerates, *resreq.asked_for(chosen)),
    )


def _only_on(request: Request, hosts: set[str]) -> Request:
    left = hosts & set(request.only_nodes) if request.only_nodes else hosts
    return replace(request, only_nodes=tuple(sorted(left))) if left else replace(request, selector=_NO_HOST)


def _on_named_hosts(request: Request, queue: str, rules: QueueRules, where: Site) -> Request:
    words = request.native.get("hosts", "").split()
    if not words:
        return request
    hosts, unknown = where.groups.hosts(words)
    if unknown or not where.host_names:
        return _doubting(request, f"-m {' '.join(words)}")
    served, unread = where.groups.hosts(rules.hosts or ["all"])
    for word in words:
        named = where.groups.hosts([bare(word)])[0]
        if not named and not where.groups.group_named(word):
            return request.refused("UNKNOWN_NODE", f"-m names {bare(word)}, which is no host or host group")
        if word[0] != "~" and not unread and named.isdisjoint(served):
            return request.refused("UNKNOWN_NODE", f"-m names {bare(word)}, which {queue} does not use")
    request = (
        _doubting(request, "-m with a first host (!)") if any("!" in word for word in words) else request
    )
    return request if hosts == where.host_names else _only_on(request, hosts)


def _on_gpu_model(request: Request, where: Site) -> Request:
    """gmodel may be only the start of a model's name, and may end in a memory size."""
    wanted = request.accelerator_kind
    if wanted is None or wanted in where.gpu_hosts:
        return request
    start, _, memory = wanted.partition("-")
    models = [model for model in where.gpu_hosts if model.lower().startswith(start.lower())]
    models = [model for model in models if memory.upper() in model.upper()] or models
    if not models:
        return request
    request = _doubting(request, f"gmodel={wanted}") if memory.upper() not in models[0].upper() else request
    hosts = {host for model in models for host in where.gpu_hosts[model]}
    return _only_on(replace(request, accelerator_kind=models[0] if len(models) == 1 else None), hosts)


def _counted(request: Request, where: Site) -> Request:
    """Each demand as the tables count it: on hosts, or for the job as a whole."""
    on_hosts = {resreq.SIZES.get(name, name) for name in where.host_resources}
    tasks = submit_line.slots(request)[0] / (request.cpus_per_task or 1)
    demands = []
    for demand in request.demands:
        if demand.resource in on_hosts:
            demands.append(replace(demand, per_node=demand.per_node or demand.per_job, per_job=0))
            continue
        if demand.resource not in where.shared_resources:
            request = _doubting(request, f"rusage[{demand.resource}]")
        elif (hosts := where.shared_resources[demand.resource]) != where.host_names:
            request = _only_on(request, hosts)
        total = demand.per_job + demand.per_task * tasks + demand.per_node * (request.nodes or 1)
        demands.append(Demand(demand.resource, per_job=total))
    return replace(request, demands=tuple(demands))
