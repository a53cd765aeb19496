"""qsub's options, on a command line or in a script."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from nodetop.collect.directives import Syntax, scan
from nodetop.collect.sge.coverage import OPTIONS
from nodetop.collect.sge.values import assignments, names, ranges
from nodetop.errors import UsageError


def _taking(arguments: int, options: str) -> dict[str, int]:
    return dict.fromkeys(options.split(), arguments)


# How many words follow an option, where it is not one.
_ARITY = (
    dict.fromkeys(OPTIONS.names, 1)
    | _taking(0, "-clear -cwd -h -hard -notify -soft -terse -V -verify")
    | _taking(2, "-clears -pe")
    | _taking(3, "-adds -mods")
)
_IGNORED = frozenset(OPTIONS.ignored(OPTIONS.names))
# These read or run something of the user's, or edit other options, so they are never passed on.
_OPAQUE = ("-@", "-jsv", "-verify", "-adds", "-mods", "-clearp", "-clears")
# These are written again as they were given.
_KEPT = (
    OPTIONS.names - _IGNORED - {*_OPAQUE, "-q", "-l", "-pe", "-P", "-ar", "-N", "-hard", "-soft", "-clear"}
)
NOT_WRITTEN = _IGNORED | {*_OPAQUE, "-N"}  # By `Submission.flags`.
_BINDERS = ("env", "pe", "set")
_YES_OR_NO = ("-now", "-R", "-b", "-j", "-r", "-shell", "-sync", "-pty")
# A job's name matters only if qsub refuses it.
_BAD_NAME = re.compile(r"^[0-9]|[/:@\\*?]|^(?:none|all|template)$", re.IGNORECASE)
_NAME = re.compile(r"[^\s,=]+")


@dataclass
class Submission:
    queues: list[str] = field(default_factory=list)
    pe: str | None = None
    slots: str = "1"
    resources: dict[str, str] = field(default_factory=dict)
    project: str | None = None
    reservation: str | None = None
    soft_queues: list[str] = field(default_factory=list)
    soft_resources: dict[str, str] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)
    opaque: list[str] = field(default_factory=list)

    def flags(self) -> list[str]:
        words = _wishes(self.queues, {})
        words += ["-pe", self.pe, self.slots] if self.pe else []
        words += _wishes([], self.resources)
        words += ["-P", self.project] if self.project else []
        words += ["-ar", self.reservation] if self.reservation else []
        for option, value in self.kept.items():
            words += [option, *value.split(" ", option == "-binding")] if _ARITY[option] else [option]
        if soft := _wishes(self.soft_queues, self.soft_resources):
            words += ["-soft", *soft, "-hard"]
        return words

    @property
    def when_hopeless(self) -> str:
        """The outcome for a job that even an empty cluster could not run."""
        return "rejected" if self.kept.get("-w") == "e" else "stuck"

    def is_on(self, option: str) -> bool:
        return self.kept.get(option, "")[:1].lower() == "y"


def _wishes(queues: list[str], resources: dict[str, str]) -> list[str]:
    listed = ",".join(f"{name}={value}" for name, value in resources.items())
    return (["-q", ",".join(queues)] if queues else []) + (["-l", listed] if listed else [])


def syntax(prefix: str = "#$") -> Syntax:
    return Syntax("Grid Engine", prefix, stops_at_first_command=False)


def directives(script: str, flags: Sequence[str]) -> list[str]:
    return scan(script, syntax(flags[flags.index("-C") + 1] if "-C" in flags[:-1] else "#$")).words


def arity(words: Sequence[str]) -> int:
    """How many values the first of these words takes."""
    return _ARITY.get(words[0], 0) + (words[0] == "-binding" and any(map(_BINDERS.__contains__, words[1:2])))


def read(*layers: Sequence[str]) -> Submission:
    """Each layer, such as a script and then the command line, wins over those before it."""
    submission = Submission()
    for layer in layers:
        submission = _read_layer(submission, list(layer)[::-1])
    return submission


def _read_layer(submission: Submission, words: list[str]) -> Submission:
    is_soft, queues = False, list[str]()
    while words:
        option = words.pop()
        if not option.startswith("-"):
            raise UsageError(f"{option[:60]!r} is not a qsub option; give a job script before the --")
        if option not in _ARITY:
            raise UsageError(f"qsub has no option {option[:60]!r}")
        wanted = arity([option, *words[-1:]])
        if len(words) < wanted:
            raise UsageError(f"{option} needs {'a name and a slot count' if option == '-pe' else 'a value'}")
        values = [words.pop() for _ in range(wanted)]
        _check(option, values)
        if option in ("-hard", "-soft"):
            is_soft = option == "-soft"
        elif option == "-clear":
            submission, queues = Submission(), []
        elif option == "-q" and is_soft:
            submission.soft_queues += names(values[0])
        elif option == "-q":
            submission.queues = queues = queues + names(values[0])
        elif option == "-l":
            wishes = submission.soft_resources if is_soft else submission.resources
            for name, value in assignments(values[0]).items():
                wishes.pop(name, None)
                wishes[name] = value
        else:
            _set(submission, option, values)
    return submission


def _check(option: str, values: list[str]) -> None:
    if not all(value.isprintable() for value in values) and option not in _IGNORED:
        raise UsageError(f"the value of {option} holds a control character")
    last = values[-1] if values else ""
    if option in ("-pe", "-t") and ranges(last) is None:
        raise UsageError(f"{option} {last[:60]!r} is not a number or a range; try 8 or 1-8")
    if option in _YES_OR_NO and last.lower() not in ("y", "yes", "n", "no"):
        raise UsageError(f"{option} takes y or n, not {last[:60]!r}")
    if option == "-w" and last not in ("e", "w", "n", "p", "v"):
        raise UsageError(f"-w takes e, w, n, p or v, not {last[:60]!r}")
    if option == "-m" and not re.fullmatch("[beasn,]+", last):
        raise UsageError(f"-m takes some of b, e, a, s and n, not {last[:60]!r}")
    if option == "-p" and not (re.fullmatch("[+-]?[0-9]{1,4}", last) and -1023 <= int(last) <= 1024):
        raise UsageError(f"-p takes a number from -1023 to 1024, not {last[:60]!r}")
    if option in ("-q", "-l") and not names(last):
        raise UsageError(f"{option} needs a value")
    if option in ("-pe", "-P", "-ar") and not _NAME.fullmatch(values[0]):
        raise UsageError(f"{option} {values[0][:60]!r} is not a name")
    if option in _KEPT and option != "-binding" and (" " in last or (values and not last)):
        raise UsageError(f"{option} {last[:60]!r} is not one word")
    if option == "-binding" and any(" " in value or value.startswith("-") for value in values):
        raise UsageError(f"-binding {last[:60]!r} is not a strategy such as linear:4")


def _set(submission: Submission, option: str, values: list[str]) -> None:
    submission.kept.pop(option, None)
    if option == "-pe":
        submission.pe, submission.slots = values
    elif option == "-P":
        submission.project = values[0]
    elif option == "-ar":
        submission.reservation = values[0]
    elif option == "-w" and values[0] in "pv":
        # These submit nothing; the question is what the job would do without them.
        submission.ignored.append(option)
    elif option == "-N" and _BAD_NAME.search(values[0]):
        submission.kept[option] = values[0]
    elif option in _KEPT:
        submission.kept[option] = " ".join(values)
    else:
        (submission.opaque if option in _OPAQUE else submission.ignored).append(option)
