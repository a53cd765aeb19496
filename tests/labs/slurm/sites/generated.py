"""A site of no fixed kind: a plain outline, with settings, limits and reservations drawn from `choices`."""

from tests.labs.slurm.site import USERS, Job, Site, expand
from tests.labs.slurm.sites import choices, jobs
from tests.labs.slurm.sites.dice import Dice, hardware, members

_ACCOUNTS = {"astro": "ada,bob", "bio": "cyd,dee,eli", "chem": "fay,gus", "arts": "hal,ivy,jon"}
# Slurm refuses these together, so the second gives way.
_CLASHES = [
    ("bf_max_job_user", "bf_max_job_assoc"),
    ("DefMemPerCPU", "DefMemPerGPU"),
    ("MaxMemPerCPU", "MaxMemPerNode"),
    ("AllowAccounts", "DenyAccounts"),
    ("CR_CPU", "CR_ONE_TASK_PER_CORE"),
    ("CR_CPU_Memory", "CR_ONE_TASK_PER_CORE"),
]


def generated(dice: Dice) -> Site:
    site = Site(groups={"staff": "ada,cyd,fay,hal"}, usage=dice.usage())
    _add_nodes(dice, site)
    _add_settings(dice, site)
    _add_accounting(dice, site)
    _add_partitions(dice, site)
    _add_preemption(dice, site)
    jobs.fill(dice, site, idle=_set_nodes_aside(dice, site))
    site.running += dice.maybe(0.5, Job("bob", "-L matlab:2 --mem=100M -t 200"))
    jobs.backlog(dice, site, dice.one(0, 15, 30, 50))
    return site


def _without_clashes(items: list[str]) -> list[str]:
    names = {item.partition("=")[0] for item in items}
    beaten = {second for first, second in _CLASHES if first in names}
    return [item for item in items if item.partition("=")[0] not in beaten]


def _add_nodes(dice: Dice, site: Site) -> None:
    def add(stem: str, most: int, per_core: int, *rest: str) -> None:
        cores = dice.one(16, 24, 32, 48, 64)
        if "RestrictedCoresPerGPU" in " ".join(rest):
            cores = max(cores, 48)  # A node that has too few for all its GPUs is drained.
        text = " ".join([*rest, *dice.some(0.2, choices.NODE)])
        site.nodes[f"{stem}[1-{dice.randint(2, most)}]"] = hardware(
            cores, dice.one(1, 2), cores * per_core, text
        )

    add("a", 6, 4000, "Features=intel,avx512,ib")
    add("b", 5, dice.one(2000, 8000), "Features=amd,ib" + dice.one("", " Gres=scratch:100"))
    add(
        "g",
        4,
        8000,
        "Features=intel,a100",
        dice.spell("Gres=gpu:a100:4|gpu:a100:8|gpu:4"),
        *dice.some(0.2, choices.GPU_NODE),
    )
    add("t", 2, 6000, "Features=amd,viz", dice.spell("Gres=gpu:V100:2|gpu:a100:2,gpu:t4:2|gpu:t4:4,shard:16"))


def _add_settings(dice: Dice, site: Site) -> None:
    select = _without_clashes([dice.weighted(choices.CONSUMABLES), *dice.some(0.1, choices.SELECT)])
    if "ONE_TASK_PER_SHARING_GRES" in select:  # Alone, it makes Slurm refuse every job.
        select = list(dict.fromkeys([*select, "MULTIPLE_SHARING_GRES_PJ"]))
    # A newer controller does not start if every socket of a node has a specialized core.
    if select[0].startswith("CR_Socket") and dice.version > (22, 5):
        site.nodes = {
            hosts: text.replace("CoreSpecCount=2", "CoreSpecCount=1") for hosts, text in site.nodes.items()
        }
    weights = ("Fairshare", "Age", "QOS", "Partition", "JobSize")
    site.settings = [
        f"SelectTypeParameters={','.join(select)}",
        "GresTypes=gpu,shard,scratch",
        "AccountingStorageTRES=gres/gpu,gres/gpu:a100,license/matlab",
        "Licenses=matlab:2,ansys:4",
        *dice.maybe(0.85, "DefMemPerCPU=1000", "DefMemPerCPU=1900", "DefMemPerNode=4000"),
        *(f"PriorityWeight{name}={dice.one(0, 1000, 10000, 10000, 50000)}" for name in weights),
        *dice.some(0.15, choices.SETTINGS),
        *dice.maybe(0.06, "PriorityType=priority/basic"),
        *dice.maybe(0.04, "SchedulerType=sched/builtin"),
        *dice.maybe(0.15, "JobSubmitPlugins=require_timelimit", "JobSubmitPlugins=all_partitions"),
    ]
    if dice.chance(0.05):
        site.settings += ["MCSPlugin=mcs/account", dice.spell("MCSParameters=enforced,select|ondemand")]
    site.scheduler = _without_clashes(dice.some(0.12, choices.SCHEDULER))
    if dice.chance(0.25):
        site.settings.append("TopologyPlugin=topology/tree")
        leaves = [f"SwitchName=s{i} Nodes={hosts}" for i, hosts in enumerate(site.nodes)]
        site.files["topology.conf"] = [*leaves, *dice.maybe(0.7, "SwitchName=top Switches=s[0-3]")]
    elif dice.version >= (24, 5) and dice.chance(0.15):
        site.settings.append("TopologyPlugin=topology/block")
        names = list(site.hardware())
        pairs = [",".join(names[i : i + 2]) for i in range(0, len(names), 2)]
        if len(names) % 2 and dice.version < (25, 5):  # It refuses a block that is too small.
            pairs[-2:] = [",".join(pairs[-2:])]
        site.files["topology.conf"] = [f"BlockName=b{i} Nodes={pair}" for i, pair in enumerate(pairs)]
        site.files["topology.conf"].append("BlockSizes=2,4")


def _add_accounting(dice: Dice, site: Site) -> None:
    for name, priority in {"normal": 10, "high": 100, "low": 0, "p_batch": 0, "p_gpu": 0}.items():
        flags = ",".join(sorted(set(dice.some(0.12, choices.QOS_FLAGS))))
        limits = dice.some(0.04 if name == "normal" else 0.08, choices.QOS)
        limits += ["UsageThreshold=0.1"] * ("EnforceUsageThreshold" in flags)
        site.qos[name] = " ".join([f"Priority={priority}", *limits]) + (flags and f" Flags={flags}")
    if dice.version >= (23, 11) and dice.chance(0.2):
        site.qos["p_gpu"] = f"Flags=Relative {dice.spell('GrpTRES=cpu=60|gres/gpu=70')}"
    if dice.chance(0.1):
        site.qos["high"] = "Priority=100 Flags=RequiresReservation"
    parents = {
        "science": "root",
        "astro": "science",
        "bio": "science",
        "chem": "root",
        "arts": "root",
        "class": "root",
    }
    for name, parent in parents.items():
        limits = " ".join(dice.some(0.06, choices.ASSOCIATION))
        site.accounting.append(
            f"add account {name} Parent={parent} Fairshare={dice.one(1, 10, 100)} {limits}".strip()
        )
    site.accounting += [
        *members(_ACCOUNTS, "normal,high,low"),
        "add user ada,ivy,jon Account=class QOS=normal",
    ]
    for user in USERS:
        if limits := " ".join(dice.some(0.02, choices.ASSOCIATION)):
            site.accounting.append(f"modify user {user} set {limits}")


def _add_partitions(dice: Dice, site: Site) -> None:
    first, second, gpus, other_gpus = site.nodes
    outline = {
        "batch": f"Nodes={first},{second} Default=YES MaxTime={dice.one('1-0', '3-0')} QOS=p_batch",
        "short": f"Nodes={dice.one(first, f'{first},{second},{other_gpus}')} MaxTime=4:00:00",
        "gpu": f"Nodes={gpus},{other_gpus} MaxTime=2-0 QOS=p_gpu",
        "owner": f"Nodes={dice.one(second, gpus)} MaxTime=7-0 AllowAccounts={dice.one('astro', 'astro,chem')}",
        "spare": f"Nodes={','.join(site.nodes)} MaxTime=1-0",
    }
    tiers = dice.one({}, {"owner": 10, "spare": 0}, {"owner": 10, "short": 5, "spare": 0})
    for name, text in outline.items():
        drawn = dice.some(0.03 if name == "batch" else 0.05, choices.PARTITION)
        drawn += dice.some(0.3, choices.GPU_PARTITION) if name == "gpu" else []
        items = [*text.split(), f"PriorityTier={1 + tiers.get(name, 1)}", *drawn]
        site.partitions[name] = " ".join(_without_clashes(items))
    if dice.chance(0.3):
        state = dice.one("DOWN", "DRAIN", "INACTIVE", "DRAIN Alternate=batch", "INACTIVE Alternate=short")
        site.partitions["old"] = f"Nodes={expand(first)[0]} State={state}"


def _add_preemption(dice: Dice, site: Site) -> None:
    kind = dice.one("", "", "qos", "partition_prio")
    if kind:
        site.settings += [f"PreemptType=preempt/{kind}", f"PreemptMode={dice.one('REQUEUE', 'CANCEL')}"]
    if kind == "qos":
        site.accounting.append(f"modify qos {dice.one('high', 'normal,high')} set Preempt=low")
        site.accounting += dice.maybe(
            0.3, "modify qos low set GraceTime=600", "modify qos low set PreemptExemptTime=300"
        )


def _set_nodes_aside(dice: Dice, site: Site) -> list[str]:
    """Drain some nodes and reserve others, each node for one purpose, and return their names."""
    *others, gpu_node = [name for name in site.hardware() if name[0] != "t"]
    free, used = dice.sample(others, len(others)), []
    for state in dice.some(0.3, ["State=DRAIN|FAIL", "State=DOWN"]):
        used.append(free.pop())
        site.admin.append(f"update NodeName={used[-1]} {state} Reason=repair")
    drawn = [
        text.partition(" @")[0] for text in choices.RESERVATIONS if dice.knows(text) and dice.chance(0.13)
    ]
    for number, (text, node) in enumerate(zip(drawn, free, strict=False)):
        who = {"user": dice.choice(list(USERS)), "account": dice.choice(list(_ACCOUNTS))}
        site.admin.append(
            f"create ReservationName=r{number} {text.format(node=node, gpu_node=gpu_node, **who)}"
        )
        used += [node] * ("{node}" in text and "CoreCnt" not in text)
    site.admin.sort(key=lambda line: "Nodes=ALL" in line)
    return used
