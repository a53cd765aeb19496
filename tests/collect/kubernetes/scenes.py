"""Small clusters, and the recorded ones, for the Kubernetes tests."""

import json
from dataclasses import replace

from nodetop.collect import parse, snapshot_file
from tests.support import FIXTURES, capture_of

FOLDER = FIXTURES / "kubernetes-1.34.3"
GIB = 2**30


def listing(*items):
    return json.dumps({"apiVersion": "v1", "items": items, "kind": "List"})


def cluster(**objects):
    """A capture whose listings hold these objects, by question."""
    return capture_of("kubernetes", **{question: listing(*items) for question, items in objects.items()})


def read(path):
    return snapshot_file.read(FOLDER / path, backend="kubernetes").capture


def with_output(capture, question, **changes):
    outputs = [replace(each, **changes) if each.question == question else each for each in capture.outputs]
    return replace(capture, outputs=tuple(outputs))


def rows(capture, table, key):
    return {row[key]: row for row in parse.parse(capture)[table]}


def records(name):
    return [json.loads(line) for line in (FOLDER / name).read_text().splitlines()]
