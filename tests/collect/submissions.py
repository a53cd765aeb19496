"""Scores recordings: a folder of snapshots, and `cases.jsonl` with what real submissions then did.

`python -m tests.collect.submissions FOLDER...` prints each miss and the score.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import judge
from nodetop.collect.source import Source
from tests.live.differential import Score


def score(folder):
    by_snapshot = defaultdict(list)
    for line in (folder / "cases.jsonl").read_text().splitlines():
        case = json.loads(line)
        by_snapshot[case["snapshot"]].append(case)
    found = Score()
    for name, cases in by_snapshot.items():
        analysis = open_analysis(Source(replay=str(folder / f"{name}.json.gz")))
        asks = [judge.Ask(analysis.backend.read_flags(case["flags"], analysis.settings)) for case in cases]
        for case, best in zip(cases, judge.judge(analysis, asks), strict=True):
            found.add(f"{name} {' '.join(case['flags'])}", best.outcome, case)
    return found


if __name__ == "__main__":
    for path in sys.argv[1:]:
        result = score(Path(path))
        misses = [*result.wrong, *result.unknown]
        print(*misses, sep="\n")
        print(
            f"{path}: {result.total - len(misses)} of {result.total} right, {len(result.false_starts)} false starts"
        )
