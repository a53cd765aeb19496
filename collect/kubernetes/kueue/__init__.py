"""Kueue, which holds a job until a ClusterQueue has quota for it. A LocalQueue is the queue NAMESPACE/NAME."""

PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"
GATE = "kueue.x-k8s.io/admission"
# The scheduler_state of a waiting Workload that does not wait for quota.
RESERVED, DEACTIVATED = "QuotaReserved", "Deactivated"


def flavor_trait(flavor: str, cluster_queue: str) -> str:
    return f"flavor {flavor} of ClusterQueue {cluster_queue}"


def cohort_trait(flavor: str, cohort: str) -> str:
    return f"flavor {flavor} in cohort {cohort}"


def queued_trait(cluster_queue: str) -> str:
    """Of a Workload that has a place in the order of this ClusterQueue."""
    return f"waits in ClusterQueue {cluster_queue}"


def nominal_id(cluster_queue: str, flavor: str, resource: str) -> str:
    return f"kueue/{cluster_queue}/{flavor}/{resource}/nominal"
