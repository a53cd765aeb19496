"""Splits qsub's command line and `#PBS` lines into options, as qsub does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from nodetop.collect.command_line import CommandLine
from nodetop.collect.directives import Syntax, scan
from nodetop.collect.pbs import coverage, values
from nodetop.errors import UsageError

# Letters that take a value, and switches.
_PBS = ("aAcCejJklmMNopPqrRSuvW", "fhIVXzG")
WRITTEN_AGAIN = "haAJILPtu"  # A submit line that we write has these, as typed or through a neutral field.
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
        name, _, value = (piece.strip() for piece in part.partition("="))
        # A resource with no value is unset, even if the script gave it one.
        if (value or (letter == "l" and name != "select")) and re.fullmatch(r"[A-Za-z][\w.-]*", name):
            pairs[name] = values.unquote(value)
        elif letter == "W" and pairs:  # Lists such as depend=a:1,b:2 go on after a comma.
            pairs[next(reversed(pairs))] += f",{part}"
        else:
            example = "select=1:ncpus=4" if letter == "l" else "depend=afterok:12"
            raise UsageError(
                f"qsub cannot read -{letter} {text[:80]!r}; it takes NAME=VALUE, such as {example}"
            )
    return pairs


def _split(words: Sequence[str], with_value: str, switches: str) -> tuple[list[tuple[str, str]], list[str]]:
    """Each option's letter and value, and the operands: the script, or `--` and a command."""
    found, operands, left = [], [], list(reversed(words))
    while left and left[-1] != "--":
        word = left.pop()
        if word == "-" or not word.startswith("-"):
            operands.append(word)
            continue
        for place, letter in enumerate(word[1:], start=2):
            if letter in switches:
                found.append((letter, ""))
                continue
            if letter not in with_value:
                raise UsageError(f"qsub has no option {word[:40] if letter == '-' else '-' + letter!r}")
            value = word[place:] or (left.pop() if left else "")
            if not value and letter != "C":
                raise UsageError(f"qsub's -{letter} needs a value")
            found.append((letter, value))
            break
    return found, operands + left[::-1]


def read(words: Sequence[str], is_torque: bool, options: Options | None = None) -> Options:
    options = options or Options()
    found, operands = _split(
        words[1:] if words and words[0] == "qsub" else words, *(_TORQUE if is_torque else _PBS)
    )
    for letter, value in found:
        if letter in "lW":
            (options.resources if letter == "l" else options.attributes).update(_pairs(letter, value))
        else:
            options.letters[letter] = value
    options.unread += ["the command"] if "--" in operands else operands
    return options


def read_command(words: Sequence[str]) -> CommandLine:
    """The dialect is not known here. No letter is a switch in one and takes a value in the other."""
    found, operands = _split(words[1:], _PBS[0] + _TORQUE[0], _PBS[1] + _TORQUE[1])
    flags: list[str] = []
    kept: list[str] = []
    for letter, value in found:
        option = [f"-{letter}", value] if value or letter == "C" else [f"-{letter}"]
        flags += option
        if letter == "W":
            attributes = _pairs(letter, value)
            for name in coverage.JOB_ATTRIBUTES.ignored(attributes):
                kept += ["-W", f"{name}={attributes[name]}"]
        elif letter not in WRITTEN_AGAIN + "lnq":
            kept += option
    script = operands[0] if operands and operands[0] not in ("-", "--") else None
    is_interactive = any(letter == "I" for letter, _ in found)
    return CommandLine(words[0], tuple(flags), tuple(kept), tuple(operands), script, is_interactive)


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
