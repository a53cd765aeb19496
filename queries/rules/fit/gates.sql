-- One row per candidate and thing that stands between it and a start.
-- @stage
create view _blockers as
with placed as (
    select
        c.*,
        g.stage,
        g.nodes_capable,
        g.nodes_with_room,
        g.nodes_free,
        -- Only what was spelled out is held against the queue's size, not what follows from it.
        coalesce(c.nodes, 1) > c.nodes_declared
        or coalesce(c.tasks, coalesce(c.nodes, 1) * c.least_tasks) * coalesce(c.cpus_per_task, 1) * c.cpu_factor
        > c.cpus_declared as is_outgrown,
        coalesce(c.is_node_list_partial, false) or list_contains(c.gap_facts, 'nodes') as may_have_more,
        coalesce(c.predicted_start <= c.captured_at + interval 2 minute, false) as is_predicted_now
    from _candidates as c
    inner join _grants as g on c.way_id = g.way_id
),

machines as (
    select
        way_id,
        case
            when stage = 0 and may_have_more then ['hardware', 'NODES_UNKNOWN', 'unknown', 'NO ANSWER']
            when stage = 0
                then [
                    'hardware',
                    if(nodes_capable > 0, 'TOO_FEW_NODES', 'WRONG_HARDWARE'),
                    if(is_outgrown and len(queues) < 2, coalesce(when_outgrown, when_unfit), when_unfit),
                    if(nodes_capable > 0, 'TOO FEW', 'WRONG HW')
                ]
            when stage = 1 then ['limits', 'NODE_LIMIT', 'stuck', 'LIMIT']
            when stage = 2 then ['room', 'NODES_DOWN', 'stuck', 'QUEUE']
            when stage = 3 and preempts_lower_tiers and list_contains(gap_facts, 'jobs') and is_predicted_now
                then ['room', 'ROOM_UNKNOWN', 'unknown', 'NO ANSWER']
            when stage = 3 then ['room', 'NO_ROOM', 'waits', 'QUEUE']
            when stage = 4 then ['limits', 'NODE_LIMIT', 'waits', 'LIMIT']
            when stage = 5 then ['time', 'NODES_SPOKEN_FOR', 'waits', 'QUEUE']
            when stage = 6 then ['room', 'ROOM_UNKNOWN', 'unknown', 'NO ANSWER']
        end as found,
        min_nodes as asked,
        -- A queue that starts nothing does not weigh a job against its size.
        stage = 0 and coalesce(
            is_outgrown and starts_jobs and (vetoes_other_queues or (when_outgrown = 'stuck' and len(queues) < 2)), false
        ) as is_checked_first,
        case when stage < 3 then nodes_capable when stage = 3 then nodes_with_room else nodes_free end as capacity
    from placed
    where stage < 7 and is_known_queue and len(routes_to) = 0
)

select
    way_id,
    found[1] as gate,
    found[2] as code,
    found[3] as outcome,
    found[4] as verdict,
    'nodes' as resource,
    asked,
    capacity,
    is_checked_first
from machines
union all by name
select
    c.way_id,
    'queue' as gate,
    b.code,
    b.outcome,
    'BLOCKED' as verdict,
    b.detail as note,
    b.code like 'NO%' as is_checked_first
from _candidates as c
inner join queue_blockers as b on c.snapshot_id = b.snapshot_id and c.queue = b.queue
where b.code != 'ALL_NODES_UNSCHEDULABLE'
union all by name
select
    c.way_id,
    'queue' as gate,
    case
        when not c.is_known_queue then 'UNKNOWN_QUEUE'
        when c.is_route_only and len(c.via) = 0 then 'ROUTE_ONLY'
        when c.needs_reservation and c.reservation is null then 'REQUIRES_RESERVATION'
        when c.reservation is not null and r.reservation is null then 'UNKNOWN_RESERVATION'
        when r.starts_at > c.captured_at then 'RESERVATION_NOT_BEGUN'
        when c.accepts_jobs is null or c.starts_jobs is null then 'QUEUE_STATE_UNKNOWN'
    end as code,
    case
        when code = 'UNKNOWN_QUEUE' and list_contains(c.gap_facts, 'queues') then 'unknown'
        when code = 'UNKNOWN_RESERVATION' and list_contains(c.gap_facts, 'reservations') then 'unknown'
        when code = 'QUEUE_STATE_UNKNOWN' then 'unknown'
        when code = 'RESERVATION_NOT_BEGUN' then 'waits'
        when code = 'REQUIRES_RESERVATION' then coalesce(c.when_outgrown, 'rejected')
        else 'rejected'
    end as outcome,
    if(outcome = 'waits', 'QUEUE', 'BLOCKED') as verdict,
    if(code like '%RESERVATION%', c.reservation, c.queue) as subject
from _candidates as c
left join reservations as r on c.snapshot_id = r.snapshot_id and c.reservation = r.reservation
where code is not null
union all by name
select
    b.*,
    'access' as gate,
    'BLOCKED' as verdict,
    true as is_checked_first
from _access_blockers as b
inner join _candidates as c on b.way_id = c.way_id
-- A dry run that passed has shown that the user is known and has a default account.
where not (c.answer is not distinct from 'accepted' and b.code = 'USER_UNKNOWN' and not list_contains(c.gap_facts, 'limits'))
union all by name
select
    l.way_id,
    'limits' as gate,
    concat_ws(
        '_',
        if(l.is_queues_own and l.measure like 'job%', 'QUEUE', null),
        if(l.measure in ('job_min', 'job_floor'), 'MIN', 'MAX'),
        case
            when l.resource like 'accelerators%' then 'GPU'
            when l.resource like 'license%' then 'LICENSE'
            when l.resource = 'walltime_seconds' then 'WALLTIME'
            when l.resource = 'memory_bytes' then 'MEM_MB'
            when l.resource = 'cpus' then 'CPU'
            when l.resource = 'nodes' then if(l.is_queues_own and l.measure like 'job%', 'NODES', 'NODE')
            when l.resource = 'jobs' then if(l.measure = 'submitted', 'SUBMITTED', 'JOBS')
            else 'RESOURCE'
        end,
        case
            when l.measure like '%minutes' then 'MINUTES'
            when l.measure = 'node' then 'NODE'
            when l.measure not like 'job%' then if(l.per_user, 'USER', 'GROUP')
            when not l.is_queues_own and l.resource != 'walltime_seconds' then 'JOB'
        end
    ) as code,
    case
        when c.is_retried and l.outcome = 'rejected' then if(l.asked > l.capacity, 'stuck', 'waits')
        else l.outcome
    end as outcome,
    'LIMIT' as verdict,
    l.name as subject,
    l.resource,
    l.measure,
    l.given as asked,
    l.used,
    l.capacity,
    l.is_checked_first
from _limit_checks as l
inner join _candidates as c on l.way_id = c.way_id
where l.outcome is not null
union all by name
select
    way_id,
    'time' as gate,
    'JOBS_AHEAD' as code,
    'waits' as outcome,
    'QUEUE' as verdict,
    jobs_ahead as used
from _contested
union all by name
select
    way_id,
    case
        when refusal.outcome = 'waits' then 'time'
        when ends_with(refusal.code, '_LIMIT') then 'limits'
        when regexp_matches(refusal.code, 'FEATURE|RESOURCE|SHAPE') then 'hardware'
        else 'queue'
    end as gate,
    refusal.code,
    refusal.outcome,
    case gate when 'time' then 'QUEUE' when 'limits' then 'LIMIT' when 'hardware' then 'WRONG HW' else 'BLOCKED' end as verdict,
    refusal.code != 'UNAVAILABLE_RESOURCE' and gate = 'hardware' and refusal.outcome = 'rejected' as is_checked_first,
    refusal.detail as note
from (
    select
        way_id,
        unnest(refusals) as refusal
    from _candidates
) as refused
union all by name
select
    way_id,
    'hardware' as gate,
    'NOT_MODELLED' as code,
    'unknown' as outcome,
    array_to_string(unmodelled, ', ') as subject
from _candidates
where len(unmodelled) > 0
union all by name
select
    way_id,
    case
        when answer != 'refused' or category in ('POLICY_DENIED', 'UNKNOWN_QUEUE', 'QUEUE_CLOSED') then 'access'
        when category = 'SHAPE_UNAVAILABLE' then 'room'
        else 'limits'
    end as gate,
    category as code,
    if(answer = 'unanswered', 'unknown', outcome) as outcome,
    case gate when 'access' then 'BLOCKED' when 'room' then 'QUEUE' else 'LIMIT' end as verdict,
    'dry run' as subject,
    reason as note
from placed
-- Where the listings already say what is short, a dry run that says so too adds nothing.
where answer in ('denied', 'refused', 'unanswered') and not (category = 'SHAPE_UNAVAILABLE' and stage < 6 and outcome = 'waits')
union all by name
select
    c.way_id,
    case
        when g.fact in ('jobs', 'reservations') then 'time'
        when g.fact in ('nodes', 'occupancy') then 'room'
        when g.fact = 'queues' then 'queue'
        when g.fact = 'access' then 'access'
        else 'limits'
    end as gate,
    'FACT_MISSING' as code,
    'unknown' as outcome,
    g.fact as subject,
    g.detail as note
from placed as c
inner join gaps as g on c.snapshot_id = g.snapshot_id
where
    g.prevents_start and coalesce(g.queue = c.queue, true)
    -- Only where the queue is hidden from us does the scheduler's own estimate decide.
    and not (g.cause = 'hidden' and g.fact in ('jobs', 'reservations') and c.is_predicted_now);
