import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from nodetop.collect import parse
from nodetop.collect.kubernetes import BACKEND
from tests.collect.kubernetes.scenes import FOLDER, listing, read, records, with_output
from tests.labs.kubernetes.objects import node, pod
from tests.support import PUBLIC, capture_of, table

SECRET = "hunter2-made-up"
SAVED = FOLDER / "saved"


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.json")), ids=lambda path: path.stem)
def test_each_listing_is_recognised_and_redacted_once(path):
    question = BACKEND.recognise(path.read_text())
    assert question.partition(":")[0] == path.stem
    clean = BACKEND.redact(question, path.read_text())
    assert BACKEND.redact(question, clean) == clean


def test_one_object_one_namespace_and_several_kinds_are_told_apart():
    running = pod("a", "lab", "n1") | {"status": {"phase": "Running"}}
    assert BACKEND.recognise(json.dumps(running)) == "pods:lab/a"
    assert BACKEND.recognise(listing(running)) == "pods:lab"
    assert BACKEND.recognise(listing(running, node("n1", "1", "1Gi"))) == "nodes+pods:lab"
    assert BACKEND.recognise(listing()) == "empty"


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(pod("manifest", "lab", None)),
        next(run["stdout"] for run in records("dry-runs.jsonl") if run["stdout"]),
        listing({"kind": "Event", "metadata": {"name": "x"}, "involvedObject": {"kind": "Pod"}}),
        '{"timestamp": 1, "pbs_version": "23", "nodes": {}}',
        "NAME STATUS ROLES AGE VERSION\nn1 Ready <none> 1d v1.34.3\n",
    ],
    ids=["manifest", "dry run", "events", "pbs", "table"],
)
def test_other_output_is_not_claimed(text):
    assert BACKEND.recognise(text) is None


@pytest.mark.skipif(not PUBLIC.exists(), reason="no public corpus")
def test_no_other_system_is_claimed():
    others = [path for path in PUBLIC.glob("*/*/*") if path.parts[-3] != "kubernetes"]
    assert others
    assert [path for path in others if BACKEND.recognise(path.read_text(errors="replace"))] == []


@pytest.mark.parametrize(
    "write",
    [
        lambda text: "Warning: v1 is deprecated\nE1225 05:00:00.0 1 memcache.go:287] no metrics\n" + text,
        lambda text: "Warning: v1 is deprecated\n" + yaml.safe_dump(json.loads(text)),
        lambda text: json.dumps(json.loads(text)["items"]),
        lambda text: "\n".join(map(json.dumps, json.loads(text)["items"])),
    ],
    ids=["warnings", "yaml", "array", "stream"],
)
def test_other_ways_to_save_a_list(write):
    text = write((SAVED / "nodes.json").read_text())
    assert BACKEND.recognise(text) == "nodes"
    assert len(parse.parse(capture_of("kubernetes", nodes=text))["nodes"]) == 23


@pytest.mark.parametrize(
    "text",
    [
        listing(node("a", "1", "1Gi"), node("b", "1", "1Gi"))[:-90],
        yaml.safe_dump(json.loads(listing(node("a", "1", "1Gi")))).removesuffix("kind: List\n"),
        json.dumps({"kind": "NodeList", "metadata": {"continue": "next"}, "items": []}),
        json.dumps({"kind": "Status", "status": "Failure", "code": 403}),
    ],
    ids=["json", "yaml", "first page", "error"],
)
def test_part_of_a_list_is_not_taken_for_the_whole(text):
    with pytest.raises(ValueError, match=r"."):
        BACKEND.redact("nodes", text)


def test_secrets_do_not_survive():
    private = {
        "env": [{"name": "TOKEN", "value": SECRET}],
        "command": [SECRET],
        "args": [SECRET],
        "lifecycle": {"postStart": {"exec": {"command": [SECRET]}}},
        "livenessProbe": {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": SECRET}]}},
    }
    main = {"name": "main", "image": "x", **private}
    item = pod("a", "lab", "n1", containers=[main], initContainers=[main], ephemeralContainers=[main])
    item["spec"]["volumes"] = [{"name": "v", "csi": {"volumeAttributes": {"key": SECRET}}}]
    item["metadata"] |= {"annotations": {"note": SECRET}, "managedFields": [{"manager": SECRET}]}
    item["status"] = {"containerStatuses": [{"name": "main", "state": {"terminated": {"message": SECRET}}}]}
    config = {"kind": "Config", "users": [{"user": {"exec": {"env": [{"value": SECRET}]}}}]}
    text = listing(item, config, {"kind": "Secret", "metadata": {"name": "s"}, "data": {"key": SECRET}})
    clean = BACKEND.redact("pods", text)
    assert SECRET not in clean
    assert '"nodeName":"n1"' in clean


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


SNAPSHOT = read("snapshot.json.gz")
ODD = st.sampled_from([None, "", "x", "1Ei", "999Pi", -1, 2**70, 1e400, True, [], [1], [{}], {}, {"a": {}}])


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.sampled_from(SNAPSHOT.outputs), st.randoms(use_true_random=False), ODD)
def test_no_odd_field_raises(output, random, odd):
    document = json.loads(output.stdout)
    *parents, last = random.choice(list(places(document)))
    holder = document
    for key in parents:
        holder = holder[key]
    holder[last] = odd
    capture = with_output(SNAPSHOT, output.question, stdout=json.dumps(document))
    assert all(row["cpus"] is None or row["cpus"] >= 0 for row in table(capture, "jobs"))


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.text('{}[]":,&*<-!\n aeimst0', max_size=40), st.sampled_from(["", "apiVersion: ", '{"metadata": ']))
def test_garbage_is_a_gap(text, start):
    BACKEND.recognise(start + text)
    tables = parse.parse(capture_of("kubernetes", nodes=start + text, pods=start + text))
    assert tables["nodes"] == []
    assert tables["gaps"]
