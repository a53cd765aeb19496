"""A capture as the neutral tables."""

from nodetop.collect.kubernetes import (
    configuration,
    devices,
    jobs,
    limit_ranges,
    namespaces,
    nodes,
    quotas,
    security,
)
from nodetop.collect.kubernetes.kueue import tables as kueue_tables
from nodetop.collect.kubernetes.listings import Listings
from nodetop.collect.kubernetes.shapes import at
from nodetop.collect.rows import Rows


def fill(rows: Rows) -> None:
    listings = Listings(rows)
    rows.cluster = listings.context.cluster
    slices = devices.Slices(listings)
    nodes.add_nodes(rows, listings, jobs.add_jobs(rows, listings, slices), slices)
    known = namespaces.known_namespaces(listings)
    namespaces.add_queues(rows, listings, known)
    namespaces.add_identity(rows, listings)
    namespaces.add_access(rows, listings, known)
    for quota in listings.of("resourcequotas"):
        quotas.add_quota(rows, quota)
    for limit_range in listings.of("limitranges"):
        limit_ranges.add_limit_range(rows, limit_range)
    for name, namespace in known.items():
        if level := at(namespace, "metadata", "labels", security.ENFORCE):
            rows.add("settings", name=f"Namespace {name} Pod Security", value=level)
    configuration.add(rows, listings, known)
    kueue_tables.add(rows, listings, known)
