"""`import` of job logs: saved `sacct` output, and the Standard Workload Format."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from nodetop.collect import identity
from nodetop.collect.record import Row, zone_named
from nodetop.collect.runs import swf, writing
from nodetop.collect.slurm import sacct, sacct_table
from nodetop.collect.source import Source, captured_at
from nodetop.collect.store.layout import Store
from nodetop.collect.text import printable, read_text, without_prompts
from nodetop.errors import SourceError

_HEADLESS = re.compile(r"(?:[^=\n]*\|)?[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}\|(?:.*\|)?[0-9]{4}-[0-9-]{5}T")
_ROWS_AT_ONCE = 100_000


@dataclass
class Logs:
    """Adds each log that it is offered, and keeps count."""

    source: Source
    store: Store
    columns: Sequence[str] = ()
    read: int = 0
    stored: int = 0
    clusters: set[str] = field(default_factory=set)
    caveats: list[str] = field(default_factory=list)

    def offer(self, path: Path) -> bool:
        """False if it is no job log. Raises SourceError, having stored what could be read."""
        if not path.is_file() or path.suffix in (".parquet", ".json") or path.name.endswith(".json.gz"):
            return False
        text = read_text(path)
        head, flaws = text[: 2**16], list[str]()
        header = sacct_table.find_header(head)
        if swf.is_log(head):
            runs, cluster = swf.read(text, flaws), re.sub(r"(?:\.swf|\.txt|\.log)?(?:\.gz)?$", "", path.name)
        elif self.columns or (header and ("JobID" in head or {"submit", "start"} <= set(header.names))):
            runs, cluster = self._of_sacct(text, flaws), None
        elif _HEADLESS.match(without_prompts(head)):
            raise SourceError(
                f"{path} looks like sacct output with no header, so its columns are not known;"
                " name them with --columns, as you did for sacct --format"
            )
        else:
            return False
        before = self.read
        try:
            self._add(runs, cluster)
        except ValueError as error:
            raise SourceError(f"cannot import {path}: {error}") from None
        if flaws:
            more = f", and {len(flaws) - 1:,} more could not be read" * bool(flaws[1:])
            raise SourceError(f"{path}: {flaws[0]}{more}")
        if self.read == before:
            raise SourceError(f"{path} holds no job that has started or ended")
        return True

    def _of_sacct(self, text: str, flaws: list[str]) -> Iterator[Row]:
        given = captured_at(self.source.captured_at)
        zone = given.tzinfo if given else None
        if zone is None:
            name = identity.local_zone()
            zone = zone_named(name)
            self.caveats.append(f"sacct names no time zone, so {name} was assumed; set TZ for another")
        # Lines keep their numbers, so only what follows the output is cut off.
        last = without_prompts(text[-4096:]).rstrip("\n").rpartition("\n")[2]
        return sacct.read(text[: text.rfind(last) + len(last)], zone, flaws, self.columns)

    def _add(self, runs: Iterable[Row], cluster: str | None) -> None:
        while some := list(islice(runs, _ROWS_AT_ONCE)):
            by_cluster = defaultdict(list)
            for run in some:
                by_cluster[self.source.cluster or run.get("cluster") or cluster].append(run)
            for name, own in by_cluster.items():
                chosen = printable(name or self._the_cluster())
                self.stored += writing.add(self.store, chosen, own)
                self.read += len(own)
                self.clusters.add(chosen)

    def _the_cluster(self) -> str:
        """For output with no Cluster column."""
        known = self.store.clusters()
        if known[1:]:
            raise ValueError(f"it names no cluster; choose one with --cluster: {', '.join(known[:12])}")
        if not known:
            self.caveats.append("it names no cluster, so it is filed under slurm; --cluster gives the name")
        return known[0] if known else "slurm"
