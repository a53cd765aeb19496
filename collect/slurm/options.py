"""Splits sbatch's command line and variables into options, as sbatch does."""

import difflib
from collections.abc import Mapping, Sequence

from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.coverage import OPTIONS, SINCE, VARIABLES
from nodetop.errors import UsageError

_SHORT = dict(
    pair.split(":")
    for pair in """
    a:array A:account b:begin B:extra-node-info c:cpus-per-task C:constraint d:dependency D:chdir e:error
    F:nodefile G:gpus H:hold i:input J:job-name k:no-kill L:licenses m:distribution M:clusters n:ntasks
    N:nodes o:output O:overcommit p:partition q:qos Q:quiet s:oversubscribe S:core-spec t:time v:verbose
    h:help V:version w:nodelist W:wait x:exclude
    """.split()
)
# The letters whose values are checked, so that a long option with one dash is refused and not misread.
_CHECKED = frozenset("acdmnpqtw")
# These take no value.
_BARE = frozenset(
    """
    consolidate-segments contiguous external help hold ignore-pbs no-requeue overcommit oversubscribe parsable
    quiet reboot spread-job spread-segments stepmgr test-only usage use-min-nodes verbose version wait
    """.split()
)
# And these take one only after `=`.
SWITCHES = _BARE | set(
    "exclusive get-user-env nice no-kill oom-kill-step propagate requeue resv-ports".split()
)
_KNOWN = OPTIONS.names
_ALIASES = {
    "cluster": "clusters",
    "ntasks-per-tres": "ntasks-per-gpu",
    "tasks-per-node": "ntasks-per-node",
    "workdir": "chdir",
}
_MEMORY = ("mem", "mem-per-cpu", "mem-per-gpu")
# A variable gives way to a flag of its group, also to one in the script.
_EITHER = (_MEMORY, ("cpus-per-task", "cpus-per-gpu"), ("exclusive", "oversubscribe"))
# Variables that cannot change what becomes of a job, and may hold what is private. sbatch checks the other values.
_UNREAD = frozenset(
    "container container-id container-type error export get-user-env input no-requeue output power verbose wait".split()
)

Options = dict[str, str]


class Inherited(str):
    """A flag, or an option's value, that came from a variable."""


def _long_name(name: str) -> str:
    """sbatch takes any prefix that fits one option. A name that we do not know may be a site's plugin."""
    if name in _KNOWN or name in _ALIASES:
        return _ALIASES.get(name, name)
    fits = sorted(known for known in _KNOWN if known.startswith(name))
    if len(fits) > 1:
        raise UsageError(f"--{name} could be {' or '.join('--' + fit for fit in fits[:4])}")
    return fits[0] if fits else name


def read(words: Sequence[str]) -> Options:
    """Values by long name; a later one wins. A switch has the empty value."""
    options: Options = {}
    left = list(words)
    while left:
        word = left.pop(0)
        if word.startswith("--"):
            written, has_value, value = word[2:].partition("=")
            name = _long_name(written)
            if has_value and name in _BARE:
                raise UsageError(f"sbatch's --{name} takes no value")
        elif word[:1] == "-" and word[1:2] in _CHECKED and word[1:].partition("=")[0] in _KNOWN:
            raise UsageError(f"sbatch reads {word} as {word[:2]} {word[2:]}; did you mean -{word}?")
        elif word[:1] == "-" and word[1:2] in _SHORT:
            name, value = _SHORT[word[1]], word[2:]
            if name in SWITCHES and value:
                left.insert(0, f"-{value}")
                value = ""
            has_value = value
        else:
            near = difflib.get_close_matches(word.lstrip("-").partition("=")[0], _KNOWN, 1)
            raise UsageError(
                f"{word!r} is not an sbatch option" + (f"; did you mean --{near[0]}?" if near else "")
            )
        needs_value = name not in SWITCHES and (name in _KNOWN or (left and not left[0].startswith("-")))
        if needs_value and not has_value:
            if not left:
                raise UsageError(f"sbatch's {word} needs a value")
            value = left.pop(0)
        options.pop(name, None)
        options[name] = Inherited(value) if isinstance(word, Inherited) else value
    return options


def overlay(script: Options, command_line: Options) -> Options:
    """The options of one submission."""
    options = script | command_line
    for group in _EITHER:
        if any(not isinstance(options[name], Inherited) for name in group if name in options):
            options = {k: v for k, v in options.items() if not (k in group and isinstance(v, Inherited))}
    if len(given := [f"--{name}" for name in _MEMORY if name in options]) > 1:
        raise UsageError(f"sbatch takes only one of {' and '.join(given)}")
    return options


def from_environment(environment: Mapping[str, str], config: Config) -> list[str]:
    flags = []
    for variable, name in VARIABLES.items():
        text = environment.get(variable)
        if text is None or name in _UNREAD or config.is_before(SINCE.get(name, ())):
            continue
        if name not in _BARE:
            flags.append(f"--{name}={text}")  # One that is set and empty counts too.
        elif text.lower() in ("", "yes") or text.lstrip("0").isdigit():
            flags.append(f"--{name}")
    return list(map(Inherited, flags))
