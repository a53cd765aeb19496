"""The limits on how deep a pass goes into the queue, such as bf_max_job_user."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from nodetop.collect.record import Row

_SCOPES = {
    "per_user": "user_name",
    "per_account": "account",
    "per_default_account": "is_default_account",
    "per_queue": "queue",
}


class Depth:
    """Keeps the place in the queue of each job that counted towards a row of `depth_limits`."""

    def __init__(self, limits: Iterable[Row]) -> None:
        self._limits: dict[str, list[tuple[Row, list[str]]]] = defaultdict(list)
        for limit in limits:
            self._limits[limit["counts"]].append((limit, [_SCOPES[key] for key in _SCOPES if limit[key]]))
        self._places: dict[tuple[object, ...], list[int]] = defaultdict(list)

    def _counted(self, limit: Row, columns: list[str], job: Row) -> list[int]:
        return self._places[limit["name"], *(job[column] for column in columns)]

    def least(self, counts: str) -> Row | None:
        return min((limit for limit, _ in self._limits[counts]), key=lambda row: row["amount"], default=None)

    def count(self, counts: str, job: Row, place: int) -> None:
        for limit, columns in self._limits[counts]:
            self._counted(limit, columns, job).append(place)

    def reached(
        self, counts: str, job: Row, place: int, own: tuple[int, int] = (0, 0)
    ) -> tuple[Row, list[int]] | None:
        """The limit that a job at this place meets, and the places of the jobs that fill it.

        `own` is how often the job itself has been counted before: in this queue, and in all.
        """
        for limit, columns in self._limits[counts]:
            places = self._counted(limit, columns, job)
            ahead = bisect_left(places, place)
            if ahead + own[not limit["per_queue"]] >= limit["amount"]:
                return limit, places[:ahead]
        return None
