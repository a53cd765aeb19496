"""Starting the control plane and building the scene."""

import argparse
import json

from tests.labs.common.waiting import wait_for
from tests.labs.kubernetes import annex, credentials, policy, scene
from tests.labs.kubernetes.cluster import Kubernetes, ruling
from tests.labs.kubernetes.kueue import boot as kueue_boot
from tests.labs.kubernetes.kueue.truth import Scene
from tests.labs.kubernetes.objects import pod

_ETCD = [
    "--data-dir=etcd",
    "--listen-client-urls=http://127.0.0.1:2379",
    "--advertise-client-urls=http://127.0.0.1:2379",
    "--listen-peer-urls=http://127.0.0.1:2380",
]
_API_SERVER = [
    "--etcd-servers=http://127.0.0.1:2379",
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.0.0.0/24",
    "--tls-cert-file=tls.crt",
    "--tls-private-key-file=tls.key",
    "--token-auth-file=tokens.csv",
    "--service-account-key-file=tls.key",
    "--service-account-signing-key-file=tls.key",
    "--service-account-issuer=https://lab.invalid",
    "--authorization-mode=RBAC",
    "--enable-admission-plugins=PodNodeSelector",
    f"--secure-port={credentials.PORT}",
]
_API_CLIENT = ["--kubeconfig=admin.kubeconfig", "--leader-elect=false", "--secure-port=0"]
# The node controller turns conditions into taints. The long grace period stops it from declaring every
# node lost for want of a kubelet.
_CONTROLLERS = [
    "--node-monitor-grace-period=8760h",
    "--node-monitor-period=1s",
    "--node-eviction-rate=100",
    "--kube-api-qps=200",
    "--kube-api-burst=200",
    "--controllers=resourcequota,serviceaccount,namespace,nodelifecycle,clusterrole-aggregation,job"
    ",resource-claim-controller,persistentvolume-binder",
]


def boot(cluster: Kubernetes, options: argparse.Namespace) -> None:
    if options.kueue:
        kueue_boot.check(options.kueue, options.kueue_crds)
    cluster.state.chmod(0o700)
    for user in cluster.users:
        cluster.home(user).mkdir(parents=True)
    (cluster.state / "bin").mkdir()
    (cluster.state / "bin/kubectl").symlink_to(cluster.tools / "bin/kubectl")
    cluster.create_namespaces(kueue_boot.SETUP if options.kueue else "")
    credentials.write(cluster)
    _start_control_plane(cluster, *["--feature-gates=DRAExtendedResource=true"] * bool(options.kueue))
    if options.kueue:
        kueue_boot.start(cluster, options.kueue, options.kueue_crds)
        Scene(cluster).draw(options.seed)
        return
    cluster.create(scene.nodes() + policy.objects())
    if options.annex:
        cluster.create(annex.nodes() + annex.objects())
    _await_controllers(cluster)
    cluster.create(scene.pods() + (annex.pods() if options.annex else []))
    _play_kubelets(cluster)
    # This pod stays Terminating, since no kubelet confirms its end.
    cluster.call("kubectl", "delete", "pod", "leaving", "--namespace=batch", "--wait=false")
    wait_for("the admission policy", lambda: _admission_policy_applies(cluster))


def _start_control_plane(cluster: Kubernetes, *gates: str) -> None:
    def start(program: str, *flags: str) -> None:
        cluster.spawn(program, cluster.tools / "bin" / program, *flags, cwd=cluster.state)

    start("etcd", *_ETCD)
    start("kube-apiserver", *_API_SERVER, *gates)
    wait_for("the API server", lambda: cluster.succeeds("kubectl", "get", "--raw", "/readyz"))
    start("kube-scheduler", *_API_CLIENT, *gates)
    start("kube-controller-manager", *_API_CLIENT, *_CONTROLLERS, *gates)


def _await_controllers(cluster: Kubernetes) -> None:
    def tainted() -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for node in cluster.items("nodes"):
            for taint in node["spec"].get("taints", []):
                if taint["key"].startswith("node.kubernetes.io/"):
                    found.setdefault(taint["effect"], set()).add(node["metadata"]["name"])
        return found

    def with_accounts() -> set[str]:
        return {account["metadata"]["namespace"] for account in cluster.items("serviceaccounts")}

    wait_for("node taints", lambda: tainted() == scene.TAINTED)
    namespaces = {item["metadata"]["name"] for item in cluster.items("namespaces")}
    wait_for("service accounts", lambda: with_accounts() >= namespaces)
    wait_for(
        "volumes",
        lambda: all(item["status"]["phase"] == "Bound" for item in cluster.items("persistentvolumeclaims")),
    )
    wait_for("quotas", lambda: all(quota["status"].get("used") for quota in cluster.items("resourcequotas")))


def _play_kubelets(cluster: Kubernetes) -> None:
    """Report a phase for every pod that has a node."""
    wait_for("the scheduler", lambda: all(map(ruling, cluster.items("pods"))))
    for item in cluster.items("pods"):
        if item["spec"].get("nodeName"):
            name, namespace = item["metadata"]["name"], item["metadata"]["namespace"]
            patch = json.dumps({"status": {"phase": scene.PHASES.get(name, "Running")}})
            flags = [f"--namespace={namespace}", "--subresource=status", "--type=merge", f"--patch={patch}"]
            cluster.call("kubectl", "patch", "pod", name, *flags)


def _admission_policy_applies(cluster: Kubernetes) -> bool:
    probe = cluster.create([pod("probe", "guarded", None)], "--dry-run=server", user="ada", check=False)
    return "cost-centre" in probe.stderr
