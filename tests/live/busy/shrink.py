"""Turns a miss into a small recipe, by taking parts away for as long as the same miss remains."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from tests.labs.handle import LabError
from tests.labs.slurm.site import Site, expand, fields
from tests.labs.slurm.sites.scripts import Script
from tests.live.busy import duel
from tests.live.busy.cases import Case
from tests.live.busy.recipe import Recipe, Request

T = TypeVar("T")


def fewest(items: Sequence[T], suffices: Callable[[list[T]], bool]) -> list[T]:
    """Drop all, then halves, then quarters, down to single items, wherever what is left suffices."""
    kept, size = list(items), len(items)
    while size:
        start = 0
        while start < len(kept):
            rest = kept[:start] + kept[start + size :]
            if suffices(rest):
                kept = rest
            else:
                start += size
        size = min((size + 1) // 2, len(kept) - 1) if size > 1 and kept else 0
    return kept


def confined(site: Site, partitions: Sequence[str]) -> Site:
    """The site with only these partitions, and the nodes and jobs that they have."""
    kept = {name: site.partitions[name] for name in partitions}
    used = {node for text in kept.values() for node in expand(fields(text)["Nodes"])}
    if "topology.conf" in site.files:
        used = set(site.hardware())
    gone = set(site.hardware()) - used

    def stays(flags: str) -> bool:
        named = re.search(r"-p (\S+)", flags)
        return not named or named[1] in kept

    return replace(
        site,
        partitions=kept,
        nodes={hosts: text for hosts, text in site.nodes.items() if used & set(expand(hosts))},
        admin=[line for line in site.admin if not gone & set(re.findall(r"\w+", line))],
        running=[job for job in site.running if stays(job.flags)],
        pending=[job for job in site.pending if stays(job.flags)],
    )


class _Search:
    """Holds the smallest case so far. The lab is restarted only for a change to more than the jobs."""

    def __init__(self, site: Site, case: Case, slurm: Path | None, seconds: float, stack: ExitStack) -> None:
        self.site, self.case = site, case
        self._slurm, self._stack, self._deadline = slurm, stack, time.monotonic() + seconds
        self._lab: duel.Duel | None = None
        self._up: Site | None = None

    def _bring_up(self, site: Site) -> duel.Duel:
        if (
            not self._lab
            or not self._up
            or replace(self._up, running=site.running, pending=site.pending) != site
        ):
            self._lab = None
            self._stack.close()
            self._lab = self._stack.enter_context(duel.started(site, self._slurm))
        elif self._up != site:
            self._lab.replace_jobs(site.running, site.pending)
        self._up = site
        return self._lab

    def _is_the_same(self, case: Case) -> bool:
        """Slurm's reason counts too, or the search would drift to some easier miss."""
        reasons = {
            re.sub(r"^(Priority|Resources|None)$|,.*", "", each.truth["reason"] or "")
            for each in (case, self.case)
        }
        return case.miss == self.case.miss and len(reasons) == 1

    def holds(self, site: Site, script: Script) -> bool:
        """Whether the miss is still there; if so, this is the smallest case now."""
        if time.monotonic() > self._deadline:
            return False
        try:
            lab = self._bring_up(site)
            case = lab.play(script)
            if case.nodetop and self.case.nodetop and self.case.confuses_waiting(self.case.nodetop):
                self._up = None
                lab.empty_for([case])
        except LabError:  # Slurm refused what is left of the site.
            self._up = None
            return False
        if is_same := self._is_the_same(case):
            self.site, self.case = site, replace(case, script=script)
        return is_same

    def thin_site(self, part: str) -> None:
        whole = getattr(self.site, part)
        items = list(whole.items()) if isinstance(whole, dict) else whole
        fewest(
            items, lambda left: self.holds(replace(self.site, **{part: type(whole)(left)}), self.case.script)
        )

    def thin_script(self) -> None:
        fewest(
            self.case.script.flags, lambda left: self.holds(self.site, replace(self.case.script, flags=left))
        )

    def thin_partitions(self) -> None:
        site = self.site
        fewest(
            list(site.partitions),
            lambda left: bool(left) and self.holds(confined(site, left), self.case.script),
        )

    def thin_qos(self) -> None:
        """A QOS loses its limits and keeps its name, which other lines use."""
        whole = self.site.qos

        def suffices(left: list[str]) -> bool:
            qos = {name: text if name in left else "" for name, text in whole.items()}
            return self.holds(replace(self.site, qos=qos), self.case.script)

        fewest([name for name, text in whole.items() if text], suffices)


def shrink(site: Site, case: Case, slurm: Path | None, seconds: float) -> Recipe:
    """The smallest recipe found in about that time. The cheap steps come first."""
    flags = [re.sub(r"(?<=afterany:)\d+", "{running}", flag) for flag in case.script.flags]
    with ExitStack() as stack:
        search = _Search(site, case, slurm, seconds, stack)
        if not search.holds(site, replace(case.script, flags=flags)):
            raise LabError(f"a new lab does not show this miss: {case}")
        search.thin_script()
        search.thin_site("pending")
        search.thin_site("running")
        search.thin_partitions()
        search.thin_qos()
        for part in ("admin", "scheduler", "usage", "settings", "files", "accounting"):
            search.thin_site(part)
    found = search.case
    outcome = replace(found, once_empty=case.once_empty).outcome
    about = f"nodetop {found.miss} ({found.truth['reason'] or found.truth['nodes']})"
    return Recipe(search.site, [Request(found.script, outcome, about)])
