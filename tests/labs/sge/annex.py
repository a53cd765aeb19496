"""What `up --annex` adds to the scene: the rules that real sites use and the plain scene lacks."""

from datetime import UTC, datetime, timedelta

from tests.labs.common.waiting import wait_for
from tests.labs.sge import config
from tests.labs.sge.cluster import GridEngine

# name, shortcut, type, relation, requestable, consumable, default, urgency
COMPLEXES = [
    "scratch scr MEMORY <= YES YES 0 0",
    "seats seats INT <= YES YES 0 0",
    "generation gen INT <= YES NO 0 0",
    "fabric fabric CSTRING == YES NO NONE 0",
]
# Arguments of qconf. Each queue, host and environment named here is in the plain scene or just below.
CHANGES = [
    "-aattr exechost complex_values scratch=100G,generation=3,fabric=IB bigmem",
    "-aattr exechost complex_values scratch=40G,generation=5 owned",
    "-aattr exechost complex_values generation=2,fabric=eth cpu-idle",
    "-aattr exechost complex_values seats=6 global",
    "-rattr exechost xuser_lists chemists gpu-h100",
    "-rattr queue user_lists gpu_users wide.q@@spare",
    "-rattr queue xuser_lists students wide.q@bigmem",
    "-rattr queue xprojects survey short.q",
    "-mattr queue h_vmem 6G wide.q@owned",
    "-mattr queue h_rt 12:00:00 wide.q@@spare",
    "-mattr queue h_rt 30:00:00 wide.q@bigmem",
    "-rattr queue pe_list smp wide.q@gpu-h100",
    "-rattr queue complex_values scratch=10G wide.q@cpu-idle",
    "-rattr pe user_lists chemists mpi4",
    "-mattr pe slots 24 mpi",
    "-aattr queue pe_list pair all.q",
]
QUEUES = {
    "wide.q": {"hostlist": "@spare cpu-idle gpu-h100", "slots": "24", "pe_list": "smp mpi mpi4 pair"},
    "evening.q": {"hostlist": "owned", "slots": "8", "calendar": "soon", "projects": "thesis"},
}
QUOTAS = [
    (
        "wide_shares",
        True,
        [
            "name chemistry users @chemists queues wide.q hosts {@spare} to slots=$num_proc*0.125",
            "name unfunded users {*} projects !* queues wide.q to slots=14,h_rt=20:00:00",
            "name funded projects {*} queues wide.q to slots=30,h_vmem=90G",
        ],
    ),
    ("by_environment", True, ["pes {pair,mpi4} users {*} to slots=8", "pes !* users ada to slots=2"]),
]
RUNNING = [
    ("ada", "-q wide.q@owned -pe smp 5 -l scratch=4G,seats=0.4"),
    ("bob", "-q wide.q@owned -pe smp 3 -l h_vmem=2G"),
    ("carol", "-q wide.q@bigmem -P thesis -pe smp 6 -l h_vmem=8G"),
    ("ada", "-q wide.q@cpu-idle -l scratch=6G"),
    ("carol", "-q wide.q -P survey -pe pair 4"),
]


def add(cluster: GridEngine) -> None:
    soon = datetime.now(UTC) + timedelta(hours=6)
    day = f"{soon.day}.{soon.month}.{soon.year}"
    config.load(cluster, "-Mc", cluster.call("qconf", "-sc").stdout + "\n".join(COMPLEXES) + "\n")
    config.load(cluster, "-Ahgrp", {"group_name": "@spare", "hostlist": "bigmem owned"})
    project = {"name": "thesis", "oticket": 0, "fshare": 0, "acl": "gpu_users", "xacl": "chemists"}
    config.load(cluster, "-Aprj", project)
    config.load(cluster, "-Acal", {"calendar_name": "soon", "year": f"{day}={soon:%H:%M}-24", "week": "NONE"})
    config.load(cluster, "-Ap", config.parallel_environment("pair", "2"))
    config.add_queues(cluster, QUEUES)
    for change in CHANGES:
        cluster.call("qconf", *change.split())
    config.add_quotas(cluster, QUOTAS)
    before = {task.job for task in cluster.tasks()}
    for user, options in RUNNING:
        cluster.qsub(user, "-N", "annex", *options.split())
    wait_for(
        "the annex's jobs",
        lambda: all(task.state == "r" for task in cluster.tasks() if task.job not in before),
    )
    user = config.parse_fields(cluster.call("qconf", "-suser", "carol").stdout)
    config.load(cluster, "-Muser", user | {"default_project": "thesis", "delete_time": "0"})
    cluster.call("qconf", "-au", "carol", "arusers")
    booking = f"-a {soon:%Y%m%d%H%M} -d 1:00:00 -q gpu.q@gpu-h100 -pe smp 24"
    cluster.call("qrsub", *booking.split(), user="carol")
    # With no time to decay in, an adjustment weighs only on the job that is being placed.
    scheduler = config.parse_fields(cluster.call("qconf", "-ssconf").stdout)
    changes = {"job_load_adjustments": "np_load_avg=3", "load_adjustment_decay_time": "0:0:1"}
    config.load(cluster, "-Msconf", scheduler | changes | {"max_reservation": "8"})
    cluster.scheduling_pass()
