"""A university condominium: owners' nodes also serve the shared partitions and a scavenger."""

from tests.labs.slurm.site import Job, Site, lines
from tests.labs.slurm.sites import jobs
from tests.labs.slurm.sites.dice import Dice, hardware, members

_ACCOUNTS = {
    "kim": "ada,bob",
    "roy": "cyd,dee",
    "chem": "eli,fay",
    "bio": "gus,hal",
    "phys": "ivy",
    "econ": "jon",
}


def campus(dice: Dice) -> Site:
    by_qos = dice.chance(0.5)
    old, new = f"b[01-{dice.randint(5, 7):02d}]", f"s[01-{dice.randint(7, 9):02d}]"
    kinds = {
        old: (24, 128000, "Weight=10 TmpDisk=200000 Features=broadwell,avx2,ib"),
        new: (40, 191000, "Weight=20 TmpDisk=800000 Features=skylake,avx2,avx512,ib"),
        "e[01-06]": (64, 257000, "Weight=40 TmpDisk=1600000 Features=milan,avx2,ib"),
        "m[01-02]": (40, 1530000, "Weight=100 TmpDisk=1600000 Features=skylake,avx2,avx512,himem"),
        "g[01-03]": (32, 385000, "Weight=200 TmpDisk=800000 Features=skylake,avx2,v100 Gres=gpu:v100:4"),
        "i[01-02]": (16, 256000, "Weight=10 TmpDisk=200000 Features=broadwell,avx2"),
    }
    cpu = f"{old},{new},e[01-06]"
    kept = "" if by_qos else "PreemptMode=OFF"
    shared = f"PriorityTier=10 DenyQos=scavenger {kept}"
    site = Site(
        settings=lines(f"""
            SelectTypeParameters={"CR_CPU_Memory" if by_qos else "CR_Core_Memory"}
            PreemptType=preempt/{"qos" if by_qos else "partition_prio"}
            PreemptMode=REQUEUE
            EnforcePartLimits={dice.one("NO", "ALL", "ANY")}
            DefMemPerCPU={dice.one(1000, 1500, 1900)}
            AccountingStorageTRES=gres/gpu
            PriorityDecayHalfLife=14-0
            PriorityMaxAge=7-0
            PriorityWeightFairshare={dice.one(20000, 50000)}
            PriorityWeightAge=10000
            PriorityWeightPartition=5000
            PriorityWeightJobSize=1000
            PriorityWeightQOS=10000
        """),
        scheduler=[
            "bf_continue",
            f"bf_window={dice.one(4320, 10080)}",
            f"bf_resolution={dice.one(300, 600)}",
            f"bf_max_job_test={dice.one(500, 1000)}",
            f"bf_max_job_user={dice.one(10, 20, 50)}",
        ],
        nodes={
            hosts: hardware(cores, 2, memory, f"{rest} MemSpecLimit=4096")
            for hosts, (cores, memory, rest) in kinds.items()
        },
        partitions={
            "general": f"Nodes={cpu} Default=YES MaxTime=3-0 DefaultTime={dice.one(60, 240)} "
            f"MaxMemPerCPU={dice.one(4000, 8000)} QOS=p_general {shared}",
            "short": f"Nodes={cpu} MaxTime=4:00:00 DefaultTime=30 MaxNodes=4 PriorityJobFactor=4 {shared}",
            "long": f"Nodes={old} MaxTime=14-0 QOS=p_long {shared}",
            "himem": f"Nodes=m[01-02] MaxTime=3-0 DefaultTime=60 DefMemPerCPU=16000 QOS=p_himem {shared}",
            "gpu": f"Nodes=g[01-03] MaxTime=2-0 DefaultTime=60 QOS=p_gpu {shared}",
            # PreemptMode=OFF would defeat FORCE.
            "interactive": "Nodes=i[01-02] MaxTime=12:00:00 DefaultTime=60 MaxNodes=1 QOS=p_inter "
            f"OverSubscribe=FORCE:{dice.one(2, 4)} PriorityTier=10 DenyQos=scavenger",
            "kim": f"Nodes=e[01-03] MaxTime=14-0 DefaultTime=1-0 AllowAccounts=kim PriorityTier=100 {kept}",
            "roy": f"Nodes=e[04-06] MaxTime=14-0 AllowGroups=roylab PriorityTier=100 {kept}",
            "scavenger": f"Nodes={cpu},m[01-02],g[01-03] MaxTime=2-0 DefaultTime=60 PriorityTier=1 "
            + ("AllowQos=scavenger" if by_qos else "PreemptMode=REQUEUE"),
        },
        groups={"roylab": "cyd,dee"},
        qos={
            "scavenger": "Priority=0 UsageFactor=0" + " PreemptMode=requeue" * by_qos,
            "normal": "Priority=10" + " Preempt=scavenger" * by_qos,
            "p_general": f"MaxTRESPerUser=cpu={dice.one(256, 384)} MaxSubmitJobsPerUser={dice.one(300, 500)}",
            "p_long": f"GrpTRES=cpu={dice.one(160, 200)} MaxJobsPerUser=3",
            "p_himem": "MinTRESPerJob=mem=100G MaxJobsPerUser=2 Flags=DenyOnLimit",
            "p_gpu": "MinTRESPerJob=gres/gpu=1 MaxTRESPerUser=gres/gpu=4",
            "p_inter": "MaxJobsPerUser=2 MaxSubmitJobsPerUser=3 MaxTRESPerUser=cpu=24,mem=64G",
        },
        accounting=[
            "add account kim,roy Fairshare=400",
            "add account science Fairshare=300",
            f"add account chem Parent=science Fairshare=100 GrpTRESRunMins=cpu={dice.one(500000, 700000)}",
            f"add account bio Parent=science Fairshare=100 GrpTRES=cpu={dice.one(360, 440)}",
            "add account phys Parent=science Fairshare=100",
            "add account econ Fairshare=50",
            "add account class Fairshare=20 MaxWall=04:00:00 MaxTRESPerJob=cpu=16",
            *members(_ACCOUNTS, "normal,scavenger"),
            "add user ivy,jon Account=class QOS=normal",
        ],
        usage=dice.usage(),
        admin=[
            f"update NodeName=s0{dice.randint(1, 7)} State=DRAIN Reason=NHC:memory_errors",
            "create ReservationName=class Nodes=b01 Accounts=class StartTime=now Duration=2-0",
        ],
    )
    jobs.fill(dice, site, idle=["b01", "i01", "i02"])
    for node in ("i01", "i02"):  # every core is taken, and some twice
        users = dice.sample(["ada", "bob", "cyd", "dee", "eli", "gus", "ivy"], dice.randint(4, 5))
        site.running += [Job(user, f"-p interactive -w {node} -c8 --mem=16G -t 600") for user in users]
    site.running.append(Job("hal", "-p general --array=1-200%4 -c2 --mem=4G -t 20:00:00"))
    jobs.backlog(dice, site, dice.randint(70, 100))
    return site
