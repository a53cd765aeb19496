"""A throwaway certificate, and a random token and a kubeconfig for each user."""

import json
import secrets

from tests.labs.kubernetes.cluster import Kubernetes
from tests.labs.kubernetes.scene import USERS

PORT = 26443  # not the usual port, so that the kubeconfigs reach no real cluster from outside the lab


def write(cluster: Kubernetes) -> None:
    cluster.call(
        *["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "365"],
        *["-subj", "/CN=lab", "-addext", "subjectAltName=IP:127.0.0.1"],
        *["-keyout", f"{cluster.state}/tls.key", "-out", f"{cluster.state}/tls.crt"],
    )
    tokens = {name: secrets.token_hex(16) for name in USERS}
    rows = [f"{tokens[name]},{name},{name},{user.group}\n" for name, user in USERS.items()]
    (cluster.state / "tokens.csv").write_text("".join(rows))
    for name, token in tokens.items():
        cluster.kubeconfig(name).write_text(_kubeconfig(name, token))


def _kubeconfig(user: str, token: str) -> str:
    server = {"server": f"https://127.0.0.1:{PORT}", "certificate-authority": "tls.crt"}
    context = {"cluster": "lab", "user": user, "namespace": USERS[user].namespace}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": server}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": context}],
        }
    )
