-- How good an outcome is; lower is better.
create macro _outcome_rank(outcome) as
list_position(['starts', 'unknown', 'waits', 'stuck', 'rejected'], outcome);

-- How good a verdict is; lower is better.
create macro _verdict_rank(verdict) as
list_position(['RUN NOW', 'NO ANSWER', 'QUEUE', 'LIMIT', 'TOO FEW', 'WRONG HW', 'BLOCKED'], verdict);

-- One row per candidate in a queue that runs jobs: its outcome and verdict, which the worst blocker sets.
-- @stage
create view _verdicts as
with passed_through as (
    select
        c.way_id,
        o.way_id as source_id
    from _candidates as c
    inner join _candidates as o
        on c.snapshot_id = o.snapshot_id and c.request_id = o.request_id and c.account is not distinct from o.account
    where len(c.via) > 0 and list_contains(c.via, o.row_id)
    union all
    select
        way_id,
        way_id as source_id
    from _candidates
),

met as (
    select
        p.way_id,
        b.* exclude (way_id),
        p.way_id = p.source_id as is_own,
        bool_or(b.is_checked_first and b.outcome in ('stuck', 'waits')) over (partition by p.way_id) as is_held_early
    from passed_through as p
    inner join _blockers as b on p.source_id = b.way_id
),

effective as (
    select
        m.way_id,
        m.* exclude (way_id, outcome, verdict, is_held_early),
        case
            -- A job that is held by an early check is accepted before anyone asks whether it could ever run.
            when m.gate = 'hardware' and m.outcome = 'rejected' and m.is_held_early and not m.is_checked_first then 'stuck'
            when c.job_id is not null and m.outcome = 'rejected' then 'stuck'
            when c.is_verified and m.outcome = 'stuck' and m.gate in ('access', 'limits', 'hardware') then 'rejected'
            else m.outcome
        end as outcome,
        if(m.outcome = 'unknown', 'NO ANSWER', m.verdict) as verdict
    from met as m
    inner join _candidates as c on m.way_id = c.way_id
    -- A job that is already waiting has passed what only guards submission.
    where not (
        c.job_id is not null and m.outcome = 'rejected'
        and (m.gate in ('queue', 'access') or coalesce(m.measure = 'submitted', false))
    )
),

worst as (
    select
        way_id,
        arg_max(outcome, _outcome_rank(outcome)) as outcome,
        arg_max(verdict, _verdict_rank(verdict)) as verdict,
        -- A queue's own bounds on a job are no quota: another queue that the job names may take it.
        bool_or(
            outcome = 'rejected' and gate = 'limits' and subject is distinct from 'dry run' and not starts_with(code, 'QUEUE_M')
        ) as is_over_quota,
        bool_or(
            outcome = 'rejected' and code not in ('QUEUE_DISABLED', 'QUEUE_CLOSED') and (gate != 'hardware' or is_checked_first)
        ) as is_barred,
        -- A dry run calls an account or QOS invalid also when it is only this queue's list that leaves it out.
        bool_or(code in ('UNKNOWN_QUEUE', 'ACCOUNT_MISMATCH', 'INVALID_QOS') and outcome = 'rejected')
        and (
            bool_or(code in ('ACCOUNT_MISMATCH', 'INVALID_QOS') and subject is distinct from 'dry run')
            or not bool_or(code in ('ACCOUNT_NOT_ALLOWED', 'QOS_NOT_ALLOWED') and outcome = 'rejected')
        ) as is_invalid,
        bool_or(
            code = 'REQUIRES_RESERVATION' or (code in ('GROUP_NOT_ALLOWED', 'USER_NOT_ALLOWED') and outcome = 'rejected')
        ) as is_shut_out,
        -- A destination that is only closed or full leaves a forwarded job where it is.
        case
            when
                bool_and(is_own and (code = 'QUEUE_DISABLED' or measure is not distinct from 'submitted'))
                filter (where outcome = 'rejected')
                then if(bool_or(code = 'QUEUE_DISABLED'), 'stuck', 'waits')
        end as if_forwarded,
        list({
            gate: gate, code: code, outcome: outcome, subject: subject, note: note, resource: resource,
            measure: measure, asked: asked, used: used, capacity: capacity
        } order by _outcome_rank(outcome) desc, _verdict_rank(verdict) desc, code asc, subject asc) as blockers
    from effective
    group by way_id
)

select
    c.snapshot_id,
    c.way_id,
    c.request_id,
    c.row_id,
    coalesce(c.entry, c.queue) as entry,
    c.queue,
    len(c.via) > 0 as is_routed,
    c.via[1] as entry_row,
    c.account,
    c.asked_qos,
    c.default_qos,
    c.qos,
    c.departures,
    c.access,
    c.age_seconds as access_age_seconds,
    c.answer,
    c.predicted_start,
    -- A list of queues is read no further than one that shuts the user out. That refuses the job where queues
    -- refuse; elsewhere, if it is the first, a job that names no count of machines is never given one.
    coalesce(
        w.is_shut_out and len(c.queues) > 1
        and (c.when_outgrown = 'rejected' or (c.when_outgrown = 'stuck' and c.queue = c.queues[1] and c.nodes is null)), false
    ) as ends_list,
    if(ends_list, c.when_outgrown, coalesce(w.outcome, 'starts')) as outcome,
    coalesce(w.verdict, 'RUN NOW') as verdict,
    coalesce((w.is_over_quota and not c.is_verified) or w.is_invalid or (w.is_barred and c.vetoes_other_queues), false)
    or ends_list as is_veto,
    w.if_forwarded,
    coalesce(w.blockers, []) as blockers,
    not c.wants_accelerators and coalesce(g.at_best.machine_accelerators, 0) > 0 as wastes_accelerators,
    g.stage,
    g.nodes_capable,
    g.nodes_free,
    g.node_count,
    g.cpus_given,
    g.memory_given,
    g.accelerators_given,
    g.walltime_seconds,
    coalesce(g.at_best.cpus_free, 0) as cpus_free
from _candidates as c
inner join _grants as g on c.way_id = g.way_id
left join worst as w on c.way_id = w.way_id
where coalesce(len(c.routes_to), 0) = 0;

-- The same, ranked within each request. A forwarded job goes to the first destination that takes it,
-- and a job that names several queues gets the best of them, unless one refuses it for all.
-- @stage
create view _ranked as
with routed as (
    select * replace (coalesce(if(is_routed and outcome = 'rejected', if_forwarded, null), outcome) as outcome)
    from _verdicts
    qualify not is_routed or row_number() over (
        partition by snapshot_id, request_id, entry_row, account, asked_qos
        order by _verdicts.outcome = 'rejected', _verdicts.outcome = 'rejected' and if_forwarded is null, row_id
    ) = 1
),

vetoed as (
    select
        *,
        is_veto and count(*) over (partition by snapshot_id, request_id, account, asked_qos) > 1 as overrules
    from routed
)

select
    *,
    row_number() over (
        partition by snapshot_id, request_id
        order by
            overrules desc, _outcome_rank(outcome) asc, _verdict_rank(verdict) asc, access != 'confirmed' asc,
            departures asc, row_id asc, way_id asc
    ) as place
from vetoed;

-- One row per request: its best candidate.
create view _best as
select * from _ranked
where place = 1;
