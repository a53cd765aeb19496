"""A GPU cluster: several models, GPUs bound to sockets, quotas and billing by model, and preemptible work."""

from tests.labs.slurm.site import Site, lines
from tests.labs.slurm.sites import jobs
from tests.labs.slurm.sites.dice import Dice, hardware, members

_ACCOUNTS = {"vision": "ada,bob,cyd", "speech": "dee,eli", "robots": "fay,gus", "students": "hal,ivy,jon"}
_FILTER = """
function slurm_job_submit(job, partitions, uid)
    local gpus = (job.tres_per_node or "") .. (job.tres_per_job or "") .. (job.tres_per_task or "")
    if job.partition == "train" and not gpus:find("gpu") then
        slurm.log_user("Jobs in the train partition must ask for a GPU.")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end
function slurm_job_modify(job, record, partitions, uid) return slurm.SUCCESS end
"""


def gpu(dice: Dice) -> Site:
    large, small = f"h[01-{dice.randint(3, 5):02d}]", f"a[01-{dice.randint(4, 6):02d}]"
    every = f"{large},{small},l[01-03],x01"
    billing = "TRESBillingWeights=CPU=1,Mem=0.125G,GRES/gpu:h100=40,GRES/gpu:a100=20,GRES/gpu:l40s=8"
    site = Site(
        settings=lines(f"""
            GresTypes=gpu,shard
            AccountingStorageTRES=gres/gpu,gres/gpu:h100,gres/gpu:a100,gres/gpu:l40s,gres/shard
            JobSubmitPlugins=lua
            PreemptType=preempt/qos
            PreemptMode={dice.one("REQUEUE", "CANCEL")}
            EnforcePartLimits={dice.one("NO", "ALL", "ANY")}
            DefMemPerCPU=4000
            PriorityWeightFairshare={dice.one(10000, 100000)}
            PriorityWeightAge=5000
            PriorityWeightQOS=20000
            PriorityWeightTRES=GRES/gpu={dice.one(0, 8000)}
        """)
        + dice.some(0.4, ["PriorityFlags=MAX_TRES", "PreemptExemptTime=02:00:00", "PrivateData=usage,users"]),
        scheduler=[
            f"bf_window={dice.one(1440, 4320)}",
            f"bf_max_job_user={dice.one(5, 15, 40)}",
            "bf_continue",
        ],
        nodes={
            large: hardware(96, 2, 2000000, "Weight=50 Features=h100,ib,nvlink Gres=gpu:h100:8"),
            small: hardware(64, 1, 500000, "Weight=30 Features=a100,ib,nvlink Gres=gpu:a100:4"),
            "l[01-03]": hardware(32, 2, 250000, "Weight=10 Features=l40s Gres=gpu:l40s:4,shard:16"),
            "x01": hardware(32, 1, 250000, "Weight=10 Features=mixed Gres=gpu:a100:2,gpu:l40s:2"),
            "mig01": hardware(32, 1, 250000, "Features=a100,mig Gres=gpu:1g.10gb:4,gpu:3g.40gb:2"),
            "c[01-03]": hardware(64, 2, 500000, "Features=cpu"),
        },
        partitions={
            "train": f"Nodes={large},{small} MaxTime=3-0 DefaultTime=60 DefCpuPerGPU={dice.one(8, 12)} "
            f"DefMemPerGPU={dice.one(60000, 110000)} QOS=p_train DenyQos=spot PriorityTier=10 {billing}",
            "dev": "Nodes=l[01-03],x01,mig01 Default=YES MaxTime=8:00:00 DefaultTime=60 MaxNodes=1 QOS=p_dev "
            "DenyQos=spot PriorityTier=10",
            "spot": f"Nodes={every} MaxTime=1-0 DefaultTime=60 AllowQos=spot {billing}",
            "cpu": f"Nodes=c[01-03],{small} MaxTime=2-0 DefaultTime=60 MaxCPUsPerNode={dice.one(32, 128)} DenyQos=spot",
        },
        files={"job_submit.lua": lines(_FILTER)},
        qos={
            "spot": f"Priority=0 GraceTime={dice.one(0, 0, 600)} MaxTRESPerUser=gres/gpu=16",
            "normal": "Priority=10 Preempt=spot",
            "deadline": "Priority=100 Preempt=spot GrpTRES=gres/gpu=8 MaxWall=1-00:00:00",
            "p_train": f"MaxTRESPerUser=gres/gpu={dice.one(12, 16)},gres/gpu:h100=8 "
            f"MaxTRESPerAccount=billing={dice.one(900, 1400)}",
            "p_dev": "MaxTRESPerJob=gres/gpu=2 MaxJobsPerUser=3" + " Flags=DenyOnLimit" * dice.chance(0.5),
        },
        accounting=[
            "add account vision,speech Fairshare=100",
            f"add account robots Fairshare=60 GrpTRESRunMins=gres/gpu={dice.one(15000, 30000)}",
            "add account students Fairshare=20 GrpTRES=gres/gpu:h100=4,gres/gpu=14",
            *members(_ACCOUNTS, "normal,spot,deadline"),
        ],
        usage=dice.usage(),
        admin=[
            "update NodeName=a02 State=DRAIN Reason=xid_79",
            "create ReservationName=paper Nodes=h01 Accounts=speech "
            f"StartTime={dice.one('now', 'now+5hours')} Duration=2-0",
        ],
    )
    jobs.fill(dice, site, idle=["a02", "h01"])
    jobs.backlog(dice, site, dice.randint(30, 60))
    return site
