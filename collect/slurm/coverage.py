"""What we make of each option, setting and listed field of Slurm 20.02 to 26.05.

A name that is not here is not modelled. docs/schedulers/slurm-coverage.md is generated from this file.
"""

import re
from collections.abc import Mapping

from nodetop.collect.coverage import Coverage

OPTIONS = Coverage(
    modelled="""
    account array begin cluster-constraint clusters constraint cores-per-socket cpus-per-gpu cpus-per-task
    deadline dependency distribution exclude exclusive extra-node-info gpus gpus-per-node gpus-per-socket
    gpus-per-task gres gres-flags hint hold licenses mem mem-per-cpu mem-per-gpu mincpus nice nodelist nodes
    ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket overcommit oversubscribe partition
    prefer priority qos reservation resources segment sockets-per-node spread-job threads-per-core
    time time-min tmp tres-per-task use-min-nodes
    """,
    no_bearing="""
    acctg-freq autocomplete chdir comment container container-* container-id container-type context cpu-freq
    delay-boot error export export-file get-user-env gpu-bind gpu-freq help ignore-pbs input job-name
    kill-on-invalid-dep mail-type mail-user mem-bind mem-update no-container-* no-kill no-requeue oom-kill-step
    open-mode output parsable power profile propagate quiet requeue signal stepmgr test-only tres-bind usage
    verbose version wait wait-all-nodes wrap
    """,
    not_modelled="""
    batch bb bbf consolidate-segments contiguous core-spec external extra gid
    mcs-label network nodefile reboot resv-ports spread-segments
    switches thread-spec uid wckey
    """,
)

# Options that are not modelled, and bear on a job only where a setting matches a pattern.
ONLY_UNDER = {
    "core-spec": ("AllowSpecResourcesUsage", "yes"),
    "extra": ("SchedulerParameters", "extra_constraints"),
    "mcs-label": ("MCSPlugin", "mcs/(?!none)"),
    "network": ("SwitchType", "switch/(?!none)"),
    "switches": ("TopologyPlugin", "tree"),
    "thread-spec": ("AllowSpecResourcesUsage", "yes"),
    "wckey": ("AccountingStorageEnforce", "wckey|all"),
}

# Likewise, and only on a job that can have several nodes.
ONLY_ACROSS_NODES = ("consolidate-segments", "contiguous", "spread-segments", "switches")

# `sbatch --test-only` finds room without regard to these, so it cannot lift a doubt about them.
UNSEEN_BY_TEST = (
    "batch",
    "bb",
    "bbf",
    "extra",
    "mcs-label",
    "priority",
    "reboot",
    "resources",
    "switches",
)

# The release that brought an option. An older sbatch refuses it.
SINCE = {
    name: version
    for version, names in {
        (20, 11): "ntasks-per-gpu",
        (21, 8): "container",
        (22, 5): "prefer",
        (23, 2): "container-id extra tres-per-task",
        (23, 11): "tres-bind",
        (24, 5): "segment stepmgr",
        (24, 11): "oom-kill-step",
        (25, 5): "external",
        (25, 11): "consolidate-segments resources spread-segments",
        (26, 5): "container-type mem-update",
    }.items()
    for name in names.split()
}

# The option that each variable stands for.
VARIABLES = (
    {"SLURM_CLUSTERS": "clusters", "SLURM_HINT": "hint"}
    | {
        f"SBATCH_{name.upper().replace('-', '_')}": name
        for name in """
    account acctg-freq batch cluster-constraint clusters consolidate-segments constraint container container-id
    container-type core-spec cpus-per-gpu delay-boot distribution error exclusive export get-user-env gpu-bind
    gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint input job-name mem-bind
    mem-per-cpu mem-per-gpu network no-kill no-requeue open-mode output overcommit partition power profile qos
    requeue reservation signal spread-job spread-segments thread-spec threads-per-core tres-bind tres-per-task
    use-min-nodes wait wait-all-nodes wckey
    """.split()
    }
    | {
        "SBATCH_ARRAY_INX": "array",
        "SBATCH_BURST_BUFFER": "bb",
        "SBATCH_CPU_FREQ_REQ": "cpu-freq",
        "SBATCH_DEBUG": "verbose",
        "SBATCH_MEM_PER_NODE": "mem",
        "SBATCH_REQ_SWITCH": "switches",
        "SBATCH_SEGMENT_SIZE": "segment",
        "SBATCH_TIMELIMIT": "time",
    }
)

SETTINGS = Coverage(
    ignore_case=True,
    modelled="""
    AccountingStorageEnforce AccountingStorageTRES AccountingStorageType AllowSpecResourcesUsage
    CliFilterPlugins ClusterName DefMemPerCPU DefMemPerNode DisableRootJobs EnforcePartLimits
    FairShareDampeningFactor GresTypes JobDefaults JobSubmitPlugins LicenseParameters Licenses MaxArraySize
    MaxJobCount MaxMemPerCPU MaxMemPerNode MCSParameters MCSPlugin NodeFeaturesPlugins PreemptExemptTime PreemptMode
    PreemptParameters PreemptType Priority* PrivateData SchedulerParameters SchedulerType SelectType
    SelectTypeParameters SLURM_VERSION TopologyPlugin
    """,
    no_bearing="""
    Accounting* AcctGather* Auth* BatchStartTimeout Bcast* BOOT_TIME BurstBufferType Cert* CheckpointType
    CliFilterParameters CommunicationParameters CompleteWait CoreSpecPlugin CpuFreq* CredType CryptoType
    DataParserParameters DebugFlags DependencyParameters EioTimeout Epilog* ExtSensors* FederationParameters
    FirstJobId GetEnvTimeout GpuFreqDef GroupUpdate* HASH_VAL HashPlugin HealthCheck* HttpParserType
    InactiveLimit InteractiveStepOptions JobAcctGather* JobCheckpointDir JobComp* JobContainerType
    JobCredential* JobFileAppend JobRequeue KeepAliveTime Kill* Launch* Layouts LicensesUsed
    LogTimeFormat Mail* MaxBatchRequeue MaxDBDMsgs MaxJobId MaxNodeCount MaxStepCount MaxTasksPerNode
    MemLimitEnforce MessageTimeout Metrics* MinJobAge Mpi* MsgAggregationParams MULTIPLE_SLURMD NamespaceType
    NEXT_JOB_ID OverTimeLimit PluginDir PlugStackConfig PowerAction* PrEp* ProctrackType Prolog* Propagate*
    RebootProgram ReconfigFlags Requeue* Resume* Resv* ReturnToService RoutePlugin SallocDefaultCommand
    SbcastParameters SchedulerTimeSlice ScronParameters SLURM_CONF Slurmctld* Slurmd* SlurmSchedLog* SlurmUser
    Srun* StateSaveLocation Suspend* Switch* Task* TCPTimeout TLS* TmpFS TopologyParam TrackWCKey TreeWidth
    Unkillable* UrlParserType UsePam VSizeFactor WaitTime X11Parameters
    """,
    not_modelled="FastSchedule PowerParameters PowerPlugin",
)

# The words inside the settings that are lists.
PARAMETERS = {
    "SelectTypeParameters": Coverage(
        ignore_case=True,
        modelled="""
        CR_Core CR_Core_Memory CR_CPU CR_CPU_Memory CR_Memory CR_ONE_TASK_PER_CORE CR_Socket CR_Socket_Memory
        ENFORCE_BINDING_GRES MULTIPLE_SHARING_GRES_PJ
        """,
        no_bearing="CR_CORE_DEFAULT_DIST_BLOCK CR_LLN CR_Pack_Nodes LL_SHARED_GRES OTHER_CONS_* NHC_*",
        not_modelled="ONE_TASK_PER_SHARING_GRES",
    ),
    "SchedulerParameters": Coverage(
        ignore_case=True,
        modelled="""
        assoc_limit_stop bf_* default_queue_depth ignore_constraint_validation ignore_prefer_validation
        max_array_tasks max_switch_wait partition_job_depth preempt_youngest_first
        time_min_as_soft_limit
        """,
        no_bearing="""
        allow_zero_lic batch_sched_delay bb_array_stage_cnt build_queue_timeout correspond_after_task_cnt defer
        defer_batch delay_boot disable_* enable_* extra_constraints Ignore_NUMA inventory_interval
        kill_invalid_depend max_depend_depth max_rpc_cnt max_sched_time max_script_size
        max_submit_line_size no_backup_scheduling no_env_cache nohold_on_prolog_fail
        pack_serial_at_end permit_job_expansion preempt_reorder_count preempt_strict_order
        reduce_completing_frag requeue_* salloc_wait_nodes sbatch_wait_nodes sched_interval sched_max_job_start
        sched_min_interval spec_cores_first step_retry_* whole_hetjob whole_pack
        """,
    ),
    "PreemptParameters": Coverage(
        modelled="min_exempt_priority youngest_first",
        no_bearing="reorder_count send_user_signal strict_order suspend_grace_time",
        not_modelled="reclaim_licenses",
    ),
}

NODE_FIELDS = Coverage(
    modelled="""
    ActiveFeatures AllocMem AllocTRES AvailableFeatures CfgTRES CoreSpecCount CoresPerSocket CPUAlloc CPUEfctv
    CPUSpecList CPUTot Features Gres GresUsed MCS_label MemSpecLimit NodeName Owner Partitions RealMemory Reason
    RestrictedCoresPerGPU Sockets State ThreadsPerCore TmpDisk
    """,
    no_bearing="""
    Arch BcastAddr Boards BootTime Comment ConsumedJoules CpuBind CPUErr CPULoad Extra ExtSensors* FreeMem
    Instance* LastBusyTime LowestJoules NextState NodeAddr NodeHostName OS Parameters Port ReservationName
    ResumeAfterTime SlurmdStartTime SuspendTime TLSCert* Version *Watts Weight Topology
    """,
    not_modelled="GresDrain",
)

NODE_STATES = Coverage(
    modelled="""
    ALLOC ALLOCATED BLOCKED COMPLETING DOWN DRAIN DRAINED DRAINING ERROR FAIL FUTURE IDLE INVALID_REG MAINT
    MAINTENANCE MIXED NOT_RESPONDING PLANNED POWER POWER_DOWN POWERED_DOWN POWERING_DOWN POWERING_UP REBOOT
    REBOOT_ISSUED REBOOT_REQUESTED RESERVED UNKNOWN
    """,
    no_bearing="CLOUD DYNAMIC DYNAMIC_FUTURE DYNAMIC_NORM POWER_UP RESUME",
    not_modelled="EXTERNAL PERFCTRS",
)

PARTITION_FIELDS = Coverage(
    modelled="""
    AllocNodes AllowAccounts AllowGroups AllowQos Alternate Default DefaultTime DefMemPerCPU DefMemPerNode
    DenyAccounts DenyQos DisableRootJobs Exclusive ExclusiveTopo ExclusiveUser GraceTime Hidden JobDefaults
    MaxCPUsPerNode MaxCPUsPerSocket MaxMemPerCPU MaxMemPerNode MaxNodes MaxTime MinNodes Nodes OverSubscribe
    PartitionName PreemptMode Priority PriorityJobFactor PriorityTier QoS ReqResv RootOnly SelectTypeParameters
    Shared State Topology TotalCPUs TotalNodes TRES TRESBillingWeights
    """,
    no_bearing="CpuBind LLN NodeSets OverTimeLimit PowerDownOnIdle ResumeTimeout SuspendTime SuspendTimeout",
)

# The columns of `sacctmgr show qos` and `show assoc`.
ACCOUNTING_FIELDS = Coverage(
    modelled="""
    Account Cluster DefQOS Flags GraceTime GrpJobs GrpSubmit GrpTRES GrpTRESMins GrpTRESRunMins GrpWall
    LimitFactor MaxJobs MaxJobsPA MaxJobsPU MaxSubmit MaxSubmitPA MaxSubmitPU MaxTRES MaxTRESMins MaxTRESPA
    MaxTRESPerNode MaxTRESPU MaxTRESRunMinsPA MaxTRESRunMinsPU MaxWall MinPrioThresh MinTRES Name ParentName
    Partition Preempt PreemptExemptTime PreemptMode Priority QOS Share UsageFactor UsageThres User
    """,
    no_bearing="Comment Descr *Accrue* ID Lineage ParentID",
)

QOS_FLAGS = Coverage(
    modelled="""
    DenyOnLimit EnforceUsageThreshold NoReserve OverPartQOS PartitionMaxNodes PartitionMinNodes
    PartitionTimeLimit Relative RequiresReservation UsageFactorSafe
    """,
    no_bearing="Deleted NoDecay PartQOS",
)

RESERVATION_FIELDS = Coverage(
    modelled="""
    Accounts AllowedPartitions CoreIDs EndTime Flags Groups Licenses NodeName Nodes PartitionName QOS
    ReservationName StartTime TRES Users
    """,
    no_bearing="BurstBuffer Comment CoreCnt Duration Features MaxStartDelay NodeCnt State Watts",
)

RESERVATION_FLAGS = Coverage(
    modelled="ANY_NODES FLEX LICENSE_ONLY MAGNETIC MAINT OVERLAP TIME_FLOAT",
    no_bearing="""
    ALL_NODES DAILY FIRST_CORES FORCE_START HOURLY IGNORE_JOBS NO_HOLD_JOBS_AFTER_END PART_NODES PURGE_COMP
    REPLACE REPLACE_DOWN SPEC_NODES STATIC USER_DELETE WEEKDAY WEEKEND WEEKLY
    """,
)

LICENSE_FIELDS = Coverage(
    modelled="Free LicenseName Mode Nodes Reserved Total Used",
    no_bearing="LastConsumed LastDeficit LastUpdate Remote",
)

_UNSET = re.compile(r"(?i)|\(null\)|n/a|no(?:ne)?|off|0+(?: \w+)?|unlimited|infinite|global|unknown|\w+/none")


def in_force(table: Coverage, values: Mapping[str, str]) -> list[str]:
    """`Name=value` of each that is set, and that we do not model."""
    return [
        f"{name}={values[name]}" for name in table.unmodelled(values) if not _UNSET.fullmatch(values[name])
    ]


def flags_of(text: str | None) -> list[str]:
    """The names in a list such as `defer,bf_window=1440`."""
    words = (word.strip().partition("=")[0] for word in (text or "").split(","))
    return [word for word in words if not _UNSET.fullmatch(word)]
