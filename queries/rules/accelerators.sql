-- A label as words between spaces, with a vendor's name split from what it is glued to.
create macro _words(label) as
' ' || trim(regexp_replace(
    regexp_replace(lower(label), '(nvidia|tesla|quadro|geforce|amd|instinct|radeon|intel|gpu)', ' \1 ', 'g'),
    '[^a-z0-9]+', ' ', 'g'
)) || ' ';

-- The size in GiB that a MIG profile (1g.10gb) or a virtual GPU's (GRID A100-10C) names; else null.
create macro _slice_gib(kind, hints) as
try_cast(coalesce(
    nullif(regexp_extract(lower(concat_ws(' ', kind, hints[1])), '[0-9]g\.([0-9]{1,4})gb', 1), ''),
    regexp_extract(
        lower(concat_ws(' ', kind, hints[1])),
        '(?:^|grid|nvidia)[ _-]?(?:[ahlmptv]|rtx ?)[0-9]+[a-z]*[_-]([0-9]{1,3})[cq](?: |$)', 1
    )
) as double);

-- Whether an accelerator is only a part of a card: a MIG instance, a virtual GPU or a time slice.
create macro _is_slice(kind, hints, shared_by) as
shared_by > 1 or _slice_gib(kind, hints) is not null or coalesce(kind ilike '%vgpu%', false);

-- What reports and --gpu-model call an accelerator.
create macro _model_name(model, is_slice) as
coalesce(model, 'unidentified') || if(is_slice, ' slice', '');

-- One row per node that has slices: how many, and how many of them jobs hold.
create view _node_slices as
select snapshot_id, node, sum(total)::integer as total, sum(allocated)::integer as allocated
from accelerators
where _is_slice(kind, hints, shared_by)
group by snapshot_id, node;

-- One row per distinct list of hints: the model that the most trusted hint names, by its longest alias.
create view _identified as
with lists as (
    select distinct hints from accelerators
),

texts as (
    select
        hints,
        _words(unnest(hints)) as words,
        generate_subscripts(hints, 1) as trust
    from lists
),

known as (
    select model, vendor, arch, memory_gib, capabilities, ' ' || unnest(aliases) || ' ' as name
    from accelerator_models
)

select distinct on (t.hints)
    t.hints,
    k.model,
    k.vendor,
    k.arch,
    k.memory_gib,
    k.capabilities,
    _words(array_to_string(t.hints, ' ')) as all_words
from texts as t
inner join known as k on contains(t.words, k.name)
order by t.hints asc, t.trust asc, length(k.name) desc, k.model asc;

-- One row per node and kind of accelerator, with its model. An unidentified one has none, and no capability.
-- @column snapshot_id The capture.
-- @column node The node.
-- @column kind The scheduler's type or resource name.
-- @column label The text that should have named the model.
-- @column model The catalogue's name; null if unidentified.
-- @column vendor Its maker.
-- @column arch Its architecture.
-- @column capabilities What it can do.
-- @column memory_bytes Memory of each. Where several sizes are sold and nothing says which, the smallest.
-- @column is_memory_inferred Whether that size was assumed.
-- @column is_slice Whether each is only a part of a card.
-- @column is_generic Whether a request for any accelerator can be given it.
-- @column total How many there are.
-- @column allocated How many are held.
-- @stage
create view node_accelerators as
with named as (
    select
        a.snapshot_id, a.node, a.kind, a.hints, a.total, a.allocated, a.memory_bytes, a.shared_by, a.is_generic,
        i.model, i.vendor, i.arch, i.memory_gib, i.capabilities,
        _slice_gib(a.kind, a.hints) as slice_gib,
        list_min(list_filter(
            i.memory_gib, lambda size: regexp_matches(i.all_words, ' ' || size::int || ' ?(g|gb|gib)? ')
        )) as written_gib
    from accelerators as a
    left join _identified as i on a.hints = i.hints
)

select
    snapshot_id,
    node,
    kind,
    case
        when shared_by > 1 then format('time slice (1/{})', shared_by) else
            coalesce(kind, nullif(array_to_string(hints, ','), ''))
    end
        as label,
    model,
    vendor,
    arch,
    coalesce(capabilities, []) as capabilities,
    coalesce(
        slice_gib * 2 ** 30,
        -- A card reports a little less than it is sold with.
        list_min(list_filter(memory_gib, lambda size: memory_bytes / (2 ** 30) between size * 0.9 and size))
        * 2 ** 30,
        memory_bytes,
        coalesce(written_gib, memory_gib[1]) * 2 ** 30
    )::bigint as memory_bytes,
    coalesce(named.memory_bytes, slice_gib, written_gib) is null and coalesce(len(memory_gib), 0) > 1
        as is_memory_inferred,
    _is_slice(kind, hints, shared_by) as is_slice,
    is_generic,
    total,
    allocated
from named;

-- The same with what a new job could be given.
create view _accelerator_room as
select
    a.snapshot_id, a.node, a.kind, a.label, a.model, a.vendor, a.arch, a.capabilities, a.memory_bytes,
    a.is_memory_inferred, a.is_slice, a.is_generic, a.total, a.allocated,
    _free(a.total, a.allocated) as free_advertised,
    case
        when n.effective_free_accelerators is not null and free_advertised is not null
            then least(free_advertised, n.effective_free_accelerators)
        when n.effective_free_accelerators = 0 then 0
    end as effective_free
from node_accelerators as a
inner join node_capacity as n on a.snapshot_id = n.snapshot_id and a.node = n.node;

-- One row per accelerator model, over the whole cluster.
-- @column snapshot_id The capture.
-- @column model The catalogue's name, with ` slice` after it for parts of cards; null for whole cards not identified.
-- @column nodes Nodes that have it.
-- @column accelerators_total How many are installed.
-- @column accelerators_allocated How many jobs hold.
-- @column accelerators_free_advertised How many no job holds.
-- @column effective_free_accelerators How many a new job could be given.
create view model_capacity as
select
    snapshot_id,
    if(is_slice, _model_name(model, is_slice), model) as model,
    count(distinct node) as nodes,
    sum(total)::bigint as accelerators_total,
    sum(allocated)::bigint as accelerators_allocated,
    sum(free_advertised)::bigint as accelerators_free_advertised,
    sum(effective_free)::bigint as effective_free_accelerators
from _accelerator_room
group by all;

-- One row per queue that has accelerators: how many of each model.
create view _queue_models as
with counted as (
    select
        p.snapshot_id,
        p.queue,
        _model_name(a.model, a.is_slice) as model,
        coalesce(sum(a.total), 0)::bigint as total
    from queue_nodes as p
    inner join node_accelerators as a on p.snapshot_id = a.snapshot_id and p.node = a.node
    group by all
)

select
    snapshot_id,
    queue,
    map(list(model order by total desc, model asc), list(total order by total desc, model asc)) as accelerator_models
from counted
group by snapshot_id, queue;
