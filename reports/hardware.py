"""Text for `nodes`, `health`, `gpus`, `exclude` and `backends`."""

from nodetop.analyze.wording import counted
from nodetop.collect.record import Row
from nodetop.reports.common import number, of, since, size
from nodetop.reports.page import BAD, GOOD, QUIET, STRONG, WARN, Cell, Column, Page, meter
from nodetop.result import Result

NODE_COLUMNS = (
    Column("node", least=18),
    Column("state", optional=3, least=10),
    Column("cpus free", True),
    Column("", optional=2),
    Column("mem free", True),
    Column("mem", True, optional=6),
    Column("gpus free", True),
    Column("model", optional=4, least=10),
    Column("", optional=1, least=12),
)
_CAPABILITIES = ("bf16", "fp8", "tf32", "flash")


def _node_note(node: Row) -> Cell:
    if not node["schedulable"]:
        return (node["reason"] or node["stranded_cause"] or "out", BAD)
    if node["degraded"]:
        return (f"degraded: {node['reason']}", WARN)
    if node["stranded_cause"] == "no cores":
        return (f"{counted(node['accelerators_free_advertised'], 'GPU')} idle: no CPUs", WARN)
    if node["stranded_cause"] == "kept for GPUs":
        return ("some idle CPUs are only for jobs with GPUs", WARN)
    return (
        (f"{number(node['cpus_free_advertised'])} idle: {node['stranded_cause']}", WARN)
        if node["stranded_cause"]
        else ""
    )


def node_cells(page: Page, node: Row) -> list[Cell]:
    """Where nothing says whether a job can reach the node, what it advertises is shown, with a mark."""
    is_known = node["effective_free_cpus"] is not None
    cpus = node["effective_free_cpus" if is_known else "cpus_free_advertised"]
    gpus = node["effective_free_accelerators" if is_known else "accelerators_free_advertised"]
    return [
        node["name"],
        (node["state"] or "?", QUIET if node["schedulable"] else BAD),
        of(cpus, node["cpus_total"]),
        meter(cpus, node["cpus_total"], cells=8),
        size(page, node["memory_free_bytes"]),
        (size(page, node["memory_total_bytes"]), QUIET),
        of(gpus, node["accelerators_total"]),
        node["accelerator_model"] or (("unidentified", WARN) if node["accelerators_total"] else None),
        _node_note(node) if is_known or cpus is None else ("as advertised", WARN),
    ]


def node_table(page: Page, nodes: list[Row], held_back: int) -> None:
    if nodes:
        page.table(NODE_COLUMNS, (node_cells(page, node) for node in nodes))
    elif not held_back:
        page.line("no node matches")
    if held_back:
        page.prose(f"{held_back} more, with less room: -n N or --all shows them", QUIET)


def nodes(page: Page, result: Result) -> None:
    page.blank()
    node_table(page, result.body["nodes"], result.body["held_back"])
    if hidden := result.body["hidden_no_access"]:
        page.prose(
            f"{hidden} in no {result.snapshot['queue_term']} that you may use: --all shows them", QUIET
        )


def health(page: Page, result: Result) -> None:
    body = result.body
    out, degraded = len(body["unschedulable"]), len(body["degraded"])
    page.items(
        [
            f"{body['schedulable']} of {counted(body['nodes'], 'node')} schedulable",
            (f"{degraded} degraded", WARN if degraded else ""),
            (f"{out} out", BAD if out else ""),
        ]
    )
    for group in body["causes"]:
        page.blank()
        style = WARN if group["condition"] == "degraded" else BAD
        stamp = f"  for {since(result, group['since'])}" if group["since"] else ""
        stamp += f", set by {', '.join(group['set_by'])}" if group["set_by"] else ""
        page.line((f"{counted(group['nodes'], 'node')} {group['cause']}", style), (stamp, QUIET))
        page.prose(group["reason"] or "no reason is recorded", "" if group["reason"] else QUIET, "  ")
        page.prose(group["nodelist"], STRONG, "  ")


def _model_cells(page: Page, model: Row) -> list[Cell]:
    kind = "slice" * (model["is_slice"] and "slice" not in (model["label"] or ""))
    name = " ".join(filter(None, [model["model"], kind, model["label"]])) if model["model"] else None
    memory = model["memory_bytes"] and size(page, model["memory_bytes"]) + "?" * model["memory_inferred"]
    return [
        name or (f"unidentified ({model['label']})" if model["label"] else "unidentified", WARN),
        model["vendor"],
        model["arch"],
        memory or None,
        number(model["nodes"]),
        of(model["effective_free_accelerators"], model["accelerators_total"]),
        meter(model["effective_free_accelerators"], model["accelerators_total"]),
        *(
            ("yes" if name in model["capabilities"] else ("no", QUIET)) if model["model"] else None
            for name in _CAPABILITIES
        ),
    ]


def gpus(page: Page, result: Result) -> None:
    body = result.body
    page.blank()
    installed = body["accelerators_installed"]
    if body["models"]:
        columns = [
            Column("model", least=16),
            Column("vendor", optional=7),
            Column("arch", optional=6),
            Column("memory", True),
        ]
        columns += [Column("nodes", True, optional=3), Column("free", True), Column("", optional=4)]
        columns += [Column(name, optional=(1, 2, 8, 5)[at]) for at, name in enumerate(_CAPABILITIES)]
        page.table(columns, [_model_cells(page, model) for model in body["models"]])
    else:
        page.line("no GPUs here")
    if any(model["memory_inferred"] for model in body["models"]):
        page.prose("? sold in several sizes, and nothing says which: the smallest is assumed", QUIET)
    for share in body["shares"]:
        amounts = f"{number(share['free_advertised'])} of {number(share['total'])}"
        page.prose(f"{share['resource']}: {amounts} unallocated; these are parts of the cards above", QUIET)
    if body["capability_reach"]:
        cards = installed - body["slices_installed"]
        page.blank()
        page.table(
            [
                Column("can do"),
                Column("installed", True),
                Column(""),
                Column("free now", True),
                Column("slices free", True),
            ],
            [
                [
                    name,
                    of(reach["installed"] - reach["slices_installed"], cards),
                    meter(reach["installed"] - reach["slices_installed"], cards),
                    number(reach["free"] and reach["free"] - reach["slices_free"]),
                    of(reach["slices_free"], reach["slices_installed"]),
                ]
                for name, reach in body["capability_reach"].items()
            ],
        )
    if installed != body["accelerators_on_cluster"]:
        slices = " and slices" * bool(body["slices_installed"])
        page.blank()
        page.prose(
            f"{installed} of the cluster's {body['accelerators_on_cluster']} GPUs{slices}: --all counts every one",
            QUIET,
        )


def backends(page: Page, result: Result) -> None:
    rows: list[list[Cell]] = [
        [
            (backend["name"], STRONG if backend["name"] == result.body["detected"] else ""),
            backend["title"],
            ("in use", GOOD)
            if backend["name"] == result.body["detected"]
            else "yes"
            if backend["available"]
            else ("no", QUIET),
            backend["dry_run_command"] or ("none exists", QUIET),
            ("yes" if backend["can_dry_run_here"] else ("no", QUIET)) if backend["has_dry_run"] else None,
        ]
        for backend in result.body["backends"]
    ]
    columns = [
        Column("backend"),
        Column("system", optional=1),
        Column("here"),
        Column("dry run", least=14),
        Column("from here"),
    ]
    page.table(columns, rows)
    page.blank()
    page.prose("Without a dry run, access is only what the lists declare.", QUIET)
