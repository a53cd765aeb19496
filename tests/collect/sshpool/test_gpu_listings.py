import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodetop.collect import snapshot_file
from nodetop.collect.parse import parse
from nodetop.collect.sshpool import BACKEND, listings
from nodetop.collect.units import MIB
from tests.support import FIXTURES, PUBLIC, capture_of, table

LISTINGS = FIXTURES / "sshpool-1" / "gpu-listings"
SECRET = "hunter2-5e3f"


def published():
    if not PUBLIC.exists():
        return []
    with (PUBLIC / "SOURCES.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [pytest.param(row, id=row["file"]) for row in rows if row["system"] in ("nvidia-smi", "rocm-smi")]


def replay(path):
    return snapshot_file.read(path).capture


@pytest.mark.parametrize("source", published())
def test_published_listings_give_their_counted_facts(source):
    facts = dict(fact.split("=", 1) for fact in source["facts"].split("; "))
    tables = parse(replay(PUBLIC / source["file"]))
    (node,), cards = tables["nodes"], tables["accelerators"]
    assert node["accelerators_total"] == int(facts.get("gpus") or facts.get("cards") or 1)
    assert node["cpus_total"] is None
    if "name" in facts:
        assert cards[0]["hints"] == [facts["name"]]
    if printed := facts.get("memory_total") or facts.get("fb_total"):
        assert cards[0]["memory_bytes"] == int(printed.split()[0]) * MIB
    if "vram_total_bytes" in facts:
        assert sum(card["total"] * card["memory_bytes"] for card in cards) == int(facts["vram_total_bytes"])
    if "mig_devices" in facts:
        assert sum(row["total"] for row in tables["node_resources"]) == int(facts["mig_devices"])
    if "processes" in facts:
        assert len(tables["jobs"]) == int(facts["processes"])
    if source["file"].endswith(("-idle.csv", "-load.csv")):
        is_free = source["file"].endswith("-idle.csv") and facts["mig_mode"] != "Enabled"
        assert node["accelerators_allocated"] == (0 if is_free else 1)


@pytest.mark.skipif(not PUBLIC.exists(), reason="no published output here")
def test_listings_of_one_machine_describe_the_same_card(tmp_path):
    for name in ("L.txt", "query-gpu-load.csv", "compute-apps-load.csv"):
        (tmp_path / name).write_bytes((PUBLIC / "nvidia-smi/gpu-exporter" / f"l40s-{name}").read_bytes())
    tables = parse(replay(tmp_path))
    assert [(node["accelerators_total"], node["accelerators_allocated"]) for node in tables["nodes"]] == [
        (1, 1)
    ]
    assert [(job["name"], job["accelerators"]) for job in tables["jobs"]] == [("ffmpeg", 1)] * 2


def test_words_where_numbers_belong_are_unknown():
    whole, split = table(replay(LISTINGS / "nvidia-smi-words-for-numbers.csv"), "accelerators")
    assert (whole["total"], whole["allocated"], whole["memory_bytes"]) == (1, 0, 24576 * MIB)
    assert (split["total"], split["allocated"], split["memory_bytes"]) == (1, 1, None)
    assert not split["is_generic"]


def test_the_plain_table():
    tables = parse(replay(LISTINGS / "table.txt"))
    (cards,) = tables["accelerators"]
    assert (cards["hints"], cards["total"], cards["allocated"]) == (["NVIDIA A100-SXM4-40GB"], 2, 1)
    assert [(job["job_id"], job["name"]) for job in tables["jobs"]] == [("gpu-host:31337", "python")]


def test_a_list_of_cards_does_not_say_that_they_are_free():
    text = "GPU 0: Tesla T4 (UUID: GPU-0)\nGPU 1: Tesla T4 (UUID: GPU-0)\n"
    (node,) = parse(capture_of("sshpool", **{"nvidia-list": text}))["nodes"]
    assert (node["accelerators_total"], node["accelerators_allocated"]) == (2, None)


@pytest.mark.parametrize(
    ("cells", "taken"),
    [
        ("0, 100, Default", 0),  # An idle card can report any load.
        ("600, 0, Default", 0),
        ("600, 40, Default", 1),
        ("600, [N/A], Default", 1),
        ("1025, 0, Default", 1),
        ("0, 0, Prohibited", 1),
        ("[N/A], 0, Default", None),
    ],
)
def test_when_a_card_is_taken(cells, taken):
    text = f"name, memory.total, memory.used, utilization.gpu, compute_mode\nTesla T4, 15360, {cells}\n"
    assert (
        parse(capture_of("sshpool", **{"nvidia-gpus": text}))["nodes"][0]["accelerators_allocated"] == taken
    )


@pytest.mark.parametrize(
    "text", ["a, b, c\n1, 2, 3\n", "0, cn01, 32, 4, 0\n", '{"system": {"a": 1}}', "GPU 0\n"]
)
def test_other_text_is_not_claimed(text):
    assert BACKEND.recognise(text) is None


@settings(max_examples=30, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(["{}", "a,{}", "--key={},b,c", "-x {} y"]), st.integers(0, 400))
def test_a_programs_arguments_survive_no_redaction(shape, cut):
    command = "/bin/train " + shape.format(SECRET)
    texts = {
        "nvidia-apps": f"pid, process_name, used_gpu_memory [MiB]\n7, {command}, 900 MiB\n",
        "nvidia-xml": f"<nvidia_smi_log><gpu><process_name>{command}</process_name></gpu></nvidia_smi_log>",
        "nvidia-table": f"|    0   N/A  N/A     7      C   ...{command[12:]}    900MiB |\n",
        "host:ws1": f"TOKEN={SECRET}\n@@nodetop-probe 0\nws1\n",
    }
    for question, text in texts.items():
        for piece in (text, text[:cut]):
            clean = BACKEND.redact(question, piece)
            assert SECRET not in clean
            assert BACKEND.redact(question, clean) == clean


SAMPLES = [path.read_text() for path in sorted((FIXTURES / "sshpool-1").glob("*/**/*.*"))]


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(SAMPLES), st.integers(0, 1500), st.integers(0, 30), st.text(max_size=8))
def test_no_garbage_breaks_a_parser(sample, at, length, junk):
    text = sample[:at] + junk + sample[at + length :]
    BACKEND.recognise(text)
    for question in (*listings.GPU_READERS, "host:ws1"):
        tables = parse(capture_of("sshpool", **{question: BACKEND.redact(question, text)}))
        assert tables["nodes"] or tables["gaps"]


def test_rows_with_no_header_under_a_title_and_with_one_odd_cell():
    text = "Our GPUs,,,\nNVIDIA A30,24576,?,0\nNVIDIA A30,24576,3,0\n"
    (node,) = parse(capture_of("sshpool", **{BACKEND.recognise(text): text}))["nodes"]
    assert (node["accelerators_total"], node["accelerators_allocated"]) == (2, None)
