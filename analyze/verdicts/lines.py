"""The line that submits a judged request as it was judged, when it is pasted into a shell."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts.judgement import Judgement
from nodetop.collect.command_line import CommandLine
from nodetop.collect.record import Row
from nodetop.errors import UsageError

# Any scheduler's directive: its prefix, and its options. The backend's own reader says what they do.
_DIRECTIVE = re.compile(r"(#[A-Za-z$]+)[ \t]+(-.*)")
_OPTION = re.compile(r"""-\S*(?:[ \t]+(?:"[^"]*"|'[^']*'|[^-#\s])\S*)*|#.*""")
_MOST_DIRECTIVES = 200

Lines = dict[int, str]  # By their index in the script.
Reading = tuple[list[str], set[str]] | None


def _read(analysis: Analysis, text: str | None, flags: Sequence[str]) -> Reading:
    """The job that the submit command would make of these."""
    backend, settings = analysis.backend, analysis.settings
    try:
        request = backend.read_script(text, flags, settings) if text else backend.read_flags(flags, settings)
    except UsageError:
        return None
    return sorted(backend.write_flags(request, settings)), {refusal.detail for refusal in request.refusals}


def _with(lines: list[str], changed: Lines) -> str:
    return "\n".join(changed.get(at, line) for at, line in enumerate(lines))


def _edits(lines: list[str], directives: Lines, holds: Callable[[str], bool]) -> Lines:
    """The directives that must change, each with what can stay of it. Options are put back one at a time."""
    edited = dict.fromkeys(directives, "")
    for at, line in directives.items():
        prefix, rest = line.split(None, 1)
        kept = [prefix]
        for option in _OPTION.findall(rest):
            if holds(_with(lines, edited | {at: " ".join([*kept, option])})):
                kept.append(option)
        is_whole = " ".join(kept).split() == line.split()
        edited[at] = line if is_whole else " ".join(kept) if kept[1:2] and kept[1][0] == "-" else ""
    return {at: line for at, line in edited.items() if line != directives[at]}


def _sed(edits: Lines, script: str) -> str:
    steps = (
        f"{at + 1}c " + line.replace("\\", "\\\\") if line else f"{at + 1}d" for at, line in edits.items()
    )
    path = f"./{script}" if script.startswith("-") else script
    return shlex.join(["sed", *(word for step in steps for word in ("-e", step)), path])


def _inherited(analysis: Analysis, variables: Sequence[tuple[str, str]]) -> list[str]:
    return analysis.backend.flags_from(dict(variables), analysis.settings)


def _written(
    analysis: Analysis, command: CommandLine, flags: Sequence[str], unset: Sequence[str] = ()
) -> str:
    words = analysis.backend.write_command(command, flags)
    unsetting = ["env", *(word for name in unset for word in ("-u", name))] if unset else []
    is_redirected = command.script and analysis.backend.redirects_script
    return shlex.join([*unsetting, *words]) + (
        f" < {shlex.quote(command.script or '')}" if is_redirected else ""
    )


def _line(analysis: Analysis, best: Judgement, command: CommandLine, flags: list[str]) -> tuple[str, Lines]:
    backend, lines = analysis.backend, (command.text or "").split("\n")
    directives = {at: line for at, line in enumerate(lines) if _DIRECTIVE.match(line)}
    directives = dict(list(directives.items())[:_MOST_DIRECTIVES])
    bare = command.text and _with(lines, dict.fromkeys(directives, ""))
    wanted = _read(analysis, bare, flags)
    inherited = _inherited(analysis, command.variables)
    if command.text and _read(analysis, command.text, [*inherited, *command.flags]) == wanted:
        return _written(analysis, replace(command, kept=()), command.flags), {}
    unset = [
        name
        for name, value in command.variables
        if _read(analysis, bare, [*_inherited(analysis, [(name, value)]), *flags]) != wanted
    ]
    for undoing in ([], backend.undoing_flags(best.request, analysis.settings)):
        if _read(analysis, command.text, [*flags, *undoing]) == wanted:
            return _written(analysis, command, [*flags, *undoing], unset), {}
    edits = _edits(lines, directives, lambda text: _read(analysis, text, flags) == wanted)
    if edits and command.script and (piped := backend.piped(command)):
        submit = _written(analysis, replace(piped, script=None), flags, unset)
        return f"{_sed(edits, command.script)} | {submit}", edits
    return _written(analysis, command, flags, unset), edits


def submission(analysis: Analysis, best: Judgement) -> Row:
    """`edits` are the lines of the script that no flag can override; the line leaves them out where it can."""
    backend, command = analysis.backend, best.request.command
    flags = backend.write_flags(best.request, analysis.settings)
    edits: Lines = {}
    if not backend.submit_command:
        line = next((shlex.join(["ssh", "--", node]) for node in best.some_free_nodes), None)
    elif command is None:
        line = backend.submit_line(flags)
    else:
        line, edits = _line(analysis, best, command, flags)
    was = (command.text or "").split("\n") if command and edits else []
    return {
        "submit_flags": flags,
        "submit_line": line,
        "edits": [{"line": at + 1, "from": was[at], "to": text or None} for at, text in edits.items()],
        "needs_edit": bool(edits) and not (line or "").startswith("sed "),
    }
