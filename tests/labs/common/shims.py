"""Wrappers that let a program outside a lab call the scheduler's clients."""

import shlex

from tests.labs.common.cluster import Cluster

# The guard stops a wrapper from entering whichever process has the id of a holder that died.
_SHIM = """#!/bin/sh
if [ "$(/usr/bin/cut -d' ' -f22 /proc/{pid}/stat 2>/dev/null)" != {tick} ]; then
    echo "{name} lab: not up" >&2
    exit 1
fi
exec {enter} /usr/bin/env --chdir={directory} {command} "$@"
"""


def export_lines(cluster: Cluster, user: str) -> list[str]:
    """Write the user's wrappers, and return the shell lines that put them first on PATH."""
    holder = cluster.holder()
    folder = cluster.shims / user
    folder.mkdir(parents=True, exist_ok=True)
    variables = {**cluster.variables(user), "PATH": cluster.system_path()}
    prefix = [] if cluster.inherits_environment else ["--ignore-environment"]
    prefix += [f"{key}={value}" for key, value in variables.items()]
    for client in cluster.clients:
        script = _SHIM.format(
            pid=holder.pid,
            tick=holder.tick,
            name=cluster.name,
            enter=shlex.join(cluster.enter()),
            directory='"$PWD"' if cluster.keeps_directory else shlex.quote(str(cluster.home(user))),
            command=shlex.join([*prefix, *cluster.become(user), client]),
        )
        (folder / client).write_text(script)
        (folder / client).chmod(0o755)
    exports = {"LAB_DIR": str(cluster.lab_dir), **cluster.exports(user)}
    lines = [f"export {key}={shlex.quote(value)}" for key, value in exports.items()]
    return [*lines, f'export PATH={shlex.quote(str(folder))}:"$PATH"']
