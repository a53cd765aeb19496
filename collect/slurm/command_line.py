"""Whole command lines of sbatch, srun and salloc."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from nodetop.collect.command_line import CommandLine
from nodetop.collect.directives import scan
from nodetop.collect.slurm import options, script
from nodetop.collect.slurm.coverage import OPTIONS
from nodetop.errors import UsageError

PROGRAMS = ("sbatch", "srun", "salloc")
# Options of srun and salloc alone. They govern the tasks or the terminal, and not the allocation.
_OWN_SWITCHES = frozenset(
    """
    -E -I -K -l -u -X --bcast --bell --compress --disable-status --exact --immediate --interactive --kill-command
    --kill-on-bad-exit --label --multi-prog --no-bell --no-shell --overlap --preserve-env --pty
    --quit-on-interrupt --send-libs --unbuffered --wait-for-children --whole --x11
    """.split()
)
_OWN_VALUED = frozenset(
    """
    -r -T -W --accel-bind --bcast-exclude --cpu-bind --cpu_bind --epilog --mpi --msg-timeout --prolog --relative
    --slurmd-debug --task-epilog --task-prolog --threads --wait
    """.split()
)


def _own_length(word: str) -> int:
    """How many words an option of srun or salloc alone takes; 0 for any other."""
    name = word.partition("=")[0] if word.startswith("--") else word[:2]
    if name == "--jobid":
        raise UsageError("with --jobid, srun starts a step in a job that exists; try `nodetop why JOBID`")
    return 1 + (word == name) if name in _OWN_VALUED else int(name in _OWN_SWITCHES)


def _length(word: str) -> int:
    """A site's own option is taken for a switch, or it would swallow the command."""
    try:
        options.read([word])
    except UsageError:
        return 2
    return 1


def read(words: Sequence[str]) -> CommandLine:
    program, *left = words
    is_batch = PurePath(program).name == "sbatch"
    flags: list[str] = []
    kept: list[str] = []
    while left and left[0].startswith("-") and left[0] != "--":
        own = 0 if is_batch else _own_length(left[0])
        option, left = left[: own or _length(left[0])], left[own or _length(left[0]) :]
        given = {} if own else options.read(option)
        flags += [] if own else option
        kept += option if own or len(OPTIONS.ignored(given)) == len(given) else []
    operands = left[1:] if left[:1] == ["--"] else left
    if ":" in operands[:1]:
        flags.append(f"--{script.HETEROGENEOUS}=")
    path = operands[0] if is_batch and operands and operands[0] != ":" else None
    return CommandLine(program, tuple(flags), tuple(kept), tuple(operands), path, not is_batch)


def piped(command: CommandLine) -> CommandLine:
    """A job that comes from stdin would be named sbatch, and could take no arguments."""
    written = scan(command.text or "", script.SYNTAX).words
    is_named = any(word.startswith(("-J", "--job")) for word in (*written, *command.kept))
    name = () if is_named else (f"--job-name={PurePath(command.script or '').name}",)
    operands = ("/dev/stdin", *command.operands[1:]) if len(command.operands) > 1 else ()
    return replace(command, kept=(*command.kept, *name), operands=operands)
