"""Finds the directives in a job script. What their words mean is each scheduler's own grammar."""

import re
import shlex
from dataclasses import dataclass

from nodetop.errors import UsageError

_ANY_DIRECTIVE = re.compile(r"^(#(?:SBATCH|PBS|BSUB|\$))[ \t]+-", re.MULTILINE)
_COMMENT_AFTER_SPACE = re.compile(r"""("[^"]*"|'[^']*')|(?:^|\s)#.*""")


@dataclass(frozen=True)
class Syntax:
    """How one submit command finds its directives."""

    scheduler: str
    prefix: str  # Empty where the user has turned directives off.
    pattern: str = ""  # What begins a directive, where the command takes more than the prefix itself.
    may_be_indented: bool = False
    stops_at_first_command: bool = True
    allows_hash_in_word: bool = False  # As in nodes=2#excl; a comment then needs a space before it.
    drops_last_backslash: bool = False


class UnclosedQuoteError(UsageError):
    pass


@dataclass(frozen=True)
class Directive:
    line: int  # From 1.
    words: tuple[str, ...]


@dataclass(frozen=True)
class Skipped:
    """A line that looks like a directive, and that the submit command takes for a comment."""

    line: int
    text: str
    reason: str

    def __str__(self) -> str:
        return f"line {self.line}, which {self.reason}"


@dataclass(frozen=True)
class Script:
    directives: tuple[Directive, ...]
    skipped: tuple[Skipped, ...]
    other_prefixes: frozenset[str]  # Those of other schedulers that it also has, such as #PBS.

    @property
    def words(self) -> list[str]:
        return [word for directive in self.directives for word in directive.words]


def _split(text: str, number: int, syntax: Syntax) -> tuple[str, ...]:
    if syntax.drops_last_backslash:
        text = re.sub(r"(?<!\\)\\$", "", text)
    try:
        if syntax.allows_hash_in_word:
            return tuple(shlex.split(_COMMENT_AFTER_SPACE.sub(r"\1", text)))
        return tuple(shlex.split(text, comments=True))
    except ValueError:
        raise UnclosedQuoteError(f"line {number} of the script has an unclosed quote") from None


def _is_command(line: str, number: int) -> bool:
    # A first line of `:` is the old way to ask for the Bourne shell.
    return line.lstrip()[:1] not in ("", "#") and (number, line.strip()) != (1, ":")


def scan(text: str, syntax: Syntax) -> Script:
    """Raises UsageError for an unclosed quote, and for a script written for another scheduler alone."""
    if not syntax.prefix:
        return Script((), (), frozenset())
    begins = re.compile(syntax.pattern or re.escape(syntax.prefix))
    misspelt = re.compile(rf"#[ \t!]*{re.escape(syntax.prefix.lstrip('#'))}[ \t]+-", re.IGNORECASE)
    directives, skipped, has_begun = [], [], False
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        bare = line.lstrip()
        if not (prefix := begins.match(bare)):
            if misspelt.match(bare):
                skipped.append(Skipped(number, line, f"does not begin with {syntax.prefix}"))
            has_begun = has_begun or _is_command(line, number)
        elif has_begun and syntax.stops_at_first_command:
            skipped.append(Skipped(number, line, "is below the first command"))
        elif bare != line and not syntax.may_be_indented:
            skipped.append(Skipped(number, line, "is indented"))
        else:
            directives.append(Directive(number, _split(bare[prefix.end() :], number, syntax)))
    others = frozenset(_ANY_DIRECTIVE.findall(text)) - {syntax.prefix}
    if others and not (directives or skipped):
        raise UsageError(
            f"the script has {min(others)} lines and no {syntax.prefix} lines, "
            f"and this cluster runs {syntax.scheduler}"
        )
    return Script(tuple(directives), tuple(skipped), others)
