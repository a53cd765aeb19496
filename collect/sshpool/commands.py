"""The commands that ask each node: one run of probe.sh apiece."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from nodetop.collect.record import Output, Query
from nodetop.collect.sshpool import hosts

ALONE = "this_machine"
HOST = "host:"
TIMEOUT_SECONDS = 30

_OWN_NAME = Query("own_name", ("uname", "-n"))
_SHELL = ("sh", "-s")  # The script goes on standard input, so the user's login shell never parses it.
_SSH_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=10",
    "StrictHostKeyChecking=yes",  # Outranks a configuration that accepts new keys.
    "UpdateHostKeys=no",
    "ControlMaster=no",  # Uses a shared connection that exists, and leaves none behind.
    "ClearAllForwardings=yes",
    "RemoteCommand=none",  # With one configured, ssh refuses any other command.
)
_SSH = ("ssh", "-Tax", *(f"-o{option}" for option in _SSH_OPTIONS), "--")
_LEGACY_SSH = re.compile(r"ssh (?:-o \S+ )*(\S+)")


@cache
def _script() -> str:
    return Path(__file__).with_name("probe.sh").read_text(encoding="utf-8")


def queries(done: Mapping[str, Output]) -> list[Query]:
    names = hosts.configured()
    if not names:
        return [Query(ALONE, _SHELL, TIMEOUT_SECONDS, _script())]
    # Asked as a command, because with --via it is the login node that needs no ssh.
    if _OWN_NAME.question not in done:
        return [_OWN_NAME]
    own = done[_OWN_NAME.question].stdout.strip()
    here = {"localhost", "127.0.0.1", own, own.partition(".")[0]}
    return [
        Query(HOST + name, _SHELL if name in here else (*_SSH, name, *_SHELL), TIMEOUT_SECONDS, _script())
        for name in names
    ]


def legacy_question(command: str) -> str | None:
    if command.startswith("bash -c"):
        return HOST + "localhost"
    match = _LEGACY_SSH.match(command)
    return HOST + match[1] if match else None
