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
from nodetop.collect.kubernetes.neighbours import RuledOut
from nodetop.collect.kubernetes.pod_sets import Pods
from nodetop.collect.kubernetes.shapes import REQUIRED, Object, at
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import DEFAULT_SCHEDULER, Workload, sized, workload_of
from nodetop.collect.request import Clause, Demand, Refusal, Request

# In `native`, the mark of a request that this module made.
_PREPARED = "prepared"
_OWN_CONTROLLERS = (
    None,
    "kubernetes.io/job-controller",
    "kubeflow.org/training-operator",
    "jobset.sigs.k8s.io/jobset-controller",
)


def _selector(workload: Workload, site: Site, more: list[Object]) -> tuple[tuple[Clause, ...], ...]:
    spec = workload.spec
    clauses = [matching.label_clause(key, [value]) for key, value in spec.get("nodeSelector", {}).items()]
    if name := spec.get("nodeName"):
        clauses.append(matching.name_clause([name], site.nodes))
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


def _with_totals(request: Request, placed: Pods, totals: Counter[str]) -> tuple[Demand, ...]:
    """Limits count the smaller pods too."""
    demands = {demand.resource: demand for demand in request.demands}
    for name, total in totals.items():
        if rest := total - placed.needs.get(name, 0) * placed.number:
            neutral = resources.neutral_name(name)
            whole = Demand(neutral, per_job=resources.neutral_amount(name, total) or 0)
            demands[neutral] = replace(demands[neutral], per_job=rest) if neutral in demands else whole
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


def _admit(
    workload: Workload, sets: list[Workload], namespace: str, site: Site, pod: Object | None
) -> Findings:
    """`pod` is the one that a dry run returned. Any other gets its defaults and refusals from the listings."""
    found, others = Findings(), [each for each in sets if each is not workload]
    twins = [each for each in others if each.pod == workload.pod]
    if pod:
        for each in (workload, *twins):
            each.pod = deepcopy(pod)
        is_many = workload.count > 1 or others
        if is_many and "quotas" in site.namespace(namespace).get("unread", ["quotas"]):
            found.doubts.append(
                f"the quotas of namespace {namespace}, which a dry run tests for one pod only"
            )
    for each in sets:
        if not workload.is_existing and each.pod != pod:
            found.add(admit(each, namespace, site))
    return found


def _pods(
    each: Workload, needs: dict[str, int], held_to: list[Object], out: list[RuledOut], site: Site
) -> Pods:
    nodes = frozenset(node for rule in out for node in rule.nodes)
    return Pods(each.count, needs, _selector(each, site, held_to), _tolerated(each.spec, site), nodes)


def _with_smaller(
    workload: Workload, sets: list[Workload], placed: list[Pods], site: Site, found: Findings
) -> Pods:
    """The pods for the rules to place: the largest, and all that are like them."""
    own = next(one for each, one in zip(sets, placed, strict=True) if each is workload)
    alike = [one for one in placed if one[1:] == own[1:]]
    largest, smaller = (
        own._replace(number=sum(one.number for one in alike)),
        [p for p in placed if p not in alike],
    )
    if smaller:
        found.add(pod_sets.fit_smaller(largest, smaller, site))
    minds_others = any(each.terms("podAntiAffinity") or pods.host_ports(each.spec) for each in sets)
    if minds_others and (smaller or any(each.pod != workload.pod for each in sets)):
        found.doubts.append("the anti-affinity or host ports of pods from several templates")
    return largest


def prepared(
    request: Request, workload: Workload, site: Site, *, is_tested: bool = False, pod: Object | None = None
) -> Request:
    namespace, sets = site.namespace_for(request), workload.sets()
    templates = deepcopy(sets) if workload.job else sets
    found = _admit(workload, sets, namespace, site, pod)
    claimed = [claims.resolve(each, namespace, site, found) for each in sets]
    needs = [claims.needs(each, own, site, found) for each, own in zip(sets, claimed, strict=True)]
    totals: Counter[str] = Counter()
    for each, need in zip(sets, needs, strict=True):
        totals.update({name: value * each.count for name, value in need.items()})
    queued = decide(workload, templates, totals, namespace, site, is_tested=is_tested)
    found.add(queued.findings())
    placed, out = [], []
    for each, own, need, given in zip_longest(sets, claimed, needs, queued.flavors):
        flavors.apply(given or [], each.spec)
        found.add(Findings(list(_holds(each, is_managed=queued.is_managed)), list(_doubts(each, site))))
        held_to = [*own.node_selectors, *volumes.node_selectors(each, namespace, site, found)]
        rules = list(neighbours.ruled_out(each, namespace, site))
        placed.append(_pods(each, need, held_to, rules, site))
        out += rules if each is workload else []
    largest = _with_smaller(workload, sets, placed, site, found)
    base = Request(
        queues=request.queues,
        needs=request.needs,
        accelerator_memory_bytes=request.accelerator_memory_bytes,
        ignored=request.ignored,
        native={_PREPARED: "true"},
    )
    base = sized(base, workload, largest.number, largest.needs)
    return replace(
        base,
        demands=(*_with_totals(base, largest, totals), *_counted(workload, sets, claimed)),
        selector=largest.selector,
        tolerates=largest.tolerates,
        barred_nodes=tuple(
            (node, rule.reason) for rule in out if rule.is_lasting for node in sorted(rule.nodes)
        ),
        busy_nodes=tuple(
            (node, rule.reason) for rule in out if not rule.is_lasting for node in sorted(rule.nodes)
        ),
        is_retried=workload.job is not None,
        traits=tuple(dict.fromkeys([*_traits(workload, sets, namespace, site), *queued.traits])),
        refusals=tuple(dict.fromkeys([*request.refusals, *found.refusals])),
        unmodelled=tuple(dict.fromkeys([*request.unmodelled, *found.doubts])),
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
    """A pod cannot ask for any GPU: it must name one vendor's resource."""
    if request.accelerator_kind or not request.accelerators_per_node:
        return [request]
    return [replace(request, accelerator_kind=kind) for kind in site.gpus]
