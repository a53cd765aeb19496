"""Splits qsub's command line and `#PBS` lines into options, as qsub does."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from nodetop.collect.pbs import values
from nodetop.errors import UsageError

# Letters that take a value, and switches.
_PBS = ("aAcCejJklmMNopPqrRSuvW", "fhIVXzG")
_TORQUE = ("aAbcCdDeFijJkKlLmMNopPqrStTuvwW", "EfhInVXxz")
_OTHER_DIRECTIVE = re.compile(r"^#(SBATCH|BSUB|\$) ", re.MULTILINE)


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


def _words(line: str, number: int) -> list[str]:
    # A # starts a comment only after a space, since nodes=2#excl holds one.
    for text in (re.sub(r"(?:^|\s)#.*", "", line), line):
        try:
            return shlex.split(text)
        except ValueError:
            continue
    raise UsageError(f"line {number} of the script has an unclosed quote")


def read_script(text: str, flags: Sequence[str], is_torque: bool) -> Options:
    """The directives above the first command, under the flags."""
    prefix = read(flags, is_torque).letters.get("C", "#PBS")
    options, has_begun, has_directive = Options(), False, False
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if prefix and line.startswith(prefix) and line[len(prefix) : len(prefix) + 1] in (" ", "\t", "-"):
            has_directive = True
            if has_begun:
                options.unread.append(f"line {number}, which is below the first command")
                continue
            words = _words(line[len(prefix) :], number)
            try:
                read(words, is_torque, options)
            except UsageError as error:
                raise UsageError(f"line {number} of the script: {error}") from None
        elif line and not line.startswith("#") and not (number == 1 and line.startswith(":")):
            has_begun = True
    if not has_directive and (other := _OTHER_DIRECTIVE.search(text)):
        raise UsageError(f"the script has #{other[1]} lines and no #PBS lines, and this cluster runs PBS")
    return read(flags, is_torque, options)
