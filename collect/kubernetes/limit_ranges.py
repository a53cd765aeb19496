"""LimitRanges: the defaults that they give a pod, and the bounds that they hold it to."""

from collections.abc import Iterator

from nodetop.collect.kubernetes import pods, resources
from nodetop.collect.kubernetes.listings import namespace_of
from nodetop.collect.kubernetes.pods import Amounts
from nodetop.collect.kubernetes.quantities import amount, written
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.rows import Rows

# The trait of a job whose totals are one container's requests. Only for it can a row state a bound.
ONE_CONTAINER = "a lone pod of one container"


def _rules(limit_range: Object) -> list[Object]:
    return [
        rule for rule in at(limit_range, "spec", "limits") or [] if rule.get("type") in ("Container", "Pod")
    ]


def add_limit_range(rows: Rows, limit_range: Object) -> None:
    namespace, name = namespace_of(limit_range), limit_range["metadata"]["name"]
    for rule in _rules(limit_range):
        for bound, measure in (("max", "job"), ("min", "job_min")):
            for resource, value in pods.amounts(rule.get(bound)).items():
                if value is None:
                    detail = f"{bound} {resource} in LimitRange {name} could not be read"
                    rows.gap("limits", "damaged", detail, prevents_start=True, queue=namespace)
                rows.add(
                    "limits",
                    limit_id=f"range/{namespace}/{name}/{rule['type']}/{bound}/{resource}",
                    name=f"LimitRange {namespace}/{name}",
                    resource=resources.neutral_name(resource),
                    measure=measure,
                    amount=resources.neutral_amount(resource, value),
                    queues=[namespace],
                    traits=[ONE_CONTAINER],
                    when_too_big="rejected",
                )
        for field in ("default", "defaultRequest"):
            for resource, quantity in rule.get(field, {}).items():
                rows.add(
                    "settings", name=f"LimitRange {namespace}/{name} {field} {resource}", value=str(quantity)
                )


def apply_defaults(limit_ranges: list[Object], spec: Object, *, limits_first: bool = True) -> None:
    """For the API server, a container's own limit becomes its request before any default does."""
    for container in pods.containers(spec):
        given = container.setdefault("resources", {})
        limits = given.get("limits", {})
        requests = (limits if limits_first else {}) | given.get("requests", {})
        for rule in (rule for limit_range in limit_ranges for rule in _rules(limit_range)):
            if rule["type"] == "Container":
                limits = rule.get("default", {}) | limits
                requests = rule.get("defaultRequest", {}) | requests
        given.update(requests=requests, limits=limits)


def _breaches(rule: Object, requests: Amounts, limits: Amounts, skip_rows: bool) -> Iterator[str]:
    each = rule["type"].lower()
    for name, least in pods.amounts(rule.get("min")).items():
        request = requests.get(name)
        if least is not None and (request is None or request < least) and not (skip_rows and request):
            yield f"each {each} must request at least {written(name, least)} {name}"
    for name, most in pods.amounts(rule.get("max")).items():
        request, limit = requests.get(name) or 0, limits.get(name)
        if most is None or (skip_rows and request > most):
            continue
        if limit is None or max(request, limit) > most:
            yield f"each {each} needs a {name} limit of at most {written(name, most)}"
    for name, quantity in rule.get("maxLimitRequestRatio", {}).items():
        thousandths, request, limit = amount("cpu", quantity), requests.get(name), limits.get(name)
        if thousandths and not (request and limit and limit * 1000 <= request * thousandths):
            yield f"each {each} needs a {name} limit of at most {thousandths / 1000:g} times its request"


def breaches(limit_ranges: list[Object], spec: Object, *, is_one_container: bool) -> Iterator[str]:
    """What the pod breaks, apart from what the rows of `limits` already catch."""
    for limit_range in limit_ranges:
        for rule in _rules(limit_range):
            sides = [(pods.own(item, "requests"), pods.own(item, "limits")) for item in pods.containers(spec)]
            if rule["type"] == "Pod":
                sides = [(pods.asked(spec), pods.asked(spec, "limits"))]
            for requests, limits in sides:
                for breach in _breaches(rule, requests, limits, is_one_container):
                    yield f"LimitRange {limit_range['metadata']['name']}: {breach}"


def outside_pod_bounds(limit_ranges: list[Object], spec: Object) -> Iterator[str]:
    """The totals of the pod's requests against each rule of type Pod."""
    asked = pods.asked(spec)
    for rule in (
        rule for limit_range in limit_ranges for rule in _rules(limit_range) if rule["type"] == "Pod"
    ):
        for bound, sign in (("min", -1), ("max", 1)):
            for name, value in pods.amounts(rule.get(bound)).items():
                if value is not None and (request := asked.get(name)) and sign * (request - value) > 0:
                    yield f"the pod's {name} is past the {bound} of {written(name, value)}"
