"""The objects of one capture, by kind, and how much of each kind was seen."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

from nodetop.collect.kubernetes import commands
from nodetop.collect.kubernetes.commands import KINDS
from nodetop.collect.kubernetes.documents import DAMAGE, EMPTY, kept_objects
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.record import Output
from nodetop.collect.rows import Rows

# Without any other listing, only a pod that depends on it is in doubt.
_DECIDING = ("nodes", "pods", "namespaces", "resourcequotas", "limitranges")


class Context(NamedTuple):
    cluster: str | None
    namespace: str


def context_of(configs: list[Object]) -> Context:
    for config in configs:
        for entry in config.get("contexts", []):
            if entry.get("name") == config.get("current-context"):
                namespace = at(entry, "context", "namespace") or ""
                return Context(
                    at(entry, "context", "cluster"), namespace if commands.is_name(namespace) else "default"
                )
    return Context(None, "default")


def instant(text: str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return moment if moment.tzinfo and 1970 < moment.year < 9000 else None


def namespace_of(item: Object) -> str:
    return str(item["metadata"].get("namespace") or "default")


def _key(item: Object, seen: Counter[object]) -> object:
    """Saved files may overlap, so an object counts once. Within one listing each pod counts, as listed."""
    if "metadata" not in item:
        return id(item)
    key = item["metadata"].get("namespace"), item["metadata"]["name"]
    if item["kind"] == "Pod":
        seen[key] += 1
        if seen[key] > 1:
            item["metadata"]["name"] += f"#{seen[key]}"
            return (*key, seen[key])
    return key


class Listings:
    """Reading them records each gap."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._objects: dict[str, dict[object, Object]] = defaultdict(dict)
        self._answered: set[str] = set()
        self._unanswered: set[str] = set()
        for output in rows.capture.outputs:
            self._read(output)
        self.context = context_of(self.of("context"))
        for question in _DECIDING:
            if not self._was_asked(question):
                command = commands.listing(question).argv
                detail = f"this source has no output of `{' '.join(command[: command.index('json') + 1])}`"
                rows.gap(KINDS[question].fact, "absent", detail, prevents_start=question in ("nodes", "pods"))

    def of(self, question: str) -> list[Object]:
        return list(self._objects[KINDS[question].name].values())

    def is_whole(self, question: str) -> bool:
        """Whether every object of the kind is known."""
        return question in self._answered

    def has_failed(self, question: str, namespace: str = "") -> bool:
        """Whether it was asked for, in vain, and no narrower listing covers the namespace."""
        return question in self._unanswered and f"{question}:{namespace}" not in self._answered

    def is_unserved(self, question: str) -> bool:
        """Whether the server has no such kind."""
        output = self._rows.capture.by_question.get(question)
        return output is not None and commands.is_unserved(output)

    def _was_asked(self, question: str) -> bool:
        return any(asked.partition(":")[0] == question for asked in self._answered | self._unanswered)

    def _is_only_elsewhere(self, output: Output) -> bool:
        """Whether these are the limits of namespaces that are themselves reported as hidden."""
        is_limit = output.question in ("resourcequotas", "limitranges")
        return is_limit and commands.is_forbidden(self._rows.capture.by_question.get("namespaces"))

    def _read(self, output: Output) -> None:
        rows, questions = self._rows, output.question.split("+")
        if output.question == EMPTY:
            rows.gap("other", "absent", "an empty list was left out: it names no kind, and may be a refusal")
        subject = questions[0].partition(":")[0]
        if subject not in KINDS:
            return
        fact, decides = KINDS[subject].fact, subject in _DECIDING
        found = None
        if commands.is_forbidden(output):
            # Limits and namespaces that are hidden are still felt by a dry run.
            if decides and not self._is_only_elsewhere(output):
                detail = f"{output.title}: forbidden to this user"
                rows.gap(fact, "hidden", detail, prevents_start=subject in ("nodes", "pods"))
            elif output.question == "clusterqueues":
                rows.gap(fact, "hidden", f"{output.title}: forbidden to this user")
        elif decides or not commands.is_unserved(output):
            found = rows.read(output.question, fact, kept_objects, absent=None, decides=decides)
        is_sound = found is not None
        seen: Counter[object] = Counter()
        for item in found or []:
            if DAMAGE in item:
                detail = f"{output.title}: a {item['kind']} was left out: {item[DAMAGE][:200]}"
                rows.gap(fact, "damaged", detail, prevents_start=decides)
                is_sound = False
            else:
                self._objects[item["kind"]][_key(item, seen)] = item
        (self._answered if is_sound else self._unanswered).update(questions)
