"""A job script, as sbatch reads it."""

from collections.abc import Sequence
from dataclasses import replace

from nodetop.collect.directives import Script, Syntax, scan
from nodetop.collect.request import Refusal, Request
from nodetop.collect.slurm import flags, options
from nodetop.errors import UsageError

SYNTAX = Syntax("Slurm", "#SBATCH", "#SBATCH|#SLURM")
# Stand-ins for what a script can say and a flag cannot. Neither is modelled, and no dry run tests them.
HETEROGENEOUS, FOREIGN = "hetjob", "pbs-or-lsf-directives"
_MOST_SKIPPED = 5


def _fault(text: str) -> str | None:
    if text.startswith("\ufeff"):
        return "sbatch refuses a script that begins with a byte order mark; save it as UTF-8 without one"
    if not text.startswith("#!"):
        return "sbatch refuses a script whose first line does not begin with #!; add the line #!/bin/bash"
    if "\0" in text:
        return "sbatch refuses a script that holds a null character; remove it"
    if "\r\n" in text:
        return "sbatch refuses a script with DOS line breaks; convert it with dos2unix"
    return None


def _words(script: Script) -> list[str]:
    words = script.words
    # sbatch obeys these too, wherever they stand.
    if "--ignore-pbs" not in words and script.other_prefixes & {"#PBS", "#BSUB"}:
        words.append(f"--{FOREIGN}=")
    first = next((i for i, word in enumerate(words) if word in ("hetjob", "packjob")), None)
    return words if first is None else [*words[:first], f"--{HETEROGENEOUS}="]


def _notes(script: Script) -> tuple[str, ...]:
    notes = [f"sbatch skips {line}: {line.text.strip()[:80]}" for line in script.skipped]
    more = len(notes) - _MOST_SKIPPED
    return (*notes[:_MOST_SKIPPED], *[f"sbatch skips {more} more such lines"] * (more > 0))


def read(text: str, command_line: Sequence[str]) -> Request:
    """A fault of the script is a refusal, as it is for sbatch. One of the command line raises UsageError."""
    script, given = scan(text.removeprefix("\ufeff"), SYNTAX), options.read(command_line)
    request, faults = flags.to_request(options.overlay({}, given)), [_fault(text)]
    written: options.Options = {}
    try:
        written = options.read(_words(script))
        request = flags.to_request(options.overlay(written, given))
    except UsageError as error:
        faults.append(f"in the script: {error}")
        place = {name: text for name, text in written.items() if name in ("partition", "account", "qos")}
        request = flags.to_request(options.overlay(place, given))
    refusals = [Refusal("INVALID_REQUEST", fault) for fault in faults if fault]
    return replace(request, refusals=(*refusals, *request.refusals), notes=_notes(script))
