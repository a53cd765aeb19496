"""What a generated site may be given. `a|b` is either value, and `@23.11` names the first Slurm that has it."""

from tests.labs.slurm.site import lines

SETTINGS = lines("""
    EnforcePartLimits=ALL|ANY
    AccountingStorageEnforce=associations,limits,qos|associations,qos|associations,limits,safe
    PrivateData=users|usage|jobs|accounts,usage,users|reservations
    MaxArraySize=101|1001
    MaxTasksPerNode=32|128
    DefCpuPerGPU=2|6
    DependencyParameters=kill_invalid_depend
    PreemptExemptTime=03:00:00
    PriorityFlags=NO_FAIR_TREE|SMALL_RELATIVE_TO_TIME|MAX_TRES|NO_NORMAL_ALL|DEPTH_OBLIVIOUS|ACCRUE_ALWAYS
    PriorityFavorSmall=YES
    PriorityMaxAge=1-0|14-0
    PriorityDecayHalfLife=1-0|30-0
    PriorityWeightAssoc=5000
    PriorityWeightTRES=CPU=2000,Mem=1000|GRES/gpu=20000
    FairShareDampeningFactor=2|5
    OverTimeLimit=30
    ResvOverRun=30
    JobRequeue=0
    AllowSpecResourcesUsage=YES
    DisableRootJobs=YES
    MaxMemPerNode=120000
    CliFilterPlugins=user_defaults
    PreemptParameters=min_exempt_priority=9000|youngest_first|reclaim_licenses @23.02
    LicenseParameters=RemoteFuzzyMatch @26.05
""")
SCHEDULER = lines("""
    bf_window=720|2880|10080
    bf_resolution=300|1800
    bf_max_job_test=10|25|1000
    bf_max_job_user=2|5|20
    bf_max_job_part=5|20
    bf_max_job_assoc=3|10
    bf_max_job_user_part=2|6
    bf_max_job_start=5
    bf_max_job_array_resv=2
    bf_min_prio_reserve=8000|30000
    bf_min_age_reserve=3600
    bf_job_part_count_reserve=1|4
    bf_continue
    bf_busy_nodes
    bf_one_resv_per_job
    bf_running_job_reserve
    bf_licenses
    default_queue_depth=5|1000
    partition_job_depth=3|20
    assoc_limit_stop
    defer
    nohold_on_prolog_fail
    pack_serial_at_end
    max_array_tasks=50
    max_switch_wait=60|86400
    ignore_prefer_validation
    preempt_youngest_first
    ignore_constraint_validation @24.05
    time_min_as_soft_limit @24.05
""")
CONSUMABLES = {
    "CR_Core_Memory": 10,
    "CR_CPU_Memory": 4,
    "CR_Core": 2,
    "CR_CPU": 1,
    "CR_Socket_Memory": 1,
    "CR_Socket": 0.5,
}
SELECT = lines("""
    CR_ONE_TASK_PER_CORE
    CR_CORE_DEFAULT_DIST_BLOCK
    CR_LLN
    CR_Pack_Nodes
    ENFORCE_BINDING_GRES @24.05
    ONE_TASK_PER_SHARING_GRES @24.05
    MULTIPLE_SHARING_GRES_PJ @23.11
""")
NODE = lines("""
    MemSpecLimit=4096|16000
    CoreSpecCount=2
    Weight=5|50
    TmpDisk=100000|900000
    CpuBind=core
""")
GPU_NODE = ["RestrictedCoresPerGPU=2|4 @24.05"]
PARTITION = lines("""
    DefaultTime=30|120
    MaxNodes=1|2|4
    MinNodes=2
    MaxCPUsPerNode=12|24
    MaxCPUsPerSocket=6 @23.02
    DefMemPerCPU=500|3000
    MaxMemPerCPU=4000|8000
    MaxMemPerNode=60000
    DisableRootJobs=YES
    ExclusiveTopo=YES @24.05
    OverSubscribe=EXCLUSIVE|FORCE:2|YES:2
    ExclusiveUser=YES
    LLN=YES
    Hidden=YES
    PriorityJobFactor=5|20
    DenyAccounts=class|bio
    AllowGroups=staff
    AllocNodes=login1|portal
    ReqResv=YES
    RootOnly=YES
    GraceTime=600
    OverTimeLimit=10
    SelectTypeParameters=CR_Core_Memory|CR_Socket_Memory
    TRESBillingWeights=CPU=1,Mem=0.25G|CPU=2,GRES/gpu=16
""")
GPU_PARTITION = ["DefCpuPerGPU=4|8", "DefMemPerGPU=20000|60000"]
QOS = lines("""
    MaxWall=04:00:00|1-00:00:00
    MaxTRESPerJob=cpu=32|node=2|gres/gpu=2|mem=200G|billing=60
    MaxTRESPerNode=cpu=24|gres/gpu=2
    MaxTRESPerUser=cpu=96|gres/gpu=4|node=3|mem=500G
    MaxTRESPerAccount=cpu=160|gres/gpu=6|billing=200
    MaxTRESMinsPerJob=cpu=30000
    MaxTRESRunMinsPerUser=cpu=90000 @24.05
    MaxTRESRunMinsPerAccount=cpu=150000 @24.05
    MinTRESPerJob=cpu=2|mem=4G
    GrpTRES=cpu=200|gres/gpu=8|node=6
    GrpTRESMins=cpu=400000
    GrpTRESRunMins=cpu=200000
    GrpJobs=8|20
    GrpSubmitJobs=40
    GrpWall=30-00:00:00
    MaxJobsPerUser=2|5
    MaxJobsPerAccount=6
    MaxJobsAccruePerUser=2
    MaxSubmitJobsPerUser=8|50
    MaxSubmitJobsPerAccount=25
    MinPrioThresh=20000
    UsageFactor=0.5|2
    LimitFactor=0.5|2
""")
QOS_FLAGS = lines("""
    DenyOnLimit
    DenyOnLimit
    OverPartQOS
    PartitionTimeLimit
    PartitionMaxNodes
    PartitionMinNodes
    NoReserve
    NoDecay
    UsageFactorSafe
    EnforceUsageThreshold
""")
ASSOCIATION = lines("""
    GrpTRES=cpu=128|gres/gpu=5|mem=800G|node=5
    GrpTRESMins=cpu=300000|billing=500000
    GrpTRESRunMins=cpu=150000
    GrpJobs=4|10
    GrpSubmitJobs=30
    GrpWall=20-00:00:00
    MaxJobs=3
    MaxSubmitJobs=10
    MaxWall=12:00:00
    MaxTRESPerJob=cpu=48|node=2
    MaxTRESPerNode=cpu=16
    MaxTRESMinsPerJob=cpu=20000
    Priority=10|100
""")
RESERVATIONS = lines("""
    Nodes={node} Accounts={account} StartTime=now Duration=2-0
    Nodes={node} Users={user} StartTime=now Duration=18:00:00 Flags=MAGNETIC
    Nodes={node} Accounts={account} StartTime=now Duration=1-0 Flags=FLEX
    Nodes={node} Groups=staff StartTime=now+200minutes Duration=600
    Nodes={node} Accounts=-{account} StartTime=now Duration=2-0
    Nodes={node} Accounts={account} StartTime=now+100minutes Duration=120 Flags=DAILY
    Nodes={node} Users=root StartTime=now+100minutes Duration=600 Flags=TIME_FLOAT
    Nodes={node} CoreCnt=8 Users={user} StartTime=now Duration=2-0
    Licenses=ansys:3 Users={user} StartTime=now Duration=2-0 Flags=LICENSE_ONLY
    Licenses=ansys:1 Accounts={account} StartTime=now Duration=2-0 Flags=ANY_NODES
    Nodes={node} Users={user} AllowedPartitions=short StartTime=now Duration=2-0 @25.11
    Nodes={node} QOS=high StartTime=now Duration=2-0 @25.11
    Nodes=ALL Users=root StartTime=now+30hours Duration=480 Flags=MAINT,IGNORE_JOBS,OVERLAP
    Nodes={gpu_node} TRES=gres/gpu=1 Users={user} StartTime=now Duration=2-0 @24.05
""")
