"""A national centre: whole nodes, policy in QOS and a submit filter, and nodes that drain for one job."""

from tests.labs.slurm.site import Job, Site, expand, lines
from tests.labs.slurm.sites import jobs
from tests.labs.slurm.sites.dice import Dice, hardware, members

_ACCOUNTS = {
    "climate": "ada,bob",
    "fusion": "cyd,dee",
    "qcd": "eli,fay",
    "mat": "gus,hal",
    "astro": "ivy",
    "training": "jon",
}
_FILTER = """
function slurm_job_submit(job, partitions, uid)
    local features = job.features or ""
    if job.partition == nil then
        if job.qos == "shared" then job.partition = "shared"
        elseif features:find("gpu") then job.partition = "gpu"
        elseif features:find("bigmem") then job.partition = "highmem" end
    end
    local nodes = job.min_nodes
    if nodes == nil or nodes >= 4294967294 then nodes = 1 end
    if (job.qos == nil or job.qos == "regular") and nodes >= LARGE then job.qos = "large" end
    if job.qos == "low" and job.time_limit >= 4294967294 then
        slurm.log_user("Jobs in the low QOS must state a time limit.")
        return slurm.ESLURM_INVALID_TIME_LIMIT
    end
    return slurm.SUCCESS
end
function slurm_job_modify(job, record, partitions, uid) return slurm.SUCCESS end
"""


def _qos(dice: Dice, large: int, is_linear: bool) -> dict[str, str]:
    limited = {
        "regular": f"Priority=100 MaxWall=1-00:00:00 MaxTRESPerJob=node={large - 1} "
        f"MaxJobsPerUser={dice.one(4, 6)} MaxSubmitJobsPerUser=64",
        "large": f"Priority=500 MaxWall=12:00:00 MinTRESPerJob=node={large} MaxJobsPerUser=1",
        "debug": "Priority=300 MaxWall=00:30:00 MaxTRESPerJob=node=4 MaxJobsPerUser=1 MaxSubmitJobsPerUser=4",
        "long": "Priority=100 MaxWall=4-00:00:00 MaxTRESPerJob=node=2 GrpTRES=node=4",
        "premium": "Priority=400 MaxWall=1-00:00:00 UsageFactor=2 MaxSubmitJobsPerUser=5",
        "low": "Priority=1 MaxWall=1-00:00:00 UsageFactor=0.5",
        "shared": f"Priority=100 MaxWall=1-00:00:00 MaxTRESPerJob={'node=1' if is_linear else 'cpu=128'}",
    }
    return {name: f"{text} Flags=DenyOnLimit" for name, text in limited.items()} | {"hero": "Priority=1000"}


def national(dice: Dice) -> Site:
    is_linear, count, large = dice.chance(0.5), dice.randint(24, 28), dice.one(10, 12)
    is_linear = is_linear and dice.version < (24, 5)  # Later releases refuse it beside a tree of switches.
    cpu = f"nid[001-{count:03d}]"
    whole = "OverSubscribe=EXCLUSIVE DefaultTime=30"
    site = Site(
        settings=lines(f"""
            SelectType=select/{"linear" if is_linear else "cons_tres"}
            SelectTypeParameters={"CR_Memory" if is_linear else "CR_Core_Memory"}
            TopologyPlugin=topology/tree
            JobSubmitPlugins=lua
            EnforcePartLimits={dice.one("ALL", "ANY")}
            AccountingStorageTRES=gres/gpu
            PriorityMaxAge=14-0
            PriorityWeightAge=20000
            PriorityWeightQOS=100000
            PriorityWeightJobSize=10000
            PriorityWeightFairshare={dice.one(0, 5000)}
        """),
        scheduler=dice.one(
            ["bf_window=1440", "bf_resolution=60", "bf_max_job_test=500"],
            ["bf_continue", "bf_window=2880", "bf_resolution=300", "bf_max_job_test=100"],
        ),
        nodes={
            cpu: hardware(128, 2, 240000, "Features=cpu,milan"),
            "hm[01-02]": hardware(128, 2, 990000, "Features=bigmem,milan"),
            "gn[01-05]": hardware(64, 2, 480000, "Features=gpu,a100 Gres=gpu:a100:4"),
            "sh[01-02]": hardware(128, 2, 480000, "Features=cpu,milan"),
        },
        partitions={
            "standard": f"Nodes={cpu} Default=YES {whole} DenyQos=shared",
            "highmem": f"Nodes=hm[01-02] {whole} AllowQos=regular,debug,low",
            "gpu": f"Nodes=gn[01-05] {whole} AllowQos=regular,debug,low,premium",
            "shared": "Nodes=sh[01-02] MaxNodes=1 DefaultTime=30 AllowQos=shared"
            + " DefMemPerCPU=1800 MaxMemPerCPU=1800" * (not is_linear),
        },
        files={
            "job_submit.lua": lines(_FILTER.replace("LARGE", str(large))),
            "topology.conf": lines(f"""
                SwitchName=l1 Nodes=nid[001-010]
                SwitchName=l2 Nodes=nid[011-020]
                SwitchName=l3 Nodes=nid[021-{count:03d}]
                SwitchName=l4 Nodes=hm[01-02],gn[01-05],sh[01-02]
                SwitchName=spine Switches=l[1-4]
            """),
        },
        qos=_qos(dice, large, is_linear),
        accounting=[
            "add account climate,fusion,qcd,mat,training GrpTRESMins=cpu=900000000",
            f"add account astro GrpTRESMins=cpu={dice.one(300000, 600000)}",
            *members(_ACCOUNTS, "regular,debug,long,low,shared"),
            "modify user where account=climate,fusion,qcd,mat,astro,training set QOS+=large",
            "modify user ada,bob set QOS+=premium",
            "modify user eli,fay set QOS+=hero",
        ],
        usage=dice.usage(),
        admin=[
            "create ReservationName=course Nodes=nid[001-002] Accounts=training "
            f"StartTime=now+{dice.one(100, 160)}minutes Duration=120 Flags=DAILY",
            "create ReservationName=forecast Nodes=nid[003-004] Accounts=climate "
            "StartTime=now Duration=18:00:00 Flags=MAGNETIC",
            "create ReservationName=shots Nodes=nid005 Accounts=fusion StartTime=now Duration=18:00:00 Flags=FLEX",
            f"create ReservationName=maint Nodes=ALL Users=root StartTime=now+{dice.one(20, 30, 40)}hours "
            "Duration=8:00:00 Flags=MAINT,IGNORE_JOBS,OVERLAP",
            f"update NodeName=nid{count:03d} State=DOWN Reason=blade_swap",
        ],
    )
    names = expand(cpu)
    usable = names[5:-1]
    drained = dice.sample(usable, dice.randint(4, 6))
    jobs.fill(dice, site, idle=[*names[:5], names[-1], *drained], longest=dice.one(200, 320, 440))
    site.pending.append(Job("eli", f"-q hero -N{len(usable) - dice.randint(1, 2)} -t 6:00:00", 20000))
    jobs.backlog(dice, site, dice.randint(50, 80))
    return site
