"""Whole command lines of qsub, qrsh and qlogin, and qalter for a job that waits."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from nodetop.collect.command_line import CommandLine
from nodetop.collect.record import Row
from nodetop.collect.sge import submission
from nodetop.collect.sge.submission import Submission

PROGRAMS = ("qsub", "qrsh", "qlogin")
_QRSH_ALONE = ("-noshell", "-nostdin", "-verbose")


def read(words: Sequence[str]) -> CommandLine:
    program, *left = words
    is_batch = PurePath(program).name == "qsub"
    # An interactive job starts at once or not at all, unless it is given -now n.
    flags = [] if is_batch else ["-now", "y"]
    kept: list[str] = []
    while left and left[0].startswith("-"):
        is_own = not is_batch and left[0] in _QRSH_ALONE
        length = 1 if is_own else 1 + submission.arity(left)
        option, left = left[:length], left[length:]
        flags += [] if is_own else option
        kept += option if is_own or option[0] in submission.NOT_WRITTEN else []
    is_binary = any(flags[at : at + 2] in (["-b", "y"], ["-b", "yes"]) for at in range(len(flags)))
    script = left[0] if is_batch and left and not is_binary else None
    return CommandLine(program, tuple(flags), tuple(kept), tuple(left), script, not is_batch)


def piped(command: CommandLine) -> CommandLine | None:
    """A job that comes from stdin would be named STDIN, and could take no arguments."""
    if len(command.operands) > 1:
        return None
    is_named = "-N" in (*submission.directives(command.text or "", command.flags), *command.kept)
    name = PurePath(command.script or "").name
    naming = ("-N", name) if not is_named and re.fullmatch(r"[A-Za-z_][\w.-]*", name) else ()
    return replace(command, kept=(*command.kept, *naming), operands=())


def alter(job: Row, was: Submission, wanted: Submission) -> list[list[str]]:
    """qalter replaces a whole list of queues or resources, and cannot empty one."""
    parts = ("queues", "pe", "resources", "project", "reservation")
    if was.kept != wanted.kept or any(getattr(was, part) and not getattr(wanted, part) for part in parts):
        return []
    changed = Submission(slots=wanted.slots, pe=wanted.pe if wanted.slots != was.slots else None)
    for part in parts:
        if getattr(was, part) != getattr(wanted, part):
            setattr(changed, part, getattr(wanted, part))
    flags = changed.flags()
    return [["qalter", *flags, re.split(r"\D", job["job_id"])[0]]] if flags else []
