"""The standing jobs of a busy site: some that fill its nodes unevenly, and a backlog."""

from collections.abc import Collection

from tests.labs.slurm.site import Job, Site, fields
from tests.labs.slurm.sites.dice import DAY, HOUR, Dice
from tests.labs.slurm.sites.routes import Node, Route, nodes_of, pick, routes

# No running job may end while the site is in use.
_SHORTEST = 150
_RARE_EXTRAS = [
    "--oversubscribe",
    "--use-min-nodes",
    "--switches=1",
    "--deadline=now+4days",
    "--gres-flags=enforce-binding",
    "--threads-per-core=1",
    "--ntasks-per-core=1",
    "--sockets-per-node=2",
    "--mincpus=8",
    "--distribution=cyclic",
    "--overcommit",
]


def _site_options(site: Site) -> list[str]:
    """Those that name the site's licences and reservations."""
    licences = (f"-L {licence}" for licence in site.setting("Licenses").split(",") if licence)
    booked = (fields(line) for line in site.admin if "ReservationName=" in line)
    return [*licences, *(f"--reservation={line['ReservationName']}" for line in booked)]


def _odd_holdings(dice: Dice, site: Site, route: Route, node: Node) -> list[str]:
    """Ways to hold a node that leave less of it than its counts show. Each overrides the flags before it."""
    return [
        *(
            f"--gres={name}:{dice.randint(1, count // 2 + 1)}"
            for name, _, count in node.devices * 3
            if name != "gpu"
        ),
        *(f"--gres=gpu:{kind}:1" for name, kind, _ in node.devices if name == "gpu" and kind),
        *["--gres=gpu:1 --gres-flags=enforce-binding -c2"] * bool(node.gpus),
        f"-c{node.cores // 4} --hint=nomultithread",
        f"-N2 -c2 -w {node.name},{dice.choice(route.nodes).name}",
        "-c3",
        "--exclusive",
        "--exclusive=user",
        "--oversubscribe",
        "--mem=0",
        *(option.partition(":")[0] for option in _site_options(site)),
    ]


def fill(dice: Dice, site: Site, idle: Collection[str] = (), longest: int = 2 * DAY) -> None:
    """Add running jobs, on every node but the `idle` ones."""
    every = [route for route in routes(site) if route.longest >= _SHORTEST]
    for node in nodes_of(site).values():
        there = [route for route in every if node in route.nodes]
        if node.name in idle or not there:
            continue
        cores, gpus = int(node.cores * dice.weighted({1: 7, 0.85: 4, 0.6: 4, 0.3: 2, 0: 2})), node.gpus
        while cores > 1:
            route = pick(dice, there)
            take = min(cores, max(2, node.cores // dice.one(1, 2, 2, 3, 4)))
            memory = int(node.memory * take / node.cores * dice.one(0.4, 0.6, 0.8, 1))
            minutes = dice.randint(_SHORTEST, min(route.longest, longest, dice.one(4 * HOUR, DAY, 2 * DAY)))
            taken = min(gpus, max(1, round(node.gpus * take / node.cores) + dice.one(-1, 0, 0, 1)))
            shape = f"-c{take * node.threads} --mem={memory}M" + f" --gres=gpu:{taken}" * bool(taken)
            if dice.chance(0.25):
                shape += f" {dice.choice(_odd_holdings(dice, site, route, node))}"
            site.running.append(Job(route.user, f"{route.flags} -w {node.name} {shape} -t {minutes}"))
            cores, gpus = 0 if route.is_exclusive else cores - take, gpus - taken


def _large(dice: Dice, route: Route, node: Node) -> str:
    """A shape that the room left on a busy site is unlikely to hold."""
    alike = sum(other.cores >= node.cores for other in route.nodes)
    count = min(alike, dice.one(2, 2, 3, 4, 6))
    if node.gpus:
        return f"-N{dice.one(1, 1, count)} --gres=gpu:{dice.one(node.gpus, max(1, node.gpus - 1))} -c{node.cores // 2}"
    return dice.one(
        f"-N{count} --ntasks-per-node={node.cores}",
        f"-N{count} --exclusive",
        f"-c{node.cores} --mem={int(node.memory * 0.8)}M",
        f"--array=1-20 -c{node.cores} --mem={int(node.memory * 0.7)}M",
    )


def _unusual(dice: Dice, site: Site, route: Route, node: Node, every: list[Route]) -> str:
    """A large job as only some users write one."""
    count, feature = min(len(route.nodes), dice.one(2, 3)), dice.choice(node.features or ("none",))
    other = dice.choice([one.partition for one in every if one.user == route.user])
    shapes = [
        f"-n{count * node.cores}",
        f"-N{count}-{2 * count} --exclusive",
        f"-n{count} -c{node.cores // 2} --mem-per-cpu={int(1.5 * node.memory / node.cores / node.threads)}M",
        f"-N{count} --mem=0",
        f"-c{node.cores} -w {node.name}",
        *[f"--gpus={count * node.gpus}", f"-n{node.gpus} --gpus-per-task=1"] * bool(node.gpus),
        *(f"--gres={name}:{kind}:{count // 2 or 1}".replace("::", ":") for name, kind, count in node.devices),
        *[f"--gres=gpu:{node.gpus} --cpus-per-gpu=4 --mem-per-gpu=20G"] * bool(node.gpus),
        _large(dice, route, node),
    ]
    extras = [
        f"-p {','.join(dict.fromkeys([route.partition, other]))}",
        "--time-min=120",
        f"--array=1-30%{count}",
        f"--constraint={feature}",
        f"--prefer={feature}",
        f"--exclude={dice.choice(route.nodes).name}",
        "--exclusive=user",
        "--nice=2000",
        "--hint=nomultithread",
        "--contiguous",
        *["--array=1-8"] * 3,
        *dice.sample(_RARE_EXTRAS, 4),
        *_site_options(site),
    ]
    return " ".join([dice.choice(shapes), *dice.sample(extras, dice.one(0, 1, 1, 2))])


def backlog(dice: Dice, site: Site, count: int) -> None:
    """Add waiting jobs. A few users own most of them, and a few could not start even with room."""
    every = routes(site)
    keen = dice.sample(sorted({route.user for route in every}), 3)
    oldest = int(site.setting("PriorityWeightAge") or 0)
    for _ in range(count):
        route = pick(dice, [route for route in every if route.user in keen] if dice.chance(0.5) else every)
        shape = dice.weighted(
            {
                _large(dice, route, dice.choice(route.nodes)): 14,
                _unusual(dice, site, route, dice.choice(route.nodes), every): 8,
                "-c4 --hold": 1,
                "-c4 --begin=now+2days": 1,
                "-c4 --dependency=afterany:{running}": 1,
            }
        )
        minutes = min(route.longest, dice.one(8 * HOUR, 12 * HOUR, DAY, DAY, 2 * DAY, 3 * DAY))
        minutes += DAY * dice.chance(0.03)
        age = int(oldest * dice.random() ** 2)
        site.pending.append(Job(route.user, f"{route.flags} {shape} -t {minutes}", age))
