"""The files that turn the scene into a Slurm site."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tests.labs.slurm.bulk import Bulk
from tests.labs.slurm.scene import GROUPS, JOB_SUBMIT_LUA, NODES, PARTITIONS, USERS, expand

_FIRST_SLURMD_PORT = 17001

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
# A preempted job may restart once its credential expires; keep that short.
AuthInfo=cred_expire=20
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
GresTypes=gpu,shard
SchedulerType=sched/backfill
SchedulerParameters=bf_interval=1,sched_interval=1,batch_sched_delay=0,bf_window=2880,default_queue_depth=10000
MaxArraySize=10001
MaxJobCount=50000
PriorityType=priority/multifactor
# No fair-share weight: the order of the queue must not drift while the lab is up.
PriorityWeightAge=1000
PriorityWeightQOS=100000
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
Licenses=matlab:2,ansys:4
JobSubmitPlugins=lua
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStorageEnforce=associations,limits,qos,safe
AccountingStorageTRES=gres/gpu,gres/gpu:a100,gres/shard
"""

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
mkdir /run/home
mount --rbind /home /run/home
mount --bind home /home
for d in /run/home/*/; do   # keep the machine's own home directories visible
    if [ -d "$d" ] && [ ! -e "${d#/run}" ]; then mkdir "${d#/run}"; mount --rbind "$d" "${d#/run}"; fi
done
"""


def write_files(state: Path, bulk: Bulk, settings: Sequence[str]) -> None:
    """Fill the state folder. `settings` are extra lines for slurm.conf."""
    for folder in ["db", "etc", "run/munge", "run/gpu", "state/slurmctld", "state/slurmd"]:
        (state / folder).mkdir(parents=True)
    for user, uid in USERS.items():
        (state / "home" / user).mkdir(parents=True)
        os.chown(state / "home" / user, uid, uid)
    for index in range(8):
        (state / f"run/gpu/dev{index}").symlink_to("/dev/null")

    partitions = [f"PartitionName={line}" for line in PARTITIONS.strip().splitlines()]
    privacy = [line for line in settings if line.lower().startswith("privatedata=")]
    files = {
        "etc/slurm.conf": [SLURM_CONF, *_node_lines(), *partitions, *bulk.conf(), *settings],
        "etc/slurmdbd.conf": [SLURMDBD_CONF, *privacy],
        "etc/gres.conf": list(_gres_lines()),
        "etc/cgroup.conf": ["CgroupPlugin=cgroup/v1"],  # v2 would ask systemd for a scope
        "etc/job_submit.lua": [JOB_SUBMIT_LUA],
        "hosts": ["127.0.0.1 localhost", "127.0.0.1 login1"],
        "passwd": [
            *_system_entries("/etc/passwd"),
            *(f"{user}:x:{uid}:{uid}::/home/{user}:/bin/sh" for user, uid in USERS.items()),
        ],
        "group": [
            *_system_entries("/etc/group"),
            *(f"{user}:x:{uid}:" for user, uid in USERS.items()),
            *(f"{group}:x:{gid}:{members}" for group, (gid, members) in GROUPS.items()),
        ],
    }
    for name, lines in files.items():
        (state / name).write_text("\n".join(lines) + "\n")
    (state / "run/munge/key").write_bytes(os.urandom(128))
    for secret in ("etc/slurmdbd.conf", "run/munge/key"):
        (state / secret).chmod(0o600)


def _node_lines() -> Iterator[str]:
    nodes = [(name, *details) for hosts, details in NODES.items() for name in expand(hosts)]
    for port, (name, hardware, gres) in enumerate(nodes, _FIRST_SLURMD_PORT):
        yield f"NodeName={name} NodeAddr=127.0.0.1 Port={port} {hardware}" + (gres and f" Gres={gres}")


def _system_entries(path: str) -> list[str]:
    """The machine's own accounts or groups, less any that clash with the scene's."""
    return [row for row in Path(path).read_text().splitlines() if row.split(":")[0] not in {*USERS, *GROUPS}]


def _gres_lines() -> Iterator[str]:
    """gres.conf lines. The devices are all aliases of /dev/null."""
    for hosts, (_, gres) in NODES.items():
        first = 0
        for item in filter(None, gres.split(",")):
            name, *kind, count = item.split(":")
            if name == "shard":
                yield f"NodeName={hosts} Name=shard Count={count}"
                continue
            last = first + int(count) - 1
            typed = f"Type={kind[0]} Cores=0-31" if kind else ""  # Cores= makes Slurm print (S:0-1)
            yield f"NodeName={hosts} Name={name} File=/run/gpu/dev[{first}-{last}] {typed}"
            first = last + 1
