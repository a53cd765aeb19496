"""`alerts`: those of a period, those that last, or what has begun and cleared since the last run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from nodetop.analyze.alerts.episodes import Episode, episodes
from nodetop.analyze.alerts.memory import Memory, Told
from nodetop.analyze.alerts.rules import Rule
from nodetop.analyze.history import trend_period
from nodetop.analyze.sources.history import History
from nodetop.collect.hostlist import natural_key
from nodetop.collect.record import Row
from nodetop.errors import SourceError, UsageError
from nodetop.result import Result

_FIRST_LOOK = timedelta(days=1)  # How far back the start of a lasting alert is looked for.
_SPARE_SNAPSHOTS = 12  # Before those that the rules need: they show the usual interval.


def _from(history: History, cluster: str, start: datetime) -> History:
    own = [entry for entry in history.entries if entry.cluster == cluster]
    first = next((at for at, entry in enumerate(own) if entry.captured_at >= start), len(own))
    part = history.subset(entry.snapshot_id for entry in own[max(first - _SPARE_SNAPSHOTS, 0) :])
    part.runs = [runs for runs in history.runs if runs.cluster == cluster]
    return part


def _news(
    rule: Rule, found: list[Episode], seen: list[datetime], told: Told
) -> Iterator[tuple[str, Episode]]:
    """Each episode that reaches past the last run, as began, cleared, `came and went`, or lasts."""
    lasting = dict(told.lasting)
    for episode in found:
        if episode.until is not None and episode.until <= told.checked:
            continue
        if known := lasting.pop(episode.subject, None):
            yield "lasts" if episode.until is None else "cleared", replace(episode, since=known[0])
        elif episode.held >= rule.least:
            yield "began" if episode.until is None else "came and went", episode
    # What is left no longer holds by the rule as it is now, or could not be judged.
    until = next((moment for moment in seen if moment > told.checked), None)
    for subject, (since, detail) in lasting.items():
        yield "cleared" if until else "lasts", Episode(subject, since, until, detail, timedelta(0))


def _row(cluster: str, rule: Rule, episode: Episode, now: datetime, first: datetime | None) -> Row:
    return {
        "cluster": cluster,
        "name": rule.name,
        "subject": episode.subject,
        "since": episode.since.astimezone(UTC),
        "until": episode.until and episode.until.astimezone(UTC),
        "seconds": round(((episode.until or now) - episode.since).total_seconds()),
        "may_be_older": episode.since == first,
        "detail": episode.detail,
    }


def alerts(
    history: History,
    rules: Sequence[Rule],
    faults: Mapping[str, str],
    *,
    since: datetime | None = None,
    memory: Memory | None = None,
) -> Result:
    """With `since`, every alert from then on. With `memory`, which is updated, the news. Else those that last."""
    if not history.entries:
        raise SourceError("there is no snapshot to check; `nodetop collect` records them")
    rows: list[Row] = []
    errors, notes, now = dict(faults), [], history.asked.until
    reach = max((rule.least + rule.window for rule in rules), default=timedelta(0))
    for cluster, last in sorted({entry.cluster: entry.captured_at for entry in history.entries}.items()):
        known = {} if memory is None else memory.setdefault(cluster, {})
        looks = (known[rule.name].checked if rule.name in known else last - _FIRST_LOOK for rule in rules)
        part = _from(history, cluster, (since or min(looks, default=last)) - reach)
        for rule in rules:
            try:
                found, seen = episodes(part, rule, now)
            except UsageError as error:
                errors[rule.name] = f"{rule.path}: {error}"
                continue
            told = known.get(rule.name) or Told(since or last)
            news = list(_news(rule, found, seen, told))
            lasting = {one.subject: (one.since, one.detail) for _, one in news if one.until is None}
            known[rule.name] = Told(last, lasting)
            rows += [
                _row(cluster, rule, episode, now, seen[0] if seen else None) | {"change": change}
                for change, episode in news
                if change != "lasts"
            ]
        notes += part.notes
        part.database.close()
    rows.sort(key=lambda row: (row["cluster"], row["since"], row["name"], natural_key(row["subject"])))
    caveats = [f"an alert could not be checked: {error}" for error in errors.values()]
    caveats += [trend_period.SIMULATED] * (history.source.replay == "demo") + notes
    body = {"checked_at": now, "alerts": rows}
    return Result("alerts", trend_period.newest(history).header, errors, caveats, body, 2 if errors else 0)


def listing(rules: Sequence[Rule], faults: Mapping[str, str]) -> Result:
    described = [
        {
            "name": rule.name,
            "comment": rule.comment,
            "thresholds": rule.thresholds,
            "for_seconds": rule.least,
            "window_seconds": rule.window,
            "path": str(rule.path),
        }
        for rule in rules
    ]
    return Result("alerts", {}, dict(faults), list(faults.values()), {"rules": described}, 2 if faults else 0)
