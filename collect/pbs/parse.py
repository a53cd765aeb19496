"""Fills the neutral tables from a capture."""

import re

from nodetop.collect.pbs import (
    access,
    coverage,
    identities,
    jobs,
    limits,
    machines,
    nodes,
    queues,
    reservations,
    scheduling,
    torque_nodes,
    values,
)
from nodetop.collect.pbs.listings import Listings, read_all, records_of
from nodetop.collect.pbs.machines import Machine
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.pbs.site import GPU_RESOURCES, SETTING, Site, look_of
from nodetop.collect.pbs.usage import Usage
from nodetop.collect.record import Capture
from nodetop.collect.rows import Rows

_SHAPES_REQUESTS = re.compile(
    r"(?:resources_(?:default|max|min|available)|default_chunk)\.|queue_type|route_destinations|partition"
    r"|max_array_size|max_job_array_size|features_required|default_queue|default_qsub_arguments|node_group_"
    r"|route_(?:held|waiting)_jobs|do_not_span_psets|only_explicit_psets|preempt_|job_sort_formula"
)
_WORTH_SHOWING = re.compile(
    r"(?:resources_default|default_chunk)\.|pbs_version|scheduling|default_queue|query_other_jobs|max_array_size"
    r"|backfill_depth|node_group_|job_sort_formula|scheduler_iteration"
)
_JOB_ON_NODE = re.compile(r"(?:^|[,/\s])([0-9]+(?:\[[0-9]+\])?)\.")


def _only(attributes: Attributes, names: re.Pattern[str]) -> Attributes:
    return {name: value for name, value in attributes.items() if names.match(name)}


def _site(found: Listings, listed: list[Machine]) -> Site:
    all_queues, server = records_of(found.queues), found.server_attributes
    seen = nodes.offered_values(listed)
    nonzero = sorted(name for name, texts in seen.items() if any(values.size(value) != 0 for value in texts))
    offered = torque_nodes.properties(listed) if found.is_torque else nonzero
    tied = {vnode.get("queue") for vnode in records_of(found.nodes).values()}
    site = Site(
        server_name=found.server_name,
        is_torque=found.is_torque,
        gpu_resource=next(
            (name for name in GPU_RESOURCES if name in offered and not found.is_torque), GPU_RESOURCES[0]
        ),
        definitions=found.resources.records if found.resources else None,
        server=_only(server, _SHAPES_REQUESTS),
        scheduler=_only(records_of(found.schedulers).get("default", {}), _SHAPES_REQUESTS),
        queues={name: _only(queue, _SHAPES_REQUESTS) for name, queue in all_queues.items()},
        offered=offered,
        looks={name: look_of(*texts) for name, texts in sorted(seen.items())},
        tied_queues=[
            name
            for name, queue in all_queues.items()
            if name in tied or values.boolean(queue.get("hasnodes"))
        ],
    )
    site.uneven = nodes.uneven_resources(listed, site)
    site.ties = {name: queues.tying_defaults(name, queue, site) for name, queue in all_queues.items()}
    return site


def _note_unlisted(rows: Rows, found: Listings) -> None:
    """A listing of some nodes or queues looks whole, until jobs or the server name others."""
    tables = rows.tables
    named_queues = {job["queue"] for job in tables["jobs"] if job["job_count"]}
    named_queues.add(found.server_attributes.get("default_queue", "").partition("@")[0])
    listed_nodes = {node["node"].partition(".")[0] for node in tables["nodes"]}
    for fact, listing, missing in (
        ("queues", found.queues, named_queues - records_of(found.queues).keys() - {None, ""}),
        (
            "nodes",
            found.nodes,
            {share["node"].partition(".")[0] for share in tables["allocations"]} - listed_nodes,
        ),
    ):
        if listing and missing and not any(gap["fact"] == fact for gap in tables["gaps"]):
            rows.gap(
                fact,
                "absent",
                f"the listing of {fact} lacks {len(missing)} that are in use, such as {min(missing)}",
            )


def _note_unmodelled(rows: Rows, found: Listings) -> None:
    """A scheduler's setting is held against every queue, whichever partition it serves."""
    for owner, table, listing in (
        ("server", coverage.SERVER, found.server),
        ("scheduler", coverage.SCHEDULER, found.schedulers),
        ("queue", coverage.QUEUE, found.queues),
    ):
        for name, attributes in records_of(listing).items():
            if names := coverage.in_force(table, attributes):
                detail = f"{owner} {name} sets {', '.join(names)}, which nodetop does not model"
                rows.gap(
                    "config", "absent", detail, prevents_start=True, queue=name if owner == "queue" else None
                )


def parse(capture: Capture, rows: Rows) -> None:
    found = read_all(rows)
    vnodes, all_queues, all_jobs = map(records_of, (found.nodes, found.queues, found.jobs))
    server = found.server_attributes
    listed = machines.gather(vnodes)
    site = _site(found, listed)
    rows.cluster = (found.server_name or "").partition(".")[0] or None
    for name, value in _only(server, _WORTH_SHOWING).items():
        rows.add("settings", name=name, value=value)

    identities.add_user_groups(rows)
    on_nodes = {job_id for vnode in vnodes.values() for job_id in _JOB_ON_NODE.findall(vnode.get("jobs", ""))}
    counted = limits.counted_resources([server, *all_queues.values()], site)
    hosts = machines.Hosts(listed, site)
    for name, node in hosts.other_names.items():
        rows.add("node_groups", group_name=name, node=node)
    groups, booked = identities.primary_groups(capture, all_jobs), reservations.by_queue(found, listed)
    jobs.add_jobs(rows, all_jobs, jobs.Context(site, hosts, groups, booked, counted, on_nodes))

    cut_vnode = machines.unfinished(vnodes) if found.nodes and found.nodes.is_cut else None
    if site.is_torque:
        node_rows = torque_nodes.add_nodes(rows, listed, cut_vnode)
        rows.gap(
            "config",
            "hidden",
            "Torque's listings do not show the limits, reservations and node maps of Maui or Moab",
        )
    else:
        node_rows = nodes.add_nodes(rows, listed, site, cut_vnode)
        for node in jobs.held_hosts(all_jobs, hosts) & node_rows.keys():
            node_rows[node]["is_held_whole"] = True
    by_queue = reservations.add_reservations(rows, records_of(found.reservations), listed, node_rows, hosts)
    queues.add_queues(rows, found, site, listed, node_rows, by_queue)

    _note_unlisted(rows, found)
    _note_unmodelled(rows, found)

    usage = Usage(rows, found, site, on_nodes)
    reservations.add_shares(rows, records_of(found.reservations), node_rows, hosts, usage)
    scheduling.add_policy(rows, found, site, usage, node_rows)
    limits.add_node_limits(rows, listed, usage)
    rows.add("settings", name=SETTING, value=site.write())
    host = identities.submit_host(capture, all_jobs)
    for queue, attributes in ((None, server), *all_queues.items()):
        access.add_rules(rows, queue, attributes, server, site, host)
        limits.add_limits(rows, queue, attributes, site, usage)
