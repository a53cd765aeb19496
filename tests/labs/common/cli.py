"""The verbs that every lab has."""

import argparse
import json
import os
import signal
import sys
import time
from pathlib import Path

from tests.labs.common import namespaces, packages, shims
from tests.labs.common.cluster import Cluster
from tests.labs.common.definition import C, Definition, OptionParser, UsageError
from tests.labs.common.errors import LabError

_USAGE = """usage: python3 -m tests.labs.{name} VERB ...

  up [OPTION...]              install what is missing, start, build the scene
  down                        end the lab's processes and delete its state
  env [--user U]              print export lines that put the lab's clients on PATH
  run [--user U] CMD...       run a command inside the lab
  truth [--user U] OPTION...  submit for real, and print what happened as one line of JSON

Users: {users} (default: ada). Needs root.
State is under LAB_DIR (default: $TMPDIR/{folder}). See docs/labs.md."""


def main(lab: Definition[C]) -> int:
    kind = lab.cluster
    verb, *arguments = sys.argv[1:] or ["help"]
    if verb not in ("up", "down", "env", "run", "truth"):
        asked = verb in ("help", "-h", "--help")
        usage = _USAGE.format(name=kind.name, users=", ".join(kind.users), folder=kind.default_folder)
        print(usage, file=sys.stdout if asked else sys.stderr)
        return 0 if asked else 2
    default_dir = Path(os.environ.get("TMPDIR") or "/tmp", kind.default_folder)
    # Unwind on SIGTERM too, so that a half-started lab is stopped and a trial job is cancelled.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if os.geteuid():
            raise LabError("needs root, to make and enter the lab's namespaces")
        _dispatch(lab, kind(Path(os.environ.get("LAB_DIR") or default_dir)), verb, arguments)
    except LabError as error:
        print(f"{kind.name} lab: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    return 0


def _dispatch(lab: Definition[C], cluster: C, verb: str, arguments: list[str]) -> None:
    parser = OptionParser(prog=f"python3 -m tests.labs.{cluster.name} {verb}")
    if verb == "up":
        if lab.add_up_options:
            lab.add_up_options(parser)
        _up(lab, cluster, parser.parse_args(arguments))
        return
    if verb == "down":
        parser.parse_args(arguments)
        cluster.down()
        return
    user, rest = _split_user(arguments)
    cluster.check_user(user)
    if verb == "env":
        parser.parse_args(rest)
        print(*shims.export_lines(cluster, user), sep="\n")
    elif verb == "run":
        _run(cluster, user, rest[1:] if rest[:1] == ["--"] else rest)
    else:
        print(json.dumps(lab.truth(cluster, user, rest)))


def _split_user(arguments: list[str]) -> tuple[str, list[str]]:
    """Only a leading --user is ours: the rest belongs to the command or the scheduler."""
    match arguments:
        case ["--user"]:
            raise UsageError("--user needs a name")
        case ["--user", user, *rest]:
            return user, rest
        case [first, *rest] if first.startswith("--user="):
            return first.removeprefix("--user="), rest
    return "ada", arguments


def _up(lab: Definition[C], cluster: C, options: argparse.Namespace) -> None:
    if cluster.record.find("holder"):
        if lab.add_up_options:  # the running lab may have been given other options
            raise LabError("already up")
        print(f"{cluster.name} lab: already up", file=sys.stderr)
        return
    began = time.monotonic()
    os.umask(0o022)
    cluster.create_state()
    try:
        packages.install(namespaces.PACKAGES)
        lab.install(cluster)
        lab.boot(cluster, options)
    except LabError as error:
        cluster.stop()
        raise LabError(f"{error}\n{_log_endings(cluster)}") from error
    except BaseException:
        cluster.stop()
        raise
    seconds = time.monotonic() - began
    print(f"{cluster.name} lab: up in {seconds:.0f} s, LAB_DIR={cluster.lab_dir}", file=sys.stderr)


def _log_endings(cluster: Cluster) -> str:
    lines = [
        f"  {log.stem}: {line}"
        for log in sorted(cluster.logs.glob("*.out"))
        for line in log.read_text(errors="replace").splitlines()[-3:]
    ]
    return "\n".join([f"logs are in {cluster.logs}", *lines])


def _run(cluster: Cluster, user: str, argv: list[str]) -> None:
    if not argv:
        raise UsageError("run needs a command")
    command = cluster.command(user, argv, Path.cwd() if cluster.keeps_directory else None)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would pass that on
    os.execve(command[0], command, cluster.environment(user))
