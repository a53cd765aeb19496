"""Whatever a listing or a command line holds, the result is rows, gaps or a usage error."""

from contextlib import suppress
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from nodetop.collect import parse
from nodetop.collect.backend import Settings
from nodetop.collect.capture import redacted
from nodetop.collect.pbs import BACKEND
from nodetop.errors import UsageError
from tests.collect.pbs.scenes import LAB, TORQUE, saved, scene, settings_of

SCENES = [scene(LAB), scene(TORQUE), saved(*(LAB / "forms").glob("release_*"))]
SITES = [settings_of(SCENES[0]), settings_of(SCENES[1]), Settings(lambda table: [])]
JUNK = st.sampled_from(
    ["", "\n", "\n\t", "-1", "9" * 30, "²", "=", ":", "[", "]", '"', "{", ",", "/", "+", "<various>", "@"]
)
WORDS = """select= nodes= place= procs= mem= walltime= ncpus= ppn= host= vnode= ngpus= Qlist= mpiprocs=
    0 1 2 8gb excl scatter ib x : + , # @"""


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.sampled_from(SCENES), st.data())
def test_parsing_never_raises(capture, data):
    outputs = list(capture.outputs)
    index = data.draw(st.integers(0, len(outputs) - 1))
    text = outputs[index].stdout
    for place, length, junk in data.draw(
        st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), JUNK), max_size=30)
    ):
        start = int(place * len(text))
        text = text[:start] + junk + text[start + length :]
    BACKEND.recognise(text)
    outputs[index] = redacted(BACKEND, replace(outputs[index], stdout=text))
    tables = parse.parse(replace(capture, outputs=tuple(outputs)))
    amounts = [
        value for name in ("nodes", "jobs", "limits") for row in tables[name] for value in row.values()
    ]
    assert all(0 <= amount < 2**63 for amount in amounts if isinstance(amount, int | float))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from(SITES),
    st.lists(st.lists(st.sampled_from(WORDS.split()) | JUNK, max_size=7).map("".join), max_size=2),
)
def test_flags_are_read_or_refused(site, resources):
    with suppress(UsageError):
        request = BACKEND.read_flags([word for resource in resources for word in ("-l", resource)], site)
        assert BACKEND.prepare(request, "gpu", site).job_count == 1
        assert all(BACKEND.write_flags(request, site))
