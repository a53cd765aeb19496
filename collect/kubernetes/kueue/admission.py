"""What Kueue does with a job: which queue takes it, with which flavors, and what holds it back."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from nodetop.collect.kubernetes import controllers, kueue
from nodetop.collect.kubernetes.admission import Findings
from nodetop.collect.kubernetes.kueue import flavors, order
from nodetop.collect.kubernetes.kueue.flavors import Assignment
from nodetop.collect.kubernetes.kueue.quota import Quotas
from nodetop.collect.kubernetes.quantities import written
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import Workload
from nodetop.collect.request import Refusal

_MIN_PODS = "kueue.x-k8s.io/job-min-parallelism"
_MOST_NAMED = 5


@dataclass
class Decision(Findings):
    is_managed: bool = False  # Whether Kueue is the one to lift the job's suspension or the pod's gate.
    flavors: list[list[Object]] = field(default_factory=list)
    traits: list[str] = field(default_factory=list)

    def findings(self) -> Findings:
        """Its doubts are about quota, and get a sentence of their own."""
        details = (f"whether Kueue admits it depends on {doubt}" for doubt in self.doubts)
        return Findings(
            [*self.refusals, *(Refusal("ADMISSION_UNKNOWN", each, "unknown") for each in details)]
        )


def _is_stopped(workload: Workload) -> bool:
    """Whether it is suspended or gated, as Kueue's webhook leaves what it manages."""
    if workload.job:
        return bool(controllers.run_policy(workload.job).get("suspend"))
    return any(gate.get("name") == kueue.GATE for gate in workload.spec.get("schedulingGates", []))


def _queue_name(workload: Workload, namespace: str, site: Site, *, is_tested: bool) -> str | None:
    """A dry run's answer has been through the webhook, and so has a pod that exists."""
    own = workload.top_labels.get(controllers.QUEUE_LABEL)
    if is_tested or workload.is_existing:
        own = own if _is_stopped(workload) else None
    elif not own and site.find("localqueues", "default", namespace):
        own = "default"
    # A label on the template alone queues each pod by itself.
    return own or (workload.labels.get(controllers.QUEUE_LABEL) if workload.job else None)


def _priority(workload: Workload, sets: list[Workload], site: Site, found: Findings) -> float:
    if name := workload.top_labels.get(kueue.PRIORITY_LABEL):
        item = site.find("workloadpriorityclasses", name)
        if item is None and site.is_whole("workloadpriorityclasses"):
            found.refusals.append(
                Refusal("INVALID_QOS", f"there is no WorkloadPriorityClass named {name}", "stuck")
            )
        elif item is None:
            found.doubts.append(f"WorkloadPriorityClass {name}, which could not be read")
    else:
        name = next(filter(None, (each.spec.get("priorityClassName") for each in sets)), None)
        item = site.find("priorityclasses", name) if name else site.default_priority_class
    return float(at(item, "value") or 0)


def _differs(assignment: Assignment, totals: Counter[str]) -> bool:
    """Whether Kueue counts other amounts than the pods' own totals, which are what the rules on limits take."""
    return any(totals[resource] != value for (_, resource), value in assignment.usage.items())


def _over_quota(assignment: Assignment, quotas: Quotas) -> Iterator[Refusal]:
    for key, value in assignment.usage.items():
        for bound in (bound for bound in quotas.bounds({key: value}) if bound.short > 0):
            scale = 1000 if key[1] == "cpu" else 1
            used, most = (written(key[1], round(each * scale)) for each in (bound.used, bound.row["amount"]))
            detail = (
                f"{bound.row['name']}: needs {written(key[1], value)} {key[1]}; {used} of {most} are in use"
            )
            yield Refusal("QUOTA_LIMIT", detail, "stuck" if bound.is_too_big else "waits")


def _escapes(workload: Workload, assignment: Assignment, quotas: Quotas, priority: float) -> Iterator[str]:
    """What could get the job admitted although it has no room, or admitted with another flavor."""
    fungibility = quotas.spec.get("flavorFungibility", {})
    preempts_early = fungibility.get("whenCanPreempt", "TryNextFlavor") != "TryNextFlavor"
    if not assignment.fits or preempts_early or fungibility.get("preference") == "PreemptionOverBorrowing":
        victims = (quotas.victims(usage, priority) for usage in assignment.passed_over)
        if names := next(filter(None, victims), None):
            yield f"preemption, by which Kueue may evict {', '.join(names[:_MOST_NAMED])}"
    if not assignment.fits and _MIN_PODS in (at(workload.job, "metadata", "annotations") or {}):
        yield f"{_MIN_PODS}, by which Kueue may admit fewer pods"
    if workload.count > 1 and not workload.job and not assignment.is_first_choice:
        yield "separate pods, which Kueue may give different flavors"


def _judge(
    workload: Workload,
    sets: list[Workload],
    namespace: str,
    quotas: Quotas,
    site: Site,
    totals: Counter[str],
    found: Decision,
) -> None:
    own = order.waiting_row(workload, site)
    if own and own["scheduler_state"] in (kueue.RESERVED, kueue.DEACTIVATED):
        found.refusals.append(Refusal("HELD", own["reason_plain"], "waits"))
        return
    priority = own["priority"] if own else _priority(workload, sets, site, found)
    assignment = flavors.assign(flavors.needs(sets, namespace, site), quotas, site)
    found.flavors = assignment.flavors
    found.doubts += assignment.doubts
    found.refusals += [
        Refusal("SHAPE_UNAVAILABLE", fault, "stuck") for fault in dict.fromkeys(assignment.faults)
    ]
    if any(each.spec.get("resourceClaims") for each in sets):
        found.doubts.append("Kueue's quota for claimed devices")
    if escapes := list(_escapes(workload, assignment, quotas, priority)):
        found.doubts += escapes
    elif _differs(assignment, totals):
        found.refusals += _over_quota(assignment, quotas)
    else:
        found.traits = [trait for flavor, _ in assignment.usage for trait in quotas.traits(flavor)]
    found.refusals += order.holds(assignment, quotas, order.Place.of(priority, own), site)
    if own and own["reason"] and assignment.fits and not found.refusals:
        found.doubts.append("the reason that Kueue gives for holding it")


def decide(
    workload: Workload,
    sets: list[Workload],
    totals: Counter[str],
    namespace: str,
    site: Site,
    *,
    is_tested: bool,
) -> Decision:
    """`sets` are the pod sets as Kueue sees them, and `totals` what their pods will really request."""
    name = _queue_name(workload, namespace, site, is_tested=is_tested)
    if site.is_unserved("localqueues"):
        return Decision()
    if not name:
        is_hidden = site.has_failed("localqueues") and not site.is_whole("localqueues", namespace)
        may_default = is_hidden and not (is_tested or workload.is_existing)
        return Decision(doubts=["a default LocalQueue, since they could not be listed"] * may_default)
    found, local = Decision(is_managed=True), site.find("localqueues", name, namespace)
    if local is None and site.is_whole("localqueues", namespace) and site.every("localqueues"):
        found.refusals.append(
            Refusal("UNKNOWN_QUEUE", f"namespace {namespace} has no LocalQueue {name}", "stuck")
        )
    elif local is None:
        found.doubts.append(f"the Kueue queue {name}, which was not listed")
    elif local["fault"]:
        found.refusals.append(Refusal("QUEUE_CLOSED", local["fault"], "stuck"))
    else:
        found.doubts += local["doubts"]
        if cluster := site.find("clusterqueues", local["clusterQueue"]):
            _judge(workload, sets, namespace, Quotas(cluster, site), site, totals, found)
        elif (own := order.waiting_row(workload, site)) and "quota for" in (own["reason"] or ""):
            # With the ClusterQueue hidden, Kueue's own message is all that there is.
            outcome = "waits" if "insufficient unused quota" in own["reason"] else "stuck"
            refusal = Refusal(
                "QUOTA_LIMIT", f"ClusterQueue {local['clusterQueue']} has too little quota for it", outcome
            )
            return Decision([refusal], is_managed=True)
    return found
