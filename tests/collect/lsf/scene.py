"""The made-up cluster, whole or with some of its listings changed."""

from dataclasses import replace
from functools import partial

from nodetop.collect import snapshot_file
from nodetop.collect.backend import Settings
from nodetop.collect.parse import parse
from tests.support import FIXTURES, capture_of, table

HARBOR = snapshot_file.read(FIXTURES / "lsf-10.1" / "snapshot.json.gz").capture


def text_of(question):
    return HARBOR.by_question[question].stdout


def changed(**changes):
    """The live capture with a question's stdout replaced (a text), its fields (a dict), or dropped (None)."""
    outputs = []
    for output in HARBOR.outputs:
        change = changes.get(output.question, {})
        if change is not None:
            outputs.append(replace(output, **({"stdout": change} if isinstance(change, str) else change)))
    return replace(HARBOR, outputs=tuple(outputs))


def saved(*questions, **texts):
    """The tables from some of the cluster's listings, and other texts, as saved files."""
    return parse(capture_of("lsf", **{question: text_of(question) for question in questions}, **texts))


def by(rows, key):
    return {row[key]: row for row in rows}


def settings_of(capture=HARBOR):
    return Settings(partial(table, capture))
