"""Turns requests into the rows that the rules read: see queries/rules/inputs.sql."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from nodetop.analyze.queue import playing
from nodetop.collect.backend import Backend, Settings
from nodetop.collect.database import Given
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.queries import catalog

_MAX_HOPS = 8
_POLICY_FIELDS = ("queue", "account", "qos", "reservation", "job_group", "traits", "is_search")


@dataclass(frozen=True)
class Ask:
    """One submission to judge. With `is_search`, the account and QOS that it leaves open are chosen for it."""

    request: Request
    is_search: bool = False
    job_id: str | None = None
    is_altered: bool = False  # The waiting job with a change, which no dry run has seen.
    accounts: Sequence[str] = ()  # The only ones that a search may try.
    is_any_job: bool = False  # A question of access alone: lists about kinds of job are left out.
    only_if_starts: bool = False  # Quicker; but of its outcomes only `starts` is then right.


@dataclass(frozen=True)
class Prepared:
    """One spelling of an ask, as one queue would hold it."""

    request_id: int
    ask: Ask
    spelled: Request
    held: Request
    entry: str
    queue: str
    via: tuple[int, ...]  # Its routing queues' places in the same list.


def _stops(
    queues: Mapping[str, Row], queue: str, seen: tuple[str, ...] = ()
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """A queue and, depth first, those that it routes to, each with the queues before it."""
    yield queue, seen
    for destination in queues.get(queue, {}).get("routes_to", ()):
        if destination not in (*seen, queue) and len(seen) < _MAX_HOPS:
            yield from _stops(queues, destination, (*seen, queue))


def prepare(
    asks: Sequence[Ask], backend: Backend, settings: Settings, queues: Mapping[str, Row]
) -> list[Prepared]:
    """Each ask for each queue that judges it, in one snapshot."""
    found: list[Prepared] = []
    defaults = [name for name, queue in queues.items() if queue["is_default"]] or ["(default)"]
    for request_id, ask in enumerate(asks):
        narrowed = [replace(ask.request, account=account) for account in ask.accounts] or [ask.request]
        for spelled in (spelled for one in narrowed for spelled in backend.spellings(one, settings)):
            for entry in spelled.queues or defaults:
                places: dict[str, int] = {}
                for queue, before in _stops(queues, entry):
                    places[queue] = len(found)
                    held, via = (
                        backend.prepare(spelled, queue, settings),
                        tuple(map(places.__getitem__, before)),
                    )
                    found.append(Prepared(request_id, ask, spelled, held, entry, queue, via))
    return found


class Inputs:
    """The input tables for one or many snapshots. A row's `row_id` is its place among all that were added."""

    def __init__(
        self, known_nodes: Callable[[], Collection[str]], filter_qos: Mapping[str, str] | None = None
    ) -> None:
        self._known_nodes = cache(known_nodes)
        self._filter_qos = filter_qos or {}
        self._columns = {column.name for column in catalog.statements()["_requests"].columns}
        self._snapshots: list[Row] = []
        self._requests: list[Row] = []
        self._policies: dict[tuple[object, ...], int] = {}
        self._nodes: list[Row] = []
        self._node_lists: dict[tuple[int, ...], tuple[int, Request]] = {}

    def add(self, prepared: Sequence[Prepared], snapshot_id: str, policy_snapshot_id: str) -> None:
        self._snapshots.append(
            {
                "snapshot_id": snapshot_id,
                "policy_snapshot_id": policy_snapshot_id,
                "has_job_groups": any(one.held.group for one in prepared),
            }
        )
        first = len(self._requests)
        spellings: dict[int, int] = {}
        for one in prepared:
            held = one.held
            # No scheduler knows of --gpu-model, so what a backend or a dry run makes of the job may lack it.
            if models := one.ask.request.accelerator_models:
                held = replace(held, accelerator_models=models)
            traits = None if one.ask.is_any_job else held.traits
            policy = (
                one.queue,
                held.account,
                held.qos,
                held.reservation,
                held.group,
                traits,
                one.ask.is_search,
            )
            # Where one form's refusal can decide for another, or a card must be steered round, all nodes count.
            is_steered = held.needs or held.accelerator_memory_bytes or held.accelerator_models
            is_alone = len(held.queues) == 1 and not (one.via or held.must_fit or is_steered)
            self._requests.append(
                {
                    name: value
                    for name, value in vars(held).items()
                    if value is not None and name in self._columns
                }
                | {
                    "row_id": len(self._requests),
                    "snapshot_id": snapshot_id,
                    "request_id": one.request_id,
                    "spelling_id": spellings.setdefault(id(one.spelled), len(spellings)),
                    "policy_request_id": self._policies.setdefault(
                        (policy_snapshot_id, *policy), len(self._policies)
                    ),
                    "queue": one.queue,
                    "entry": one.entry,
                    "via": [first + place for place in one.via],
                    "job_id": one.ask.job_id,
                    "is_altered": one.ask.is_altered,
                    "only_if_starts": one.ask.only_if_starts and is_alone,
                    "node_list_id": self._node_list(held),
                    "required_count": len(set(held.required_nodes)),
                    "has_only_nodes": bool(held.only_nodes),
                }
            )

    def _node_list(self, request: Request) -> int | None:
        """A list may name a million nodes, so it is read once, and only the cluster's own are kept."""
        lists = (
            request.required_nodes,
            request.only_nodes,
            request.excluded_nodes,
            request.barred_nodes,
            request.busy_nodes,
            request.node_caps,
            request.accelerator_caps,
        )
        if not any(lists):
            return None
        key = tuple(map(id, lists))
        if key not in self._node_lists:
            number, known = len(self._node_lists), set(self._known_nodes())
            self._node_lists[key] = number, request  # The request is kept so that the ids stay its own.
            required, allowed = known.intersection(lists[0]), known.intersection(lists[1])
            barred = dict(request.barred_nodes) | dict.fromkeys(known.intersection(lists[2]), "excluded")
            busy, cards = dict(request.busy_nodes), dict(request.accelerator_caps)
            caps = {node: {"tasks_ever": ever, "tasks_now": now} for node, ever, now in request.node_caps}
            self._nodes += [
                {
                    "node_list_id": number,
                    "node": node,
                    "is_required": node in required,
                    "is_allowed": node in allowed,
                    "barred_by": barred.get(node),
                    "held_by": busy.get(node),
                    "accelerators_now": cards.get(node),
                    **caps.get(node, {}),
                }
                for node in sorted(required.union(allowed, barred, busy, caps, cards))
            ]
        return self._node_lists[key][0]

    def tables(self) -> dict[str, Given]:
        policies = [
            dict(zip(("snapshot_id", *_POLICY_FIELDS), key, strict=True))
            | {"policy_request_id": number, "filter_qos": self._filter_qos.get(str(key[1]))}
            for key, number in self._policies.items()
        ]
        return {
            "_judged_snapshots": self._snapshots,
            "_requests": self._requests,
            "_policy_requests": policies,
            "_request_nodes": self._nodes,
            "_turns": playing.turns,
            "_kept_nodes": playing.kept_nodes,
            "_played_plans": playing.plans,
        }
