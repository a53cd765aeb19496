"""An admitted pod as a neutral request: what it needs of a node, and which nodes it may have."""

from collections.abc import Iterator
from dataclasses import replace

from nodetop.collect.kubernetes import claims, matching, neighbours, pods, quotas, resources, volumes
from nodetop.collect.kubernetes.admission import Findings, admit, is_one_container
from nodetop.collect.kubernetes.limit_ranges import ONE_CONTAINER
from nodetop.collect.kubernetes.shapes import REQUIRED, Object, at
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import DEFAULT_SCHEDULER, Workload, known, sized, workload_of
from nodetop.collect.request import Clause, Demand, Refusal, Request

# In `native`, the mark of a request that this module made.
_PREPARED = "prepared"
_JOB_CONTROLLER = "kubernetes.io/job-controller"
_KUEUE = "kueue.x-k8s.io/queue-name"


def _selector(
    workload: Workload, namespace: str, site: Site, more: list[Object]
) -> tuple[tuple[Clause, ...], ...]:
    spec = workload.spec
    clauses = [matching.label_clause(key, [value]) for key, value in spec.get("nodeSelector", {}).items()]
    if name := spec.get("nodeName"):
        clauses.append(matching.name_clause([name], site.nodes))
    clauses += neighbours.clauses(workload, namespace, site)
    required = at(spec, "affinity", "nodeAffinity", REQUIRED)
    selectors = more if required is None else [required, *more]
    return matching.all_of([[tuple(clauses)], *(matching.read_terms(item, site.nodes) for item in selectors)])


def _tolerated(spec: Object, site: Site) -> tuple[str, ...]:
    # A pod that names its node skips the scheduler, and only the kubelet's NoExecute check remains.
    skipped = [{"operator": "Exists", "effect": "NoSchedule"}] if spec.get("nodeName") else []
    tolerations = [*spec.get("tolerations", []), *skipped]
    return tuple(
        matching.taint_text(taint)
        for taint in site.taints
        if any(matching.tolerates(t, taint) for t in tolerations)
    )


def _doubts(workload: Workload, site: Site) -> Iterator[str]:
    spec = workload.spec
    if (scheduler := spec.get("schedulerName") or DEFAULT_SCHEDULER) != DEFAULT_SCHEDULER:
        yield f"schedulerName {scheduler}"
    if _is_queued(workload):
        yield "a Kueue queue"
    if (manager := at(workload.job, "spec", "managedBy")) not in (None, _JOB_CONTROLLER):
        yield f"managedBy {manager}"
    yield from neighbours.doubts(workload, site)
    if None in pods.requests({"spec": spec}).values():
        yield "a request that is not a quantity"


def _is_queued(workload: Workload) -> bool:
    return _KUEUE in workload.labels or _KUEUE in (at(workload.job, "metadata", "labels") or {})


def _holds(workload: Workload) -> Iterator[Refusal]:
    if gates := [gate.get("name", "") for gate in workload.spec.get("schedulingGates", [])]:
        yield Refusal(
            "HELD", f"it is not scheduled until {', '.join(gates)} is lifted from its gates", "waits"
        )
    if at(workload.job, "spec", "suspend") and not _is_queued(workload):
        yield Refusal("HELD", "the Job is suspended, and makes no pod until it is resumed", "waits")


def _counted(workload: Workload, claimed: claims.Claimed) -> list[Demand]:
    """What only quotas count."""
    each = {
        resources.limit_name(name): resources.neutral_amount(name, value) or 0
        for name, value in pods.limits(workload.spec).items()
        if "/" not in name
    }
    each |= {"count/pods": 1, **claimed.by_quota_key}
    demands = [
        Demand(name, per_job=round(value * workload.count, 3)) for name, value in each.items() if value
    ]
    return [*demands, Demand("count/jobs.batch", per_job=1)] if workload.job else demands


def prepared(request: Request, workload: Workload, namespace: str, site: Site, found: Findings) -> Request:
    """`found` is what admission said of the workload's pod, which already has its defaults."""
    spec = workload.spec
    claimed = claims.resolve(workload, namespace, site, found)
    held_to = [*claimed.node_selectors, *volumes.node_selectors(workload, namespace, site, found)]
    needs = known(pods.requests({"spec": spec})) | {"pods": 1, **claimed.by_kind}
    base = Request(
        queues=(namespace,),
        needs=request.needs,
        accelerator_memory_bytes=request.accelerator_memory_bytes,
        ignored=request.ignored,
        native={_PREPARED: "true"},
    )
    base = sized(base, workload, needs)
    traits = [
        *(("Job",) if workload.job else () if workload.is_existing else ("Pod",)),
        *(
            [quotas.ADMITTED]
            if workload.is_existing
            else [ONE_CONTAINER]
            if is_one_container(workload)
            else []
        ),
        *quotas.traits(site.namespace(namespace).get("resourcequotas", []), spec),
    ]
    return replace(
        base,
        demands=(*base.demands, *_counted(workload, claimed)),
        selector=_selector(workload, namespace, site, held_to),
        tolerates=_tolerated(spec, site),
        is_retried=workload.job is not None,
        traits=tuple(dict.fromkeys(traits)),
        refusals=(*request.refusals, *found.refusals, *_holds(workload)),
        unmodelled=(*request.unmodelled, *found.doubts, *_doubts(workload, site)),
    )


def prepare(request: Request, namespace: str, site: Site) -> Request:
    if _PREPARED in request.native:
        return request
    workload = workload_of(request, site)
    workload.is_existing &= request.queues == (namespace,)
    found = Findings() if workload.is_existing else admit(workload, namespace, site)
    return prepared(request, workload, namespace, site, found)
