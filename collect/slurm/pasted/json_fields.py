"""Where each field of scontrol and sacctmgr stands in Slurm's JSON, from 21.08 on.

An entry is `Field=path`, then `|` before the path in older versions, and `:unit` where the two are written differently.
"""

NODE = """
    NodeName=name CoresPerSocket=cores Sockets=sockets ThreadsPerCore=threads CPUTot=cpus CPUEfctv=effective_cpus
    CPUAlloc=alloc_cpus CPUSpecList=specialized_cpus CoreSpecCount=specialized_cores RealMemory=real_memory
    AllocMem=alloc_memory MemSpecLimit=specialized_memory TmpDisk=temporary_disk Weight=weight Gres=gres:null
    GresUsed=gres_used AvailableFeatures=features:null ActiveFeatures=active_features:null Owner=owner
    Partitions=partitions CfgTRES=tres AllocTRES=tres_used Topology=topology MCS_label=mcs_label
    RestrictedCoresPerGPU=res_cores_per_gpu:nonzero
"""
# `sinfo --json` from 23.02 on has one entry for all the nodes of a partition that are alike.
NODE_GROUP = """
    Gres=gres.total:null GresUsed=gres.used AvailableFeatures=features.total:null
    ActiveFeatures=features.active:null MemSpecLimit=resource_spec.memory CPUSpecList=resource_spec.cpus
"""
PARTITION = """
    PartitionName=name State=partition.state Nodes=nodes.configured TotalNodes=nodes.total TotalCPUs=cpus.total
    AllocNodes=nodes.allowed_allocation AllowGroups=groups.allowed AllowAccounts=accounts.allowed
    DenyAccounts=accounts.deny AllowQos=qos.allowed DenyQos=qos.deny QoS=qos.assigned Alternate=alternate
    TRESBillingWeights=tres.billing_weights DefaultTime=defaults.time:minutes JobDefaults=defaults.job
    DefMemPerCPU=defaults.partition_memory_per_cpu:nonzero DefMemPerNode=defaults.partition_memory_per_node:nonzero
    MaxMemPerCPU=maximums.partition_memory_per_cpu:nonzero MaxMemPerNode=maximums.partition_memory_per_node:nonzero
    MaxCPUsPerNode=maximums.cpus_per_node MaxCPUsPerSocket=maximums.cpus_per_socket MaxNodes=maximums.nodes
    MaxTime=maximums.time:minutes MinNodes=minimums.nodes PriorityTier=priority.tier GraceTime=grace_time
    PriorityJobFactor=priority.job_factor Exclusive=partition.exclusive OverSubscribe=partition.oversubscribe
    SelectTypeParameters=select_type PreemptMode=preempt_mode Topology=topology
"""
JOB = """
    JobId=job_id JobName=name UserId=user_name|user_id GroupId=group_name|group_id Priority=priority
    Account=account QOS=qos Reason=state_reason Dependency=dependency TimeLimit=time_limit:minutes
    SubmitTime=submit_time:time EligibleTime=eligible_time:time StartTime=start_time:time EndTime=end_time:time
    PreemptEligibleTime=preemptable_time:time Partition=partition ReqNodeList=required_nodes
    ExcNodeList=excluded_nodes NodeList=nodes SchedNodeList=scheduled_nodes NumNodes=node_count NumCPUs=cpus
    NumTasks=tasks CPUs/Task=cpus_per_task NtasksPerN:B:S:C=tasks_per_node ReqTRES=tres_req_str
    AllocTRES=tres_alloc_str MinMemoryNode=memory_per_node:mebibytes MinMemoryCPU=memory_per_cpu:mebibytes
    Features=features Reservation=resv_name Licenses=licenses TresPerJob=tres_per_job TresPerNode=tres_per_node
    TresPerSocket=tres_per_socket TresPerTask=tres_per_task CpusPerTres=cpus_per_tres MemPerTres=memory_per_tres
    ArrayJobId=array_job_id:nonzero ArrayTaskId=array_task_string|array_task_id HetJobId=het_job_id:nonzero
    HetJobOffset=het_job_offset JobState=job_state TimeMin=time_minimum:minutes Deadline=deadline:time Prefer=prefer
"""
# All of a job that is kept besides: the rest holds command lines, comments and folders.
ALSO_KEPT_OF_JOB = ("job_resources", "gres_detail", "shared", "max_nodes")
RESERVATION = """
    ReservationName=name StartTime=start_time:time EndTime=end_time:time Nodes=node_list NodeCnt=node_count
    CoreCnt=core_count Features=features PartitionName=partition Flags=flags TRES=tres Users=users Groups=groups
    Accounts=accounts Licenses=licenses
"""
LICENSE = """
    LicenseName=LicenseName Total=Total Used=Used Free=Free Reserved=Reserved Nodes=Nodes Mode=Mode
    LastConsumed=LastConsumed:nonzero LastDeficit=LastDeficit:nonzero
"""
QOS = """
    Name=name Priority=priority Preempt=preempt.list PreemptMode=preempt.mode Flags=flags UsageFactor=usage_factor
    LimitFactor=limits.factor GraceTime=limits.grace_time:seconds PreemptExemptTime=preempt.exempt_time:seconds
    GrpTRES=limits.max.tres.total GrpTRESMins=limits.max.tres.minutes.total
    GrpTRESRunMins=limits.max.tres.minutes.per.qos GrpJobs=limits.max.active_jobs.count
    GrpSubmit=limits.max.jobs.count GrpWall=limits.max.wall_clock.per.qos:minutes MaxTRES=limits.max.tres.per.job
    MaxTRESPerNode=limits.max.tres.per.node MaxTRESMins=limits.max.tres.minutes.per.job
    MaxWall=limits.max.wall_clock.per.job:minutes MaxTRESPU=limits.max.tres.per.user
    MaxTRESPA=limits.max.tres.per.account MaxJobsPU=limits.max.jobs.active_jobs.per.user
    MaxJobsPA=limits.max.jobs.active_jobs.per.account MaxSubmitPU=limits.max.jobs.per.user
    MaxSubmitPA=limits.max.jobs.per.account MaxTRESRunMinsPU=limits.max.tres.minutes.per.user
    MaxTRESRunMinsPA=limits.max.tres.minutes.per.account MinTRES=limits.min.tres.per.job
"""
ASSOCIATION = """
    Cluster=cluster Account=account User=user Partition=partition ParentName=parent_account QOS=qos
    Def_QOS=default.qos GrpTRES=max.tres.total GrpTRESMins=max.tres.group.minutes
    GrpTRESRunMins=max.tres.group.active GrpJobs=max.jobs.per.count GrpSubmit=max.jobs.per.submitted
    GrpWall=max.per.account.wall_clock:minutes MaxJobs=max.jobs.active MaxSubmit=max.jobs.total
    MaxWall=max.jobs.per.wall_clock:minutes MaxTRES=max.tres.per.job MaxTRESPerNode=max.tres.per.node
    MaxTRESMins=max.tres.minutes.per.job
"""
USER = "User=name Def_Acct=default.account Admin=administrator_level"
