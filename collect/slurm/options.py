"""Splits sbatch's command line and `#SBATCH` lines into options, as sbatch does."""

import difflib
from collections.abc import Mapping, Sequence

from nodetop.collect.directives import Syntax, scan
from nodetop.errors import UsageError

SYNTAX = Syntax("Slurm", "#SBATCH", "#SBATCH|#SLURM")
_SHORT = dict(
    pair.split(":")
    for pair in """
    a:array A:account b:begin B:extra-node-info c:cpus-per-task C:constraint d:dependency D:chdir e:error
    F:nodefile G:gpus H:hold i:input J:job-name k:no-kill L:licenses m:distribution M:clusters n:ntasks
    N:nodes o:output O:overcommit p:partition q:qos Q:quiet s:oversubscribe S:core-spec t:time v:verbose
    w:nodelist W:wait x:exclude
    """.split()
)
# These take no value, or one only after `=`.
SWITCHES = frozenset(
    """
    contiguous exclusive get-user-env hold ignore-pbs nice no-kill no-requeue overcommit oversubscribe
    parsable propagate quiet reboot requeue spread-job test-only use-min-nodes verbose wait stepmgr
    """.split()
)
HARMLESS = frozenset(
    """
    acctg-freq chdir comment container container-id cpu-freq error export export-file get-user-env
    gpu-bind gpu-freq ignore-pbs input job-name kill-on-invalid-dep mail-type mail-user mem-bind no-kill
    no-requeue open-mode output parsable profile propagate quiet requeue signal stepmgr test-only
    tres-bind verbose wait wait-all-nodes wrap
    """.split()
)
MODELLED = frozenset(
    """
    account array begin constraint cpus-per-gpu cpus-per-task dependency exclude exclusive gpus
    gpus-per-node gpus-per-task gres hold licenses mem mem-per-cpu mem-per-gpu nodelist nodes ntasks
    nice ntasks-per-node partition qos reservation time time-min
    """.split()
)
_PLACING = frozenset(
    """
    batch bb bbf cluster-constraint clusters core-spec cores-per-socket deadline delay-boot distribution
    extra extra-node-info gid gpus-per-socket gres-flags hint mcs-label mincpus network nodefile
    ntasks-per-core ntasks-per-gpu ntasks-per-socket power prefer priority segment sockets-per-node
    switches thread-spec threads-per-core time-min tmp tres-per-task uid wckey
    """.split()
)
_KNOWN = SWITCHES | HARMLESS | MODELLED | _PLACING
_ALIASES = {"tasks-per-node": "ntasks-per-node", "cluster": "clusters", "workdir": "chdir"}
_MEMORY = ("mem", "mem-per-cpu", "mem-per-gpu")

_VARIABLES = {
    name.upper().replace("-", "_"): name
    for name in ("account", "partition", "qos", "reservation", "constraint", "gres", "gpus", "gpus-per-node")
} | {"TIMELIMIT": "time"}

Options = dict[str, str]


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
        options[name] = value
    if len(given := [f"--{name}" for name in _MEMORY if name in options]) > 1:
        raise UsageError(f"sbatch takes only one of {' and '.join(given)}")
    return options


def from_environment(environment: Mapping[str, str]) -> list[str]:
    return [
        f"--{name}={text}"
        for variable, name in _VARIABLES.items()
        if (text := environment.get(f"SBATCH_{variable}"))
    ]


def overlay(script: Options, command_line: Options) -> Options:
    if any(name in command_line for name in _MEMORY):
        script = {name: value for name, value in script.items() if name not in _MEMORY}
    return script | command_line


def directives(text: str) -> list[str]:
    """The words of the `#SBATCH` lines before the first command."""
    script = scan(text, SYNTAX)
    words = script.words
    # sbatch obeys these too, wherever they stand.
    if "--ignore-pbs" not in words and script.other_prefixes & {"#PBS", "#BSUB"}:
        words.append("--pbs-or-lsf-directives=")
    if "hetjob" in words or "packjob" in words:
        first = next(i for i, word in enumerate(words) if word in ("hetjob", "packjob"))
        return [*words[:first], "--hetjob="]
    return words
