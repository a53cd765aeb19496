"""nodetop against a real Kubernetes control plane: ask, then really submit."""

import json
import shlex
from random import Random

import pytest

from tests.labs.handle import Lab
from tests.labs.kubernetes.annex import ZONE
from tests.labs.kubernetes.draws import draw
from tests.labs.kubernetes.objects import pod
from tests.live import differential
from tests.live.differential import Score

pytestmark = pytest.mark.live
BACKEND = ("--backend", "kubernetes")


@pytest.fixture(scope="module")
def lab():
    with Lab("kubernetes", "--annex") as running:
        yield running


def ask(lab, *arguments, user="ada"):
    return differential.ask(lab, *BACKEND, *arguments, user=user)


def submit(lab, offer):
    """Do what an answer's submit line says."""
    words = shlex.split(offer["submit_line"])
    if words[0] == "printf":
        return lab.truth(["-n", offer["queue"], "--manifest", words[2]])
    times = words[4].rstrip(");") if words[0] == "for" else "1"
    return lab.truth(["--nodes", times, "--run", *offer["submit_flags"]])


def test_random_requests_and_their_fixes(lab, tmp_path):
    random, score, fixed = Random(differential.seed()), Score(), Score()
    for number in range(differential.draws(10)):
        drawn = draw(random)
        script = [tmp_path / "drawn.json"] if drawn.manifest else []
        for path in script:
            path.write_text(drawn.manifest)
        answer = ask(lab, "why", *["--no-fixes"] * bool(number % 5), *script, *drawn.arguments)
        score.add(shlex.join(drawn.options), answer["outcome"], lab.truth(drawn.options))
        for fix in answer["fixes"][:1]:
            fixed.add(fix["submit_line"], fix["outcome"], submit(lab, fix))
    score.check()
    fixed.check()


@pytest.mark.parametrize(
    ("flags", "nodes"),
    [
        ("-g 4", ["gpu-amd"]),
        ("-g 1 --needs cuda --gpu-mem 60", ["gpu-a100"]),
        ("-N 2 -c 20 --mem 8 --tolerates dedicated -t 30", ["cpu-dedicated", "cpu-soft"]),
    ],
)
def test_the_best_placement_lands_where_it_must(lab, flags, nodes):
    best = ask(lab, "where", *flags.split())["placements"][0]
    assert (best["outcome"], best["access"]) == ("starts", "confirmed")
    assert submit(lab, best)["nodes"] == nodes


def spread(**more):
    selector = {"matchLabels": {"app": "database"}}
    rule = {
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": selector,
    }
    return {"topologySpreadConstraints": [rule | more]}


def main(**more):
    return {"containers": [{"name": "main", "image": "x"} | more]}


IN_EAST = {"nodeSelector": {ZONE: "east"}}
SPECS = [
    spread(),
    spread(topologyKey="rack"),
    spread() | IN_EAST,
    spread(nodeAffinityPolicy="Ignore") | IN_EAST,
    spread(nodeAffinityPolicy="Ignore", maxSkew=2) | IN_EAST,
    spread(minDomains=2) | IN_EAST,
    main(name="Main_1"),
    main(volumeMounts=[{"name": "data", "mountPath": "/data"}]),
    main(resources={"limits": {"hugepages-2Mi": "4Mi"}}),
    main(resources={"limits": {"hugepages-2Mi": "3Mi", "cpu": "1"}}),
    {"nodeSelector": {ZONE: "far east"}},
    {"tolerations": [{"key": "vm", "operator": "Exists", "value": "yes"}]},
    {"tolerations": [{"value": "yes"}]},
]


def test_spread_constraints_and_slips_need_no_dry_run(lab, tmp_path):
    path, score = tmp_path / "pod.json", Score()
    differential.run(lab, *BACKEND, "snapshot", "-o", tmp_path / "now.parquet").check_returncode()
    for spec in SPECS:
        item = pod("copy", "open", None, **main() | spec)
        item["metadata"]["labels"] = {"app": "database"}
        path.write_text(json.dumps(item))
        answer = ask(lab, "--replay", tmp_path / "now.parquet", "why", "--no-fixes", path)
        score.add(spec, answer["outcome"], lab.truth(["-n", "open", "--manifest", path.read_text()]))
    assert not score.wrong + score.unknown, str(score)


def test_a_policy_that_no_listing_shows_refuses_every_vendors_gpu(lab):
    assert lab.truth(["-n", "guarded", "--gpus", "4"])["outcome"] == "rejected"
    assert ask(lab, "why", "-q", "guarded", "-g", "4")["outcome"] == "rejected"


def test_a_namespaced_user(lab):
    assert ask(lab, "why", "-c", "4", "--mem", "1", user="bob")["outcome"] == "rejected"
    unseen = ask(lab, "why", "-c", "1", "--mem", "1", user="bob")
    assert (unseen["outcome"], unseen["access"]) == ("unknown", "confirmed")


def test_a_snapshot_holds_no_secret_and_asking_creates_nothing(lab, tmp_path):
    main = {"name": "main", "image": "x", "args": ["hunter2"], "env": [{"name": "KEY", "value": "hunter2"}]}
    held = pod("private", "open", None, containers=[main], schedulingGates=[{"name": "example.com/wait"}])
    # `apply` also copies the whole pod into an annotation.
    assert lab.run(["kubectl", "apply", "-f", "-"], stdin=json.dumps(held)).returncode == 0
    everything = ["kubectl", "get", "pods,jobs", "-A", "-o", "name"]
    try:
        before = lab.run(everything, user="admin").stdout
        assert differential.run(lab, *BACKEND, "snapshot", "-o", tmp_path / "now.json").returncode == 0
        assert ask(lab, "check", "-q", "open")["queues"]["open"]["allowed"]
        assert lab.run(everything, user="admin").stdout == before
    finally:
        lab.run(["kubectl", "delete", "pod", "private"])
    text = (tmp_path / "now.json").read_text()
    assert "example.com/wait" in text
    assert "hunter2" not in text
