"""Labels, taints and the expressions that match them, in Kubernetes's form and in the neutral one."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import product
from math import prod

from nodetop.collect.kubernetes.shapes import Object
from nodetop.collect.request import Clause
from nodetop.errors import UsageError

Labels = Mapping[str, str]
Nodes = Mapping[str, Labels]

HOSTNAME = "kubernetes.io/hostname"
NAME_FIELD = "metadata.name"
MAX_TERMS = 10_000
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


def name_label(node: str, labels: Labels | None) -> str:
    """The label that picks out one node: its host name, unless that is not also its name."""
    return f"{HOSTNAME if labels is None or labels.get(HOSTNAME) == node else NAME_FIELD}={node}"


def labels_of_node(node: str, labels: Labels) -> list[str]:
    return list(
        dict.fromkeys([*(f"{key}={value}" for key, value in labels.items()), name_label(node, labels)])
    )


def read_labels(labels: Iterable[str]) -> dict[str, str]:
    return {key: value for key, _, value in (label.partition("=") for label in labels)}


def _holds(expression: Object, value: str | None) -> bool:
    operator, values = str(expression.get("operator")), expression.get("values", [])
    if operator in ("Gt", "Lt"):
        pair = [value or "", *values]
        if len(pair) != 2 or not all(re.fullmatch(r"[+-]?[0-9]{1,18}", text) for text in pair):
            return False
        return int(pair[0]) > int(pair[1]) if operator == "Gt" else int(pair[0]) < int(pair[1])
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    return operator == ("DoesNotExist" if value is None else "Exists")


def selects(selector: Object | None, labels: Labels) -> bool:
    """A label selector: an absent one selects nothing, and an empty one everything."""
    return (
        selector is not None
        and selector.get("matchLabels", {}).items() <= labels.items()
        and all(
            _holds(item, labels.get(item.get("key", ""))) for item in selector.get("matchExpressions", [])
        )
    )


def selects_node(node_selector: Object, node: str, labels: Labels) -> bool:
    return any(
        any(term.values())
        and selects(term, labels)
        and all(_holds(item, node) for item in term.get("matchFields", []))
        for term in node_selector.get("nodeSelectorTerms", [])
    )


def with_own_keys(term: Object, labels: Labels) -> Object:
    """A term with `matchLabelKeys` and `mismatchLabelKeys` in its selector, by its own pod's labels."""
    more = [
        {"key": key, "operator": operator, "values": [labels[key]]}
        for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in term.get(field, [])
        if key in labels
    ]
    if not more or (selector := term.get("labelSelector")) is None:
        return term
    return term | {
        "labelSelector": selector | {"matchExpressions": selector.get("matchExpressions", []) + more}
    }


def label_clause(key: str, values: Iterable[str], *, negated: bool = False) -> Clause:
    """With no values, it names the bare key, which no node has as a label."""
    return Clause(tuple(f"{key}={value}" for value in values) or (key,), negated)


def _clause(expression: Object, nodes: Nodes) -> Clause:
    key, operator = expression.get("key", ""), expression.get("operator")
    if operator in ("In", "NotIn"):
        return label_clause(key, expression.get("values", []), negated=operator == "NotIn")
    present = sorted({labels[key] for labels in nodes.values() if key in labels})
    if operator == "DoesNotExist":
        return label_clause(key, present, negated=True)
    return label_clause(key, (value for value in present if _holds(expression, value)))


def name_clause(names: Iterable[str], nodes: Nodes, *, negated: bool = False) -> Clause:
    return Clause(tuple(name_label(name, nodes.get(name)) for name in names) or (NAME_FIELD,), negated)


def read_terms(node_selector: Object, nodes: Nodes) -> list[tuple[Clause, ...]]:
    """A NodeSelector as alternatives. A term with no expression matches nothing."""
    return [
        (
            *(_clause(item, nodes) for item in term.get("matchExpressions", [])),
            *(
                name_clause(item.get("values", []), nodes, negated=item.get("operator") == "NotIn")
                for item in term.get("matchFields", [])
            ),
        )
        or (name_clause((), nodes),)
        for term in node_selector.get("nodeSelectorTerms") or [{}]
    ]


def all_of(conditions: Sequence[Sequence[tuple[Clause, ...]]]) -> tuple[tuple[Clause, ...], ...]:
    """Several lists of alternatives as one."""
    if prod(map(len, conditions)) > MAX_TERMS:
        raise UsageError(f"the node selector has more than {MAX_TERMS:,} alternatives")
    terms = (
        tuple(dict.fromkeys(clause for term in choice for clause in term)) for choice in product(*conditions)
    )
    return tuple(filter(None, terms))


def _expressions(clause: Clause) -> list[Object]:
    by_key: dict[str, list[str]] = {}
    found = []
    for label in clause.any_of:
        key, equals, value = label.partition("=")
        if not equals:
            found.append({"key": key, "operator": "DoesNotExist" if clause.negated else "Exists"})
        else:
            by_key.setdefault(key, []).append(value)
    operator = "NotIn" if clause.negated else "In"
    # A field expression takes one value.
    lists = [(NAME_FIELD, [name]) for name in by_key.pop(NAME_FIELD, [])] + list(by_key.items())
    return [*found, *({"key": key, "operator": operator, "values": values} for key, values in lists)]


def write_terms(selector: Sequence[Sequence[Clause]], existing: list[Object]) -> list[Object]:
    """The nodeSelectorTerms for nodes that match both a neutral selector and the existing terms."""
    written = []
    for clauses in selector:
        always = [item for clause in clauses if clause.negated for item in _expressions(clause)]
        choices = [_expressions(clause) for clause in clauses if not clause.negated]
        for old, *chosen in product(existing or [{}], *choices):
            term = {field: list(items) for field, items in old.items()}
            for item in (*chosen, *always):
                term.setdefault(
                    "matchFields" if item["key"] == NAME_FIELD else "matchExpressions", []
                ).append(item)
            written.append(term)
    return written


def taint_text(taint: Object) -> str:
    value = f"={taint['value']}" if taint.get("value") else ""
    return f"{taint.get('key', '')}{value}:{taint.get('effect', '')}"


def read_taint(text: str) -> Object:
    rest, _, effect = text.rpartition(":")
    key, _, value = rest.partition("=")
    return {"key": key, "value": value, "effect": effect}


def tolerates(toleration: Object, taint: Object) -> bool:
    if any(toleration.get(field) and toleration[field] != taint.get(field) for field in ("key", "effect")):
        return False
    if toleration.get("operator") == "Exists":
        return True
    is_equal: bool = toleration.get("value", "") == taint.get("value", "")
    return is_equal and toleration.get("operator", "") in ("", "Equal")


def typed_tolerations(text: str, taints: list[Object]) -> list[Object]:
    """KEY[=VALUE][:EFFECT], as `kubectl taint` writes it. A pattern stands for the taints that it matches."""
    if text != "*" and any(mark in text for mark in "*?["):
        spellings = [(taint, (taint_text(taint), taint_text(taint).rpartition(":")[0])) for taint in taints]
        return [
            toleration
            for taint, texts in spellings
            if any(fnmatchcase(each, text) for each in (*texts, taint.get("key", "")))
            for toleration in [_toleration(texts[0])]
        ]
    return [_toleration(text.strip("*"))]


def _toleration(text: str) -> Object:
    rest, _, effect = text.partition(":")
    key, equals, value = rest.partition("=")
    if effect and effect not in _EFFECTS:
        raise UsageError(f"{text!r} is not a taint; write KEY[=VALUE][:EFFECT], with {' or '.join(_EFFECTS)}")
    fields = {"key": key, "operator": "Equal" if equals else "Exists", "value": value, "effect": effect}
    return {name: field for name, field in fields.items() if field}
