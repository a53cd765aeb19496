"""Gauges in Prometheus's text format."""

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from nodetop.collect.text import printable
from nodetop.result import Result


def exposition(result: Result) -> str:
    registry = CollectorRegistry()
    for metric in result.body["metrics"]:
        names = list(metric["samples"][0]["labels"])
        gauge = Gauge(metric["name"], metric["help"], names, registry=registry)
        for sample in metric["samples"]:
            labelled = (
                gauge.labels(*(printable(sample["labels"][name]) for name in names)) if names else gauge
            )
            labelled.set(sample["value"])
    return generate_latest(registry).decode()
