"""Fills the neutral tables from a capture."""

from nodetop.collect.rows import Rows
from nodetop.collect.sge import access, attributes, coverage, jobs, limits, nodes, queues, quotas, sources
from nodetop.collect.sge.cell import Cell
from nodetop.collect.sge.site import SETTING, Site
from nodetop.collect.sge.values import names
from nodetop.collect.sge.work import Work
from nodetop.collect.units import count

_SCHEDULER_SETTINGS = ("schedule_interval", "maxujobs", "job_load_adjustments", "max_reservation")
_CLUSTER_SETTINGS = ("enforce_project", "enforce_user", "max_u_jobs", "max_jobs", "max_aj_tasks", "jsv_url")


def fill(rows: Rows) -> None:
    cell = Cell(sources.read(rows), rows.capture)
    work = Work(cell)
    site = _site(rows, cell, work)
    nodes.add(rows, cell, work)
    queues.add(rows, cell, work, site)
    access.add(rows, cell)
    quotas.add(rows, cell, work, site)
    limits.add(rows, cell, work, site)
    jobs.add(rows, cell, work, site)
    _check_lists(rows, cell)
    _add_settings(rows, cell)
    rows.add("settings", name=SETTING, value=site.dump())


def _site(rows: Rows, cell: Cell, work: Work) -> Site:
    site = Site(
        rows.tables.__getitem__, cell.complexes, has_values=cell.has_values, listed=sorted(cell.sources.names)
    )
    # A reservation whose hosts are not known has no row.
    if "reservations" in cell.capture.by_question and all(
        each.slots for each in cell.sources.advance.values()
    ):
        site.listed.append("reservation")
    if cell.queues and cell.queues.keys() <= cell.records["queue"].keys():
        # An environment that no queue offers is far likelier to be a slip of the pen than to exist.
        site.listed.append("pe")
    if work.is_whole and cell.sources.qstat:
        site.listed.append("job")

    def known(kind: str, key: str, of_jobs: set[str | None]) -> list[str]:
        mentioned = {name for text in {pair.config.get(key) for pair in cell.pairs()} for name in names(text)}
        return sorted(
            {*cell.sources.names.get(kind, ()), *cell.records[kind], *mentioned, *filter(None, of_jobs)}
        )

    site.projects = known("project", "projects", {job.line.project for job in work.jobs})
    site.projects_read = list(cell.records["project"])
    for pe in known("pe", "pe_list", {job.line.pe for job in work.running}):
        site.pes[pe] = cell.records["pe"].get(pe, {}).get("allocation_rule")
    for pe, record in cell.records["pe"].items():
        site.pe_doubts[pe] = coverage.in_force(coverage.PARALLEL_ENVIRONMENT, record)
    entries = ((cell.complexes.by_name.get(name), source) for name, source in cell.value_sources)
    site.unfitted = sorted(
        {entry.name for entry, source in entries if entry and attributes.is_unfitted(entry, source)}
    )
    site.max_array_tasks = count(cell.cluster.get("max_aj_tasks"))
    return site


def _check_lists(rows: Rows, cell: Cell) -> None:
    """A list of names that stops at the end of a line looks whole, but for what the queues refer to."""
    configs = {id(pair.config): pair.config for pair in cell.pairs()}.values()
    used = {
        "host": {pair.host for pair in cell.pairs() if pair.listed.state == ""},
        "pe": {name for config in configs for name in names(config.get("pe_list"))},
        "calendar": {name for config in configs for name in names(config.get("calendar"))},
    }
    for kind in sorted(used.keys() & cell.sources.names.keys()):
        listed = cell.sources.names[kind]
        if missing := used[kind].difference(map(cell.spelling, listed) if kind == "host" else listed):
            title = cell.capture.by_question[f"{kind}_names"].title
            rows.gap("config", "damaged", f"{title}: it leaves out {min(missing)}", prevents_start=True)


def _add_settings(rows: Rows, cell: Cell) -> None:
    for config, keys in ((cell.scheduler, _SCHEDULER_SETTINGS), (cell.cluster, _CLUSTER_SETTINGS)):
        for key in keys:
            if key in config:
                rows.add("settings", name=key, value=config[key])
    if names(cell.cluster.get("jsv_url")):
        rows.gap("other", "hidden", "a job submission verifier (jsv_url) can refuse or rewrite any job")
    for name, rule in ((name, record["allocation_rule"]) for name, record in cell.records["pe"].items()):
        rows.add("settings", name=f"{name} allocation_rule", value=rule)
    # `qstat -g c` sums slots over hosts that it does not name, so no other table can hold them.
    for queue, figures in cell.sources.summary.items():
        for key, slots in figures.items():
            if slots is not None:
                rows.add("settings", name=f"{queue} slots {key}", value=str(slots))
