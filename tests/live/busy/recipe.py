"""A recipe is a small site with a few scripts, and what Slurm does with each."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.labs.slurm.site import Site
from tests.labs.slurm.sites.scripts import Script
from tests.live.busy.cases import Run

FOLDER = Path(__file__).with_name("recipes")


@dataclass
class Request:
    script: Script
    outcome: str
    """In nodetop's words: `starts`, `waits`, `stuck` or `rejected`."""
    about: str
    still_missed: bool = False
    """nodetop is known to be wrong here, so tests check only what Slurm does."""


@dataclass
class Recipe:
    site: Site
    requests: list[Request]

    @classmethod
    def read(cls, path: Path) -> "Recipe":
        site = Site.read(path)
        requests = []
        for each in json.loads(path.read_text())["requests"]:
            notes = {key: each.pop(key) for key in ("outcome", "about", "still_missed") if key in each}
            requests.append(Request(Script(**each), **notes))
        return cls(site, requests)

    @classmethod
    def of(cls, run: Run) -> "Recipe":
        """Saved cases, to be played again, as on another release."""
        return cls(
            run.site, [Request(case.script, case.outcome, f"case {case.number}") for case in run.cases]
        )

    def write(self, path: Path) -> None:
        """With a line for each setting, job and request."""
        rows = [
            {"about": each.about, "outcome": each.outcome, "still_missed": each.still_missed}
            | asdict(each.script)
            for each in self.requests
        ]
        requests = [{key: value for key, value in row.items() if value or key == "flags"} for row in rows]
        path.write_text(
            f'{{\n "site": {_laid_out(self.site.as_dict(), 2)},\n "requests": {_laid_out(requests, 1)}\n}}\n'
        )


def _laid_out(value: object, levels: int, indent: str = " ") -> str:
    """JSON that is broken into lines only so many levels deep."""
    if not levels or not isinstance(value, dict | list):
        return json.dumps(value)
    inner = indent + " "
    if isinstance(value, dict):
        items = [f"{json.dumps(key)}: {_laid_out(item, levels - 1, inner)}" for key, item in value.items()]
    else:
        items = [_laid_out(item, levels - 1, inner) for item in value]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return f"{opening}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{closing}"
