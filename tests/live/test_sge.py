"""nodetop against a real Grid Engine: ask it, then really submit."""

import random
import re

import pytest

from tests.labs.handle import Lab
from tests.live.differential import Score, ask, draws, run, seed

pytestmark = pytest.mark.live

USERS = ("ada", "bob", "carol")
# For each queue: how often it is drawn, its hosts, and the options without which it takes nothing.
QUEUES = {
    None: (3, [], []),
    "all.q": (
        6,
        ["cpu-busy", "cpu-idle", "cpu-memfull", "cpu-exclusive", "cpu-alarm", "@healthy", "cpu-*"],
        [],
    ),
    "short.q": (3, ["cpu-busy", "cpu-idle"], []),
    "gpu.q": (5, ["gpu-a100", "gpu-h100", "gpu-disabled"], []),
    "bigmem.q": (2, [], []),
    "project.q": (1, [], ["-P", "survey"]),
    "owner.q": (1, [], ["-l", "owner=true"]),
    "serial.q": (1, [], []),
    "all.q,short.q": (0.5, [], []),
    **{name: (0.2, [], []) for name in ("login.q", "closed.q", "maint.q", "nowhere.q")},
}
ANNEX_QUEUES = QUEUES | {
    "wide.q": (14, ["owned", "bigmem", "cpu-idle", "gpu-h100", "@spare"], []),
    "evening.q": (2, [], ["-P", "thesis"]),
}
EXTRAS = [
    *(
        "exclusive=true",
        "licence=1",
        "gpu_model=h100",
        "gpu_model=a*",
        "arch=lx-*",
        "num_proc=16",
        "m_core=40",
    ),
    *("h=!cpu-idle", "hostname=cpu-busy|gpu-a100", "mem_free=60G", "mf=100G", "s_rt=600", "gpu=0", "nope=1"),
]
ANNEX_EXTRAS = [
    "scratch=3G",
    "scratch=9G",
    "scr=30G",
    "seats=1",
    "seats=5",
    "gen=3",
    "gen=5",
    "fabric=ib",
] * 3


@pytest.fixture(scope="module")
def lab():
    with Lab("sge") as running:
        yield running


@pytest.fixture(scope="module")
def annex():
    with Lab("sge", "--annex") as running:
        yield running


def draw(rng, has_annex):
    queues = ANNEX_QUEUES if has_annex else QUEUES
    (queue,) = rng.choices(list(queues), [weight for weight, _, _ in queues.values()])
    _, hosts, needed = queues[queue]
    options, resources = [], []
    if queue:
        options += ["-q", f"{queue}@{rng.choice(hosts)}" if hosts and rng.random() < 0.3 else queue]
    if rng.random() < 0.6:
        pe = rng.choice(["smp"] * 6 + ["mpi", "mpi", "mpi4", "mp*"] + ["pair", "pair"] * has_annex)
        slots = rng.choice(
            [1, 2, 2, 3, 4, 4, 5, 6, 8, 8, 9, 10, 11, 12, 16, 17, 20, 24, 32, 60, "2-8", "10-"]
        )
        options += ["-pe", pe, str(slots)]
    if rng.random() < 0.6:
        resources.append(
            f"h_rt={rng.choice(['0:10:0', '0:10:0', '3600', '3601', '8:0:0', '24:0:0', '30:0:0'])}"
        )
    if rng.random() < 0.5:
        resources.append(
            f"h_vmem={rng.choice(['500M', '1G', '2G', '4G', '4100M', '8G', '13G', '64g', '300G'])}"
        )
    if rng.random() < (0.7 if queue == "gpu.q" else 0.05):
        resources.append(f"gpu={rng.choice([1, 1, 1, 2, 2, 3, 4])}")
    if rng.random() < 0.3:
        resources.append(rng.choice(EXTRAS + ANNEX_EXTRAS * has_annex))
    options += ["-l", ",".join(resources)] if resources else []
    if rng.random() < 0.75:
        options += needed
    if rng.random() < (0.25 if has_annex else 0.05):
        options += ["-P", rng.choice(["survey", "thesis"])]
    if rng.random() < 0.05:
        options += rng.choice(
            [["-w", "e"], ["-t", "1-3"], ["-hold_jid", "1"], ["-soft", "-l", rng.choice(EXTRAS), "-hard"]]
        )
    return rng.choice(USERS), options


def compare(lab, has_annex):
    rng, score = random.Random(seed()), Score()
    for _ in range(draws(4)):
        user, options = draw(rng, has_annex)
        answer = ask(lab, "why", "--", *options, user=user)
        score.add(" ".join([user, *options]), answer["outcome"], lab.truth(options, user=user))
        for fix in answer["fixes"][:1]:
            assert lab.truth(fix["submit_flags"], user=user)["outcome"] == "started", (user, options, fix)
    score.check()


def test_random_requests(lab):
    compare(lab, has_annex=False)


def test_random_requests_under_rarer_rules(annex):
    compare(annex, has_annex=True)


@pytest.mark.parametrize(
    ("user", "shape"),
    [
        ("ada", "-c 4 --mem 16"),
        ("carol", "-g 2 -c 3 --mem 64 --needs fp8"),
        ("carol", "-N 2 -c 4 -q all.q"),
        ("bob", "--mem 500 -t 2-0"),
    ],
)
def test_the_line_that_where_prints_starts(lab, user, shape):
    best = ask(lab, "where", *shape.split(), user=user)["placements"][0]
    assert (best["verdict"], best["access"]) == ("RUN NOW", "confirmed")
    assert lab.truth(best["submit_flags"], user=user)["outcome"] == "started"


def test_a_dry_run_leaves_no_job(lab):
    def numbers():
        return re.findall(r"<JB_job_number>(\d+)", lab.run(["qstat", "-u", "*", "-xml"]).stdout)

    before = numbers()
    queues = ask(lab, "check", "-q", "all.q,bigmem.q")["queues"]
    assert (queues["all.q"]["allowed"], queues["bigmem.q"]["category"]) == (True, "ACCESS_DENIED")
    assert numbers() == before


def test_it_is_detected_and_a_dead_qmaster_is_no_empty_cluster(lab):
    assert ask(lab, "status")["snapshot"]["backend"] == "sge"
    # Nothing listens on this port of the lab's own loopback.
    done = run(lab, "status", SGE_QMASTER_PORT="6443")
    assert (done.returncode, done.stdout) == (3, "")
