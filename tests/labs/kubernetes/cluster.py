"""The Kubernetes lab's machine, and the API calls that `up` and `truth` share."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tests.labs.common import namespaces
from tests.labs.common.cluster import Cluster
from tests.labs.kubernetes.objects import Object
from tests.labs.kubernetes.scene import USERS


class Ruling(NamedTuple):
    """The scheduler's decision on a pod: a node, or else why there is none."""

    node: str | None
    message: str


def ruling(pod: Object) -> Ruling | None:
    """None until the scheduler has looked at the pod."""
    if node := pod["spec"].get("nodeName"):
        return Ruling(node, "")
    for condition in pod["status"].get("conditions", []):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return Ruling(None, condition.get("message", ""))
    return None


class Kubernetes(Cluster):
    """Its users are API identities, chosen by KUBECONFIG. Every command runs as root."""

    name = "kubernetes"
    hostname = "lab"
    users = tuple(USERS)
    admin = "admin"
    clients = ("kubectl",)

    def home(self, user: str) -> Path:
        return self.state / "home" / user

    def kubeconfig(self, user: str) -> Path:
        return self.state / f"{user}.kubeconfig"

    def system_path(self) -> str:
        return f"{self.state}/bin:{namespaces.SYSTEM_PATH}"

    def inherited(self) -> dict[str, str]:
        """Without the settings that could point kubectl anywhere else."""
        env = {
            key: value
            for key, value in super().inherited().items()
            if not key.lower().endswith("_proxy") and not key.startswith("KUBE")
        }
        return {**env, "PATH": f"{self.state}/bin:{env['PATH']}"}

    def variables(self, user: str) -> dict[str, str]:
        return {
            "LAB_DIR": str(self.lab_dir),
            "USER": user,
            "LOGNAME": user,
            "KUBECACHEDIR": str(self.state / "cache" / user),
            **self.exports(user),
        }

    def exports(self, user: str) -> dict[str, str]:
        return {"KUBECONFIG": str(self.kubeconfig(user))}

    def items(self, path: str) -> list[Object]:
        """List a collection of the core API, such as `nodes` or `namespaces/open/pods`."""
        items: list[Object] = json.loads(self.call("kubectl", "get", "--raw", f"/api/v1/{path}").stdout)[
            "items"
        ]
        return items

    def create(
        self, objects: Sequence[Object], *flags: str, user: str = "admin", check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return self.call("kubectl", "create", "-f", "-", *flags, user=user, check=check, stdin=manifest)
