"""The pool and --via against a real sshd on loopback, with keys and a configuration of its own."""

import json
import os
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from nodetop.collect import capture
from nodetop.collect.parse import parse
from nodetop.collect.record import Query
from nodetop.collect.runner import Runner
from nodetop.collect.sshpool import BACKEND
from tests.collect.lsf import stand_ins
from tests.collect.lsf.scene import HARBOR
from tests.labs.common import packages
from tests.labs.common.waiting import wait_for
from tests.live.differential import program

pytestmark = pytest.mark.live

# All that either side has on its PATH, so that a scheduler installed on this machine is not found.
TOOLS = "awk cat cut date env getent grep id ls nproc printf ps sh timeout tr uname"
NVIDIA_SMI = """#!/bin/sh
case $1 in
--query-gpu*) printf 'uuid, name, memory.total [MiB], memory.used [MiB], utilization.gpu [%%]\\n'
    printf 'GPU-%s, NVIDIA A100-SXM4-80GB, 81920 MiB, %s MiB, 0 %%\\n' 0 30000 1 4;;
*) printf 'gpu_uuid, pid, used_gpu_memory [MiB]\\nGPU-0, PID, 29990 MiB\\n';;
esac
"""


def bound():
    """A socket that holds a loopback port. Until it listens, connections to it are refused."""
    held = socket.socket()
    held.bind(("127.0.0.1", 0))
    return held


def write_program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def write_configuration(folder, ports):
    """One sshd stands for several machines: each key that logs in gets its own PATH."""
    for name in ("host", "other_host", "plain", "gpu", "login", "down", "stranger"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    public = {path.stem: path.read_text() for path in folder.glob("*.pub")}
    (folder / "authorized_keys").write_text(
        "".join(
            f'environment="PATH={folder}/{name}-bin:{folder}/tools",'
            f'environment="LSF_ENVDIR={folder}/{name}-bin" {public[name]}'
            for name in ("plain", "gpu", "login", "down")
        )
    )
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{ports['sshd']}\nHostKey {folder}/host\nPidFile none\nUsePAM no\n"
        f"AuthorizedKeysFile {folder}/authorized_keys\nStrictModes no\nPermitUserEnvironment yes\n"
        f"PasswordAuthentication no\nKbdInteractiveAuthentication no\nMaxStartups 100\nSetEnv HOME={folder}\n"
    )
    (folder / "known_hosts").write_text(f"known {public['host']}changed {public['other_host']}")
    (folder / "ssh_config").write_text(
        f"Host refusing\n Port {ports['refusing']}\nHost silent\n Port {ports['silent']}\n"
        "Host unknown\n HostKeyAlias unknown\nHost changed\n HostKeyAlias changed\n"
        + "".join(
            f"Host {name}\n IdentityFile {folder}/{name}\n" for name in ("gpu", "login", "down", "stranger")
        )
        + f"Host * !gpu !login !down !stranger\n IdentityFile {folder}/plain\n"
        f"Host *\n HostName 127.0.0.1\n Port {ports['sshd']}\n HostKeyAlias known\n IdentitiesOnly yes\n"
        f" IdentityAgent none\n UserKnownHostsFile {folder}/known_hosts\n GlobalKnownHostsFile /dev/null\n"
        " StrictHostKeyChecking accept-new\n"
    )
    # ssh finds ~/.ssh by the password file, not by HOME, so a wrapper names the test's configuration.
    wrapper = f'#!/bin/sh\nexec {shutil.which("ssh")} -F {shlex.quote(str(folder))}/ssh_config "$@"\n'
    write_program(folder / "bin" / "ssh", wrapper)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    packages.install(["openssh-server", "openssh-client", "procps"])
    Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    folder = tmp_path_factory.mktemp("sshd")
    with bound() as refusing, bound() as silent:
        silent.listen()
        with bound() as spare:
            ports = {"sshd": spare.getsockname()[1]}
        write_configuration(
            folder, ports | {"refusing": refusing.getsockname()[1], "silent": silent.getsockname()[1]}
        )
        write_program(folder / "gpu-bin" / "nvidia-smi", NVIDIA_SMI.replace("PID", str(os.getpid())))
        write_program(folder / "gpu-bin" / "nproc", "#!/bin/sh\necho 4096\n")  # Free CPUs under any load.
        stand_ins.install(folder / "login-bin")
        down = "echo 'LSF is down. Please wait ...' >&2; exit 255"
        stand_ins.install(folder / "down-bin", bhosts=down, bqueues=down, lshosts=down)
        (folder / "tools").mkdir()
        for tool in TOOLS.split():
            (folder / "tools" / tool).symlink_to(shutil.which(tool))
        (folder / ".profile").write_text(f"echo 'Welcome to the login node'\nPATH={folder}/tools\n")
        log = folder / "sshd.log"
        log.touch()
        sshd = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "sshd_config", "-E", log])
        try:
            wait_for("sshd", lambda: "Server listening" in log.read_text(), 30)
            yield folder
        finally:
            sshd.terminate()
            sshd.wait()


@pytest.fixture(autouse=True)
def client(server, monkeypatch):
    monkeypatch.setenv("PATH", f"{server}/bin:{server}/tools")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(server))
    monkeypatch.setenv("XDG_CACHE_HOME", str(server))
    monkeypatch.delenv("NODETOP_HOSTS", raising=False)


def pool(monkeypatch, hosts, via=None):
    monkeypatch.setenv("NODETOP_HOSTS", hosts)
    tables = parse(capture.take(BACKEND, Runner(via)))
    return {node["node"]: node for node in tables["nodes"]}, tables


def nodetop(*arguments):
    return subprocess.run([program(), *arguments], capture_output=True, text=True)


def test_more_hosts_than_are_asked_at_once_all_report(monkeypatch):
    nodes, tables = pool(monkeypatch, "ws[01-20]")
    assert list(nodes) == [f"ws{n:02d}" for n in range(1, 21)]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert {(n["cpus_total"], n["memory_total_bytes"]) for n in nodes.values()} == {
        (len(os.sched_getaffinity(0)), memory)
    }
    assert tables["gaps"] == []


def test_gpus_and_who_holds_them(monkeypatch):
    nodes, tables = pool(monkeypatch, "gpu")
    assert (nodes["gpu"]["accelerators_total"], nodes["gpu"]["accelerators_allocated"]) == (2, 1)
    holders = [(job["job_id"], job["user_name"]) for job in tables["jobs"] if job["accelerators"]]
    assert holders == [(f"gpu:{os.getpid()}", Path("/proc/self").owner())]


def test_hosts_that_do_not_answer_are_unreachable_and_no_key_is_accepted(server, monkeypatch):
    known = (server / "known_hosts").read_text()
    nodes, _ = pool(monkeypatch, "refusing silent unknown changed stranger ws1")
    assert nodes.pop("ws1")["cpus_total"]
    assert {node["out_cause"] for node in nodes.values()} == {"unreachable"}
    said = {"refusing": "refused", "silent": "timed out", "stranger": "Permission denied"}
    for name, node in nodes.items():
        assert said.get(name, "Host key verification failed") in node["reason"]
    assert (server / "known_hosts").read_text() == known


def test_arguments_reach_the_far_side_as_they_are():
    words = (
        "a b",
        "it's",
        'say "x"',
        "$HOME",
        "`id`",
        "*",
        "a;b|c&d",
        "back\\slash",
        "two\nlines",
        "",
        "-n",
        "é",
    )
    output = Runner("ws1").run(Query("echo", ("printf", "%s\\0", *words)))
    assert (output.exit_code, tuple(output.stdout.split("\0")[:-1])) == (0, words)


def test_the_hosts_file_through_the_command_line(server):
    (server / "nodetop").mkdir(exist_ok=True)
    (server / "nodetop" / "hosts").write_text("# the lab\nws[1-2]\ngpu\nrefusing\n")
    try:
        asked = [nodetop("--json", "where", "-g", gpus) for gpus in ("1", "2")]
        health = json.loads(nodetop("--json", "health").stdout)
    finally:
        (server / "nodetop" / "hosts").unlink()
    assert [json.loads(ran.stdout)["placements"][0]["outcome"] for ran in asked] == ["starts", "waits"]
    assert "refusing" in json.dumps(health["unschedulable"])


def test_via_detects_and_reads_the_far_sides_scheduler(server):
    ran = nodetop("--via", "login", "--json", "sql", "select question, stdout from commands")
    assert ran.returncode == 0, ran.stderr
    printed = {row["question"]: row["stdout"] for row in json.loads(ran.stdout)["rows"]}
    assert printed == {output.question: output.stdout for output in HARBOR.outputs}
    assert list(HARBOR.by_question["jobs"].argv) in stand_ins.calls(server / "login-bin")


def test_via_a_machine_with_no_scheduler_is_a_pool_of_one():
    ran = nodetop("--via", "gpu", "status")
    assert ran.returncode == 0, ran.stderr
    assert "this machine only" in ran.stdout


def test_a_scheduler_that_is_down_never_becomes_a_pool():
    ran = nodetop("--via", "down", "status")
    assert (ran.returncode, ran.stdout) == (3, "")
    assert "LSF is down" in ran.stderr


@pytest.mark.parametrize("host", ["refusing", "changed"])
def test_via_a_host_that_cannot_be_reached(host):
    ran = nodetop("--via", host, "status")
    assert (ran.returncode, ran.stdout) == (3, "")
    assert host in ran.stderr
    assert "Traceback" not in ran.stderr
