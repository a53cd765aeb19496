"""Starting Grid Engine's daemons and building the scene."""

import argparse

from tests.labs.common.waiting import wait_for
from tests.labs.sge import annex, config, machine, scene
from tests.labs.sge.cluster import BIN, COMMON, DIST, ROOT, SHARE, GridEngine

_FIRST_EXECD_PORT = 6500
_SPOOL = ROOT / "spool/db"
# Replaces this machine's figures with each host's made-up hardware.
_LOAD_SENSOR = f"""#!/bin/sh
while read -r line && [ "$line" != quit ]; do cat {ROOT}/load/"$(uname -n)"; done
"""
_LIVE_HOSTS = {name: host for name, host in scene.HOSTS.items() if host.load is not None}


def add_up_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--annex", action="store_true", help="add queues and quotas with rarer rules")


def boot(cluster: GridEngine, options: argparse.Namespace) -> None:
    machine.create(cluster)
    _write_bootstrap(cluster)
    _start_qmaster(cluster)
    config.add_hosts(cluster)
    for name in _LIVE_HOSTS:
        _start_execd(cluster, name)
    config.add_policy(cluster)
    wait_for("load reports", lambda: _all_hosts_report(cluster))
    _submit(cluster, scene.RUNNING)
    wait_for(
        "the jobs to start",
        lambda: len({task.job for task in cluster.tasks() if task.state == "r"}) == len(scene.RUNNING),
    )
    _submit(cluster, scene.WAITING)
    cluster.scheduling_pass()
    if options.annex:
        annex.add(cluster)


def _write_bootstrap(cluster: GridEngine) -> None:
    def write(target: str, defaults: str, **changes: object) -> None:
        fields = config.parse_fields((cluster.tools / SHARE / defaults).read_text())
        (cluster.state / target).write_text(config.format_fields({**fields, **changes}))

    (cluster.state / COMMON / "act_qmaster").write_text(f"{cluster.hostname}\n")
    (cluster.state / "load/sensor").write_text(_LOAD_SENSOR)
    (cluster.state / "load/sensor").chmod(0o755)
    write(
        f"{COMMON}/bootstrap",
        "default-bootstrap",
        admin_user="none",
        ignore_fqdn="true",
        spooling_params=_SPOOL,
        binary_path=ROOT / "bin",
        qmaster_spool_dir=ROOT / "spool/qmaster",
    )
    write(
        "global",
        "default-configuration",
        execd_spool_dir=ROOT / "spool/execd",
        mailer="/bin/true",
        load_sensor=ROOT / "load/sensor",
        load_report_time="00:00:03",
    )


def _start_qmaster(cluster: GridEngine) -> None:
    resources = DIST / SHARE / "util/resources"
    cluster.call(BIN / "spoolinit", "berkeleydb", "libspoolb", _SPOOL, "init")
    cluster.call(BIN / "spooldefaults.bin", "configuration", ROOT / "global")
    cluster.call(BIN / "spooldefaults.bin", "complexes", resources / "centry")
    cluster.call(BIN / "spooldefaults.bin", "usersets", resources / "usersets")
    cluster.call(BIN / "spooldefaults.bin", "managers", "root")
    cluster.call(BIN / "sge_qmaster")
    wait_for("sge_qmaster", lambda: cluster.succeeds("qconf", "-sh"))


def _load_report(name: str) -> str:
    cores, gib, _, load = scene.HOSTS[name]
    assert load is not None
    values: dict[str, object] = {"num_proc": cores, "m_socket": 2, "m_core": cores, "m_thread": cores}
    for kind in ("mem", "virtual"):
        values |= {f"{kind}_total": f"{gib}G", f"{kind}_used": "2G", f"{kind}_free": f"{gib - 2}G"}
    for span in ("avg", "short", "medium", "long"):
        values |= {f"load_{span}": load * cores, f"np_load_{span}": load}
    return "begin\n" + "".join(f"{name}:{key}:{value}\n" for key, value in values.items()) + "end\n"


def _start_execd(cluster: GridEngine, name: str) -> None:
    (cluster.state / "load" / name).write_text(_load_report(name))
    (cluster.state / f"etc/hosts.{name}").write_text(machine.hosts_file(name))
    script = f"""
        hostname {name}
        mount --bind {ROOT}/etc/hosts.{name} /etc/hosts
        {BIN}/sge_execd
        while :; do sleep 86400; done
    """
    # An execd ends a job by killing every process that has the job's extra group id, and all execds hand
    # out the same ids. So each needs a PID namespace of its own.
    unshare = ["unshare", "--uts", "--mount", "--pid", "--fork", "--mount-proc"]
    port = _FIRST_EXECD_PORT + list(scene.HOSTS).index(name)
    cluster.spawn(name, *unshare, "bash", "-ec", script, env={"SGE_EXECD_PORT": str(port)})


def _all_hosts_report(cluster: GridEngine) -> bool:
    rows = [row.split() for row in cluster.call("qhost").stdout.splitlines()]
    cores = {row[0]: row[2] for row in rows if len(row) > 2}
    return all(cores.get(name) == str(host.cores) for name, host in _LIVE_HOSTS.items())


def _submit(cluster: GridEngine, jobs: list[tuple[str, str, str]]) -> None:
    for user, name, options in jobs:
        cluster.qsub(user, "-N", name, *options.split())
