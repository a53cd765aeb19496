"""Starting Kueue, from a program and CustomResourceDefinitions that the caller names."""

import base64
import json
from pathlib import Path

from tests.labs.common.errors import LabError
from tests.labs.common.waiting import wait_for
from tests.labs.kubernetes.cluster import Kubernetes
from tests.labs.kubernetes.kueue import site
from tests.labs.kubernetes.kueue.api import KUEUE, SOCKET
from tests.labs.kubernetes.objects import Object, obj

_PORT = 29443
# Kueue reads its metrics certificate from a fixed path, which only the lab's own view of /etc has.
SETUP = """mkdir -p etc/kueue/metrics
ln -s "$PWD" etc/kueue/metrics/certs
mount -t overlay -o ro,lowerdir="$PWD/etc":/etc overlay /etc"""
# Their operators are not run: truth.py makes the pods of those that Kueue resumes.
_FOREIGN = (("kubeflow.org", "v1", "PyTorchJob"), ("jobset.x-k8s.io", "v1alpha2", "JobSet"))
_WATCHED = (("", "v1", "Pod"), ("batch", "v1", "Job"), *_FOREIGN)


def check(program: Path, definitions: Path | None) -> None:
    if not program.is_file():
        raise LabError(f"--kueue: {program} is not a file")
    if not definitions or not any(definitions.glob("*.yaml")):
        raise LabError(
            "--kueue needs --kueue-crds, a folder with its CustomResourceDefinitions as .yaml files"
        )


def _definition(group: str, version: str, kind: str) -> Object:
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": schema,
        "subresources": {"status": {}},
    }
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [served],
    }
    return obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)


def _webhooks(cluster: Kubernetes, verb: str, title: str) -> Object:
    authority = base64.b64encode((cluster.state / "tls.crt").read_bytes()).decode()
    own = [(*KUEUE.split("/"), kind) for kind in ("ClusterQueue", "ResourceFlavor", "Workload")]
    hooks = [
        {
            "name": f"{kind.lower()}.kueue.lab.invalid",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "clientConfig": {
                "url": f"https://127.0.0.1:{_PORT}/{verb}-{group.replace('.', '-')}-{version}-{kind.lower()}",
                "caBundle": authority,
            },
            "rules": [
                {
                    "apiGroups": [group],
                    "apiVersions": [version],
                    "operations": ["CREATE"],
                    "resources": [f"{kind.lower()}s"],
                }
            ],
        }
        for group, version, kind in (*_WATCHED, *own)
    ]
    return obj("admissionregistration.k8s.io/v1", f"{title}WebhookConfiguration", "kueue", webhooks=hooks)


def start(cluster: Kubernetes, program: Path, definitions: Path) -> None:
    cluster.spawn("proxy", "kubectl", "proxy", f"--unix-socket={SOCKET}", cwd=cluster.state)
    cluster.call("kubectl", "create", "-f", definitions.resolve())
    cluster.create([_definition(*each) for each in _FOREIGN])
    cluster.call("kubectl", "wait", "crd", "--all", "--for=condition=Established", "--timeout=90s")
    configuration = {
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "webhook": {"host": "127.0.0.1", "port": _PORT, "certDir": str(cluster.state)},
        "metrics": {"bindAddress": "0"},
        "leaderElection": {"leaderElect": False},
        "internalCertManagement": {"enable": False},
        "featureGates": {"VisibilityOnDemand": False},
        "clientConnection": {"qps": 300, "burst": 500},
        "integrations": {
            "frameworks": ["batch/job", "pod", "kubeflow.org/pytorchjob", "jobset.x-k8s.io/jobset"]
        },
    }
    (cluster.state / "kueue.json").write_text(json.dumps(configuration))
    cluster.spawn(
        "kueue", program.resolve(), "--config=kueue.json", "--zap-log-level=error", cwd=cluster.state
    )
    cluster.create(site.objects())
    cluster.create([_webhooks(cluster, "mutate", "Mutating"), _webhooks(cluster, "validate", "Validating")])
    probe = site.flavors()[:1]
    wait_for("Kueue", lambda: not cluster.create(probe, "--dry-run=server", check=False).returncode, 300)
    cluster.create([*site.flavors(), *site.canary_queue()])


def is_running(cluster: Kubernetes) -> bool:
    return (cluster.state / "kueue.json").exists()
