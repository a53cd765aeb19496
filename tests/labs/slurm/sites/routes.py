"""What a site's users know of it: where they may submit, and for how long. It only steers draws."""

from collections.abc import Iterator
from dataclasses import dataclass

from tests.labs.slurm.site import Site, devices, expand, fields
from tests.labs.slurm.sites.dice import DAY, Dice, minutes_in


@dataclass(frozen=True)
class Node:
    name: str
    cores: int
    threads: int
    memory: int
    features: tuple[str, ...]
    devices: tuple[tuple[str, str, int], ...]

    @property
    def gpus(self) -> int:
        return sum(count for name, _, count in self.devices if name == "gpu")


@dataclass(frozen=True)
class Route:
    """One way for a user to submit. `account` and `qos` are empty where the default is used."""

    user: str
    account: str
    qos: str
    partition: str
    nodes: tuple[Node, ...]
    longest: int
    is_exclusive: bool

    @property
    def flags(self) -> str:
        named = {"-p": self.partition, "-A": self.account, "-q": self.qos}
        return " ".join(f"{flag} {value}" for flag, value in named.items() if value)


def nodes_of(site: Site) -> dict[str, Node]:
    return {
        name: Node(
            name,
            cores=int(node["Sockets"]) * int(node["CoresPerSocket"]) - int(node.get("CoreSpecCount", 0)),
            threads=int(node["ThreadsPerCore"]),
            memory=int(node["RealMemory"]) - int(node.get("MemSpecLimit", 0)),
            features=tuple(filter(None, node.get("Features", "").split(","))),
            devices=tuple(devices(node)),
        )
        for name, node in site.hardware().items()
    }


def _lets_in(partition: dict[str, str], kind: str, name: str) -> bool:
    allowed, denied = (partition.get(f"{verb}{kind}", "").split(",") for verb in ("Allow", "Deny"))
    return (name not in denied and allowed in ([""], ["ALL"])) or name in allowed


def _memberships(site: Site) -> Iterator[tuple[str, dict[str, str], str]]:
    for line in site.accounting:
        if line.startswith("add user "):
            association = fields(line)
            for user in line.split()[2].split(","):
                yield from ((user, association, qos) for qos in association.get("QOS", "normal").split(","))


def routes(site: Site) -> list[Route]:
    nodes, found = nodes_of(site), []
    for name, text in site.partitions.items():
        partition = fields(text)
        group = site.groups.get(partition.get("AllowGroups", ""))
        for user, association, qos in _memberships(site):
            account = association["Account"]
            is_allowed = _lets_in(partition, "Accounts", account) and _lets_in(partition, "Qos", qos)
            if not is_allowed or (group and user not in group):
                continue
            walls = [
                fields(site.qos.get(each, "")).get("MaxWall") for each in (qos, partition.get("QOS", ""))
            ]
            limits = map(minutes_in, filter(None, [partition.get("MaxTime"), *walls]))
            found.append(
                Route(
                    user,
                    account="" if "DefaultAccount" in association else account,
                    qos="" if qos == association.get("DefaultQOS", "normal") else qos,
                    partition=name,
                    nodes=tuple(nodes[node] for node in expand(partition["Nodes"])),
                    longest=min(limits, default=7 * DAY),
                    is_exclusive="EXCLUSIVE" in text or "linear" in site.setting("SelectType"),
                )
            )
    return found


def pick(dice: Dice, among: list[Route]) -> Route:
    """Larger partitions are used more, and most people keep their default account and QOS."""
    partition = dice.weighted({route.partition: len(route.nodes) ** 0.5 for route in among})
    there = [route for route in among if route.partition == partition]
    return dice.choices(
        there, [(0.15 if route.qos else 1) * (0.4 if route.account else 1) for route in there]
    )[0]
