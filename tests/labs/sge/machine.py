"""The mounts, addresses and accounts of the Grid Engine lab. None of them is visible outside."""

import os
import shlex

from tests.labs.sge.cluster import BIN, COMMON, DIST, ROOT, SHARE, GridEngine
from tests.labs.sge.scene import HOSTS, USERS

_HEAD_ADDRESS = "127.0.0.2"
_FOLDERS = [
    "etc",
    "path",
    "bin",
    "utilbin",
    "tmp",
    "load",
    "spool/qmaster",
    "spool/execd",
    "spool/db",
    COMMON,
]

_SETUP = """
mount -t tmpfs -o mode=755 tmpfs /run
mkdir {root} {dist}
mount --bind . {root}
mount --bind {tools} {dist}
# Debian's build loads its spooling library from a fixed path under /usr/lib.
mount -t overlay -o ro,lowerdir={dist}/usr/lib:/usr/lib overlay /usr/lib
for address in {addresses}; do ip address add $address/32 dev lo; done
for file in hosts nsswitch.conf passwd group; do mount --bind etc/$file /etc/$file; done
"""


def address(host: str) -> str:
    return f"127.0.1.{list(HOSTS).index(host) + 1}"


def hosts_file(own: str | None = None) -> str:
    """/etc/hosts for the head node, or for the execd of the host `own`.

    qmaster knows a host by the source address of its connection. On loopback the source equals the
    destination, so for each execd `head` has that execd's address.
    """
    rows = ["127.0.0.1 localhost", f"{address(own) if own else _HEAD_ADDRESS} head"]
    rows += [f"{'127.0.2.1' if host == own else address(host)} {host}" for host in HOSTS]
    return "\n".join(rows) + "\n"


def create(cluster: GridEngine) -> None:
    for folder in _FOLDERS:
        (cluster.state / folder).mkdir(parents=True)
    (cluster.state / "tmp").chmod(0o1777)
    _write_names(cluster)
    addresses = " ".join([_HEAD_ADDRESS, *map(address, HOSTS)])
    tools = shlex.quote(str(cluster.tools))
    cluster.create_namespaces(_SETUP.format(root=ROOT, dist=DIST, tools=tools, addresses=addresses))
    _link_programs(cluster)


def _write_names(cluster: GridEngine) -> None:
    files = {
        "hosts": hosts_file(),
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\nservices: files\n",
        "passwd": "".join(
            f"{name}:x:{user.uid}:{user.gid}::{cluster.home(name)}:/bin/sh\n" for name, user in USERS.items()
        ),
        "group": "".join(sorted({f"{user.group}:x:{user.gid}:\n" for user in USERS.values()})),
    }
    for name, text in files.items():
        (cluster.state / "etc" / name).write_text(text)
    for name, user in USERS.items():
        (cluster.state / "home" / name).mkdir(parents=True)
        os.chown(cluster.state / "home" / name, user.uid, user.gid)


def _link_programs(cluster: GridEngine) -> None:
    for program in [*cluster.clients, "qmod", "qrsub", "qrdel", "qhold", "qrls"]:
        (cluster.state / "path" / program).symlink_to(BIN / program)
    arch = cluster.call(DIST / SHARE / "util/arch").stdout.strip()
    (cluster.state / "bin" / arch).symlink_to(BIN)
    (cluster.state / "utilbin" / arch).symlink_to(BIN)
    (cluster.state / "util").symlink_to(DIST / SHARE / "util")
