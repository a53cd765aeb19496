"""Output as people paste it. Each form is compared with what scontrol or kubectl printed of the same moment."""

import re
import shutil

import pytest

from nodetop.collect.saved import read_files
from nodetop.collect.source import Source, read_file
from tests.support import FIXTURES, PUBLIC, run, run_json

PASTED = FIXTURES / "slurm-26.05-pasted"
KUBERNETES = FIXTURES / "kubernetes-1.34.3"
KEYS = {"nodes": "node", "jobs": "job_id", "queues": "queue", "limits": "limit_id"}
KEYS |= {"reservations": "reservation"}
NODE_USE = "out_cause cpus_total cpus_allocated memory_total_bytes memory_allocated_bytes"
JOB = "state user_name queue name"


def read(path):
    return read_file(Source(captured_at="2026-12-26T19:59:06+00:00"), str(path))


def figures(path, table, columns):
    return {row[KEYS[table]]: [row.get(name) for name in columns.split()] for row in read(path).tables[table]}


@pytest.fixture
def paste(tmp_path):
    def save(text):
        (path := tmp_path / "paste.txt").write_text(text)
        return path

    return save


@pytest.mark.parametrize(
    ("form", "listing", "table", "columns"),
    [
        ("sinfo.txt", "scontrol_node.txt", "nodes", "out_cause is_asleep is_reserved"),
        ("sinfo_Nl.txt", "scontrol_node.txt", "nodes", "out_cause reason"),
        ("sinfo.json.gz", "scontrol_node.txt", "nodes", "out_cause cpus_total accelerators_total labels"),
        ("scontrol_node.json.gz", "scontrol_node.txt", "nodes", f"{NODE_USE} accelerators_allocated labels"),
        ("squeue.txt", "scontrol_job.txt", "jobs", "state user_name queue node_count reason"),
        ("squeue_l.txt", "scontrol_job.txt", "jobs", "state user_name queue walltime_seconds"),
        ("squeue_all_fields.txt", "scontrol_job.txt", "jobs", f"{JOB} account qos priority cpus"),
        ("squeue.json.gz", "scontrol_job.txt", "jobs", f"{JOB} cpus memory_bytes accelerators ends_at"),
        ("scontrol_partition.json.gz", "scontrol_partition.txt", "queues", "state sharing is_default"),
        ("scontrol_reservation.json", "scontrol_reservation.txt", "reservations", "nodes starts_at"),
        ("scontrol_licenses.json", "scontrol_licenses.txt", "limits", "amount"),
        ("sacctmgr_qos.json.gz", "sacctmgr_qos.txt", "limits", "amount resource measure"),
        ("sacctmgr_assoc.json", "sacctmgr_assoc.txt", "limits", "amount resource measure"),
    ],
)
def test_a_form_agrees_with_the_full_listing(form, listing, table, columns):
    expected = figures(PASTED / listing, table, columns)
    assert expected
    assert figures(PASTED / form, table, columns) == expected


def test_squeue_start_gives_the_planned_nodes():
    assert figures(PASTED / "squeue_start.txt", "jobs", "planned_nodes")["30"] == [["x01", "x02"]]


def test_sinfo_reasons_name_who_and_why():
    found = figures(PASTED / "sinfo_R.txt", "nodes", "reason reason_set_by")
    assert found == {"c07": ["DIMM B2 errors", "root"]}


def test_a_padded_sacctmgr_table_is_read_and_cut_values_are_named(paste):
    text = (
        "      Name   Priority     MaxWall     MaxTRESPU \n"
        "---------- ---------- ----------- ------------- \n"
        "    normal          0  2-00:00:00    gres/gpu=4 \n"
        "      long         10             cpu=64,gres/+ \n"
    )
    tables = read(paste(text)).tables
    assert {(limit["resource"], limit["amount"]) for limit in tables["limits"]} == {
        ("walltime_seconds", 172800),
        ("accelerators", 4),
        ("cpus", 64),
    }
    assert any(gap["prevents_start"] and "MaxTRESPU" in gap["detail"] for gap in tables["gaps"])


def test_sinfo_without_states_gives_the_hardware_and_nothing_free(paste):
    text = "NODELIST   CPUS  MEMORY  GRES\ngn-[01-02] 32    256000  gpu:a100:4\n"
    status = run_json("--replay", paste(text), "status")
    assert (status["nodes"], status["cpus_total"], status["accelerators_total"]) == (2, 64, 8)
    assert status["effective_free_cpus"] is status["accelerators_free"] is None


def test_describe_nodes_agrees_with_the_json():
    described = figures(KUBERNETES / "describe-nodes.txt", "nodes", NODE_USE)
    listed = figures(KUBERNETES / "saved", "nodes", NODE_USE)
    # kubectl's own totals leave out a request that is made for the pod as a whole.
    assert [node for node in listed if described[node] != listed[node]] == ["cpu-podlevel"]


def test_default_sinfo_shows_idle_nodes_and_leaves_the_rest_null():
    status = run_json("--replay", PASTED / "sinfo.txt", "status")
    [cpu] = [queue for queue in status["listed"] if queue["name"] == "cpu"]
    assert (cpu["nodes"], cpu["nodes_schedulable"], cpu["effective_free_nodes"]) == (7, 6, 2)
    assert cpu["cpus_total"] is cpu["effective_free_cpus"] is None
    assert status["caveats"][-1].endswith(">& slurm.txt")


def test_partitions_alone_show_the_nodes_that_they_declare():
    status = run_json("--replay", PASTED / "scontrol_partition.txt", "status")
    [cpu] = [queue for queue in status["listed"] if queue["name"] == "cpu"]
    assert (cpu["nodes"], cpu["cpus_total"], cpu["effective_free_nodes"]) == (7, 224, None)
    assert status["nodes"] is None


def test_only_the_plainly_free_cpus_count():
    status = run_json("--replay", FIXTURES / "slurm-oddities" / "slurm-state-suffixes.txt", "status")
    assert status["yours"]["free_cpus_at_most"] == status["listed"][0]["free_cpus_at_most"] == 22


def test_no_state_suffix_is_free(paste):
    lines = [f"main* up infinite 1 idle{mark} 8 n{at}" for at, mark in enumerate(["", *"*~#!%$@^-+"])]
    text = "\n".join(["PARTITION AVAIL TIMELIMIT NODES STATE CPUS NODELIST", *lines, ""])
    [queue] = run_json("--replay", paste(text), "queues")["queues"]
    assert (queue["nodes"], queue["effective_free_nodes"], queue["effective_free_cpus"]) == (11, 1, 8)


@pytest.mark.parametrize("prompt", ["[ada@login1 ~]$ ", "(base) ada@hpc:~/run$ ", "$ ", "+ ", "login1% "])
def test_one_paste_holds_several_commands(paste, prompt):
    commands = {"id": "id.txt", "sinfo": "sinfo.txt", "squeue -l": "squeue_l.txt"}
    text = "".join(f"{prompt}{command}\n{(PASTED / name).read_text()}" for command, name in commands.items())
    snapshot = read(paste(f"Hello, why is it waiting?\n\n{text}{prompt}\n"))
    assert (len(snapshot.tables["nodes"]), len(snapshot.tables["jobs"])) == (41, 31)
    assert snapshot.capture.user == "ada"


def test_tables_never_promise_a_start(tmp_path):
    for name in (
        "sinfo.txt",
        "sinfo_Nl.txt",
        "squeue_l.txt",
        "id.txt",
        "sacctmgr_qos.txt",
        "sacctmgr_assoc.txt",
    ):
        shutil.copy(PASTED / name, tmp_path)
    places = run_json("--replay", tmp_path, "where", "--all")["placements"]
    assert len(places) == 21
    assert not any(place["starts_now"] for place in places)


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("scontrol_job.txt", "jobs"),
        ("scontrol_node.txt", "nodes"),
        ("sacctmgr_qos.txt", "limits"),
        ("sinfo.txt", "nodes"),
        ("squeue.txt", "jobs"),
    ],
)
@pytest.mark.parametrize("warning", ["scontrol: WARNING: SlurmdTimeout=0 is unusual", "Lmod: LANG=C is set"])
def test_warnings_and_trailing_spaces_change_nothing(paste, name, table, warning):
    text = f"{warning}\n" + (PASTED / name).read_text().replace("\n", "  \n")
    assert read(paste(text)).tables[table] == read(PASTED / name).tables[table]


def test_colours_and_no_break_spaces_change_nothing(paste):
    text = "\x1b[1;32m" + (PASTED / "sinfo.txt").read_text().replace("\n", "\x1b[0m\n").replace(" ", "\xa0")
    assert read(paste(text)).tables["nodes"] == read(PASTED / "sinfo.txt").tables["nodes"]


@pytest.mark.parametrize(
    "text",
    [
        '{"nodes": [{"name": "n1", "state": ["IDLE"], "cpus": 4, "comment": "hunter2", "extra": "hunter2"}]}\n',
        '{"slurm_conf": {"ClusterName": "n1", "JobCompHost": "https://me:hunter2@db", "StoragePass": "hunter2"}}',
        "NODELIST|STATE|CPUS|COMMENT\nn1|idle|4|hunter2\n",
    ],
)
def test_comments_and_passwords_are_not_kept(paste, text):
    [output] = read_files({paste(text): text}, PASTED, None, "slurm").outputs
    assert "n1" in output.stdout
    assert "hunter2" not in output.stdout


@pytest.mark.parametrize("name", ["squeue_all_fields.txt", "squeue.json.gz"])
def test_command_lines_and_folders_are_not_kept(name):
    [output] = read(PASTED / name).capture.outputs
    assert "ada" in output.stdout
    assert "/home/" not in output.stdout


@pytest.mark.parametrize(
    ("name", "seems", "instead"),
    [
        ("sacct_P_ALL.txt", "past jobs", "nodetop import"),
        ("sinfo_T.txt", "sinfo -T", "slurm.txt"),
        ("sacctmgr_resource.txt", "no limits", "slurm.txt"),
        ("sacctmgr_account.json", "no limits", "slurm.txt"),
    ],
)
def test_what_is_not_read_gets_two_lines(name, seems, instead):
    ran = run("--replay", PASTED / name)
    first, second = ran.stderr.splitlines()
    assert (ran.status, ran.stdout) == (2, "")
    assert seems in first
    assert instead in second


def test_sshare_is_not_taken_for_associations(tmp_path):
    for name in ("sshare_a_l_P.txt", "sinfo.txt"):
        shutil.copy(PASTED / name, tmp_path)
    assert read(tmp_path).tables["memberships"] == []


@pytest.mark.skipif(not PUBLIC.exists(), reason="published output is not shipped")
def test_published_node_listings_have_the_counted_figures():
    checked = 0
    for line in (PUBLIC / "SOURCES.tsv").read_text().splitlines():
        name, counted = line.split("\t")[0], re.search(r"\b(?:distinct_)?nodes=(\d+)", line.split("\t")[-1])
        if re.match(r"slurm/.*(?:nodes\.json|sinfo(?!-nodes))", name) and counted:
            assert len(read(PUBLIC / name).tables["nodes"]) == int(counted[1]), name
            checked += 1
    assert checked >= 6
