"""The command line: global options, aliases, and turning every failure into one line."""

import os
import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

import typer
from typer import Option

from nodetop._version import __version__
from nodetop.cli import alerts, capacity, history, interactive, recording, store, verdicts, waiting
from nodetop.cli.context import Context, context, examples
from nodetop.errors import NodetopError, UsageError

ALIASES = {
    "partitions": "queues",
    "in": "zoom",
    "fit": "where",
    "probe": "check",
    "accelerators": "gpus",
    "accel": "gpus",
}
_SWITCHES = ("--json", "--no-color", "--ascii", "--declared", "--test-all")
_VALUED = (
    "--backend",
    "--replay",
    "--store",
    "--cluster",
    "--as",
    "--units",
    "--via",
    "--captured-at",
    "--if",
)
_OWN = ("--help", "-h", "--version", "--install-completion", "--show-completion")
_TAKE_CHANGES = "status queues zoom nodes health gpus exclude jobs limits where why sql diff metrics".split()
_TAKE_NATIVE_FLAGS = ("where", "why", "check", "watch")

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
    epilog=examples(
        "--replay demo", "--replay demo where -g 2 --needs bf16", "--replay demo why -- -p wide -c 4"
    ),
)
for _module in (capacity, verdicts, waiting, recording, store, history, alerts, interactive):
    app.add_typer(_module.app)


class Units(StrEnum):
    HUMAN = "human"
    RAW = "raw"
    BOTH = "both"


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"nodetop {__version__}")
        raise typer.Exit


@app.callback()
def options(
    ctx: typer.Context,
    json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    no_color: Annotated[bool, Option("--no-color", help="Use no colour.")] = False,
    only_ascii: Annotated[bool, Option("--ascii", help="Print only ASCII.")] = False,
    declared: Annotated[bool, Option("--declared", help="Trust the access lists; make no dry run.")] = False,
    test_all: Annotated[
        bool, Option("--test-all", help="Make a dry run in every queue, not only the best few.")
    ] = False,
    replay: Annotated[
        str | None,
        Option(metavar="SOURCE", help="A snapshot, saved output, demo, latest, a time or an age such as 3h."),
    ] = None,
    captured_at: Annotated[
        str | None, Option(metavar="TIME", help="When saved output was taken, with its offset.")
    ] = None,
    backend: Annotated[
        str | None, Option(metavar="NAME", help="slurm, pbs, lsf, sge, kubernetes or sshpool.")
    ] = None,
    store: Annotated[str | None, Option(metavar="DIR", help="The history store (or NODETOP_STORE).")] = None,
    cluster: Annotated[
        str | None, Option(metavar="NAME", help="The cluster's name in the store; or A,B, or all.")
    ] = None,
    as_user: Annotated[
        str | None, Option("--as", metavar="USER", help="Answer for this user, with no dry run.")
    ] = None,
    units: Annotated[Units | None, Option(help="How to write byte amounts (default human).")] = None,
    via: Annotated[
        str | None, Option(metavar="HOST", help="Run the scheduler's commands there, over ssh; or on A,B.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        Option(
            "--if",
            metavar="CHANGE",
            help="Answer as if: drain|resume HOSTS, add N like NODE, end JOBID, limit NAME=AMOUNT.",
        ),
    ] = None,
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """What is really free on a batch cluster, where a job will start, and which limit holds it.

    These options work before or after the command. nodetop never submits or changes anything.
    """
    cli = context(ctx)
    if replay == "":
        raise UsageError("--replay is empty; give a file, a folder, demo, latest or a time")
    cli.json, cli.no_color, cli.ascii = cli.json or json, cli.no_color or no_color, cli.ascii or only_ascii
    cli.declared, cli.units = cli.declared or declared, units.value if units else cli.units
    cli.test_all = cli.test_all or test_all
    if changes:
        from nodetop.analyze.whatif import reading

        reading.check(changes)
        cli.changes = [*cli.changes, *changes]
    if cli.changes and ctx.invoked_subcommand not in _TAKE_CHANGES:
        raise UsageError(
            f"`{ctx.invoked_subcommand}` is about the real cluster; --if is for {', '.join(_TAKE_CHANGES)}"
        )
    given = {
        "replay": replay,
        "backend": backend,
        "store": store,
        "cluster": cluster,
        "as_user": as_user,
        "via": via,
    }
    cli.source_options |= {
        name: value for name, value in (given | {"captured_at": captured_at}).items() if value is not None
    }


def _flags() -> dict[str, list[str]]:
    """Each command's long flags."""
    return {
        name: [flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")]
        for name, command in getattr(typer.main.get_command(app), "commands", {}).items()
    }


# The shell runs the other commands, so it is handed them here, above them all.
@app.command(epilog=examples("shell -c 'goto 7d' -c 'break nodes_schedulable < 50' -c continue"))
def shell(
    ctx: typer.Context,
    since: history.Since = None,
    until: history.Until = None,
    commands: Annotated[
        list[str] | None,
        Option("--command", "-c", metavar="LINE", help="Run this line and no prompt; repeatable."),
    ] = None,
) -> None:
    """A prompt over a replay or the store: reports, SQL, and steps through time."""
    from nodetop.cli.shell import prompt
    from nodetop.cli.shell.commands import CommandLine

    cli = context(ctx)
    cli.exit_status = prompt.run(cli, CommandLine(run, _flags(), ALIASES), since, until, commands)


def _arrange(arguments: Sequence[str], cli: Context) -> list[str]:
    """Global options first, then the command under its own name. The scheduler's flags are set aside."""
    hoisted, rest, left = [], [], list(arguments)
    while left and left[0] != "--":
        word = left.pop(0)
        if word in _VALUED and not left:
            raise UsageError(f"{word} needs a value")
        if word in _VALUED:
            hoisted += [word, left.pop(0)]
        elif word in _SWITCHES or word.partition("=")[0] in _VALUED:
            hoisted.append(word)
        else:
            rest.append(word)
    if not rest or (rest[0].startswith("-") and rest[0] not in _OWN):
        rest.insert(0, "status")
    rest[0] = ALIASES.get(rest[0], rest[0])
    if rest[0] in _TAKE_NATIVE_FLAGS:
        cli.native_flags, left = left[1:], []
    return hoisted + rest + left


def _complain(cli: Context, *lines: object) -> None:
    for line in lines:
        sys.stderr.write(cli.printable(f"nodetop: {' '.join(str(line).split())}") + "\n")


def run(arguments: Sequence[str], cli: Context | None = None) -> int:
    """Run one command line, and return its exit status."""
    cli = cli or Context()
    try:
        arranged = _arrange(arguments, cli)
        command = typer.main.get_command(app)
        status = command.main(arranged, "nodetop", "_NODETOP_COMPLETE", standalone_mode=False, obj=cli)
        return status if isinstance(status, int) else cli.exit_status
    except NodetopError as error:
        _complain(cli, *error.args)
        return error.exit_status
    except typer.Abort:
        return 130
    except BrokenPipeError:
        raise
    except Exception as error:
        if hasattr(error, "format_message"):  # Typer's usage errors, whose classes are private.
            _complain(cli, f"{error.format_message()} (see --help)")
        elif os.environ.get("NODETOP_DEBUG"):
            raise
        else:
            _complain(
                cli, f"unexpected {type(error).__name__}: {str(error)[:300]} (NODETOP_DEBUG=1 shows where)"
            )
        return 2
