"""Reads lines from a terminal, with completion and history, or from stdin."""

import contextlib
import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator

from nodetop.analyze.sql import schema
from nodetop.cli.context import Context
from nodetop.cli.shell.commands import SQL_WORDS, TOPICS, UNITS, CommandLine, Commands, is_sql
from nodetop.cli.shell.session import Session
from nodetop.collect.text import decode
from nodetop.errors import NodetopError

_HISTORY_LINES = 1000
_LEAVE = ("quit", "exit")


def completions(commands: Commands, before: str, word: str) -> list[str]:
    """What `word` may become, after the text `before` it."""
    words = before.split()
    choices: Iterable[str]
    if not words or words == ["help"]:
        choices = [*commands.own, *commands.reports, *_LEAVE, *SQL_WORDS]
    elif words == ["info"]:
        choices = TOPICS
    elif words[0] == "info" and len(words) == 2 and words[1] in TOPICS[:-1]:
        choices = ["all", *commands.names(words[1])]
    elif words[0] in ("units", "goto"):
        choices = UNITS if words[0] == "units" else ("first", "last")
    elif words[-1] in ("-q", "-p", "--queue", "--partition", "zoom", "in") and words[0] in commands.reports:
        choices = commands.names("queue")
    elif words[0] in commands.reports and (words[0] != "sql" or word.startswith("-")):
        choices = commands.reports[words[0]]
    else:
        tables = schema.public()
        named = [tables[name] for name in re.findall(r"\w+", before.lower()) if name in tables]
        columns = (column for table in named or tables.values() for column in table.column_comments)
        choices = tables if words[-1].lower() in ("from", "join") else [*tables, *columns]
    return sorted({choice for choice in choices if choice.startswith(word)})


@contextlib.contextmanager
def _line_editing(commands: Commands) -> Iterator[None]:
    try:
        import readline
    except ImportError:
        yield
        return
    from platformdirs import user_state_path

    offered: list[str] = []

    def complete(word: str, state: int) -> str | None:
        if state == 0:
            offered[:] = completions(commands, readline.get_line_buffer()[: readline.get_begidx()], word)
        return offered[state] if state < len(offered) else None

    readline.set_completer(complete)
    readline.set_completer_delims(" \t\n(),=<>")
    readline.parse_and_bind(
        "bind ^I rl_complete" if "libedit" in (readline.__doc__ or "") else "tab: complete"
    )
    readline.set_history_length(_HISTORY_LINES)
    path = user_state_path("nodetop") / "shell_history"
    with contextlib.suppress(OSError):
        readline.read_history_file(path)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
            readline.write_history_file(path)


def _piped() -> Iterator[str]:
    """Line by line, so that a program can wait for each answer."""
    stream = sys.stdin.buffer if sys.stdin else io.BytesIO()
    for line in stream:
        yield from decode(line).removesuffix("\n").split("\n")


def statements(lines: Iterable[str], is_command: Callable[[str], bool], pending: list[str]) -> Iterator[str]:
    """Whole commands. SQL gathers in `pending` until a semicolon, an empty line or the next command."""
    for line in lines:
        if pending and (not line.strip() or is_command(line)):
            text, pending[:] = "\n".join(pending), []
            yield text
        if pending or is_sql(line):
            pending.append(line)
            if line.rstrip().endswith(";"):
                text, pending[:] = "\n".join(pending), []
                yield text
        elif line.strip() and not line.lstrip().startswith(("#", "--")):
            yield line.strip().removesuffix(";")
    if pending:
        yield "\n".join(pending)


def _typed(commands: Commands, pending: list[str]) -> Iterator[str]:
    while True:
        try:
            name = commands.cli.printable(
                f"{commands.session.analysis.header['cluster']} {commands.moment()[5:16]}"
            )
        except NodetopError:
            name = "nodetop"
        try:
            yield input(f"{'...':>{len(name)}}> " if pending else f"{name}> ")
        except KeyboardInterrupt:
            pending.clear()
            print()
        except UnicodeDecodeError:
            commands.say("that line is not text")
        except EOFError:
            print()
            return


def _obey(commands: Commands, lines: Iterable[str], is_typed: bool) -> None:
    for line in lines:
        if line in _LEAVE:
            return
        try:
            commands.run(line)
        except NodetopError as error:
            commands.has_failed = True
            sys.stdout.flush()
            sys.stderr.write(commands.cli.printable(f"nodetop: {' '.join(str(error).split())}") + "\n")
        except KeyboardInterrupt:
            if not is_typed:
                raise
            print()
        sys.stdout.flush()


def run(
    cli: Context, command_line: CommandLine, since: str | None, until: str | None, given: list[str] | None
) -> int:
    """The exit status: without a terminal, 2 if any line failed."""
    with cli.progress("reading"):
        commands = Commands(cli, command_line, Session(cli.source, since, until))
    pending: list[str] = []

    def is_command(line: str) -> bool:
        word = re.split(r"\s", line)[0]
        # WHERE, IN and a table's name can also go on with a query.
        if word in ("where", "in") or word in schema.public():
            return bool(re.match(r"\S+\s+--?[a-zA-Z]", line))
        return word in (*commands.own, *commands.reports, *_LEAVE) and word != "when"

    if given:
        _obey(commands, filter(None, map(str.strip, given)), False)
    elif sys.stdin and sys.stdin.isatty():
        commands.say(f"{commands.place()}; `help` lists the commands")
        with _line_editing(commands):
            _obey(commands, statements(_typed(commands, pending), is_command, pending), True)
        return 0
    else:
        _obey(commands, statements(_piped(), is_command, pending), False)
    return 2 if commands.has_failed else 0
