"""The Grid Engine scene: users, hosts, queues, quotas, and the standing jobs."""

from typing import NamedTuple


class User(NamedTuple):
    uid: int
    group: str
    gid: int


class Host(NamedTuple):
    cores: int
    memory_gib: int
    complex_values: str
    load: float | None
    """Per core. A host with None has no execd."""


USERS = {
    "root": User(0, "root", 0),
    "ada": User(2001, "astro", 3001),
    "bob": User(2002, "chem", 3002),
    "carol": User(2003, "astro", 3001),
}

HOSTS = {
    "cpu-busy": Host(16, 64, "", 0.75),
    "cpu-memfull": Host(48, 64, "", 0.05),
    "cpu-idle": Host(16, 64, "", 0.0),
    "cpu-exclusive": Host(32, 128, "", 0.03),
    "cpu-disabled": Host(64, 256, "", 0.0),
    "cpu-dead": Host(64, 256, "", None),
    "cpu-alarm": Host(40, 128, "", 3.0),
    "bigmem": Host(64, 1024, "", 0.0),
    "owned": Host(56, 256, "", 0.0),
    "gpu-a100": Host(32, 256, "gpu=4,gpu_model=a100", 0.1),
    "gpu-h100": Host(32, 256, "gpu=2,gpu_model=h100", 0.0),
    "gpu-disabled": Host(32, 256, "gpu=8,gpu_model=h100", 0.0),
}
# name, shortcut, type, relation, requestable, consumable, default, urgency
COMPLEXES = [
    "h_vmem h_vmem MEMORY <= YES YES 1G 0",
    "gpu gpu INT <= YES JOB 0 0",
    "gpu_model gpu_model RESTRING == YES NO NONE 0",
    "exclusive excl BOOL EXCL YES YES 0 1000",
    "licence lic INT <= YES JOB 0 0",
    "owner owner BOOL == FORCED NO 0 0",
]
HOST_GROUPS = {
    "@healthy": "cpu-busy cpu-memfull cpu-idle cpu-exclusive",
    "@cpu": "@healthy cpu-disabled cpu-dead cpu-alarm",
    "@gpu": "gpu-a100 gpu-h100 gpu-disabled",
}
USER_SETS = {
    "chemists": "@chem",
    "students": "bob",
    # Long enough for qconf to wrap it; ada is on the last line.
    "gpu_users": ",".join(f"member{i:02}" for i in range(20)) + ",bob,carol,ada",
}
PARALLEL = {"smp": "$pe_slots", "mpi": "$fill_up", "mpi4": "4"}
QUEUES = {
    "all.q": {"hostlist": "@cpu", "h_rt": "48:00:00,[cpu-idle=24:00:00]", "seq_no": "10"},
    "short.q": {"hostlist": "cpu-busy cpu-idle", "h_rt": "01:00:00", "seq_no": "20"},
    "gpu.q": {
        "hostlist": "@gpu",
        "h_rt": "24:00:00",
        "user_lists": "gpu_users",
        "xuser_lists": "students",
        "pe_list": "smp",
        "seq_no": "30",
    },
    "bigmem.q": {"hostlist": "bigmem", "user_lists": "chemists", "seq_no": "40"},
    "project.q": {"hostlist": "owned", "projects": "survey", "seq_no": "50"},
    "owner.q": {"hostlist": "owned", "complex_values": "owner=TRUE", "seq_no": "60"},
    "serial.q": {"hostlist": "cpu-idle", "pe_list": "NONE", "h_vmem": "4G", "seq_no": "70"},
    "login.q": {"hostlist": "cpu-idle", "qtype": "INTERACTIVE", "pe_list": "NONE", "seq_no": "80"},
    "closed.q": {"hostlist": "cpu-idle", "calendar": "never", "seq_no": "90"},
    "maint.q": {"hostlist": "cpu-idle", "seq_no": "99"},
}
DISABLED = ["maint.q", "*@cpu-disabled", "*@gpu-disabled"]
# name, enabled, rules (within a set the first matching rule wins)
QUOTAS = [
    ("slots_per_user", True, ["users carol to slots=100", "users {*} queues all.q to slots=20"]),
    ("gpus_per_user", True, ["users {*} to gpu=3"]),
    ("short_per_host", True, ["queues short.q hosts {*} to slots=8"]),
    ("retired", False, ["users {*} to slots=1"]),
]
# user, name, qsub options
RUNNING = [
    ("ada", "fit", "-q all.q@cpu-busy -pe smp 12"),
    ("carol", "assemble", "-q all.q@cpu-memfull -pe smp 2 -l h_vmem=32G"),
    ("carol", "benchmark", "-q all.q@cpu-exclusive -l exclusive=true,licence=1"),
    ("ada", "train", "-q gpu.q@gpu-a100 -pe smp 4 -l gpu=2,h_vmem=8G"),
    ("carol", "infer", "-q gpu.q@gpu-a100 -l gpu=1"),
    ("bob", "sweep", "-q bigmem.q -t 1-6 -tc 2 -l h_vmem=100G"),
]
WAITING = [
    ("carol", "too-wide", "-q all.q -pe smp 64"),
    ("ada", "over-quota", "-q gpu.q -l gpu=2"),
    ("ada", "held", "-h"),
]
