"""What is known of one node, gathered from one or several listings."""

from dataclasses import dataclass, field, fields
from math import ceil

from nodetop.collect.units import GIB, MIB

# A desktop holds some hundreds of MiB at no load, and an idle card can report any load with no memory.
_DESKTOP_BYTES = GIB
_CONTEXT_BYTES = 100 * MIB
_WORKING_PERCENT = 5
_IDLE_LOAD = 0.25


@dataclass
class Card:
    """One physical GPU. `keys` are the names that listings know it by: index, UUID and bus address."""

    keys: set[str]
    model: str | None = None
    total_bytes: int | None = None
    used_bytes: int | None = None
    busy_percent: int | None = None
    is_split: bool | None = None  # By MIG.
    slices: int | None = None
    mode: str | None = None  # Its compute mode, as printed.
    fault: str | None = None  # What the driver prints in place of a reading, such as "GPU requires reset".
    shares_memory: bool | None = None  # It uses the node's memory, and reports none of its own.


@dataclass
class Process:
    pid: int
    name: str | None = None
    user: str | None = None
    cpus: float | None = None
    memory_bytes: int | None = None
    age_seconds: int | None = None
    # Memory on each card, by one of its keys; a key that names no card stands for one that was not told.
    gpu_bytes: dict[str, int | None] = field(default_factory=dict)

    @property
    def cards(self) -> set[str]:
        """The cards that it computes on, as opposed to drawing a window."""
        return {key for key, held in self.gpu_bytes.items() if held is None or held >= _CONTEXT_BYTES}


@dataclass
class Machine:
    name: str | None = None
    cpus: int | None = None
    load: float | None = None
    memory_bytes: int | None = None
    available_bytes: int | None = None
    cards: list[Card] = field(default_factory=list)
    knows_cards: bool = True
    processes: dict[int, Process] = field(default_factory=dict)
    troubles: dict[str, str] = field(default_factory=dict)  # By the fact that is missing.

    def process(self, pid: int) -> Process:
        return self.processes.setdefault(pid, Process(pid))

    def merge(self, found: list[Card]) -> None:
        """Add one listing's cards. Two rows of one listing are two cards, even with masked UUIDs."""
        earlier = list(self.cards)
        for card in found:
            known = max(earlier, key=lambda other: len(other.keys & card.keys), default=None)
            if known is None or not known.keys & card.keys:
                self.cards.append(card)
                continue
            earlier = [other for other in earlier if other is not known]
            known.keys |= card.keys
            for column in fields(Card):
                if getattr(known, column.name) is None:
                    setattr(known, column.name, getattr(card, column.name))

    @property
    def busy_cpus(self) -> int | None:
        if self.cpus is None or self.load is None:
            return None
        return 0 if self.load < _IDLE_LOAD else min(self.cpus, ceil(self.load))

    @property
    def used_bytes(self) -> int | None:
        if self.memory_bytes is None or self.available_bytes is None:
            return None
        return max(0, self.memory_bytes - self.available_bytes)

    def is_taken(self, card: Card) -> bool | None:
        """Whether a new job could not have this card to itself; None if nothing tells."""
        if card.is_split or card.fault or card.mode == "Prohibited":
            return True
        # Exclusive_Process, which the table prints as "E. Process", admits one process however small.
        is_exclusive = (card.mode or "").startswith("E")
        for process in self.processes.values():
            if card.keys.intersection(process.gpu_bytes if is_exclusive else process.cards):
                return True
        is_resting = card.busy_percent is not None and card.busy_percent < _WORKING_PERCENT
        if card.used_bytes is None:
            if is_resting:
                return False if card.shares_memory and "jobs" not in self.troubles else None
            return True if card.busy_percent else None
        return card.used_bytes > (_DESKTOP_BYTES if is_resting else _CONTEXT_BYTES)
