"""One picture of the cell, merged from whichever outputs a capture has."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from nodetop.collect.record import Capture
from nodetop.collect.sge import complexes, qconf
from nodetop.collect.sge.listing import Instance, Value
from nodetop.collect.sge.sources import Sources
from nodetop.collect.sge.values import assignments, names

# The keys of a queue's configuration that decide where a job can start.
_DECIDING = (
    *("slots", "qtype", "pe_list", "complex_values", "calendar", "load_thresholds", "seq_no"),
    *("user_lists", "xuser_lists", "projects", "xprojects"),
    *complexes.QUEUE_LIMITS,
)
_QUEUE_FACTS = ("qname", "hostname", "tmpdir", "seq_no", "rerun", "calendar", "min_cpu_interval")


@dataclass
class Machine:
    name: str
    values: dict[str, Value] = field(default_factory=dict)
    is_silent: bool = False
    config: qconf.Record = field(default_factory=dict)
    stock: dict[str, str] = field(default_factory=dict)  # Its complex_values.
    pairs: list["Pair"] = field(default_factory=list)
    attributes: dict[str, str] | None = None  # Kept by attributes.of_host.


@dataclass
class Pair:
    """A queue instance, with the queue's configuration as it applies on that host."""

    machine: Machine
    listed: Instance
    config: qconf.Record = field(default_factory=dict)
    stock: dict[str, str] = field(default_factory=dict)

    @property
    def queue(self) -> str:
        return self.listed.queue

    @property
    def host(self) -> str:
        return self.machine.name


class Cell:
    def __init__(self, sources: Sources, capture: Capture) -> None:
        self.sources = sources
        self.capture = capture
        self.records = sources.records
        self.scheduler = next(iter(self.records["scheduler"].values()), {})
        self.cluster = next(iter(self.records["cluster"].values()), {})
        self.everywhere = Machine("global")
        self.machines: dict[str, Machine] = {}
        self.queues: dict[str, dict[str, Pair]] = {}  # By queue, then host.
        self.unknown_groups: dict[str, str] = {}  # By queue: a host group that it needs and we lack.
        self.has_values = any(listing.has_values for listing in sources.qhost + sources.qstat)
        self._aliases = {"global": self.everywhere}
        self._by_short_name: dict[str, list[Machine]] = {}
        self._members: dict[str, set[str] | None] = {}
        self._add_hosts()
        self._add_instances()
        self._add_configuration()
        seen = dict.fromkeys(self._seen())
        self.value_sources = sorted({(name, value.source) for name, value in seen})
        self.complexes = complexes.describe(sources.complexes, seen)

    def local(self, when: datetime | None) -> datetime | None:
        return when.replace(tzinfo=self.capture.zone) if when and not when.tzinfo else when

    def find(self, name: str) -> Machine | None:
        """qhost's text drops the domain, and qstat's cuts the name short."""
        name = name.lower()
        if known := self._aliases.get(name):
            return known
        short = name.partition(".")[0]
        alike = [
            machine
            for machine in self._by_short_name.get(short, [])
            if machine.name.lower().startswith(name) or name.startswith(machine.name.lower())
        ]
        return alike[0] if len(alike) == 1 and not short.isdigit() else None

    def spelling(self, name: str) -> str:
        """For a host that is only mentioned: it may be long gone, or not run jobs."""
        machine = self.find(name)
        return machine.name if machine else name

    def machine(self, name: str) -> Machine:
        machine = self.find(name)
        if machine is None:
            machine = self.machines[name] = Machine(name)
            self._by_short_name.setdefault(name.lower().partition(".")[0], []).append(machine)
        self._aliases[name.lower()] = machine
        return machine

    def pair(self, queue: str, host: str) -> Pair:
        if len(queue) + len(host) == 29 and not self.find(host):
            longer = [known for known in self.machines if known.startswith(host)]
            host = longer[0] if len(longer) == 1 else host
        machine = self.machine(host)
        pairs = self.queues.setdefault(queue, {})
        if machine.name not in pairs:
            pairs[machine.name] = Pair(machine, Instance(queue, machine.name))
            machine.pairs.append(pairs[machine.name])
        return pairs[machine.name]

    def pairs(self) -> Iterator[Pair]:
        return (pair for pairs in self.queues.values() for pair in pairs.values())

    def members(self, group: str) -> set[str] | None:
        """The hosts of a host group, through nested groups; None if one of them was not read."""
        if group not in self._members:
            hosts, seen, due = set(), {group}, [group]
            while due and (record := self.records["host_group"].get(due[-1])):
                due.pop()
                for name in names(record["hostlist"]):
                    if not name.startswith("@"):
                        hosts.add(self.spelling(name))
                    elif name not in seen:
                        seen.add(name)
                        due.append(name)
            self._members[group] = None if due else hosts
        return self._members[group]

    def _add_hosts(self) -> None:
        for listing in self.sources.qhost:
            for line in listing.hosts:
                machine = self.machine(line.name)
                machine.values = line.values | machine.values
                machine.is_silent = line.is_silent
        for name, record in self.records["host"].items():
            machine = self.machine(name)
            machine.config, machine.stock = record, assignments(record["complex_values"])
            if not machine.values:
                loads = assignments(record.get("load_values"))
                machine.values = {key: Value("hl", text) for key, text in loads.items()}
                machine.is_silent = not loads

    def _add_instances(self) -> None:
        for listing in self.sources.qstat + self.sources.qhost:
            for instance in listing.instances:
                if not instance.host or instance.host.lower() == "global":
                    continue
                pair = self.pair(instance.queue, instance.host)
                if pair.listed.state is None:
                    pair.listed = instance
                pair.listed.reason = pair.listed.reason or instance.reason
                for name, value in instance.values.items():
                    if not value.source.startswith("q"):
                        pair.machine.values.setdefault(name, value)
        if not self.everywhere.values:
            for machine in self.machines.values():
                shared = {name: value for name, value in machine.values.items() if value.source[:1] == "g"}
                self.everywhere.values |= shared
        for queue in (*self.sources.summary, *self.sources.names.get("queue", ())):
            self.queues.setdefault(queue, {})

    def _add_configuration(self) -> None:
        for name, record in self.records["queue"].items():
            queue, _, host = name.partition("@")
            self.queues.setdefault(queue, {})
            if host.lower() == "global":
                continue
            for item in [host] if host else names(record.get("hostlist")):
                for member in sorted(self.members(item) or ()) if item.startswith("@") else [item]:
                    if member.lower() != "global":
                        self.pair(queue, member)
            self._configure(
                queue, record, [self.pair(queue, host)] if host else [*self.queues[queue].values()]
            )
        for pair in self.pairs():
            if pair.config:
                pair.stock = assignments(pair.config.get("complex_values"))
                continue
            # Without the configuration, `qstat -F` still shows the queue's own values.
            for name, value in pair.listed.values.items():
                if name in complexes.QUEUE_LIMITS and value.source == "qf":
                    pair.config[name] = value.text
                elif value.source == "qf" and name not in _QUEUE_FACTS:
                    pair.stock[name] = value.text

    def _configure(self, queue: str, record: qconf.Record, pairs: list[Pair]) -> None:
        """A host's own value beats its host group's, which beats the queue's."""
        split = {key: qconf.overrides(record[key]) for key in _DECIDING if key in record}
        defaults = {key: default for key, (default, _) in split.items()}
        changes: dict[str, qconf.Record] = {}
        for key, (_, overrides) in split.items():
            for target in sorted(overrides, key=lambda target: not target.startswith("@")):
                hosts = self.members(target) if target.startswith("@") else {self.spelling(target)}
                if hosts is None and key != "slots":
                    self.unknown_groups[queue] = target
                for host in hosts or ():
                    changes.setdefault(host, {})[key] = overrides[target]
        for pair in pairs:
            pair.config = defaults | changes[pair.host] if pair.host in changes else defaults

    def _seen(self) -> Iterator[tuple[str, Value]]:
        for machine in (self.everywhere, *self.machines.values()):
            yield from machine.values.items()
            yield from ((name, Value("hf", text)) for name, text in machine.stock.items())
        for pair in self.pairs():
            yield from ((name, Value("qf", text)) for name, text in pair.stock.items())
            yield from ((name, value) for name, value in pair.listed.values.items() if value.source == "qc")
