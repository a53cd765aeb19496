"""Gauges in Prometheus's text format.

prometheus_client takes a lock and several objects for each sample, and a large site has over 100,000.
"""

from functools import cache

from prometheus_client.utils import floatToGoString

from nodetop.collect.text import printable
from nodetop.result import Result


def _label(name: str, value: str) -> str:
    escaped = printable(value).replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
    return f'{name}="{escaped}"'


def exposition(result: Result) -> str:
    @cache
    def braced(labels: tuple[tuple[str, str], ...]) -> str:
        return "{" + ",".join(_label(*pair) for pair in sorted(labels)) + "}" if labels else ""

    number, lines = cache(floatToGoString), []
    for metric in result.body["metrics"]:
        name = metric["name"]
        values = {braced(tuple(sample["labels"].items())): sample["value"] for sample in metric["samples"]}
        lines += [f"# HELP {name} {metric['help']}\n", f"# TYPE {name} gauge\n"]
        lines += [f"{name}{labels} {number(value)}\n" for labels, value in values.items()]
    return "".join(lines)
