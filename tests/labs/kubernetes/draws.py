"""Random pods and Jobs for the scene with its annex. Sizes gather at the edges of what is free."""

import json
from random import Random
from typing import Any, NamedTuple

from tests.labs.kubernetes.annex import ZONE
from tests.labs.kubernetes.objects import GPU, Object

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_HOST = "kubernetes.io/hostname"
_NAMESPACES = [
    *["open"] * 10,
    *["team-a", "limited", "scoped", "capped", "ranged"] * 2,
    *["guarded", "hardened", "pinned", "batch", "baseline", "jobs-only", "nowhere"],
]
_CPUS = [
    "100m",
    "0.25",
    "0.5",
    "1",
    "1",
    "2",
    "2",
    "2001m",
    "3",
    "4",
    "4001m",
    "6",
    "8",
    "10",
    "15500m",
    "24",
    "44",
]
_MEMORIES = [
    "64Mi",
    "500M",
    "1Gi",
    "1Gi",
    "1.5Gi",
    "4Gi",
    "8Gi",
    "16Gi",
    "17e9",
    "48Gi",
    "62Gi",
    "129e9",
    "600Gi",
]
_EXTRAS = {
    GPU: ["1", "1", "2", "3", "4", "8"],
    "amd.com/gpu": ["1", "3", "6", "7"],
    "nvidia.com/mig-1g.5gb": ["1", "3", "4"],
    "example.com/dongle": ["2", "3"],
    "ephemeral-storage": ["4Gi", "11Gi", "101Gi"],
    "hugepages-2Mi": ["512Mi", "2Gi"],
}
_HOSTS = [
    *(f"cpu-{name}" for name in ("idle", "init", "sidecar", "overhead", "podlevel", "leaving", "finished")),
    *(f"cpu-{name}" for name in ("memfull", "podsfull", "cordoned", "notready", "dedicated")),
    *("gpu-a100", "gpu-broken", "east-1", "west-1"),
]
_TAINTS = ["dedicated", GPU, "vm", "node-role.kubernetes.io/control-plane"]
_HARDENED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}


class Draw(NamedTuple):
    """One request, as nodetop is asked about it and as `truth` submits it."""

    arguments: list[str]
    options: list[str]
    manifest: str | None = None  # Goes before the arguments, as a file.


def _small(random: Random, sizes: list[str]) -> str:
    return sizes[min(random.randrange(len(sizes)), random.randrange(len(sizes)))]


def neutral(random: Random) -> Draw:
    """`--gpus` is left out: it means any vendor's, which no single pod can ask for."""
    # An unknown namespace after -q is a usage error, not an outcome.
    namespace = random.choice([name for name in _NAMESPACES if name != "nowhere"])
    nodes = random.choice("1111235")
    cpus, gib = (
        random.choice(["1", "2", "4", "8", "10", "12", "24", "30"]),
        random.choice(["1", "4", "16", "48", "100"]),
    )
    arguments = ["-q", namespace, "-N", nodes, "-c", cpus, "--mem", gib]
    options = ["-n", namespace, "--nodes", nodes, "--cpus", cpus, "--mem", f"{gib}Gi", "--limits"]
    if random.random() < 0.3:
        arguments += ["--tolerates", taint := random.choice(_TAINTS)]
        options += ["--tolerate", taint]
    if random.random() < 0.3:
        arguments += ["-t", "60"]
        options += ["--spec", '{"activeDeadlineSeconds": 3600}']
    return Draw(arguments, options)


def shorthand(random: Random) -> Draw:
    options = ["-n", random.choice(_NAMESPACES)]
    extra = random.choice([GPU, GPU, *_EXTRAS])
    for chance, words in (
        (0.9, ["--cpus", _small(random, _CPUS)]),
        (0.8, ["--mem", _small(random, _MEMORIES)]),
        (0.6, ["--limits"]),
        (0.35, ["--resource", f"{extra}={random.choice(_EXTRAS[extra])}"]),
        (0.3, ["--selector", f"{_HOST}={random.choice(_HOSTS)}"]),
        (0.3, ["--tolerate", random.choice(_TAINTS)]),
        (0.2, ["--nodes", random.choice("2348")]),
        (0.2, ["--label", random.choice(["cost-centre=42", "app=noisy"])]),
    ):
        if random.random() < chance:
            options += words
    return Draw(["--", *options], options)


def _container(random: Random, name: str, namespace: str) -> Object:
    sizes = {"cpu": _small(random, _CPUS), "memory": _small(random, _MEMORIES)}
    requests = {key: size for key, size in sizes.items() if random.random() < 0.9}
    larger = {"cpu": random.choice(["2", "6", "9"]), "memory": random.choice(["2Gi", "16Gi"])}
    resources = random.choice(
        [
            *[{"requests": requests, "limits": requests}, {"requests": requests}, {"limits": requests}] * 2,
            {"requests": requests, "limits": larger},
            {},
        ]
    )
    if random.random() < 0.2:
        extra = random.choice([GPU, GPU, *_EXTRAS])
        limits = {**resources.get("limits", {}), extra: random.choice(_EXTRAS[extra])}
        resources = {**resources, "limits": limits}
    container: Object = {"name": name, "image": "example.invalid/idle:1", "resources": resources}
    if namespace in ("hardened", "baseline"):
        container["securityContext"] = random.choice([_HARDENED, _HARDENED, {}, {"privileged": True}])
    return container


def _affinity(random: Random) -> Object:
    def near(app: str, key: str) -> Object:
        return {_REQUIRED: [{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}]}

    expressions = [
        {"key": ZONE, "operator": "In", "values": ["east"]},
        {"key": ZONE, "operator": "Exists"},
        {"key": ZONE, "operator": "DoesNotExist"},
        {"key": "generation", "operator": random.choice(["Gt", "Lt"]), "values": [random.choice("345")]},
        {"key": _HOST, "operator": "NotIn", "values": ["cpu-idle", "cpu-soft"]},
    ]
    terms: list[Object] = [
        {"matchExpressions": random.sample(expressions, random.choice([1, 1, 2]))},
        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [random.choice(_HOSTS)]}]},
    ]
    return random.choice(
        [
            *[
                {
                    "nodeAffinity": {
                        _REQUIRED: {"nodeSelectorTerms": random.sample(terms, random.choice([1, 2]))}
                    }
                }
            ]
            * 3,
            {"podAffinity": near("database", random.choice([ZONE, _HOST]))},
            {"podAntiAffinity": near("database", ZONE)},
            {"podAntiAffinity": near("worker", _HOST)},
        ]
    )


def _spread(random: Random) -> Object:
    constraint = {
        "maxSkew": random.choice([1, 1, 2]),
        "topologyKey": random.choice([ZONE, ZONE, _HOST, "rack"]),
        "whenUnsatisfiable": random.choice(["DoNotSchedule"] * 4 + ["ScheduleAnyway"]),
        "labelSelector": {"matchLabels": {"app": "database"}},
    }
    return constraint | random.choice([{}, {}, {"nodeAffinityPolicy": "Ignore"}])


def manifest(random: Random) -> Draw:
    namespace = random.choice(_NAMESPACES)
    spec: Object = {"restartPolicy": "Never"}
    spec["containers"] = [_container(random, f"main-{i}", namespace) for i in range(random.choice([1, 1, 2]))]
    init = [
        _container(random, f"init-{i}", namespace) | random.choice([{}, {"restartPolicy": "Always"}])
        for i in range(random.choice([1, 2]))
    ]
    toleration = random.choice(
        [
            {"key": random.choice(_TAINTS), "operator": "Exists"},
            {"key": "dedicated", "value": random.choice(["genomics", "physics"]), "effect": "NoSchedule"},
            {"key": "vm", "operator": "Exists", "effect": "NoSchedule"},
        ]
    )
    volume = random.choice(["datasets", "datasets", "scratch", "scratch", "missing"])
    claims = [{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}]
    choices: list[tuple[float, str, Any]] = [
        (0.25, "initContainers", init),
        (0.3, "tolerations", [toleration]),
        (0.3, "affinity", _affinity(random)),
        (0.15, "topologySpreadConstraints", [_spread(random)]),
        (
            0.15,
            "nodeSelector",
            random.choice([{ZONE: "east"}, {ZONE: "west"}, {_HOST: random.choice(_HOSTS)}]),
        ),
        (0.15, "runtimeClassName", random.choice(["sandbox", "sandbox", "vm", "vm", "missing"])),
        (0.2, "priorityClassName", random.choice(["high"] * 5 + ["missing"])),
        (0.2, "activeDeadlineSeconds", 600),
        (0.1, "resources", {"requests": {"cpu": random.choice(_CPUS)}}),
        (
            0.25 * (namespace == "open"),
            "volumes",
            [{"name": "data", "persistentVolumeClaim": {"claimName": volume}}],
        ),
        (0.1 * (namespace == "open"), "resourceClaims", claims),
    ]
    spec |= {key: value for chance, key, value in choices if random.random() < chance}
    if random.random() < 0.1:
        spec["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 8080}]
    labels = {
        "app": random.choice(["worker", "worker", "noisy"]),
        **random.choice([{}, {"cost-centre": "42"}]),
    }
    item: Object = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "drawn", "labels": labels},
        "spec": spec,
    }
    if random.random() < 0.35:
        template = {"metadata": {"labels": labels}, "spec": spec}
        job = {"parallelism": random.choice([1, 2, 3, 6]), "template": template}
        item = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "drawn"}, "spec": job}
    text = json.dumps(item)
    return Draw(["--", "-n", namespace], ["-n", namespace, "--manifest", text], text)


def draw(random: Random) -> Draw:
    return random.choice([neutral, shorthand, shorthand, manifest, manifest, manifest])(random)
