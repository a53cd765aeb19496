"""What follows `--`, and a job script: the scheduler's own flags, or a whole command line."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from nodetop.analyze.analysis import Analysis
from nodetop.collect import registry
from nodetop.collect.backend import Backend
from nodetop.collect.command_line import CommandLine
from nodetop.collect.request import Request
from nodetop.collect.text import MAX_SCRIPT_BYTES, read_text
from nodetop.errors import UsageError


@dataclass(frozen=True)
class ScriptText:
    """A script, if any, from a caller for whom no file may be opened."""

    text: str | None


def _split(words: Sequence[str]) -> Sequence[str]:
    """A whole line may come in one pair of quotes."""
    try:
        return shlex.split(words[0]) if len(words) == 1 and not words[0].startswith("-") else words
    except ValueError:
        raise UsageError("the command line has an unclosed quote") from None


def _command(backend: Backend, words: Sequence[str]) -> CommandLine:
    words = _split(words)
    program = PurePath(words[0]).name if words and not words[0].startswith("-") else None
    if program in backend.submit_programs:
        return backend.read_command(words)
    if program and any(program in other.submit_programs for other in registry.every()):
        raise UsageError(f"this cluster runs {backend.title}, which has no {program}")
    return CommandLine(flags=tuple(words))


def _with_script(backend: Backend, command: CommandLine, script: str | ScriptText | None) -> CommandLine:
    if isinstance(script, ScriptText):
        if script.text is None and command.script:
            raise UsageError(f"no file is read here; give the text of {command.script} as script")
        name, text = None if script.text is None else command.script or "job.sh", script.text
    else:
        if script and command.script and script != command.script:
            raise UsageError(f"give one script, not both {script} and {command.script}")
        name = command.script if script is None else script
        exact = backend.checks_script_bytes
        text = None if name is None else read_text(Path(name), MAX_SCRIPT_BYTES, is_exact=exact)
    if name is None or text is None:
        return command
    if not text.strip():
        raise UsageError(f"{name} is empty, so there is no job to judge")
    if command.is_interactive and not command.script:
        raise UsageError(f"{command.program} does not read the directives of {name}; leave one of them out")
    operands = command.operands or (() if backend.redirects_script else (name,))
    return replace(command, script=name, text=text, operands=operands)


def _variables(analysis: Analysis, command: CommandLine) -> tuple[tuple[str, str], ...]:
    backend = analysis.backend
    is_own = analysis.runner and not (analysis.runner.via or analysis.viewer)
    if not is_own or PurePath(command.program).name not in ("", backend.submit_command):
        return ()
    return tuple(pair for pair in os.environ.items() if backend.flags_from(dict([pair]), analysis.settings))


def _unheeded(analysis: Analysis) -> list[str]:
    """Neutral flags are judged without the user's variables. A submit line overrides some, and the rest are named."""
    backend, variables = analysis.backend, _variables(analysis, CommandLine())
    if not variables:
        return []
    usual = backend.write_flags(
        Request(queues=("any",), account="any", walltime_seconds=60), analysis.settings
    )
    overridden = {flag.partition("=")[0] for flag in usual}
    names = [
        name
        for name, text in variables
        if backend.flags_from({name: text}, analysis.settings)[0].partition("=")[0] not in overridden
    ]
    advice = f"give the job as {backend.submit_command} flags after -- to have it judged with them"
    return [f"your variables would change the job ({', '.join(names)}); {advice}"] * bool(names)


def read(analysis: Analysis, script: str | ScriptText | None, words: Sequence[str]) -> Request | None:
    """None if neither was given. The flags win over the script."""
    backend = analysis.backend
    command = _with_script(backend, _command(backend, words), script)
    if command == CommandLine():
        analysis.notes += _unheeded(analysis)
        return None
    command = replace(command, variables=_variables(analysis, command))
    inherited = backend.flags_from(dict(command.variables), analysis.settings)
    analysis.notes += [f"taken from your environment: {' '.join(inherited)}"] * bool(inherited)
    flags = [*inherited, *command.flags]
    if command.text is None:
        request = backend.read_flags(flags, analysis.settings)
    else:
        request = backend.read_script(command.text, flags, analysis.settings)
    if not backend.submit_programs:
        return request
    if command.text and not command.program:
        command = replace(command, kept=backend.read_command([backend.submit_command, *command.flags]).kept)
    return replace(request, command=command)
