"""`gpus`: accelerators by model, and how much of them can do what."""

from collections.abc import Sequence

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.capacity.nodes import my_queues
from nodetop.result import Result

_CHOSEN = """
with chosen as (
    select * from _accelerator_room as a where _is_in_queues(a.node, $queues)
)
"""
_MODELS = f"""{_CHOSEN}
select
    model,
    if(model is null or is_slice, label, null) as label,
    vendor,
    arch,
    memory_bytes,
    is_memory_inferred as memory_inferred,
    is_slice,
    capabilities,
    count(distinct node) as nodes,
    sum(total)::bigint as accelerators_total,
    sum(effective_free)::bigint as effective_free_accelerators
from chosen group by all
order by is_slice, effective_free_accelerators desc nulls last, accelerators_total desc, model, memory_bytes, label
"""
_REACH = f"""{_CHOSEN}
select capability, sum(total)::bigint as installed, sum(effective_free)::bigint as free,
    coalesce(sum(total) filter (where is_slice), 0)::bigint as slices_installed,
    coalesce(sum(effective_free) filter (where is_slice), 0)::bigint as slices_free
from (select *, unnest(capabilities) as capability from chosen) group by capability order by installed desc, capability
"""
_COUNTS = f"""{_CHOSEN}
select
    coalesce(sum(total), 0)::bigint as accelerators_installed,
    (select coalesce(sum(total), 0)::bigint from accelerators) as accelerators_on_cluster,
    coalesce(sum(total) filter (where model is not null), 0)::bigint as accelerators_identified,
    coalesce(sum(total) filter (where model is null), 0)::bigint as accelerators_unidentifiable,
    coalesce(sum(total) filter (where is_slice), 0)::bigint as slices_installed,
    sum(effective_free)::bigint as effective_free_accelerators
from chosen
"""
_SHARES = """
select resource, sum(total) as total, sum(_free(total, allocated)) as free_advertised from node_resources as r
where resource in ('shard', 'mps', 'mig_slices') and _is_in_queues(r.node, $queues) group by resource order by resource
"""


def accelerators(analysis: Analysis, named: Sequence[str] = (), *, show_all: bool = False) -> Result:
    queues = {"queues": my_queues(analysis, named, show_all)}
    [counts] = analysis.rows(_COUNTS, queues)
    reach = {row.pop("capability"): row for row in analysis.rows(_REACH, queues)}
    caveats = []
    if unknown := counts["accelerators_unidentifiable"]:
        caveats.append(
            f"{unknown} GPUs are not identified, and count for no capability; the catalogue can be extended"
        )
    body = counts | {"models": analysis.rows(_MODELS, queues), "capability_reach": reach}
    body["shares"] = analysis.rows(_SHARES, queues)
    return analysis.result("gpus", body, caveats)
