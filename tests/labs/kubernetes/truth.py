"""What Kubernetes really does with a set of pods."""

import argparse
import json
import secrets
from collections.abc import Sequence

from tests.labs.common.definition import OptionParser, Truth
from tests.labs.common.waiting import wait_for
from tests.labs.kubernetes.cluster import Kubernetes, Ruling, ruling
from tests.labs.kubernetes.objects import GPU, Object, container, pod
from tests.labs.kubernetes.scene import USERS


def submit(cluster: Kubernetes, user: str, options: Sequence[str]) -> Truth:
    """Create the pods, wait for the scheduler's ruling on each, and delete them."""
    request = _parse(user, options)
    tag = f"truth-{secrets.token_hex(3)}"
    namespace = f"namespaces/{request.namespace}"
    ours = f"{namespace}/pods?labelSelector=truth%3D{tag}"

    def quota_usage() -> list[object]:
        return [quota["status"].get("used") for quota in cluster.items(f"{namespace}/resourcequotas")]

    def all_rulings() -> list[Ruling] | None:
        rulings = list(filter(None, map(ruling, cluster.items(ours))))
        return rulings if len(rulings) == request.nodes else None

    before = quota_usage()
    try:
        done = cluster.create(_pods(request, tag), "-n", request.namespace, user=user, check=False)
        if done.returncode:
            reason = done.stderr.strip().partition("\n")[0]
            return Truth(outcome="rejected", reason=reason, stderr=done.stderr, nodes=[])
        rulings = wait_for("the scheduler", all_rulings, 30)
    finally:
        at_once = json.dumps({"gracePeriodSeconds": 0})
        cluster.call("kubectl", "delete", "--raw", f"/api/v1/{ours}", "-f", "-", stdin=at_once)
        wait_for("quota usage to be handed back", lambda: quota_usage() == before, 30)
    nodes = sorted(node for node, _ in rulings if node)
    reason = next((message for node, message in rulings if not node), "")
    return Truth(
        outcome="started" if len(nodes) == request.nodes else "pending",
        reason=reason,
        stderr=done.stderr,
        nodes=nodes,
    )


def _parse(user: str, options: Sequence[str]) -> argparse.Namespace:
    parser = OptionParser(
        prog="python3 -m tests.labs.kubernetes truth [--user U]", description=submit.__doc__
    )
    parser.add_argument("-n", "--namespace", default=USERS[user].namespace)
    parser.add_argument("--cpus", help="a Kubernetes quantity, such as 1500m")
    parser.add_argument("--mem", help="a Kubernetes quantity, such as 4Gi")
    parser.add_argument("--gpus", help=f"short for --resource {GPU}=N")
    parser.add_argument("--nodes", type=int, default=1, help="this many pods, each on a different node")
    parser.add_argument(
        "--limits", action="store_true", help="set CPU and memory limits equal to the requests"
    )
    for flag in ("--resource", "--selector", "--label"):
        parser.add_argument(flag, action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--tolerate", action="append", default=[], metavar="KEY")
    parser.add_argument("--spec", type=json.loads, default={}, metavar="JSON", help="laid over the pod spec")
    return parser.parse_args(options)


def _pairs(items: Sequence[str]) -> dict[str, str]:
    return {key: value for key, _, value in (item.partition("=") for item in items)}


def _pods(request: argparse.Namespace, tag: str) -> list[Object]:
    main = container("main", request.cpus, request.mem, {GPU: request.gpus, **_pairs(request.resource)})
    if request.limits:
        main["resources"]["limits"] = main["resources"]["requests"]
    spec: Object = {
        "containers": [main],
        "nodeSelector": _pairs(request.selector),
        "tolerations": [{"key": key, "operator": "Exists"} for key in request.tolerate],
    }
    if request.nodes > 1:
        apart = {"labelSelector": {"matchLabels": {"truth": tag}}, "topologyKey": "kubernetes.io/hostname"}
        spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    spec |= request.spec
    pods = [pod(f"{tag}-{index}", request.namespace, None, **spec) for index in range(request.nodes)]
    for item in pods:
        item["metadata"]["labels"] = {**_pairs(request.label), "truth": tag}
    return pods
