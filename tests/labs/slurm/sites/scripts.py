"""Job scripts as a site's users write them: mostly sensible, in many spellings, and now and then mistaken."""

import re
from dataclasses import dataclass, field

from nodetop.collect.slurm import coverage
from tests.labs.slurm.site import USERS, Site, fields, lines
from tests.labs.slurm.sites.dice import DAY, HOUR, Dice, clock
from tests.labs.slurm.sites.routes import Node, Route, pick, routes

# Written as in `choices`.
COMMON = lines("""
    --job-name=run|md_eq|align|train
    --output=%x-%j.out
    --error=%x-%j.err
    --mail-type=END,FAIL|ALL
""")
RARE = lines("""
    --acctg-freq=task=30
    --batch=intel
    --begin=now+3hours|now
    --chdir=/tmp
    --cluster-constraint=west
    --clusters=lab
    --comment=rule_align
    --consolidate-segments @25.11
    --container=/tmp/bundle
    --contiguous
    --core-spec=1
    --cores-per-socket=4|16
    --cpu-freq=high
    --deadline=now+2hours|now+9days
    --delay-boot=10
    --dependency=afterany:{running}|singleton
    --distribution=cyclic|block:block|plane=2
    --exclusive=user
    --export=ALL|NONE
    --extra-node-info=2:4|1:8:1
    --extra=note @23.02
    --get-user-env
    --hint=nomultithread|nomultithread|multithread|compute_bound
    --hold
    --ignore-pbs
    --input=/dev/null
    --kill-on-invalid-dep=yes
    --mail-user=root
    --mcs-label=astro
    --mem-bind=local
    --mincpus=4|32
    --network=single_node_vni
    --nice=100|10000
    --no-kill
    --no-requeue
    --ntasks-per-core=1|2
    --ntasks-per-socket=2|8
    --oom-kill-step=1 @24.11
    --open-mode=append
    --overcommit
    --oversubscribe
    --parsable
    --priority=100
    --profile=none
    --propagate=STACK
    --reboot
    --requeue
    --resv-ports=2 @24.05
    --segment=2 @24.05
    --signal=B:USR1@120|USR2@90
    --sockets-per-node=1|2
    --spread-job
    --spread-segments @25.11
    --switches=1
    --thread-spec=2
    --threads-per-core=1|2
    --tmp=20G|500G
    --use-min-nodes
    --verbose
    --wait-all-nodes=1
    --wckey=submitit
""")
WITH_GPUS = lines("""
    --gres-flags=enforce-binding|disable-binding
    --gpu-bind=closest
    --gpu-freq=high
    --tres-bind=gres/gpu:closest @23.11
""")
# By what the product makes of an option. One that it claims to model is tried most.
_RATES = {"modelled": 0.015, "not modelled": 0.005, "no bearing": 0.01}
_VARIABLES = {option: name for name, option in coverage.VARIABLES.items()}
_SHORT = {
    "partition": "p",
    "account": "A",
    "qos": "q",
    "time": "t",
    "nodes": "N",
    "ntasks": "n",
    "cpus-per-task": "c",
}


@dataclass
class Script:
    user: str
    flags: list[str]
    """One for each #SBATCH line."""
    env: dict[str, str] = field(default_factory=dict)
    defect: str = ""
    """`dos` for DOS line breaks, or `bare` for no #! line."""

    @property
    def text(self) -> str:
        first = [] if self.defect == "bare" else ["#!/bin/bash"]
        rows = [*first, *(f"#SBATCH {flag}" for flag in self.flags), "", "exec sleep infinity", ""]
        return ("\r\n" if self.defect == "dos" else "\n").join(rows)

    def __str__(self) -> str:
        variables = [f"{name}={value}" for name, value in self.env.items()]
        return " ".join([f"{self.user}:", *variables, *self.flags, *[f"({self.defect})"] * bool(self.defect)])


def draw(dice: Dice, site: Site, count: int) -> list[Script]:
    every = routes(site)
    return [_script(dice, site, every) for _ in range(count)]


def _script(dice: Dice, site: Site, every: list[Route]) -> Script:
    route = pick(dice, every)
    node = dice.choice(route.nodes)
    wants_gpus = bool(node.gpus) and dice.chance(0.93 if all(each.gpus for each in route.nodes) else 0.5)
    flags = [
        *dice.some(0.35, COMMON),
        *_destination(dice, site, route, every),
        *(_gpu_job(dice, node) if wants_gpus else _cpu_job(dice, route, node)),
        *_time(dice, route),
        *_particular_nodes(dice, route, node),
        *_site_resources(dice, site, route, node),
        *dice.maybe(0.06, "--array=1-10", "--array=0-99%10", "--array=1-400"),
        *_rare_options(dice),
    ]
    if wants_gpus and (24, 5) <= dice.version < (25, 5):  # With most GPU flags it crashes their controller.
        flags = [flag for flag in flags if flag != "--spread-job"]
    user = dice.choice(list(USERS)) if dice.chance(0.03) else route.user
    script = Script(user, [], defect=dice.weighted({"": 200, "dos": 1, "bare": 1}))
    for flag in flags:
        name, _, value = flag[2:].partition("=")
        if dice.chance(0.02) and name in _VARIABLES:
            script.env[_VARIABLES[name]] = value or ("exclusive" if name == "exclusive" else "1")
        elif name in _SHORT and dice.chance(0.25):
            script.flags.append(f"-{_SHORT[name]} {value}")
        else:
            script.flags.append(flag + "   # as last time" * dice.chance(0.02))
    return script


def _rare_options(dice: Dice) -> list[str]:
    rates = {choice: _RATES[coverage.OPTIONS.treatment(re.split("[= ]", choice[2:])[0])] for choice in RARE}
    return [flag for choice, rate in rates.items() for flag in dice.some(rate, [choice])]


def _destination(dice: Dice, site: Site, route: Route, every: list[Route]) -> list[str]:
    names = [route.partition]
    names += dice.maybe(0.07, *sorted({other.partition for other in every if other.user == route.user}))
    flags = [f"--partition={','.join(dict.fromkeys(names))}"]
    if "Default=YES" in site.partitions[route.partition] and dice.chance(0.4):
        flags = []
    elif "job_submit.lua" in site.files and route.nodes[0].features and dice.chance(0.15):
        flags = [f"--constraint={route.nodes[0].features[0]}"]  # the filter may pick the partition
    qos = dice.choice(list(site.qos) or ["normal"]) if dice.chance(0.03) else route.qos
    if qos:
        flags.append(
            f"--qos={dice.weighted({qos: 30, qos.upper(): 1, f'{qos},normal': dice.version >= (24, 5)})}"
        )
    return flags + [f"--account={route.account}"] * bool(route.account)


def _cpu_job(dice: Dice, route: Route, node: Node) -> list[str]:
    nodes = min(len(route.nodes), dice.one(1, 1, 1, 2, 2, 3, 4, 12 if route.is_exclusive else 2))
    each = dice.one(2, 4, 8, node.cores // 2, node.cores, node.cores)
    threads = f"--cpus-per-task={dice.one(2, 4, 4, 8, 8, 16, node.cores)}"
    shapes = {
        dice.one("", "--ntasks=1"): 3,
        f"{dice.one('', '--ntasks=1', '--nodes=1 --ntasks=1')} {threads}": 7,
        f"--ntasks={nodes * each}": 3,
        f"--nodes={nodes} --ntasks-per-node={each}": 3,
        f"--nodes={nodes} --ntasks-per-node={each} --switches=1": 0.6 * route.is_exclusive,
        f"--ntasks={dice.one(2, 4, 8)} --cpus-per-task={dice.one(2, 4, 8)}": 1.5,
        f"--nodes={nodes} --ntasks-per-node={dice.one(1, 2, 4)} --cpus-per-task={dice.one(2, 4, 6, 8)}": 2,
        f"--nodes={nodes} --ntasks={nodes * each - dice.one(0, 0, 1)}": 2,
        f"{dice.one('', f'--ntasks={nodes * each}')} --ntasks-per-node={each}": 1,
        f"--nodes={nodes} --exclusive": 1.2,
        f"--nodes={nodes}": 4 * route.is_exclusive,
        f"--nodes={nodes}-{2 * nodes} --ntasks={2 * nodes * dice.one(1, 8)}": 0.7,
    }
    return dice.weighted(shapes).split() + _memory(dice, node)


def _memory(dice: Dice, node: Node) -> list[str]:
    gigabytes = dice.one(2, 4, 8, 16, 32, node.memory // 4096, node.memory // 2048, node.memory // 1100)
    per_cpu = dice.one("500M", "1G", "2G", "2000", "4G", "8G")
    ways = {"": 4, f"--mem={gigabytes}G": 5, f"--mem-per-cpu={per_cpu}": 3, "--mem=0": 0.4}
    return dice.weighted(ways | {f"--mem={gigabytes}GB": 0.4, f"--mem={gigabytes}GiB": 0.05}).split()


def _gpu_job(dice: Dice, node: Node) -> list[str]:
    name, kind, most = dice.choice([device for device in node.devices if device[0] in ("gpu", "shard")])
    count = min(most, dice.one(1, 1, 1, 1, 2, 2, 4, 8))
    if name == "shard":
        return [f"--gres=shard:{count}", *_memory(dice, node)]
    typed = f"{kind.swapcase() if dice.chance(0.04) else kind}:" if kind and dice.chance(0.45) else ""
    nodes = dice.one(1, 1, 1, 2)
    ways = {
        f"--gres=gpu:{typed}{count}": 8,
        f"--gpus={typed}{count}": 3,
        f"{dice.one('--nodes=1', '--ntasks=1', '--nodes=1 --ntasks=1')} --gpus={typed}{count}": 3,
        f"{dice.one('--nodes=1', '--ntasks=1', '--nodes=1 --ntasks=4')} --gres=gpu:{typed}{count}": 3,
        f"{dice.one('', f'--nodes={nodes}')} --ntasks={nodes * count} --gpus={typed}{nodes * count}": 1.5,
        f"--nodes={nodes} --ntasks-per-node={count} --gpus-per-task={typed}1": 1,
        f"--nodes={nodes} --gres=gpu:{typed}{count} --exclusive": 0.6,
        f"--nodes={nodes} --gpus-per-node={typed}{count}": 2,
        f"--nodes={nodes} --ntasks-per-node={count} --gres=gpu:{typed}{count}": 3,
        f"--ntasks={nodes * count} --gpus-per-task={typed}1": 2,
        f"--gpus={typed}{count} --ntasks-per-gpu={dice.one(1, 2)}": 0.6,
        f"--sockets-per-node=1 --gpus-per-socket={typed}1": 0.2,
        f"--gpus-per-node={count} --gres=gpu:{count}": 0.2,
        f"--ntasks={count} --tres-per-task=gres/gpu=1": 0.5 * (dice.version >= (23, 11)),
    }
    cpus = {"": 3, f"--cpus-per-task={dice.one(2, 4, 8, 12)}": 6, f"--cpus-per-gpu={dice.one(2, 4, 8)}": 1.5}
    memory = [f"--mem-per-gpu={dice.one(16, 40, 80)}G"] if dice.chance(0.12) else _memory(dice, node)
    return [*dice.weighted(ways).split(), *dice.weighted(cpus).split(), *memory, *dice.some(0.05, WITH_GPUS)]


def _time(dice: Dice, route: Route) -> list[str]:
    if dice.chance(0.1):
        return []
    minutes = dice.one(10, 30, 30, HOUR, HOUR, 2 * HOUR, 4 * HOUR, 8 * HOUR, 12 * HOUR, DAY, 2 * DAY, 3 * DAY)
    minutes = route.longest + HOUR if dice.chance(0.04) else min(minutes, route.longest)
    written = dice.one(clock(minutes), clock(minutes), minutes, f"{minutes // HOUR}:{minutes % HOUR:02d}:00")
    return [f"--time={written}", *dice.maybe(0.1 * (minutes > 4 * HOUR), "--time-min=01:00:00")]


def _particular_nodes(dice: Dice, route: Route, node: Node) -> list[str]:
    flags = dice.maybe(0.04, f"--nodelist={node.name}", f"--exclude={node.name}")
    if node.features and dice.chance(0.15):
        own, other = node.features[0], (dice.choice(route.nodes).features or node.features)[0]
        forms = (own, own, "&".join(node.features[:2]), f"{own}|{other}", f"[{own}|{other}]")
        flags.append(f"--{dice.weighted({'constraint': 9, 'prefer': 1})}={dice.choice(forms)}")
    return flags


def _site_resources(dice: Dice, site: Site, route: Route, node: Node) -> list[str]:
    """Reservations, licences and counted GRES, where the site has them."""
    flags = []
    for reservation in (fields(line) for line in site.admin if "ReservationName=" in line):
        is_mine = route.user in reservation.get("Users", "") or any(
            f" Account={reservation.get('Accounts')} " in line and route.user in line
            for line in site.accounting
        )
        if not flags and dice.chance(0.25 if is_mine else 0.01):
            flags.append(f"--reservation={reservation['ReservationName']}")
    if licences := site.setting("Licenses"):
        name = dice.choice(licences.split(",")).partition(":")[0]
        flags += dice.maybe(0.06, f"--licenses={name}", f"--licenses={name}:2", f"--licenses={name}:9")
    for name, _, count in node.devices:
        flags += dice.maybe(0.2 * (name not in ("gpu", "shard")), f"--gres={name}:{count // 2}")
    return flags
