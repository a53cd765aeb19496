"""The files that turn a `Site` into a Slurm installation."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path

from tests.labs.slurm.cluster import INSTALLED, Slurm
from tests.labs.slurm.site import USERS, Site, devices, fields, lines

_FIRST_SLURMD_PORT = 17001
_FIRST_GID = 61100

SLURM_CONF = """
ClusterName=lab
SlurmctldHost=login1(127.0.0.1)
SlurmUser=root
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd/%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd-%n.pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd-%n.log
MailProg=/bin/true
MessageTimeout=60
# Believe the hardware declared below, and confine nothing.
SlurmdParameters=config_overrides
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SlurmdTimeout=0
ReturnToService=1
TreeWidth=65533
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
GresTypes=gpu
SchedulerType=sched/backfill
MaxArraySize=10001
MaxJobCount=50000
PriorityType=priority/multifactor
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStorageEnforce=associations,limits,qos,safe
"""

# Both schedulers run every second, and a slow processor does not cut a pass short.
_PACE = """
bf_interval=1 sched_interval=1 batch_sched_delay=0
bf_max_time=60 bf_yield_interval=10000000 max_sched_time=30
""".split()

SLURMDBD_CONF = """
DbdHost=localhost
DbdAddr=127.0.0.1
SlurmUser=root
PidFile=/run/slurmdbd.pid
LogFile=/var/log/slurm/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""

# The binds give Slurm its usual paths, so that nothing it prints names LAB_DIR.
NAMESPACE_SETUP = """
ip address add 127.0.0.2/8 dev lo   # getaddrinfo(AI_ADDRCONFIG) ignores 127.0.0.1
for f in passwd group hosts; do mount --bind $f /etc/$f; done
mount --bind etc /etc/slurm
mount --bind state /var/lib/slurm
mount --bind log /var/log/slurm
mount --bind db /var/lib/mysql
mount --bind run /run
if [ -d installed ]; then mkdir /run/installed; mount --bind installed/ /run/installed; fi
mkdir /run/home
mount --rbind /home /run/home
mount --bind home /home
for d in /run/home/*/; do   # keep the machine's own home directories visible
    if [ -d "$d" ] && [ ! -e "${d#/run}" ]; then mkdir "${d#/run}"; mount --rbind "$d" "${d#/run}"; fi
done
"""


def ports(site: Site) -> dict[str, int]:
    """Where each node's slurmd listens."""
    return {name: port for port, name in enumerate(site.hardware(), _FIRST_SLURMD_PORT)}


def write_files(cluster: Slurm, site: Site) -> None:
    """Fill the state folder."""
    state = cluster.state
    for folder in ["db", "etc", "run/munge", "run/gpu", "state/slurmctld", "state/slurmd"]:
        (state / folder).mkdir(parents=True)
    for user, uid in USERS.items():
        (state / "home" / user).mkdir(parents=True)
        os.chown(state / "home" / user, uid, uid)
    for index in range(16):
        (state / f"run/gpu/dev{index}").symlink_to("/dev/null")

    plugins = [f"PluginDir={INSTALLED}/lib/slurm"] * cluster.installed.exists()
    shared = [line for line in site.settings if line.lower().startswith(("privatedata=", "trackwckey="))]
    etc = {
        "gres.conf": list(_gres_lines(site)),
        # cgroup/v2 would ask systemd for a scope.
        "cgroup.conf": [f"CgroupPlugin={'disabled' if cluster.version >= (24, 5) else 'cgroup/v1'}"],
        **site.files,
        "slurm.conf": [*plugins, *_slurm_conf(site)],
        "slurmdbd.conf": [SLURMDBD_CONF, *plugins, *shared, *site.files.get("slurmdbd.conf", [])],
    }
    ours = {*USERS, *site.groups}
    files = {
        **{f"etc/{name}": text for name, text in etc.items()},
        "hosts": ["127.0.0.1 localhost", "127.0.0.1 login1"],
        "passwd": [
            *_system_entries("/etc/passwd", ours),
            *(f"{user}:x:{uid}:{uid}::/home/{user}:/bin/sh" for user, uid in USERS.items()),
        ],
        "group": [
            *_system_entries("/etc/group", ours),
            *(f"{user}:x:{uid}:" for user, uid in USERS.items()),
            *(f"{name}:x:{gid}:{site.groups[name]}" for gid, name in enumerate(site.groups, _FIRST_GID)),
        ],
    }
    for name, text in files.items():
        (state / name).write_text("\n".join(text) + "\n")
    (state / "run/munge/key").write_bytes(os.urandom(128))
    for secret in ("etc/slurmdbd.conf", "run/munge/key"):
        (state / secret).chmod(0o600)


def _slurm_conf(site: Site) -> Iterator[str]:
    replaced = {line.partition("=")[0].lower() for line in site.settings}
    yield from (line for line in lines(SLURM_CONF) if line.partition("=")[0].lower() not in replaced)
    yield f"SchedulerParameters={','.join([*_PACE, *site.scheduler])}"
    port = ports(site)
    for name, node in site.hardware().items():
        settings = {"NodeAddr": "127.0.0.1", "Port": port[name], **node}
        yield " ".join([f"NodeName={name}", *(f"{key}={value}" for key, value in settings.items())])
    yield from (f"PartitionName={name} {text}" for name, text in site.partitions.items())
    yield from site.settings


def _system_entries(path: str, ours: set[str]) -> list[str]:
    """The machine's own accounts or groups, less any that clash with the site's."""
    return [row for row in Path(path).read_text().splitlines() if row.split(":")[0] not in ours]


def _gres_lines(site: Site) -> Iterator[str]:
    """A node's GPUs are dealt out to its sockets in order. The devices are all aliases of /dev/null."""
    for hosts, text in site.nodes.items():
        node = fields(text)
        kinds = [kind for name, kind, count in devices(node) if name == "gpu" for _ in range(count)]
        for index, kind in enumerate(kinds):
            cores = int(node["CoresPerSocket"])
            first = index * int(node["Sockets"]) // len(kinds) * cores
            where = f"File=/run/gpu/dev{index} Cores={first}-{first + cores - 1}"
            yield f"NodeName={hosts} Name=gpu {kind and f'Type={kind}'} {where}"
        for name, _, count in devices(node):
            if name != "gpu":
                yield f"NodeName={hosts} Name={name} Count={count}" + " Flags=CountOnly" * (name != "shard")


def write_usage(cluster: Slurm, usage: dict[int, float]) -> None:
    """Give associations a past, while slurmctld is stopped: sacctmgr can only set usage to zero."""

    def text(value: str) -> bytes:
        return struct.pack(">I", len(value) + 1) + value.encode() + b"\0"

    path = cluster.state / "state/slurmctld/assoc_usage"
    version_and_time = path.read_bytes()[:10]
    records = [
        struct.pack(">I", association) + text(f"{seconds:f}") + text("1=0") + struct.pack(">I", 0)
        for association, seconds in usage.items()
    ]
    path.write_bytes(b"".join([version_and_time, *records]))
