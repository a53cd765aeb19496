"""Random quotas, and random jobs for them."""

from random import Random

from tests.labs.kubernetes.kueue.api import KUEUE
from tests.labs.kubernetes.kueue.site import POOLS, TEAMS
from tests.labs.kubernetes.objects import GPU, Object, container, obj

QUEUE = "kueue.x-k8s.io/queue-name"
_UNITS = {"cpu": "", "memory": "Gi", GPU: ""}


def _flavor(random: Random, name: str, covered: list[str], *, is_in_cohort: bool) -> Object:
    totals = dict(zip(_UNITS, POOLS.get(name, (160, 1024, 0)), strict=True))
    share, found = random.choice([0, 0.25, 0.25, 0.25, 0.5, 0.5] if is_in_cohort else [0.25, 0.5, 0.5, 1]), []
    limits = [key for key in ("borrowingLimit", "lendingLimit") if is_in_cohort and random.random() < 0.35]
    for resource in covered:
        amounts = {"nominalQuota": totals[resource] * share}
        amounts |= {key: amounts["nominalQuota"] * random.choice([0, 0.5, 1]) for key in limits}
        found.append(
            {"name": resource} | {key: f"{int(value)}{_UNITS[resource]}" for key, value in amounts.items()}
        )
    return {"name": name, "resources": found}


def _groups(random: Random, *, is_split: bool, is_in_cohort: bool) -> list[Object]:
    """A site keeps its GPUs in a resource group of their own, or has one group of everything."""
    gpus = random.sample(["a100", "h100", "l40s"], random.choice([2, 2, 3]))
    groups = [(["cpu", "memory"], ["any"]), ([GPU], gpus)] if is_split else [([*_UNITS], ["cpu", *gpus])]
    return [
        {
            "coveredResources": covered,
            "flavors": [_flavor(random, name, covered, is_in_cohort=is_in_cohort) for name in names],
        }
        for covered, names in groups
    ]


def _cluster_queue(random: Random, team: str, *, is_split: bool) -> Object:
    cohort = random.choice(["lab", "lab", "lab", "campus", None])
    spec: Object = {
        "namespaceSelector": random.choice([*[{}] * 5, {"matchLabels": {"team": team}}]),
        "resourceGroups": _groups(random, is_split=is_split, is_in_cohort=bool(cohort)),
    }
    options: list[tuple[float, Object]] = [
        (float(bool(cohort)), {"cohortName": cohort}),
        (0.3, {"queueingStrategy": "StrictFIFO"}),
        (0.3, {"flavorFungibility": {"whenCanBorrow": "TryNextFlavor"}}),
        (0.2, {"preemption": {"withinClusterQueue": "LowerPriority"}}),
        (0.2, {"preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}}),
        (0.02, {"stopPolicy": "Hold"}),
    ]
    for chance, option in options:
        spec |= option if random.random() < chance else {}
    return obj(KUEUE, "ClusterQueue", team, spec=spec)


def queues(random: Random) -> list[Object]:
    is_split = random.random() < 0.5
    found = [_cluster_queue(random, team, is_split=is_split) for team in TEAMS]
    if random.random() < 0.5:
        found.append(obj(KUEUE, "Cohort", "lab", spec={"parentName": "campus"}))
        shared = _groups(random, is_split=is_split, is_in_cohort=False)
        found.append(obj(KUEUE, "Cohort", "campus", spec=random.choice([{}, {"resourceGroups": shared}])))
    for team in TEAMS:
        found.append(obj(KUEUE, "LocalQueue", "main", team, spec={"clusterQueue": team}))
        found.append(obj(KUEUE, "LocalQueue", "guest", team, spec={"clusterQueue": random.choice(TEAMS)}))
    team = random.choice(TEAMS)
    return [*found, obj(KUEUE, "LocalQueue", "default", team, spec={"clusterQueue": team})]


def _template(random: Random, name: str, *, is_small: bool = False) -> Object:
    gpus = None if is_small else random.choice([None, None, *"111111222248"])
    cpus = random.choice(["500m", "1"] if is_small else ["1", "2", "4", "4", "8", "12"])
    more = {GPU: gpus or "", "ephemeral-storage": "1Gi" * (random.random() < 0.02)}
    main = container(name, cpus, random.choice(["1Gi", "8Gi", "16Gi", "48Gi"][: 2 if is_small else 4]), more)
    if random.random() < 0.2:
        main["resources"] = {"limits": main["resources"]["requests"]}
    spec: Object = {"restartPolicy": "Never", "containers": [main]}
    if gpus and random.random() < 0.1:
        spec["nodeSelector"] = {"pool": random.choice(["a100", "h100", "l40s"])}
    if gpus and random.random() < 0.4:
        spec["tolerations"] = [{"key": key, "operator": "Exists"} for key in ("spot", GPU)]
    return {"spec": spec}


def job(random: Random, name: str) -> Object:
    """A Job, a Pod, a PyTorchJob or a JobSet, which most often names a local queue."""
    namespace = random.choice([*TEAMS * 5, "open"])
    choices = {QUEUE: [*["main"] * 28, *["guest"] * 6, *[None] * 4, "nosuch"]}
    choices["kueue.x-k8s.io/priority-class"] = [*[None] * 6, "urgent", "idle"]
    labels = {key: value for key in choices if (value := random.choice(choices[key]))}
    kind, count = (
        random.choice([*["Job"] * 6, "Pod", "PyTorchJob", "PyTorchJob", "JobSet"]),
        random.choice([1, 1, 2, 3]),
    )
    pod = _template(random, "pytorch" if kind == "PyTorchJob" else "main")
    if kind == "Pod":
        return obj("v1", kind, name, namespace, labels, **pod)
    if kind == "Job":
        spec = {"parallelism": count, "completions": count, "template": pod, "suspend": QUEUE in labels}
        return obj("batch/v1", kind, name, namespace, labels, spec=spec)
    small = _template(random, pod["spec"]["containers"][0]["name"], is_small=True)
    if kind == "PyTorchJob":
        roles = {"Master": {"replicas": 1, "template": random.choice([pod, pod, small])}}
        roles["Worker"] = {"replicas": count, "template": pod}
        return obj(
            "kubeflow.org/v1",
            kind,
            name,
            namespace,
            labels,
            spec={"runPolicy": {}, "pytorchReplicaSpecs": roles},
        )
    parts = [("driver", 1, small), ("workers", count, pod)][random.randrange(2) :]
    jobs = [
        {
            "name": part,
            "replicas": 1,
            "template": {"spec": {"parallelism": n, "completions": n, "template": template}},
        }
        for part, n, template in parts
    ]
    return obj("jobset.x-k8s.io/v1alpha2", kind, name, namespace, labels, spec={"replicatedJobs": jobs})
