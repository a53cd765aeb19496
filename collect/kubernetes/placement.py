"""An admitted pod as a neutral request: what it needs of a node, and which nodes it may have."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import zip_longest

from nodetop.collect.kubernetes import (
    claims,
    controllers,
    coverage,
    kueue,
    matching,
    neighbours,
    pod_sets,
    pods,
    quotas,
    resources,
    volumes,
)
from nodetop.collect.kubernetes.admission import Findings, admit, is_one_container
from nodetop.collect.kubernetes.kueue import flavors
from nodetop.collect.kubernetes.kueue.admission import decide
from nodetop.collect.kubernetes.limit_ranges import ONE_CONTAINER
from nodetop.collect.kubernetes.shapes import REQUIRED, Object, at
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import DEFAULT_SCHEDULER, Workload, known, sized, workload_of
from nodetop.collect.request import Clause, Demand, Refusal, Request

# In `native`, the mark of a request that this module made.
_PREPARED = "prepared"
_OWN_CONTROLLERS = (
    None,
    "kubernetes.io/job-controller",
    "kubeflow.org/training-operator",
    "jobset.sigs.k8s.io/jobset-controller",
)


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
    if (
        workload.job
        and (manager := controllers.run_policy(workload.job).get("managedBy")) not in _OWN_CONTROLLERS
    ):
        yield f"managedBy {manager}"
    yield from coverage.unmodelled(workload.pod, workload.job)
    yield from neighbours.doubts(workload, site)
    if None in pods.requests({"spec": spec}).values():
        yield "a request that is not a quantity"


def _holds(workload: Workload, *, is_managed: bool) -> Iterator[Refusal]:
    """Kueue lifts its own gate, and resumes the jobs that it manages."""
    gates = [gate.get("name", "") for gate in workload.spec.get("schedulingGates", [])]
    if gates := [gate for gate in gates if not (is_managed and gate == kueue.GATE)]:
        yield Refusal(
            "HELD", f"it is not scheduled until {', '.join(gates)} is lifted from its gates", "waits"
        )
    if workload.job and controllers.run_policy(workload.job).get("suspend") and not is_managed:
        yield Refusal(
            "HELD", f"the {workload.kind} is suspended, and makes no pod until it is resumed", "waits"
        )


def _counted(workload: Workload, sets: list[Workload], claimed: list[claims.Claimed]) -> list[Demand]:
    """What only quotas count."""
    totals: dict[str, float] = dict(controllers.objects_made(workload.job)) if workload.job else {}
    for each, its_claims in zip(sets, claimed, strict=True):
        one = {
            resources.limit_name(name): resources.neutral_amount(name, value) or 0
            for name, value in pods.limits(each.spec).items()
            if "/" not in name
        }
        for name, value in (one | {"count/pods": 1, **its_claims.by_quota_key}).items():
            totals[name] = totals.get(name, 0) + value * each.count
    return [Demand(name, per_job=round(value, 3)) for name, value in totals.items() if value]


def _with_true_totals(request: Request, tasks: pod_sets.Tasks, totals: Counter[str]) -> tuple[Demand, ...]:
    """Limits count what the pods ask for, however they were read for placement."""
    demands = {demand.resource: demand for demand in request.demands}
    for name, total in totals.items():
        if excess := tasks.needs.get(name, 0) * tasks.number - total:
            neutral = resources.neutral_name(name)
            if neutral in demands:
                demands[neutral] = replace(demands[neutral], per_job=-excess)
            else:
                demands[neutral] = Demand(neutral, per_job=resources.neutral_amount(name, total) or 0)
    return tuple(demands.values())


def _traits(workload: Workload, sets: list[Workload], namespace: str, site: Site) -> Iterator[str]:
    if workload.is_existing:
        yield quotas.ADMITTED
    elif not workload.waiting_as:
        yield workload.kind
    if not workload.is_existing and is_one_container(workload):
        yield ONE_CONTAINER
    for each in sets:
        yield from quotas.traits(site.namespace(namespace).get("resourcequotas", []), each.spec)


def prepared(
    request: Request, workload: Workload, site: Site, *, is_tested: bool = False, pod: Object | None = None
) -> Request:
    """`pod` is the one that a dry run returned. Any other gets its defaults and refusals from the listings."""
    namespace, found, sets = site.namespace_for(request), Findings(), workload.sets()
    templates = deepcopy(sets) if workload.job else sets
    for each in sets:
        if pod and each is workload:
            workload.pod = pod
            if workload.count > 1 and "quotas" in site.namespace(namespace).get("unread", ["quotas"]):
                found.doubts.append(
                    f"the quotas of namespace {namespace}, which a dry run tests for one pod only"
                )
        elif not workload.is_existing:
            found.add(admit(each, namespace, site))
    claimed = [claims.resolve(each, namespace, site, found) for each in sets]
    needs = [
        claims.needs(known(pods.requests({"spec": each.spec})), its_claims, site, found)
        for each, its_claims in zip(sets, claimed, strict=True)
    ]
    totals: Counter[str] = Counter()
    for each, need in zip(sets, needs, strict=True):
        totals.update({name: value * each.count for name, value in need.items()})
    queued = decide(workload, templates, totals, namespace, site, is_tested=is_tested)
    found.add(queued)
    reading = request.native.get(pod_sets.NATIVE, pod_sets.LEVELLED)
    selectors, tolerated = [], list(map(matching.taint_text, site.taints))
    for each, its_claims, given in zip_longest(sets, claimed, queued.flavors):
        flavors.apply(given or [], each.spec)
        held_to = [*its_claims.node_selectors, *volumes.node_selectors(each, namespace, site, found)]
        found.add(Findings(list(_holds(each, is_managed=queued.is_managed)), list(_doubts(each, site))))
        if each is workload or reading != pod_sets.LARGEST:
            selectors.append(_selector(each, namespace, site, held_to) or [()])
            tolerated = [taint for taint in _tolerated(each.spec, site) if taint in tolerated]
    tasks = pod_sets.tasks(reading, workload, sets, needs)
    base = Request(
        queues=request.queues,
        needs=request.needs,
        accelerator_memory_bytes=request.accelerator_memory_bytes,
        ignored=request.ignored,
        native={_PREPARED: "true"},
    )
    base = sized(base, workload, *tasks)
    return replace(
        base,
        demands=(*_with_true_totals(base, tasks, totals), *_counted(workload, sets, claimed)),
        selector=matching.all_of(selectors),
        tolerates=tuple(tolerated),
        is_retried=workload.job is not None,
        traits=tuple(dict.fromkeys([*_traits(workload, sets, namespace, site), *queued.traits])),
        refusals=tuple(dict.fromkeys([*request.refusals, *found.refusals])),
        unmodelled=tuple(
            dict.fromkeys(
                [*request.unmodelled, *found.doubts, *[pod_sets.DOUBT] * (reading == pod_sets.LARGEST)]
            )
        ),
    )


def prepare(request: Request, queue: str, site: Site) -> Request:
    if _PREPARED in request.native:
        return request
    here = replace(request, queues=(queue,))
    workload = workload_of(here, site)
    if site.namespace_for(request) != site.namespace_for(here):
        workload.is_existing, workload.waiting_as = False, None
    return prepared(here, workload, site)


def spellings(request: Request, site: Site) -> list[Request]:
    """A pod cannot ask for any GPU: it must name one vendor's resource. Unlike pods have several readings."""
    plain = replace(
        request, native={key: text for key, text in request.native.items() if key != pod_sets.NATIVE}
    )
    is_any_gpu = request.accelerators_per_node and not request.accelerator_kind
    named = [replace(plain, accelerator_kind=kind) for kind in site.gpus] if is_any_gpu else [plain]
    readings = pod_sets.readings(workload_of(named[0], site)) if plain.native else []
    return [
        replace(one, native=one.native | {pod_sets.NATIVE: name}) for one in named for name in readings
    ] or named
