"""The administrator's calls, through one `kubectl proxy`: starting kubectl for each would take most of a run."""

import json
import socket
from http.client import HTTPConnection

from tests.labs.common.errors import LabError
from tests.labs.kubernetes.cluster import Kubernetes
from tests.labs.kubernetes.objects import Object

KUEUE = "kueue.x-k8s.io/v1beta2"
SOCKET = "api.sock"
_VERSIONS = {
    "Job": "batch/v1",
    "JobSet": "jobset.x-k8s.io/v1alpha2",
    "PyTorchJob": "kubeflow.org/v1",
    "ResourceClaim": "resource.k8s.io/v1",
    **dict.fromkeys(("Workload", "LocalQueue", "ClusterQueue", "Cohort"), KUEUE),
}


def _path(version: str, kind: str, namespace: str | None = None, name: str | None = None) -> str:
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    parts = (
        "apis" if "/" in version else "api",
        version,
        namespace and f"namespaces/{namespace}",
        plural,
        name,
    )
    return "/" + "/".join(filter(None, parts))


def _path_of(item: Object) -> str:
    metadata = item["metadata"]
    return _path(item["apiVersion"], item["kind"], metadata.get("namespace"), metadata["name"])


class Api:
    def __init__(self, cluster: Kubernetes) -> None:
        self._socket = str(cluster.state / SOCKET)

    def _call(self, method: str, path: str, body: Object | None = None) -> Object:
        connection = HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        try:
            connection.sock.connect(self._socket)
            form = "merge-patch+json" if method == "PATCH" else "json"
            connection.request(
                method, path, body and json.dumps(body), {"Content-Type": f"application/{form}"}
            )
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        if response.status >= 400 and not (response.status == 404 and method in ("DELETE", "PATCH")):
            raise LabError(f"{method} {path}: {text}")
        answer: Object = json.loads(text)
        return answer

    def items(self, kind: str, fields: str = "") -> list[Object]:
        version = _VERSIONS.get(kind, "v1")
        listed = self._call("GET", f"{_path(version, kind)}?fieldSelector={fields}")["items"]
        return [item | {"apiVersion": version, "kind": kind} for item in listed]

    def get(self, item: Object) -> Object:
        return self._call("GET", _path_of(item))

    def create(self, item: Object) -> Object:
        return self._call(
            "POST", _path(item["apiVersion"], item["kind"], item["metadata"].get("namespace")), item
        )

    def try_create(self, item: Object) -> str | None:
        """Why admission refused it, if it did."""
        try:
            self.create(item)
        except LabError as error:
            if '"code":403' not in str(error) and '"code":422' not in str(error):
                raise
            return str(error)
        return None

    def delete(self, item: Object) -> None:
        """At once: there is no kubelet to stop a pod, and no garbage collector."""
        self._call("DELETE", _path_of(item), {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
        if item["metadata"].get("deletionTimestamp") and item["metadata"].get("finalizers"):
            self._call("PATCH", _path_of(item), {"metadata": {"finalizers": None}})

    def report_running(self, pod: Object) -> None:
        self._call("PATCH", f"{_path_of(pod)}/status", {"status": {"phase": "Running"}})
