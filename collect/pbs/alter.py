"""The qalter and qmove commands with which its owner changes a waiting job."""

from dataclasses import replace

from nodetop.collect.backend import Settings
from nodetop.collect.pbs import options, submit_line
from nodetop.collect.pbs.site import DEFAULT_PROJECT, site_of
from nodetop.collect.record import Row
from nodetop.collect.request import Request


def _can_come_first(queue: str, was: Request, wanted: Request, settings: Settings) -> bool:
    """Whether the job's present queue will take the change. Its maxima and minima are checked at once."""
    site = site_of(settings)
    is_shorter = (wanted.walltime_seconds or 0) <= (was.walltime_seconds or 0)
    same_room = submit_line.resources_of(replace(was, walltime_seconds=wanted.walltime_seconds), site)
    is_same_room = same_room == submit_line.resources_of(wanted, site)
    return is_shorter and is_same_room and "walltime" not in site.inherited(queue, "resources_min")


def commands(job: Row, was: Request, wanted: Request, settings: Settings) -> list[list[str]]:
    site = site_of(settings)
    if job["scheduler_state"] not in ("Q", "H", "W"):  # An array that has begun cannot be changed.
        return []
    old, new = (options.read(submit_line.write_flags(one, settings), site.is_torque) for one in (was, wanted))
    if "place" in old.resources:
        new.resources.setdefault("place", "free")
    if "P" in old.letters and not site.is_torque:
        new.letters.setdefault("P", DEFAULT_PROJECT)
    letters = {letter: value for letter, value in new.letters.items() if old.letters.get(letter) != value}
    queue = letters.pop("q", None)
    is_unset = old.resources.keys() - new.resources.keys() or old.letters.keys() - new.letters.keys()
    if is_unset or old.attributes != new.attributes or letters.keys() - {"A", "P"}:
        return []
    changes = [word for letter, value in letters.items() for word in (f"-{letter}", value)]
    for name, value in new.resources.items():
        changes += ["-l", f"{name}={value}"] if old.resources.get(name) != value else []
    if queue and changes and not _can_come_first(job["queue"], was, wanted, settings):
        return []
    steps = [["qalter", *changes]] * bool(changes) + [["qmove", queue or ""]] * bool(queue)
    return [[*step, job["job_id"]] for step in steps]
