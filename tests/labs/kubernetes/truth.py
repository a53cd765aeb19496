"""What Kubernetes really does with a set of pods."""

import argparse
import json
import re
import secrets
import subprocess
from collections.abc import Sequence

from tests.labs.common.definition import OptionParser, Truth, UsageError
from tests.labs.common.waiting import wait_for
from tests.labs.kubernetes.cluster import Kubernetes, Ruling, ruling
from tests.labs.kubernetes.kueue import boot as kueue_boot
from tests.labs.kubernetes.kueue.truth import Scene
from tests.labs.kubernetes.objects import GPU, Object, container, pod
from tests.labs.kubernetes.scene import USERS

_DRA = "/apis/resource.k8s.io/v1"
# Said of a pod only until the controller has made its claim from a template.
_AWAITS_CLAIM = re.compile("ResourceClaim not created yet|could not find ResourceClaim")


def submit(cluster: Kubernetes, user: str, options: Sequence[str]) -> Truth:
    """Create the pods, wait for the scheduler's ruling on each, and delete them."""
    request = _parse(user, options)
    if kueue_boot.is_running(cluster):
        if not request.manifest:
            raise UsageError("with Kueue, give the job with --manifest")
        return Scene(cluster).submit(user, request.namespace, request.manifest)
    standing = {_name(item) for item in cluster.items("pods")}

    def quota_usage() -> list[object]:
        return [quota["status"].get("used") for quota in cluster.items("resourcequotas")]

    before = quota_usage()
    done, created = _create(cluster, user, request)
    try:
        if done.returncode:
            reason = done.stderr.strip().partition("\n")[0]
            return Truth(outcome="rejected", reason=reason, stderr=done.stderr, nodes=[])
        rulings = wait_for("the scheduler", lambda: _rulings(cluster, created, standing), 30)
    finally:
        if created:
            _remove(cluster, created, standing)
        wait_for("quota usage to be handed back", lambda: quota_usage() == before, 30)
    return Truth(
        outcome="started" if all(node for node, _ in rulings) else "pending",
        reason=next((message for node, message in rulings if not node), ""),
        stderr=done.stderr,
        nodes=sorted(node for node, _ in rulings if node),
    )


def _name(item: Object) -> tuple[str, str]:
    return item["metadata"]["namespace"], item["metadata"]["name"]


def _create(
    cluster: Kubernetes, user: str, request: argparse.Namespace
) -> tuple[subprocess.CompletedProcess[str], list[Object]]:
    """The last command, and every object that was made."""
    line = ["kubectl", "create", "-o", "json", "-n", request.namespace, "-f", "-"]
    if request.run:
        line = ["kubectl", "run", "-o", "json", *request.run]
    manifest = request.manifest or json.dumps({"apiVersion": "v1", "kind": "List", "items": _pods(request)})
    created = []
    for _ in range(request.nodes if request.run else 1):
        done = cluster.call(*line, user=user, check=False, stdin=manifest)
        rest = done.stdout
        while rest := rest.lstrip():
            item, end = json.JSONDecoder().raw_decode(rest)
            created.append(item)
            rest = rest[end:]
        if done.returncode:
            break
    return done, created


def _rulings(
    cluster: Kubernetes, created: list[Object], standing: set[tuple[str, str]]
) -> list[Ruling] | None:
    """One for each pod that is due, or None while any is undecided."""
    jobs = [item for item in created if item["kind"] == "Job"]
    due = sum(item["kind"] == "Pod" for item in created) + sum(job["spec"]["parallelism"] for job in jobs)
    new = [item for item in cluster.items("pods") if _name(item) not in standing]
    rulings = [found for found in map(ruling, new) if found and not _AWAITS_CLAIM.search(found.message)]
    if len(rulings) == due:
        return rulings
    for job in jobs:
        about = f"involvedObject.uid%3D{job['metadata']['uid']},reason%3DFailedCreate"
        if refusals := cluster.items(f"events?fieldSelector={about}"):
            return [Ruling(None, refusals[0]["message"])]
    return None


def _remove(cluster: Kubernetes, created: list[Object], standing: set[tuple[str, str]]) -> None:
    """The lab has no garbage collector, so what a Job or a pod owned is deleted here too."""

    def delete(path: str) -> None:
        at_once = json.dumps({"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
        cluster.call("kubectl", "delete", "--raw", path, "-f", "-", stdin=at_once, check=False)

    def are_gone() -> bool:
        left = {_name(item) for item in cluster.items("pods")} - standing
        for namespace, name in left:
            delete(f"/api/v1/namespaces/{namespace}/pods/{name}")
        return not left

    def are_released() -> bool:
        claims = json.loads(cluster.call("kubectl", "get", "--raw", f"{_DRA}/resourceclaims").stdout)["items"]
        left = [_name(claim) for claim in claims if claim["metadata"].get("ownerReferences")]
        for namespace, name in left:
            delete(f"{_DRA}/namespaces/{namespace}/resourceclaims/{name}")
        return not left

    for namespace, name in (_name(item) for item in created if item["kind"] == "Job"):
        delete(f"/apis/batch/v1/namespaces/{namespace}/jobs/{name}")
    wait_for("the pods to go", are_gone, 30)
    if "resourceClaimTemplateName" in json.dumps(created):
        wait_for("their claims to go", are_released, 30)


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
    parser.add_argument("--manifest", metavar="TEXT", help="create this Pod or Job instead")
    parser.add_argument(
        "--run", nargs=argparse.REMAINDER, help="instead, give the rest to `kubectl run`, --nodes times"
    )
    return parser.parse_args(options)


def _pairs(items: Sequence[str]) -> dict[str, str]:
    return {key: value for key, _, value in (item.partition("=") for item in items)}


def _pods(request: argparse.Namespace) -> list[Object]:
    tag = f"truth-{secrets.token_hex(3)}"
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
