-- The queues that admit only one or two accounts: most likely one group's own nodes.
create view _dedicated as
select distinct
    snapshot_id,
    queue
from access_rules
where effect = 'allow' and queue is not null and len(accounts) between 1 and 2;

-- One row per queue: whether it is the viewer's. It is refused only when a dry run refused every account that the
-- lists admit.
-- @stage
create view _queue_access as
with denials as (
    select policy_id, arg_min({ code: code, sentence: sentence, subject: subject, note: note }, code) as denial
    from _access_findings
    where outcome != 'unknown'
    group by policy_id
)

select
    c.snapshot_id, c.queue,
    bool_or(c.is_listed is not false) as is_listed,
    bool_and(a.answer is not distinct from 'denied') filter (where c.is_listed is not false) as is_refused,
    case
        when bool_or(a.access = 'confirmed') then 'confirmed'
        when is_refused then 'refused'
        when bool_or(a.access in ('unconfirmed', 'refused')) then 'unconfirmed'
        else 'declared'
    end as access,
    any_value(d.denial) as denial,
    if(bool_or(a.access = 'confirmed'), null, min(a.reason) filter (where a.answer != 'accepted')) as dry_run_reason,
    max(a.age_seconds) as access_age_seconds,
    arg_min(c.policy_id, (c.is_listed is not true, c.departures, c.policy_id)) as likeliest_policy_id
from _candidates as c
inner join _answers as a on c.candidate_id = a.candidate_id
left join denials as d on c.policy_id = d.policy_id
group by c.snapshot_id, c.queue;

-- One row per queue: the one term of the funnel that counts it for the viewer, so the terms sum to the total.
create view _standing as
select
    c.snapshot_id, c.queue,
    case
        when not c.usable then 'down'
        when len(q.routes_to) > 0 then 'routes'
        when c.nodes = 0 and not q.is_node_list_partial then 'no nodes'
        when not a.is_listed then 'no access'
        when a.is_refused then 'refused'
        else 'shown'
    end as found,
    -- A filter that would leave nothing says more about the lists than about the user, and is not applied.
    found in ('no access', 'refused') and not bool_or(found = 'shown') over (partition by c.snapshot_id) as is_spared,
    if(is_spared, 'shown', found) as term
from queue_capacity as c
inner join queues as q on c.snapshot_id = q.snapshot_id and c.queue = q.queue
inner join _queue_access as a on c.snapshot_id = a.snapshot_id and c.queue = a.queue;

-- One row per queue, as `status` and `queues` show it.
create view _queue_report as
with blockers as (
    select snapshot_id, queue, list({ code: code, detail: detail } order by position) as blockers from queue_blockers
    group by snapshot_id, queue
)

select
    q.queue as name, q.state, q.accepts_jobs as enabled, q.starts_jobs as started, q.is_hidden as hidden, q.is_default,
    len(q.routes_to) > 0 as routes, q.routes_to as forwards_to, coalesce(b.blockers, []) as blockers, q.nodes_declared,
    s.term as standing, c.usable, c.nodes, c.nodes_schedulable, c.idle_nodes_advertised, c.effective_free_nodes, c.nodes_with_room,
    c.cpus_total, c.cpus_allocated, c.cpus_free_advertised, c.effective_free_cpus, c.accelerators_total,
    c.accelerators_allocated, c.accelerators_free_advertised, c.effective_free_accelerators, c.slices_total,
    c.slices_allocated, c.slices_free_advertised, c.effective_free_slices, a.access, d.queue is not null as dedicated, a.denial,
    a.dry_run_reason, a.access_age_seconds, s.is_spared as filter_lifted,
    coalesce(m.accelerator_models, map { }) as accelerator_models
from queues as q
inner join _standing as s on q.snapshot_id = s.snapshot_id and q.queue = s.queue
inner join queue_capacity as c on q.snapshot_id = c.snapshot_id and q.queue = c.queue
inner join _queue_access as a on q.snapshot_id = a.snapshot_id and q.queue = a.queue
left join _dedicated as d on q.snapshot_id = d.snapshot_id and q.queue = d.queue
left join _queue_models as m on q.snapshot_id = m.snapshot_id and q.queue = m.queue
left join blockers as b on q.snapshot_id = b.snapshot_id and q.queue = b.queue
order by s.term != 'shown', c.effective_free_cpus desc nulls last, c.effective_free_accelerators desc, q.queue asc;

-- One row per queue: the time limit that binds the viewer's likeliest account and QOS there, and where it comes from.
create view _queue_walltime as
select a.queue, b.max_walltime_seconds, b.max_walltime_source, b.max_walltime_queue_seconds
from _queue_access as a
left join _policy_bounds as b on a.likeliest_policy_id = b.policy_id;

-- What is worth a dry run for a question about access alone: each account in each open queue, with its likeliest QOS.
create view _access_trials as
select distinct on (c.queue, c.account)
    c.queue, c.account, c.asked_qos as qos, c.default_qos, c.departures, c.is_listed,
    dense_rank() over (order by q.effective_free_cpus desc nulls last, c.queue asc) as place
from _candidates as c
inner join queue_capacity as q on c.snapshot_id = q.snapshot_id and c.queue = q.queue
inner join _standing as s on c.snapshot_id = s.snapshot_id and c.queue = s.queue
where c.is_listed is not false and s.found = 'shown'
order by c.queue, c.account, c.departures, c.candidate_id;
