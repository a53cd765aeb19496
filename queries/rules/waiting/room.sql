-- One row per queue, kind of accelerator and set of alike nodes. The queue '' stands for all nodes, and the kind '' for any.
create view _waiting_supply as
with cards as (
    select
        snapshot_id, node, if(grouping(kind) = 1, '', lower(kind)) as card_kind, sum(total) as total, sum(effective_free) as free,
        arg_max(_model_name(model, is_slice), total) as model
    from _accelerator_room
    group by grouping sets ((snapshot_id, node, kind), (snapshot_id, node))
),

members as (
    select snapshot_id, queue, node, out_cause from queue_nodes
    union all
    select snapshot_id, '' as queue, node, out_cause from nodes
)

select
    m.snapshot_id, m.queue, coalesce(a.card_kind, '') as kind, a.model, n.labels, count(*) as nodes, c.cpus_total,
    if(n.is_memory_enforced, c.memory_total_bytes, null) as memory_total, coalesce(a.total, c.accelerators_total) as cards_total,
    c.is_schedulable and m.out_cause is null as is_up, c.is_idle and c.effective_free_cpus > 0 as is_idle,
    coalesce(a.free, 0) as cards_free,
    -- What is stranded for want of another resource is free, so that the other one is found short.
    if(c.stranded_cause = 'no memory', c.cpus_free_advertised, c.effective_free_cpus) as cpus_free,
    if(c.stranded_cause in ('no memory', 'no cores'), least(a.total, c.accelerators_free_advertised), 0) as cards_stranded,
    if(n.is_memory_enforced, c.memory_free_bytes, null) as memory_free
from members as m
semi join _waiting_asks as j on m.snapshot_id = j.snapshot_id and m.queue = coalesce(j.queue, '')
inner join nodes as n on m.snapshot_id = n.snapshot_id and m.node = n.node
inner join node_capacity as c on m.snapshot_id = c.snapshot_id and m.node = c.node
left join cards as a on m.snapshot_id = a.snapshot_id and m.node = a.node and a.card_kind is not null
group by all;

-- How many times a need goes into an amount; null, which least() passes over, if either is unknown or the need is none.
create macro _times(amount, need) as floor(round(amount / nullif(need, 0), 6));

-- One row per shape of waiting job whose queue has nodes: whether it could ever fit, and what is short now.
-- A job is taken as equal parts, one for each node that it names, or else for each CPU.
create view _waiting_room as
with shapes as (
    select distinct on (snapshot_id, shape_id)
        snapshot_id, shape_id, coalesce(queue, '') as queue, coalesce(kind, '') as kind, selector, is_exclusive,
        greatest(coalesce(node_count, accelerators, 0), if(node_count is null and coalesce(accelerators, 0) = 0, ceil(cpus), 0), 1)
            as parts,
        cpus / parts as part_cpus, memory_bytes / parts as part_memory, accelerators / parts as part_cards
    from _waiting_asks
    where is_vague or stated_cause in ('room', 'priority')
),

offers as (
    select
        j.snapshot_id, j.shape_id, j.parts, j.part_cards, n.nodes, n.model, n.is_up,
        case
            when j.selector is not null and not _selects(j.selector, n.labels) then 0
            else coalesce(
                least(_times(n.cpus_total, j.part_cpus), _times(n.memory_total, j.part_memory), _times(n.cards_total, j.part_cards)),
                j.parts
            )
        end as ever,
        least(if(n.is_up, ever, 0), _times(n.cards_free + n.cards_stranded, j.part_cards)) as by_cards,
        least(by_cards, if(j.is_exclusive and not n.is_idle, 0, _times(n.cpus_free, j.part_cpus))) as by_cpus,
        least(by_cpus, _times(n.memory_free, j.part_memory)) as by_memory
    from shapes as j
    inner join _waiting_supply as n on j.snapshot_id = n.snapshot_id and j.queue = n.queue and j.kind = n.kind
)

select
    snapshot_id, shape_id, sum(ever * nodes) >= parts as can_fit, sum(ever * nodes * is_up::int) >= parts as can_fit_nodes_up,
    case
        when sum(by_cards * nodes) < parts then if(part_cards > 0, 'accelerators', 'cpus')
        when sum(by_cpus * nodes) < parts then 'cpus'
        when sum(by_memory * nodes) < parts then 'memory_bytes'
    end as short_of,
    list_sort(list(distinct model) filter (where ever > 0 and part_cards > 0)) as models
from offers
group by snapshot_id, shape_id, parts, part_cards;
