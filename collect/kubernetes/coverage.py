"""What we make of each field of a manifest and of Kueue's objects. A name that is not here is not modelled.

The fields are those of Kubernetes 1.34, Kueue 0.19, the Kubeflow Training Operator 1.9 and JobSet 0.10.
"""

from collections.abc import Iterator

from nodetop.collect.coverage import Coverage
from nodetop.collect.kubernetes import controllers, pods
from nodetop.collect.kubernetes.shapes import Object, at

POD = Coverage(
    modelled="""
    activeDeadlineSeconds affinity containers hostIPC hostNetwork hostPID initContainers nodeName nodeSelector
    overhead preemptionPolicy priority priorityClassName resourceClaims resources restartPolicy runtimeClassName
    schedulerName schedulingGates securityContext serviceAccount serviceAccountName tolerations
    topologySpreadConstraints volumes
    """,
    no_bearing="""
    automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks hostAliases hostUsers hostname
    hostnameOverride imagePullSecrets os readinessGates setHostnameAsFQDN shareProcessNamespace subdomain
    terminationGracePeriodSeconds
    """,
)
CONTAINER = Coverage(
    modelled="name ports resources restartPolicy securityContext volumeMounts",
    no_bearing="""
    args command env envFrom image imagePullPolicy lifecycle livenessProbe readinessProbe resizePolicy
    restartPolicyRules startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty
    volumeDevices workingDir
    """,
)
# The scheduler keeps some disks to one pod a node, and counts others against a node's limit.
VOLUME = Coverage(
    modelled="ephemeral name persistentVolumeClaim",
    no_bearing="azureFile cephfs configMap csi downwardAPI emptyDir hostPath image nfs projected secret",
    not_modelled="awsElasticBlockStore azureDisk cinder gcePersistentDisk iscsi portworxVolume rbd vsphereVolume",
)
JOB = Coverage(
    modelled="completions managedBy parallelism suspend template",
    no_bearing="""
    activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode manualSelector maxFailedIndexes
    podFailurePolicy podReplacementPolicy selector successPolicy ttlSecondsAfterFinished
    """,
)
# With the fields of its runPolicy and of each role.
PYTORCH_JOB = Coverage(
    modelled="managedBy pytorchReplicaSpecs replicas runPolicy suspend template",
    no_bearing="""
    activeDeadlineSeconds backoffLimit cleanPodPolicy elasticPolicy nprocPerNode restartPolicy
    ttlSecondsAfterFinished
    """,
    not_modelled="schedulingPolicy",
)
# With the fields of each replicated job.
JOB_SET = Coverage(
    modelled="managedBy name replicas replicatedJobs suspend template",
    no_bearing="coordinator failurePolicy groupName network startupPolicy successPolicy ttlSecondsAfterFinished",
    not_modelled="dependsOn volumeClaimPolicies",
)
# Labels and annotations are free text, but for those that these controllers read.
_READ_BY_CONTROLLERS = ("kueue.x-k8s.io/", "alpha.jobset.sigs.k8s.io/", "scheduling.x-k8s.io/")
MARKS = Coverage(
    modelled="kueue.x-k8s.io/job-min-parallelism kueue.x-k8s.io/priority-class kueue.x-k8s.io/queue-name",
    no_bearing="""
    kueue.x-k8s.io/cluster-queue-name kueue.x-k8s.io/job-completions-equal-parallelism
    kueue.x-k8s.io/local-queue-name kueue.x-k8s.io/managed kueue.x-k8s.io/max-exec-time-seconds
    kueue.x-k8s.io/podset kueue.x-k8s.io/role-hash kueue.x-k8s.io/safe-to-forcefully-delete
    kueue.x-k8s.io/workload
    """,
)
CLUSTER_QUEUE = Coverage(
    modelled="""
    cohort cohortName flavorFungibility namespaceSelector preemption queueingStrategy resourceGroups stopPolicy
    """,
    no_bearing="fairSharing",
    not_modelled="admissionChecks admissionChecksStrategy admissionScope concurrentAdmissionPolicy",
)
LOCAL_QUEUE = Coverage(modelled="clusterQueue stopPolicy", no_bearing="fairSharing")
FLAVOR = Coverage(modelled="nodeLabels nodeTaints tolerations", no_bearing="topologyName")


def _holders(job: Object) -> Iterator[tuple[Object, Coverage]]:
    kind = controllers.kind_of(job)
    own = {"Job": JOB, "PyTorchJob": PYTORCH_JOB, "JobSet": JOB_SET}[kind]
    yield from ((job["spec"], own), (controllers.run_policy(job), own))
    for each in controllers.pod_sets(job):
        yield from ((each.job_spec or {}, JOB), (each.replicated or {}, own))


def unmodelled(pod: Object, job: Object | None) -> Iterator[str]:
    """What an answer about these pods must name."""
    spec = pod["spec"]
    holders = [
        (spec, POD),
        *((container, CONTAINER) for container in pods.containers(spec)),
        *((volume, VOLUME) for volume in spec.get("volumes", [])),
        *(_holders(job) if job else ()),
    ]
    for holder, table in holders:
        for key in table.unmodelled(holder):
            yield f"the field {key}" if key in table else f"the field {key[:60]}, which may be misspelt"
    marks = (
        key
        for item in (pod, job)
        for side in ("labels", "annotations")
        for key in at(item, "metadata", side) or ()
    )
    yield from MARKS.unmodelled(key[:100] for key in marks if key.startswith(_READ_BY_CONTROLLERS))


def needs_dry_run(spec: Object) -> Iterator[str]:
    """What the API server checks against objects or values that the listings do not show."""
    if (account := spec.get("serviceAccountName") or spec.get("serviceAccount") or "default") != "default":
        yield f"whether service account {account} exists"
    if spec.get("priority") or spec.get("preemptionPolicy", "PreemptLowerPriority") != "PreemptLowerPriority":
        yield "a priority or preemptionPolicy, which must be that of the PriorityClass"
    if spec.get("overhead") and not spec.get("runtimeClassName"):
        yield "an overhead without a RuntimeClass"
