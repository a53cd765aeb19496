"""Which nodes make up the pool."""

import os
import re

from nodetop.collect import hostlist
from nodetop.collect.text import read_text, without_prompts
from nodetop.errors import UsageError

MAX_HOSTS = 4096
MAX_FILE_BYTES = 2**20

# No leading dash, and nothing that a ProxyCommand's shell or ssh's own tokens would act on.
_DESTINATION = re.compile(r"(?:\w[\w.-]{0,63}@)?[\w:][\w.:-]{0,252}", re.ASCII)
_COMMENT = re.compile(r"(?:^|(?<=\s))#.*", re.MULTILINE)


def parse(text: str, source: str) -> list[str]:
    """The hosts in a list or a file, each once, in the order written."""
    # A root prompt has no space before its #, so it outlives the comments and is then seen as a prompt.
    lines = without_prompts(_COMMENT.sub("", text)).splitlines()
    hosts: dict[str, None] = {}
    for line in lines:
        try:
            hosts |= dict.fromkeys(hostlist.expand(line.partition("#")[0]))
        except ValueError as error:
            raise UsageError(f"{source}: {error}") from None
        if len(hosts) > MAX_HOSTS:
            raise UsageError(f"{source} names more than {MAX_HOSTS:,} hosts, the most that a pool can have")
    for host in hosts:
        if not _DESTINATION.fullmatch(host):
            raise UsageError(
                f"{source}: {host[:60]!r} is not a host name; write HOST or USER@HOST, "
                "and keep ports and options in your ssh configuration"
            )
    return list(hosts)


def configured() -> list[str]:
    """The hosts in NODETOP_HOSTS, else those in the user's file; empty if neither names any."""
    if hosts := parse(os.environ.get("NODETOP_HOSTS", ""), "NODETOP_HOSTS"):
        return hosts
    from platformdirs import user_config_path

    path = user_config_path("nodetop") / "hosts"
    return parse(read_text(path, MAX_FILE_BYTES), str(path)) if os.path.lexists(path) else []
