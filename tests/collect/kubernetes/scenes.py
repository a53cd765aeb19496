"""Small clusters, and the recorded ones, for the Kubernetes tests."""

import json
from dataclasses import replace

from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import judge
from nodetop.collect import parse, snapshot_file
from nodetop.collect.source import Source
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


def judgements_of(analysis, jobs):
    """Each job is a manifest, or a line of flags."""
    backend, settings = analysis.backend, analysis.settings
    requests = [
        backend.read_flags(job.split(), settings)
        if isinstance(job, str)
        else backend.read_script(json.dumps(job), [], settings)
        for job in jobs
    ]
    return judge.judge(analysis, list(map(judge.Ask, requests)))


def opened(capture, folder):
    snapshot_file.write(capture, folder / "made.json")
    return open_analysis(Source(replay=str(folder / "made.json")))


def outcomes_of(capture, folder, jobs):
    return [best.outcome for best in judgements_of(opened(capture, folder), jobs)]
