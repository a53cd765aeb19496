"""Splits qsub's command line and `#PBS` lines into options, as qsub does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from nodetop.collect.directives import Syntax, scan
from nodetop.collect.pbs import values
from nodetop.errors import UsageError

# Letters that take a value, and switches.
_PBS = ("aAcCejJklmMNopPqrRSuvW", "fhIVXzG")
_TORQUE = ("aAbcCdDeFijJkKlLmMNopPqrStTuvwW", "EfhInVXxz")


@dataclass
class Options:
    """A later value replaces an earlier one; -l and -W do so name by name."""

    letters: dict[str, str] = field(default_factory=dict)  # A switch has the empty value.
    resources: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)


def _pairs(letter: str, text: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for part in values.split(text, ","):
        name, equals, value = (piece.strip() for piece in part.partition("="))
        if equals and value and re.fullmatch(r"[A-Za-z][\w.-]*", name):
            pairs[name] = values.unquote(value)
        elif letter == "W" and pairs:  # Lists such as depend=a:1,b:2 go on after a comma.
            pairs[next(reversed(pairs))] += f",{part}"
        else:
            example = "select=1:ncpus=4" if letter == "l" else "depend=afterok:12"
            raise UsageError(
                f"qsub cannot read -{letter} {text[:80]!r}; it takes NAME=VALUE, such as {example}"
            )
    return pairs


def read(words: Sequence[str], is_torque: bool, options: Options | None = None) -> Options:
    options = options or Options()
    with_value, switches = _TORQUE if is_torque else _PBS
    left = list(reversed(words[1:] if words and words[0] == "qsub" else words))
    while left:
        word = left.pop()
        if word in ("-", "--") or not word.startswith("-"):
            # What follows is the script, or the command and its own arguments.
            options.unread.append(word if word != "--" else "the command")
            if word == "--":
                break
            continue
        for place, letter in enumerate(word[1:], start=2):
            if letter in switches:
                options.letters[letter] = ""
                continue
            if letter not in with_value:
                raise UsageError(f"qsub has no option {word[:40] if letter == '-' else '-' + letter!r}")
            value = word[place:] or (left.pop() if left else "")
            if not value and letter != "C":
                raise UsageError(f"qsub's -{letter} needs a value")
            if letter in "lW":
                (options.resources if letter == "l" else options.attributes).update(_pairs(letter, value))
            else:
                options.letters[letter] = value
            break
    return options


def syntax(prefix: str = "#PBS") -> Syntax:
    pattern = rf"{re.escape(prefix)}(?=[ \t-])"
    return Syntax("PBS", prefix, pattern, may_be_indented=True, allows_hash_in_word=True)


def read_script(text: str, flags: Sequence[str], is_torque: bool) -> Options:
    """The directives above the first command, under the flags."""
    script = scan(text, syntax(read(flags, is_torque).letters.get("C", "#PBS")))
    options = Options(unread=[str(line) for line in script.skipped])
    for directive in script.directives:
        try:
            read(directive.words, is_torque, options)
        except UsageError as error:
            raise UsageError(f"line {directive.line} of the script: {error}") from None
    return read(flags, is_torque, options)
