-- The queues that admit only one or two accounts: most likely one group's own machines.
create view _dedicated as
select distinct
    snapshot_id,
    queue
from access_rules
where effect = 'allow' and queue is not null and len(accounts) between 1 and 2;

-- One row per queue: the one term of the funnel that counts it for the viewer, so the terms sum to the total.
-- A queue is refused only when a dry run refused every account that the lists admit.
-- @stage
create view _standing as
with mine as (
    select
        snapshot_id,
        queue,
        bool_or(is_listed is not false) as is_listed,
        bool_and(answer is not distinct from 'denied') filter (where is_listed is not false) as is_refused,
        bool_or(access = 'confirmed') as is_confirmed,
        bool_or(access in ('unconfirmed', 'refused')) as is_doubted,
        min(reason) filter (where answer != 'accepted') as reason,
        max(age_seconds) as age_seconds
    from _way_access
    group by snapshot_id, queue
),

denials as (
    select
        w.snapshot_id,
        w.queue,
        arg_min(b, (w.departures, b.code, w.way_id)) as denial
    from _access_blockers as b
    inner join _ways as w on b.way_id = w.way_id
    where b.outcome != 'unknown'
    group by w.snapshot_id, w.queue
)

select
    c.*,
    case
        when not c.usable then 'down'
        when len(q.routes_to) > 0 then 'routes'
        when c.nodes = 0 and not q.is_node_list_partial then 'no nodes'
        when not m.is_listed then 'no access'
        when m.is_refused then 'refused'
        else 'shown'
    end as found,
    -- A filter that would leave nothing says more about the lists than about the user, and is not applied.
    found in ('no access', 'refused') and not bool_or(found = 'shown') over (partition by c.snapshot_id) as is_spared,
    if(is_spared, 'shown', found) as term,
    coalesce(m.is_listed, true) as is_listed,
    case
        when m.is_confirmed then 'confirmed'
        when m.is_refused then 'refused'
        when m.is_doubted then 'unconfirmed'
        else 'declared'
    end as access,
    c.queue in (select _dedicated.queue from _dedicated) as dedicated,
    if(m.is_listed, null, d.denial) as denial,
    if(m.is_confirmed, null, m.reason) as dry_run_reason,
    m.age_seconds as access_age_seconds
from queue_capacity as c
inner join queues as q on c.snapshot_id = q.snapshot_id and c.queue = q.queue
left join mine as m on c.snapshot_id = m.snapshot_id and c.queue = m.queue
left join denials as d on c.snapshot_id = d.snapshot_id and c.queue = d.queue;

-- The ways worth a dry run for a question about access alone: one per queue and account, likeliest first.
create view _access_trials as
select distinct on (w.queue, w.account)
    w.queue,
    w.account,
    w.asked_qos as qos,
    w.default_qos,
    w.departures
from _way_access as w
inner join _standing as s on w.snapshot_id = s.snapshot_id and w.queue = s.queue
where w.is_listed is not false and s.found = 'shown'
order by w.queue, w.account, w.departures, w.way_id;

-- One row per queue with a time limit that binds the viewer's likeliest way in, and the limit that it comes from.
create view _queue_walltime as
with likeliest as (
    select distinct on (snapshot_id, queue) *
    from _way_access
    order by snapshot_id asc, queue asc, is_listed desc, departures asc, way_id asc
),

rivals as (
    select
        w.snapshot_id,
        w.queue,
        l.name,
        l.amount,
        l.queues is not null and l.users is null as is_queues_own
    from likeliest as w
    inner join _scoped_limits as l on w.snapshot_id = l.snapshot_id
    where
        l.resource = 'walltime_seconds' and l.measure = 'job' and l.is_enforced
        and _binds_user(l.scope, w.user_name, w.limit_groups) and _binds_work(l.scope, w.account, w.queue, w.qos)
    qualify
        _rank(l.scope, w.queue, w.qos)
        = min(_rank(l.scope, w.queue, w.qos)) over (partition by w.way_id, coalesce(l.precedence_group, l.limit_id))
)

select
    snapshot_id,
    queue,
    min(amount)::bigint as max_walltime_seconds,
    arg_min(name, amount) as max_walltime_source,
    (min(amount) filter (where is_queues_own))::bigint as max_walltime_queue_seconds
from rivals
group by snapshot_id, queue;

-- One row per limit whose scope takes in some way that the viewer can submit, with the limits that displace it.
create view _my_limits as
with matched as (
    select
        l.snapshot_id,
        l.limit_id,
        _rank(l.scope, w.queue, w.qos) > min(_rank(l.scope, w.queue, w.qos)) over rivals and not l.is_by_host as is_displaced,
        arg_min(l.name, _rank(l.scope, w.queue, w.qos)) over rivals as winner,
        w.queue
    from _way_access as w
    inner join (
        select limits.* from _scoped_limits as limits
        inner join _me on limits.snapshot_id = _me.snapshot_id
        where _binds_user(limits.scope, _me.user_name, _me.limit_groups)
    ) as l on w.snapshot_id = l.snapshot_id
    where w.is_listed is not false and _binds_work(l.scope, w.account, w.queue, w.qos)
    window rivals as (partition by w.way_id, coalesce(l.precedence_group, l.limit_id))
)

select
    snapshot_id,
    limit_id,
    bool_and(is_displaced) as is_always_overridden,
    list_sort(list(distinct winner) filter (where is_displaced)) as overridden_by
from matched
group by snapshot_id, limit_id;
