"""The command line as a whole: help, aliases, flags and exit statuses."""

import re
import shlex

import pytest
import typer

from nodetop.cli.main import ALIASES, app
from tests.support import ROOT, run, run_json

GROUP = typer.main.get_command(app)
# These need a live cluster, a store that can be written, or someone at the other end. Their own tests run them.
NOT_ON_THE_DEMO = {
    "backfill",
    "check",
    "collect",
    "compact",
    "import",
    "prune",
    "rebuild",
    "mcp",
    "shell",
}
EXAMPLES = [
    line.strip().removeprefix("nodetop ")
    for name, command in [("", GROUP), *GROUP.commands.items()]
    for line in (command.epilog or "").splitlines()
    if line.strip().startswith("nodetop ") and name not in NOT_ON_THE_DEMO
]


@pytest.mark.parametrize("example", EXAMPLES)
def test_each_example_in_the_help_runs(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = run("--replay", "demo", *shlex.split(example))
    assert ran.status == 0, ran.stderr
    assert ran.stdout or list(tmp_path.iterdir())


@pytest.mark.parametrize("name", GROUP.commands)
def test_each_command_and_flag_is_documented(name):
    command, manual = GROUP.commands[name], "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert command.help
    assert "nodetop " in command.epilog
    assert re.search(rf"`(nodetop )?{name}\b", manual)
    for parameter in command.params:
        if not getattr(parameter, "hidden", False):
            assert parameter.help, parameter.name
            assert any(flag in manual for flag in parameter.opts) or not parameter.opts[0].startswith("-"), (
                parameter.opts
            )


def test_aliases_and_global_options_work_anywhere():
    assert set(ALIASES.values()) <= set(GROUP.commands)
    assert run_json("partitions", "-p", "gpu", "--replay=demo") == run_json(
        "--replay", "demo", "queues", "-q", "gpu"
    )


def test_all_never_widens_a_named_queue():
    assert [
        place["queue"] for place in run_json("--replay", "demo", "where", "-q", "gpu", "--all")["placements"]
    ] == ["gpu"]


@pytest.mark.parametrize(
    ("line", "status"), [("where -g 64", 1), ("why -q paused", 1), ("why -q scavenge", 0), ("where", 0)]
)
def test_exit_statuses(line, status):
    assert run("--replay", "demo", *line.split()).status == status


def test_whole_cards_rank_before_slices():
    places = run_json("--replay", "demo", "where", "-g", "4")["placements"]
    assert [(place["queue"], place["verdict"]) for place in places[:3]] == [
        ("gpu-typed", "RUN NOW"),
        ("gpu", "LIMIT"),
        ("mig", "RUN NOW"),
    ]


def test_nodes_holds_back_all_but_twenty_and_says_so():
    listing = run_json("--replay", "demo", "nodes")
    assert (len(listing["nodes"]), 20 + listing["held_back"] + listing["hidden_no_access"]) == (20, 60)


def test_exclude_goes_by_count_and_not_by_name():
    assert run("--replay", "demo", "exclude", "--gpu-nodes").stdout == "gn-[01-09],gt-[01-02],mig-01,sh-01\n"


def test_a_node_shows_each_jobs_share_of_it():
    [job] = run_json("--replay", "demo", "jobs", "--node", "cn-008")["jobs"]
    assert (job["cpus"], job["share"]["cpus"], job["share"]["memory_bytes"]) == (120, 40, 60 * 2**30)


@pytest.mark.parametrize(
    ("variables", "has_color", "is_ascii"),
    [
        ({}, False, False),
        ({"FORCE_COLOR": "1"}, True, False),
        ({"FORCE_COLOR": "1", "NO_COLOR": "1", "LANG": "C"}, False, True),
    ],
)
def test_the_terminal_is_respected(variables, has_color, is_ascii, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    text = run("--replay", "demo", "gpus").stdout
    assert ("\x1b[" in text, text.isascii()) == (has_color, is_ascii)
