"""How much a pod holds, by the scheduler's arithmetic."""

from collections.abc import Callable, Mapping

from nodetop.collect.kubernetes.quantities import Quantity, amount
from nodetop.collect.kubernetes.shapes import Object, at

# By resource. None is an amount that could not be read; a resource that is absent is zero.
Amounts = dict[str, int | None]


def amounts(quantities: Mapping[str, Quantity] | None) -> Amounts:
    return {name: amount(name, quantity) for name, quantity in (quantities or {}).items()}


def _combine(into: Amounts, more: Amounts, operation: Callable[[int, int], int]) -> Amounts:
    for name, value in more.items():
        before = into.get(name, 0)
        into[name] = None if before is None or value is None else operation(before, value)
    return into


def add(into: Amounts, more: Amounts) -> Amounts:
    return _combine(into, more, int.__add__)


def containers(spec: Object) -> list[Object]:
    return [*spec.get("containers", []), *spec.get("initContainers", [])]


def is_sidecar(container: Object) -> bool:
    return container.get("restartPolicy") == "Always"


def own(holder: Object, side: str) -> Amounts:
    """A container's `requests` or `limits`. A limit without a request is also the request."""
    resources = holder.get("resources") or {}
    if side == "limits":
        return amounts(resources.get("limits"))
    return amounts(resources.get("limits", {}) | resources.get("requests", {}))


def of_containers(spec: Object, side: str, resized: Mapping[str, Amounts] | None = None) -> Amounts:
    """The most that the containers hold at once: init containers run in turn, beside earlier sidecars."""

    def held(container: Object) -> Amounts:
        more = resized.get(container.get("name", "")) if resized else None
        return _combine(own(container, side), more, max) if more else own(container, side)

    running: Amounts = {}
    peak: Amounts = {}
    for container in spec.get("initContainers", []):
        if is_sidecar(container):
            add(running, held(container))
        else:
            _combine(peak, add(held(container), running), max)
    for container in spec.get("containers", []):
        add(running, held(container))
    return _combine(running, peak, max)


def asked(spec: Object, side: str = "requests", resized: Mapping[str, Amounts] | None = None) -> Amounts:
    """What the pod asks for itself. Pod-level amounts replace the containers'."""
    total = of_containers(spec, side, resized)
    if "resources" not in spec:
        return total
    pod_level = amounts(spec["resources"].get(side))
    return (own(spec, "limits") if side == "requests" else {}) | total | pod_level


def requests(pod: Object) -> Amounts:
    """What the pod takes from a node, with its runtime's overhead. During a resize the larger size counts."""
    spec, status = pod["spec"], pod.get("status", {})
    resized = {
        state.get("name", ""): _combine(
            amounts(at(state, "resources", "requests")), amounts(state.get("allocatedResources")), max
        )
        for state in (*status.get("containerStatuses", []), *status.get("initContainerStatuses", []))
    }
    return add(asked(spec, "requests", resized), amounts(spec.get("overhead")))


def limits(spec: Object) -> Amounts:
    total = asked(spec, "limits")
    return add(
        total, {name: value for name, value in amounts(spec.get("overhead")).items() if total.get(name)}
    )


def is_finished(pod: Object) -> bool:
    return at(pod, "status", "phase") in ("Succeeded", "Failed")


def is_best_effort(spec: Object) -> bool:
    sides = [own(holder, side) for holder in (spec, *containers(spec)) for side in ("requests", "limits")]
    return not any(side.get(name) for side in sides for name in ("cpu", "memory"))


def host_ports(spec: Object) -> list[list[str]]:
    """Each port that the pod holds on its node, as protocol/number and address."""
    lasting = [*spec.get("containers", []), *filter(is_sidecar, spec.get("initContainers", []))]
    return [
        [f"{port.get('protocol') or 'TCP'}/{number}", port.get("hostIP") or "0.0.0.0"]
        for container in lasting
        for port in container.get("ports", [])
        if (number := port.get("hostPort") or (spec.get("hostNetwork") and port.get("containerPort")))
    ]
