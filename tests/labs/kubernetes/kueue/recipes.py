"""Small scenes for the rules that random ones seldom reach. Each has queues, standing jobs in order, and trials."""

from typing import NamedTuple

from tests.labs.kubernetes.kueue.api import KUEUE
from tests.labs.kubernetes.kueue.draws import QUEUE
from tests.labs.kubernetes.objects import Object, container, obj


class Recipe(NamedTuple):
    queues: list[Object]
    standing: list[Object]
    trials: list[Object]


def _queue(team: str, cores: int, limits: Object | None = None, **spec: object) -> list[Object]:
    flavor = {"name": "any", "resources": [{"name": "cpu", "nominalQuota": str(cores), **(limits or {})}]}
    groups = [{"coveredResources": ["cpu"], "flavors": [flavor]}]
    return [
        obj(
            KUEUE,
            "ClusterQueue",
            team,
            spec={"namespaceSelector": {}, "cohortName": "lab", "resourceGroups": groups, **spec},
        ),
        obj(KUEUE, "LocalQueue", "main", team, spec={"clusterQueue": team}),
    ]


def _job(name: str, team: str, cores: int, priority: str | None = None) -> Object:
    labels = {QUEUE: "main"} | ({"kueue.x-k8s.io/priority-class": priority} if priority else {})
    pod = {"spec": {"restartPolicy": "Never", "containers": [container("main", str(cores))]}}
    return obj("batch/v1", "Job", name, team, labels, spec={"parallelism": 1, "template": pod})


RECIPES = {
    "lending": Recipe(
        [
            *_queue("vision", 9, {"borrowingLimit": "4"}),
            *_queue("team-b", 12, {"lendingLimit": "2"}),
            *_queue("speech", 6),
        ],
        [_job("borrower", "vision", 11), _job("own", "team-b", 3), _job("late", "team-b", 20)],
        [
            _job("to-the-borrowing-limit", "vision", 2),
            _job("past-the-borrowing-limit", "vision", 3),
            _job("never", "vision", 14),
            _job("what-is-lent", "speech", 6),
            _job("more-than-is-lent", "speech", 7),
            _job("kept-and-borrowed", "team-b", 13),
            _job("more-than-that", "team-b", 14),
        ],
    ),
    "order": Recipe(
        [*_queue("vision", 10, queueingStrategy="StrictFIFO"), *_queue("speech", 4), *_queue("team-b", 2)],
        [_job("borrower", "speech", 9), _job("head", "vision", 8)],
        [
            _job("behind-the-head", "vision", 1),
            _job("before-the-head", "vision", 1, "urgent"),
            _job("borrows-what-the-head-needs", "speech", 1),
            _job("within-its-own-quota", "team-b", 1),
            _job("within-and-urgent", "team-b", 1, "urgent"),
        ],
    ),
    "preemption": Recipe(
        [
            *_queue(
                "vision", 10, preemption={"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
            ),
            *_queue("speech", 4),
        ],
        [_job("borrower", "speech", 9), _job("own", "vision", 4)],
        [
            _job("reclaims", "vision", 6),
            _job("would-borrow", "vision", 7),
            _job("evicts-its-own", "vision", 7, "urgent"),
        ],
    ),
}
