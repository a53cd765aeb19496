"""The quiet site: one trap in each partition, and a queue that holds still."""

from tests.labs.slurm.site import USERS, Job, Site, devices, expand, fields, lines

SETTINGS = """
GresTypes=gpu,shard
# No fair-share weight: the order of the queue must not drift while the lab is up.
PriorityWeightAge=1000
PriorityWeightQOS=100000
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
Licenses=matlab:2,ansys:4
JobSubmitPlugins=lua
AccountingStorageTRES=gres/gpu,gres/gpu:a100,gres/shard
"""

C48 = "Sockets=2 CoresPerSocket=24 ThreadsPerCore=1 RealMemory=184320"
C32 = "Sockets=2 CoresPerSocket=16 ThreadsPerCore=1 RealMemory=256000"
C16 = "Sockets=2 CoresPerSocket=8 ThreadsPerCore=1 RealMemory=64000"

NODES = {  # host list: (hardware, GRES)
    "cn-[001-012]": (f"{C48} Features=cascadelake,ib", ""),
    "op-[01-08]": (f"{C48} Features=cascadelake", ""),
    "ex-01": (f"{C48} Features=cascadelake", ""),
    "amd-[01-04]": ("Sockets=2 CoresPerSocket=32 ThreadsPerCore=2 RealMemory=250000 Features=milan,ib", ""),
    "ht-01": ("Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=64000 Features=milan", ""),
    "gn-bigmem1": (
        "Sockets=2 CoresPerSocket=16 ThreadsPerCore=1 RealMemory=1536000 "
        "MemSpecLimit=65536 CoreSpecCount=4 Features=icelake",
        "",
    ),
    "old-[01-06]": (C16, ""),
    "hid-[01-02]": (C16, ""),
    "bld-[01-02]": (C16, ""),
    "rs-[01-03]": (C16, ""),
    "own-01": (C16, ""),
    "pi-[01-06]": (C16, ""),
    "gn-[01-04]": (f"{C32} Features=icelake,a100", "gpu:4"),
    "gn-[05-06]": (f"{C32} Features=cascadelake,V100", "gpu:4"),
    "gn-07": (f"{C32} Features=H100", "gpu:4"),
    "gn-08": (f"{C32} Features=L40S", "gpu:4"),
    "gn-09": (f"{C32} Features=mi250", "gpu:8"),
    "gt-01": (C32, "gpu:a100:4"),
    "gt-02": (C32, "gpu:v100:2,gpu:t4:2"),
    "mig-01": (f"{C32} Features=a100,mig", "gpu:1g.10gb:4,gpu:3g.40gb:1"),
    "sh-01": (f"{C32} Features=a40", "gpu:a40:2,shard:8"),
}

PARTITIONS = """
wide       Nodes=cn-[001-012] Default=YES QOS=wide DefaultTime=01:00:00
debug      Nodes=op-[07-08] MaxTime=02:00:00 MaxNodes=1 DefMemPerCPU=2000
whole      Nodes=cn-[007-010],ex-01 OverSubscribe=EXCLUSIVE DefMemPerCPU=1000
open       Nodes=op-[01-08] MaxTime=1-00:00:00 DefaultTime=01:00:00 DefMemPerCPU=2000
narrow     Nodes=op-[05-08] MinNodes=2 MaxCPUsPerNode=8 DefMemPerCPU=2000
amd        Nodes=amd-[01-04] QOS=wide DefMemPerCPU=1900
smt        Nodes=ht-01 DefMemPerCPU=1900 MaxMemPerCPU=2000
bigmem     Nodes=gn-bigmem1 DefMemPerCPU=4000
build      Nodes=bld-[01-02] MaxTime=12:00:00 DefMemPerCPU=2000
course     Nodes=rs-[01-03] DefMemPerCPU=2000
scavenge   Nodes=own-01 PriorityTier=1 PreemptMode=REQUEUE DefMemPerCPU=2000
owner      Nodes=own-01 PriorityTier=10 AllowAccounts=general DefMemPerCPU=2000
gpu        Nodes=gn-[01-09] QOS=gpu DefMemPerCPU=4000
gpu-strict Nodes=gn-[07-08] QOS=strict DefMemPerCPU=4000
gpu-typed  Nodes=gt-[01-02] DefMemPerCPU=4000
mig        Nodes=mig-01 DefMemPerCPU=4000
shard      Nodes=sh-01 DefMemPerCPU=4000
test       Nodes=ALL State=DOWN Hidden=YES AllowAccounts=none AllowQos=none
paused     Nodes=old-[01-02] State=DOWN
draining   Nodes=old-[03-04] State=DRAIN
retired    Nodes=old-[05-06] State=INACTIVE
quiet      Nodes=hid-[01-02] Hidden=YES
pi-okafor  Nodes=pi-01 AllowAccounts=pi-okafor
pi-tanaka  Nodes=pi-02 AllowAccounts=pi-tanaka
physics    Nodes=pi-02 AllowAccounts=physics
research   Nodes=pi-03 DenyAccounts=general,class
premium    Nodes=pi-04 AllowQos=premium
staff      Nodes=pi-05 AllowGroups=hpcstaff
members    Nodes=pi-06 AllowGroups=hpcusers
"""

# The site filter knows things that no listing shows.
JOB_SUBMIT_LUA = """
function slurm_job_submit(job, partitions, uid)
    local account = job.account or job.default_account
    if account == "pi-okafor" and uid == ADA_UID then
        slurm.log_user("Verification: ***REJECTED***\\nReason: Invalid membership to account [pi-okafor]")
        return slurm.ERROR
    end
    if job.partition == "debug" then
        job.qos = "debug"
        slurm.log_user("Using QOS: debug")
    end
    slurm.log_user("Verification: ***PASSED***")
    return slurm.SUCCESS
end
function slurm_job_modify(job, record, partitions, uid) return slurm.SUCCESS end
""".replace("ADA_UID", str(USERS["ada"]))

QOS = {
    "wide": "MaxWall=1-12:00:00",
    "gpu": "MaxWall=2-00:00:00 MaxTRESPerJob=gres/gpu=4 MaxTRESPerUser=gres/gpu=6",
    "strict": "MaxWall=04:00:00 MaxTRESPerJob=gres/gpu=2 Flags=DenyOnLimit",
    "premium": "Priority=100",
    "long": "MaxWall=7-00:00:00 Flags=OverPartQOS",
    "debug": "MaxWall=00:15:00",
}

# sacctmgr commands
ACCOUNTING = """
add account general,class,capped,broke,rcc-staff,pi-okafor,pi-tanaka,pi-varga,fill
add account physics GrpTRES=cpu=64
add account astro,plasma Parent=physics
add user ada Account=general DefaultAccount=general QOS=normal,long,debug
add user ada Account=astro,pi-okafor,broke QOS=normal,debug
add user ada Account=class QOS=normal,debug MaxJobs=1
add user ada Account=capped QOS=normal,debug MaxSubmitJobs=1
add user ada Account=rcc-staff QOS=normal,debug,premium
add user ada Account=pi-varga Partition=wide QOS=normal
modify account broke set GrpTRESMins=cpu=60
add user bob Account=general,plasma,pi-tanaka DefaultAccount=general QOS=normal,premium
add user cyd Account=general,pi-okafor,fill DefaultAccount=general QOS=normal
"""

# scontrol commands
ADMIN = """
update NodeName=cn-011 State=DRAIN Reason="fan failure, ticket 4411"
update NodeName=cn-012 State=DRAIN Reason="replacing NodeName=cn-002 per ticket State=IDLE"
update NodeName=gn-06 State=DOWN Reason="GPU fell off the bus"
create ReservationName=maint Nodes=bld-[01-02] Users=root StartTime=now+2hours Duration=06:00:00 Flags=MAINT,IGNORE_JOBS
create ReservationName=tanaka Nodes=rs-[01-02] Accounts=pi-tanaka StartTime=now Duration=7-00:00:00
create ReservationName=workshop Nodes=rs-03 Users=ada StartTime=now Duration=7-00:00:00
"""

RUNNING = [  # user, sbatch flags
    ("bob", "-J memhog -p wide -w cn-[001-006] -N6 --ntasks-per-node=4 --mem=184320 -t 18:00:00"),
    ("cyd", "-J mpi -p wide -w cn-[007-009] -N3 --ntasks-per-node=40 --mem=60G -t 20:00:00"),
    ("cyd", "-J sweep -p wide -w cn-010 --array=0-9%4 -c4 --mem=8G -t 12:00:00"),
    ("cyd", "-J solver -p amd -w amd-01 -c64 -t 04:24:00"),
    ("bob", "-J plasma -p open -A plasma -w op-01 -c48 -t 20:00:00"),
    ("ada", "-J homework -p open -A class -w op-02 -c2 -t 20:00:00"),
    ("bob", "-J matlab -p open -w op-02 -c2 -L matlab:2 -t 20:00:00"),
    ("cyd", "-J filler -p scavenge -c16 -t 20:00:00"),
    ("ada", "-J train -p gpu -w gn-01 --gres=gpu:3 -c8 -t 1-00:00:00"),
    ("bob", "-J train -p gpu -w gn-02 --gres=gpu:4 -c8 -t 1-00:00:00"),
    ("cyd", "-J cpu-only -p gpu -w gn-03 -c32 -t 1-00:00:00"),
    ("cyd", "-J infer -p gpu -w gn-04 --gres=gpu:1 -c2 --mem=256000 -t 1-00:00:00"),
    ("bob", "-J typed -p gpu-typed -w gt-01 --gres=gpu:a100:3 -c4 -t 1-00:00:00"),
    ("bob", "-J slice -p mig --gres=gpu:3g.40gb:1 -t 1-00:00:00"),
    ("cyd", "-J notebook -p shard --gres=shard:2 -t 1-00:00:00"),
]

PENDING = [
    ("bob", "-J big -p amd -q premium -N4 --exclusive -t 12:00:00"),  # backfill guards its start
    ("ada", "-J held -p open -A capped --hold"),
    ("bob", "-J too-many -p gpu --gres=gpu:8 -t 01:00:00"),
    ("cyd", "-J too-long -p wide --mem=1G -t 8-00:00:00"),
]

NODE_NAMES = [name for hosts in NODES for name in expand(hosts)]


def _gres_lines(nodes: dict[str, str]) -> list[str]:
    """Untyped GPUs are beside no socket, and typed ones beside both, which Slurm prints as (S:0-1)."""
    found = []
    for hosts, text in nodes.items():
        first = 0
        for name, kind, count in devices(fields(text)):
            if name == "shard":
                found.append(f"NodeName={hosts} Name=shard Count={count}")
                continue
            typed = f"Type={kind} Cores=0-31" if kind else ""
            found.append(f"NodeName={hosts} Name=gpu File=/run/gpu/dev[{first}-{first + count - 1}] {typed}")
            first += count
    return found


def quiet() -> Site:
    nodes = {hosts: hardware + (gres and f" Gres={gres}") for hosts, (hardware, gres) in NODES.items()}
    return Site(
        settings=lines(SETTINGS),
        scheduler=["bf_window=2880", "default_queue_depth=10000"],
        nodes=nodes,
        partitions=dict(line.split(maxsplit=1) for line in lines(PARTITIONS)),
        files={"job_submit.lua": lines(JOB_SUBMIT_LUA), "gres.conf": _gres_lines(nodes)},
        groups={"hpcusers": "ada,bob,cyd", "hpcstaff": "bob"},
        qos=dict(QOS),
        accounting=lines(ACCOUNTING),
        admin=lines(ADMIN),
        running=[Job(*job) for job in RUNNING],
        pending=[Job(*job) for job in PENDING],
        runs_jobs=True,
    )
