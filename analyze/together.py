"""Several clusters' answers as one. Each row gains its `cluster`, and counts are summed."""

from collections.abc import Sequence
from typing import Any, get_args

from nodetop.analyze.sources.several import Part
from nodetop.analyze.verdicts.judgement import Outcome, Verdict
from nodetop.collect.record import Row
from nodetop.errors import UsageError
from nodetop.result import Result


def _merged(values: Sequence[tuple[str, Any]]) -> Any:
    """One key's value in each cluster. What cannot be added up is None here, and stands under `clusters`."""
    known = [(cluster, value) for cluster, value in values if value is not None]
    kinds = {float if type(value) is int else type(value) for _, value in known}
    if kinds == {float}:
        return round(sum(value for _, value in known), 3)
    if kinds == {list}:
        return [
            {"cluster": cluster} | row if isinstance(row, dict) else f"{cluster}:{row}"
            for cluster, rows in known
            for row in rows
        ]
    if kinds == {dict}:
        keys = dict.fromkeys(key for _, value in known for key in value)
        return {key: _merged([(cluster, value.get(key)) for cluster, value in known]) for key in keys}
    return known[0][1] if known and all(value == known[0][1] for _, value in known) else None


def _summary(part: Part) -> Row:
    if not part.result:
        state = "not asked" if isinstance(part.error, UsageError) else "down"
        return {"cluster": part.cluster, "state": state, "detail": str(part.error), "snapshot": None}
    own = {key: value for key, value in part.result.body.items() if not isinstance(value, list)}
    state = "stale" if part.is_stale else "answered"
    return own | {"cluster": part.cluster, "state": state, "detail": None, "snapshot": part.result.snapshot}


def _whole(parts: Sequence[Part], body: Row) -> Result:
    results = {part.cluster: part.result for part in parts if part.result}
    first = next(iter(results.values()))
    errors = {
        f"{name}: {fact}": said for name, result in results.items() for fact, said in result.errors.items()
    }
    errors |= {part.cluster: str(part.error) for part in parts if part.error}
    sayers: dict[str, list[str]] = {}
    for name, result in results.items():
        for said in result.caveats:
            sayers.setdefault(said, []).append(name)
    caveats = [f"this report is partial: {part.cluster}: {part.error}" for part in parts if part.error]
    caveats += [f"{', '.join(names)}: {said}" for said, names in sayers.items()]
    # That nowhere can take a job is known only if every cluster that could be asked has said so.
    is_down = any(part.error and not isinstance(part.error, UsageError) for part in parts)
    status = 0 if is_down else min(result.exit_status for result in results.values())
    body = {"clusters": [_summary(part) for part in parts]} | body
    return Result(first.command, {}, errors, caveats, body, status, results)


def _bodies(parts: Sequence[Part]) -> Row:
    merged: Row = _merged([(part.cluster, part.result.body) for part in parts if part.result])
    return merged


def summed(parts: Sequence[Part]) -> Result:
    """For `status` and `gpus`."""
    body = _bodies(parts)
    for own in ("identity", "phantom_capacity"):
        body.pop(own, None)
    return _whole(parts, body)


def ranked(parts: Sequence[Part]) -> Result:
    """For `where`: by verdict, fresh before stale, and then by forecast. Among equals, each cluster's best leads."""
    results = {part.cluster: part.result for part in parts if part.result}
    stale = {part.cluster for part in parts if part.is_stale}

    def order(entry: tuple[int, Row]) -> tuple[float, ...]:
        position, place = entry
        wait = (place.get("forecast") or {}).get("wait_p50_seconds")
        outcome, verdict = (
            get_args(Outcome).index(place["outcome"]),
            get_args(Verdict).index(place["verdict"]),
        )
        return (
            place["on_slices"],
            outcome,
            verdict,
            place["cluster"] in stale,
            wait is None,
            wait or 0,
            position,
        )

    places = [
        (position, {"cluster": name, "user": result.snapshot["user"]} | place)
        for name, result in results.items()
        for position, place in enumerate(result.body["placements"])
    ]
    placements = [place for _, place in sorted(places, key=order)]
    fixes = [{"cluster": name} | fix for name, result in results.items() if (fix := result.body["best_fix"])]
    own = {
        "request": next(iter(results.values())).body["request"],
        "placements": placements,
        "best_fix": None if any(place["starts_now"] for place in placements) else next(iter(fixes), None),
    }
    return _whole(parts, _bodies(parts) | own)


def gauges(parts: Sequence[Part]) -> Result:
    """For `metrics`. A cluster that gave no answer has `nodetop_up` 0."""
    from nodetop.analyze.capacity import metrics

    found: dict[str, Row] = {}
    for part in parts:
        for gauge in (part.result or metrics.unreachable(part.cluster, str(part.error))).body["metrics"]:
            samples = [
                one | {"labels": one["labels"] | {"cluster": part.cluster}} for one in gauge["samples"]
            ]
            found.setdefault(gauge["name"], gauge | {"samples": []})["samples"] += samples
    return _whole(parts, {"metrics": list(found.values())})
