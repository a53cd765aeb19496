"""The record of the processes that a lab started, safe against reused process ids."""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


def start_tick(pid: int) -> str | None:
    """When a live process started, which tells it from a later owner of its id."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else fields[19]


@dataclass(frozen=True)
class Process:
    name: str
    pid: int
    tick: str

    @classmethod
    def of(cls, name: str, pid: int) -> "Process":
        return cls(name, pid, start_tick(pid) or "gone")

    def is_alive(self) -> bool:
        return start_tick(self.pid) == self.tick

    def children(self) -> list["Process"]:
        listing = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text()
        return [Process.of(self.name, int(pid)) for pid in listing.split()]

    def kill(self) -> None:
        if self.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


@dataclass(frozen=True)
class Record:
    """A file with one `name pid tick` line for each process."""

    path: Path

    def add(self, process: Process) -> None:
        with self.path.open("a") as file:
            print(process.name, process.pid, process.tick, file=file)

    def processes(self) -> list[Process]:
        try:
            rows = [line.split() for line in self.path.read_text().splitlines()]
        except FileNotFoundError:
            return []
        return [Process(name, int(pid), tick) for name, pid, tick in rows]

    def alive(self) -> list[Process]:
        return [process for process in self.processes() if process.is_alive()]

    def find(self, name: str) -> Process | None:
        """The live process of that name."""
        return next((p for p in self.processes() if p.name == name and p.is_alive()), None)
