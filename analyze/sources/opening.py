"""Opens what the user pointed at: the live cluster, a file, the demo or the store."""

import os
from dataclasses import replace

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.sources import viewer
from nodetop.collect import registry
from nodetop.collect.runner import Runner
from nodetop.collect.snapshot import ParsedSnapshot
from nodetop.collect.source import DEMO_STORE, Source, outage, read_file, take_live
from nodetop.collect.store.layout import Store


def _open(source: Source) -> Analysis:
    if source.replay is None:
        runner = Runner(source.via)
        live = ParsedSnapshot(take_live(source, runner))
        if error := outage(live):
            others = [
                b.name
                for b in registry.every()
                if b.submit_command and b.name != live.capture.backend and b.detect(runner.host)
            ]
            raise (
                type(error)(f"{error}; or try --backend {others[0]}")
                if others and not source.backend
                else error
            )
        return Analysis(live, "live", source.as_user, runner, source.units, store=Store(source.store))
    if source.replay != "demo" and not os.path.lexists(source.replay):
        from nodetop.analyze.sources.replay import replay

        return replay(source)
    snapshot = read_file(source, source.replay)
    return Analysis(
        snapshot, source.replay, source.as_user, None, source.units, store=_store_for_file(source)
    )


def _store_for_file(source: Source) -> Store | None:
    """Only a store that is named, so that a file alone gives the same answer anywhere."""
    if source.replay == "demo":
        return Store(DEMO_STORE)
    return Store(source.store) if source.store or os.environ.get("NODETOP_STORE") else None


def open_analysis(source: Source) -> Analysis:
    analysis = _open(source)
    analysis.tests_all = source.tests_all
    if source.as_user:
        viewer.check(analysis, source.as_user)
    return analysis


def open_past(source: Source, moment: str) -> Analysis:
    """The snapshot at a time or an age, from the history of this source. It never opens a file by that name."""
    from nodetop.analyze.sources.replay import replay

    if source.replay == "demo":
        source = replace(source, store=str(DEMO_STORE), as_user=source.as_user or _open(source).user)
    return replay(replace(source, replay=moment))
