"""A job script, as sbatch reads it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nodetop.collect.directives import Script, Syntax, UnclosedQuoteError, scan
from nodetop.collect.request import Refusal, Request
from nodetop.collect.slurm import flags, options
from nodetop.errors import UsageError

SYNTAX = Syntax("Slurm", "#SBATCH", "#SBATCH|#SLURM", drops_last_backslash=True)
# Stand-ins for what a script can say and a flag cannot. No dry run tests them.
HETEROGENEOUS, FOREIGN = "hetjob", "pbs-or-lsf-directives"
_MOST_SKIPPED = 5
_MOST_PARTS = 128  # Slurm's own limit.
# A component of a heterogeneous job keeps these from the one before it.
_PROPAGATED = frozenset(
    """
    account array begin cluster-constraint clusters deadline dependency exclude extra hold job-name mcs-label
    mem nice prefer priority qos reboot reservation time time-min wckey
    """.split()
)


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


def _words(script: Script) -> list[list[str]]:
    """The flags of each component."""
    parts: list[list[str]] = [[]]
    for word in script.words:
        if word.lower() in ("hetjob", "packjob"):
            parts.append([])
        else:
            parts[-1].append(word)
    # sbatch obeys these too, wherever they stand.
    if "--ignore-pbs" not in parts[0] and script.other_prefixes & {"#PBS", "#BSUB"}:
        parts[0].append(f"--{FOREIGN}=")
    if len(parts) > _MOST_PARTS:
        raise UsageError(f"a heterogeneous job has at most {_MOST_PARTS} components")
    parts[0] += [f"--{HETEROGENEOUS}="] * (len(parts) > 1)
    return parts


def _apart(parts: list[Request]) -> Iterator[Request]:
    """The nodes that one component names are kept from the others."""
    for part in parts:
        named = [node for other in parts if other is not part for node in other.required_nodes]
        if not set(named).isdisjoint(part.required_nodes):
            twice = Refusal("INVALID_REQUEST", "two components name the same node in --nodelist")
            yield replace(part, refusals=(*part.refusals, twice))
        else:
            yield replace(part, excluded_nodes=(*part.excluded_nodes, *named))


def _with_parts(first: options.Options, others: list[list[str]], given: options.Options) -> Request:
    """The command line is for the first component, and variables are for each."""
    inherited: options.Options = {k: v for k, v in given.items() if isinstance(v, options.Inherited)}
    each = [first]
    for words in others:
        kept = {name: text for name, text in each[-1].items() if name in _PROPAGATED}
        own = options.read(words)
        if own.keys() & {"mem-per-cpu", "mem-per-gpu"}:
            kept.pop("mem", None)
        each.append(options.overlay(kept | own, inherited))
    request, *parts = _apart([replace(flags.to_request(one), part_count=len(each)) for one in each])
    return replace(request, parts=tuple(parts))


def _notes(script: Script) -> tuple[str, ...]:
    notes = [f"sbatch skips {line}: {line.text.strip()[:80]}" for line in script.skipped]
    more = len(notes) - _MOST_SKIPPED
    return (*notes[:_MOST_SKIPPED], *[f"sbatch skips {more} more such lines"] * (more > 0))


def read(text: str, command_line: Sequence[str]) -> Request:
    """A fault of the script is a refusal, as it is for sbatch. One of the command line raises UsageError."""
    given, faults = options.read(command_line), [_fault(text)]
    try:
        script = scan(text.removeprefix("\ufeff"), SYNTAX)
    except UnclosedQuoteError as error:
        script, faults = Script((), (), frozenset()), [*faults, f"{error}; close it, or put \\ before it"]
    request = flags.to_request(options.overlay({}, given))
    written: options.Options = {}
    try:
        first, *others = _words(script)
        written = options.read(first)
        request = _with_parts(options.overlay(written, given), others, given)
    except UsageError as error:
        faults.append(f"in the script: {error}")
        place = {name: text for name, text in written.items() if name in ("partition", "account", "qos")}
        request = flags.to_request(options.overlay(place, given))
    refusals = [Refusal("INVALID_REQUEST", fault) for fault in faults if fault]
    return replace(request, refusals=(*refusals, *request.refusals), notes=_notes(script))
