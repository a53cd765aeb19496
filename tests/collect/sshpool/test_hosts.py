import os
import shutil

import pytest

from nodetop.collect.record import Output
from nodetop.collect.runner import Runner
from nodetop.collect.sshpool import BACKEND, hosts
from nodetop.errors import SourceError, UsageError


@pytest.fixture
def hosts_file(tmp_path, monkeypatch):
    monkeypatch.delenv("NODETOP_HOSTS", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "nodetop").mkdir()
    return tmp_path / "nodetop" / "hosts"


def test_the_variable_outranks_the_file(hosts_file, monkeypatch):
    hosts_file.write_text("other\n")
    monkeypatch.setenv("NODETOP_HOSTS", "gpu[08-10], ada@ws1 gpu09")
    assert hosts.configured() == ["gpu08", "gpu09", "gpu10", "ada@ws1"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("prompt", ["", "ada@laptop:~$ cat hosts\r\n", "root@laptop:~# cat hosts\r\n"])
def test_a_file_as_people_save_it(hosts_file, encoding, prompt):
    text = prompt + "ada@ws1 # mine\r\n\r\n# the lab\r\n  gpu[1-2]#new\r\nbob@ws2 # his\r\n"
    hosts_file.write_bytes(text.encode(encoding))
    assert hosts.configured() == ["ada@ws1", "gpu1", "gpu2", "bob@ws2"]


@pytest.mark.parametrize("text", [None, "", "# nobody yet\n"])
def test_no_hosts_means_this_machine_without_ssh(hosts_file, text):
    if text is not None:
        hosts_file.write_text(text)
    assert [query.argv for query in BACKEND.queries({})] == [("sh", "-s")]


def test_an_unreadable_file_is_not_taken_for_no_file(hosts_file):
    hosts_file.mkdir()
    with pytest.raises(SourceError, match="hosts"):
        hosts.configured()


@pytest.mark.parametrize(
    "name",
    ["-v", "-oPort=1", "-[1-2]", "ada@-v", "-l@ws1", "a;b", "$(a)", "a`b`", "a%h", "a/b", "a\x1bb", "a$"],
)
def test_a_name_that_ssh_or_a_shell_could_act_on_is_refused(name):
    with pytest.raises(UsageError, match="is not a host name"):
        hosts.parse(f"ws1\n{name}\nws2", "NODETOP_HOSTS")


@pytest.mark.parametrize(("text", "message"), [("n[1-5000]", "more than 4,096"), ("n[3-1]", "not a range")])
def test_bad_ranges(text, message):
    with pytest.raises(UsageError, match=message):
        hosts.parse(text, "NODETOP_HOSTS")


def test_only_other_machines_are_asked_over_ssh(monkeypatch):
    monkeypatch.setenv("NODETOP_HOSTS", "localhost,ws1,ws2")
    (first,) = BACKEND.queries({})
    done = {first.question: Output(first.question, first.argv, 0, "ws1.example.org\n")}
    local, own, other = (query.argv for query in BACKEND.queries(done))
    assert local == own == ("sh", "-s")
    assert other[0] == "ssh"
    assert other[-4:] == ("--", "ws2", "sh", "-s")
    assert {"-oBatchMode=yes", "-oStrictHostKeyChecking=yes"} <= set(other)


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs OpenSSH's client")
@pytest.mark.parametrize("is_via", [False, True], ids=["pool", "via"])
def test_a_configured_remote_command_does_not_stop_ours(is_via, monkeypatch, tmp_path):
    (tmp_path / "config").write_text("Host *\n  RemoteCommand tmux new -A\n  RequestTTY yes\n")
    # With -G, ssh prints the configuration that it would use and connects to nothing.
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -G -F {tmp_path}/config "$@"\n')
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("NODETOP_HOSTS", "box.invalid")
    (name,) = BACKEND.queries({})
    (probe,) = BACKEND.queries({name.question: Output(name.question, name.argv, 0, "here\n")})
    output = Runner(via="box.invalid").run(name) if is_via else Runner().run(probe)
    assert (output.exit_code, output.stderr) == (0, "")
