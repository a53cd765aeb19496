"""ResourceQuotas: their rows, and which pods each one counts."""

from nodetop.collect.kubernetes import controllers, pods, resources
from nodetop.collect.kubernetes.listings import namespace_of
from nodetop.collect.kubernetes.quantities import amount, is_size
from nodetop.collect.kubernetes.shapes import PREFERRED, REQUIRED, Object, at
from nodetop.collect.rows import Rows

# The trait of a pod that the API server has already admitted, and that its quotas already count.
ADMITTED = "checked again once a pod is admitted"
_COUNTS = (
    "pods",
    "count/pods",
    resources.CLAIMS,
    *(f"count/{kind.resource}" for kind in controllers.KINDS.values()),
)


def hard(quota: Object) -> Object:
    """Admission goes by the status, which follows the spec after a moment."""
    return at(quota, "status", "hard") or at(quota, "spec", "hard") or {}


def counted(key: str) -> tuple[str, str] | None:
    """The side (`requests` or `limits`) and resource that a quota's key counts; None if no pod uses it."""
    side, _, resource = key.partition(".")
    if side == "limits":
        return (side, resource) if resource == "cpu" or is_size(resource) else None
    if side == "requests":
        return (side, resource) if resource == "cpu" or is_size(resource) or "/" in resource else None
    is_counted = key == "cpu" or is_size(key) or key in _COUNTS or key.endswith(resources.CLAIMED_DEVICES)
    return ("requests", key) if is_counted else None


def _scopes(quota: Object) -> list[Object]:
    plain = [{"scopeName": name, "operator": "Exists"} for name in at(quota, "spec", "scopes") or []]
    return plain + (at(quota, "spec", "scopeSelector", "matchExpressions") or [])


def _trait(scope: Object) -> str:
    name, operator = scope.get("scopeName", ""), scope.get("operator")
    return name if operator == "Exists" else f"{name} {operator} {','.join(scope.get('values', []))}".strip()


def _crosses_namespaces(spec: Object) -> bool:
    terms: list[Object] = []
    for side in ("podAffinity", "podAntiAffinity"):
        terms += at(spec, "affinity", side, REQUIRED) or []
        terms += [term.get("podAffinityTerm", {}) for term in at(spec, "affinity", side, PREFERRED) or []]
    return any(term.get("namespaces") or "namespaceSelector" in term for term in terms)


def _is_in_scope(scope: Object, spec: Object) -> bool:
    name = scope.get("scopeName", "")
    if name == "PriorityClass":
        priority = spec.get("priorityClassName")
        is_listed = priority in scope.get("values", [])
        tests = {
            "In": is_listed,
            "NotIn": not is_listed,
            "Exists": bool(priority),
            "DoesNotExist": not priority,
        }
        return tests.get(scope.get("operator", ""), False)
    has_deadline, is_best_effort = "activeDeadlineSeconds" in spec, pods.is_best_effort(spec)
    return {
        "Terminating": has_deadline,
        "NotTerminating": not has_deadline,
        "BestEffort": is_best_effort,
        "NotBestEffort": not is_best_effort,
        "CrossNamespacePodAffinity": _crosses_namespaces(spec),
    }.get(name, False)


def traits(quotas: list[Object], spec: Object) -> list[str]:
    """The scopes that the pod is in, as the quotas' rows name them."""
    return [_trait(scope) for quota in quotas for scope in _scopes(quota) if _is_in_scope(scope, spec)]


def depends_on_priority(quotas: list[Object]) -> bool:
    return any(scope.get("scopeName") == "PriorityClass" for quota in quotas for scope in _scopes(quota))


def unspecified(quota: Object, spec: Object) -> list[str]:
    """A quota on CPU or memory refuses a pod unless each container, or the pod itself, names its own."""
    if at(spec, "resources", "requests") or at(spec, "resources", "limits"):
        return []
    if not all(_is_in_scope(scope, spec) for scope in _scopes(quota)):
        return []
    return [
        key
        for key in hard(quota)
        if (found := counted(key))
        and found[1] in ("cpu", "memory")
        and any(found[1] not in pods.own(container, found[0]) for container in pods.containers(spec))
    ]


def add_quota(rows: Rows, quota: Object) -> None:
    namespace, name = namespace_of(quota), quota["metadata"]["name"]
    for key, quantity in hard(quota).items():
        if not (found := counted(key)):
            continue
        side, resource = found
        limit_id = f"quota/{namespace}/{name}/{key}"
        most = amount(resource, quantity)
        used = amount(resource, at(quota, "status", "used", key))
        if most is None:
            detail = f"{key} in quota {name} could not be read"
            rows.gap("limits", "damaged", detail, prevents_start=True, queue=namespace)
        # A claim is made after its pod, which then waits for it.
        is_claimed = key.endswith((resources.CLAIMS, resources.CLAIMED_DEVICES))
        rows.add(
            "limits",
            limit_id=limit_id,
            name=f"quota {namespace}/{name}",
            resource=resources.limit_name(resource) if side == "limits" else resources.neutral_name(resource),
            measure="running",
            amount=resources.neutral_amount(resource, most),
            queues=[namespace],
            traits=[_trait(scope) for scope in _scopes(quota)],
            traits_excluded=[ADMITTED],
            when_too_big="stuck" if is_claimed else "rejected",
            when_full="waits" if is_claimed else "rejected",
            usage_source="hidden" if used is None else "reported",
        )
        if used is not None:
            rows.add("reported_usage", limit_id=limit_id, used=resources.neutral_amount(resource, used))
