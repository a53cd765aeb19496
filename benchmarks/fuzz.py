"""Coverage-guided fuzzing of one backend: its listings, saved output, flags and job scripts.

usage: python -m benchmarks.fuzz BACKEND [LIBFUZZER-OPTION]...
"""

import contextlib
import sys
from dataclasses import replace

import atheris

from nodetop.collect import duck, registry, snapshot_file
from nodetop.collect.capture import redacted
from nodetop.collect.snapshot import ParsedSnapshot
from nodetop.errors import UsageError
from tests.support import FIXTURES, settings_of

_KEPT_BYTES = 6000


def main() -> None:
    with atheris.instrument_imports(include=["nodetop"]):
        backend = registry.named(sys.argv[1])
    recordings = (snapshot_file.read(path).capture for path in sorted(FIXTURES.glob("*/snapshot.json.gz")))
    capture = next(capture for capture in recordings if capture.backend == backend.name)
    settings = settings_of(capture)
    # Long listings only repeat themselves, and slow every run down; JSON and XML cannot be cut.
    outputs = [
        output
        if output.stdout[:1] in "{<"
        else replace(output, stdout=output.stdout[: output.stdout.find("\n\n", _KEPT_BYTES) + 2 or None])
        for output in capture.outputs
    ]
    connection = duck.connect()

    def one(data: bytes) -> None:
        given = atheris.FuzzedDataProvider(data)
        chosen = outputs[given.ConsumeIntInRange(0, len(outputs) - 1)]
        at, dropped = given.ConsumeIntInRange(0, len(chosen.stdout)), given.ConsumeIntInRange(0, 12)
        text = given.ConsumeBytes(len(data)).decode(errors="replace")
        changed = replace(chosen, stdout=chosen.stdout[:at] + text + chosen.stdout[at + dropped :])
        backend.recognise(changed.stdout)
        snapshot = ParsedSnapshot(
            replace(capture, outputs=tuple(redacted(backend, changed) if o is chosen else o for o in outputs))
        )
        if snapshot.tables["nodes"] and at % 16 == 0:
            for table in ("nodes", "queues", "jobs", "limits", "allocations"):
                snapshot.load(connection, table)
        with contextlib.suppress(UsageError):
            request = (
                backend.read_flags(text.split(), settings)
                if at % 2
                else backend.read_script(text, [], settings)
            )
            backend.write_flags(request, settings)
            backend.prepare(request, "q", settings)

    atheris.Setup([sys.argv[0], *sys.argv[2:]], one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
