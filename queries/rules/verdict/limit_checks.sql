-- What a job with no time limit counts for under a limit on minutes: Slurm's year.
create macro _unlimited_seconds() as 365 * 86400;

-- The CPUs that the limit `l` sees a job ask for. One that can reject the job sees it at submission.
-- A minimum that cannot is checked once the job is placed, and so sees whole cores and nodes.
create macro _cpus_checked(l, r, s, g) as
case
    when l.when_too_big = 'rejected' then _cpus_at_submission(r, s, g.cpus_asked)
    when l.when_too_big != 'rejected' and l.measure = 'job_floor'
        then greatest(g.cpus_asked, g.least_cpus * s.min_nodes, s.memory_cpus * s.min_nodes)
    else g.cpus_asked
end;

-- Likewise its memory, which goes with those CPUs.
create macro _memory_checked(l, r, s, g) as
case
    when l.when_too_big = 'rejected'
        then
            coalesce(
                r.written_cpu_memory_bytes * _cpus_checked(l, r, s, g),
                g.memory_asked - s.cpu_memory * (g.cpus_asked - s.cpu_factor * _cpus_checked(l, r, s, g))
            )
    when not r.holds_memory then 0
    when s.takes_all_memory then coalesce(g.least_memory * g.node_count, g.memory_given)
    else g.memory_asked
end;

-- What the limit `l` multiplies the job's amounts by, if it counts the job for so many nodes and seconds.
create macro _limit_multiple(l, r, nodes, seconds) as
case
    when l.measure = 'node' then 1 / nodes
    when l.measure = 'submitted' then r.job_count
    when ends_with(l.measure, '_minutes') then seconds / 60
    when l.resource = 'walltime_seconds' then seconds
    else 1
end;

-- The least part of the grant `g` that the job could come to under the limit `l`, on an empty cluster.
create macro _least_share(l, s, g) as
g.nodes_when_empty * case
    when s.takes_all_memory and l.resource = 'memory_bytes' then g.least_memory / g.memory_given
    when l.resource not in ('cpus', 'billing') then 1 / g.node_count
    when s.sharing = 'node' then g.least_cpus / g.cpus_given
    else least(ceil(g.cpus_each / g.least_cpus) * g.least_cpus / g.cpus_given, 1 / g.node_count)
end;

-- One row per placement and instance of a limit on the whole job: what the job asks and is given of its resource.
create view _limit_amounts as
with pairs as (
    select distinct k.placement_id, k.is_endless, k.shortest_seconds, b.instance_id from _placement_keys as k
    inner join _binding_limits as b on k.policy_id = b.policy_id
    where not b.is_by_host
),

sized as (
    select
        p.placement_id, p.instance_id, g.snapshot_id, r.job_id, _least_share(l, s, g) as least_share,
        -- A waiting job is already counted among the submitted.
        if(l.measure = 'submitted' and r.job_id is not null, r.job_count, 0) as already_counted,
        list_filter(r.demands, lambda d: d.resource = l.resource)[1] as demand,
        _counts_as(l.resource, s.accelerator_kind) as resource,
        if(l.is_queues_own and l.measure = 'job', if(s.is_range, s.max_nodes, r.bounded_nodes), null) as range_top, s.is_range,
        if(l.resource = 'walltime_seconds', g.walltime_seconds, coalesce(if(p.is_endless, null, g.walltime_seconds), _unlimited_seconds()))
            as seconds,
        _limit_multiple(l, r, g.node_count, _seconds_counted(l, seconds, r, p, h)) as factor,
        -- At submission the nodes and the time count as they were asked.
        if(l.when_too_big = 'rejected', _limit_multiple(l, r, s.counted_nodes, seconds), factor) as factor_asked,
        _cpus_checked(l, r, s, g) as cpus_asked, _memory_checked(l, r, s, g) as memory_asked,
        if(l.is_queues_own and l.measure = 'node', r.bounded_memory_bytes, null) as memory_bounded,
        s.counted_nodes, s.task_count, g.node_count, g.cpus_given, if(r.holds_memory or l.when_too_big = 'rejected', b.asked, b.given)
            as billing_asked,
        b.given as billing_given, if(r.holds_memory, g.memory_given, 0) as memory_given, g.accelerators_asked, g.accelerators_given,
        least(g.node_count, n.most) as nodes_added, _nodes_found_later(l, r, g) as least_nodes, k.given as kind_given
    from pairs as p
    inner join _grants as g on p.placement_id = g.placement_id
    inner join _limit_room as l on g.snapshot_id = l.snapshot_id and p.instance_id = l.instance_id
    inner join _shapes as s on g.row_id = s.row_id
    inner join _requests as r on g.row_id = r.row_id
    left join scheduling as h on g.snapshot_id = h.snapshot_id
    left join _billings as b on g.placement_id = b.placement_id
    left join _kinds_held as k on g.placement_id = k.placement_id and l.resource = 'accelerators:' || k.kind
    left join _nodes_added as n on p.placement_id = n.placement_id and p.instance_id = n.instance_id
)

select
    resource = 'nodes' and range_top > 0 and not is_range as is_implied,
    placement_id, instance_id, snapshot_id, job_id, least_share, already_counted, factor, factor_asked, least_nodes,
    case
        when demand.per_job > 0 and demand.per_node + demand.per_task = 0 then { asked: demand.per_job, given: demand.per_job }
        when resource = 'cpus' then { asked: cpus_asked, given: cpus_given }
        when resource = 'billing' then { asked: billing_asked, given: billing_given }
        when resource = 'memory_bytes' and memory_bounded is null then { asked: memory_asked, given: memory_given }
        when resource = 'memory_bytes' then { asked: memory_bounded / factor_asked, given: memory_bounded / factor }
        when resource = 'accelerators' then { asked: accelerators_asked, given: accelerators_given }
        when resource = 'nodes' then { asked: coalesce(range_top, counted_nodes), given: coalesce(range_top, nodes_added) }
        when resource in ('jobs', 'walltime_seconds') then { asked: 1, given: 1 }
        else {
            asked: demand.per_node * counted_nodes + demand.per_task * task_count + demand.per_job,
            given: coalesce(kind_given, demand.per_node * node_count + demand.per_task * task_count + demand.per_job)
        }
    end as amount
from sized;

-- A limit on each node divides the job's total among its nodes, and drops the remainder.
create macro _counted(l, amount) as coalesce(if(l.measure = 'node', floor(amount + 1e-3), round(amount, 3)), 0);

-- An instance of a limit, as text that is the same for every user.
create macro _instance_name(l) as (l.limit_id, l.counted_user, l.counted_group, l.counted_account, l.counted_queue)::varchar;

-- One row per placement and instance of a limit that counts it, with the outcome if the limit holds it.
-- @stage
create view _limit_checks as
with sized as (
    select
        a.is_implied,
        a.placement_id, a.instance_id, a.least_share, a.least_nodes, l.limit_id, l.name, l.resource, l.measure, l.when_too_big, l.when_full,
        l.counts_request, l.is_checked_first, l.per_user, l.is_queues_own, l.may_not_bind, l.capacity, l.promised, l.unseen,
        l.used_at_most, l.counted_user, l.counted_group, l.counted_account, l.counted_queue,
        if(l.used > 0, l.used - a.already_counted, l.used) + coalesce(u.amount, 0) as used,
        _counted(l, a.amount.asked * a.factor_asked) as asked, _counted(l, a.amount.given * a.factor) as given
    from _limit_amounts as a
    inner join _limit_room as l on a.snapshot_id = l.snapshot_id and a.instance_id = l.instance_id
    left join _usage_to_come as u on _instance_name(l) = u.instance and a.job_id is not distinct from u.job_id
)

select
    placement_id, instance_id, limit_id, name, resource, measure, is_checked_first, per_user, is_queues_own, asked, given, used,
    capacity, counted_user, counted_group, counted_account, counted_queue, when_too_big,
    -- A limit on each job's count of jobs bars it outright, as a UsageThreshold does.
    if(asked > capacity, is_implied or (resource, measure) = ('jobs', 'job'), least_nodes > capacity) as is_beyond_test,
    case
        -- Memory that is not allocated counts as none once the job is placed.
        when measure = 'job_floor' then case when asked < capacity then when_too_big when given = 0 and capacity > 0 then 'stuck' end
        when capacity is null then 'unknown'
        when measure = 'job_min' then case when asked < capacity then if(may_not_bind, 'unknown', when_too_big) end
        when may_not_bind then case when given + coalesce(used_at_most, used, capacity) > capacity then 'unknown' end
        when measure = 'budget_minutes' and when_too_big = 'rejected' and asked > capacity then 'rejected'
        when not counts_request
            then case when used >= capacity then when_full when used is null then if(used_at_most < capacity, null, 'unknown') end
        when asked > capacity then when_too_big
        when is_beyond_test then 'rejected'
        -- What a job is given beyond what it asked is known only once it is placed, too late to reject it.
        -- It may keep to the limit on fewer or smaller nodes.
        when given > capacity
            then if(given * least_share <= capacity or least_nodes is not null or when_too_big = 'waits', 'waits', 'stuck')
        when used is null then if(used_at_most + given <= capacity, null, 'unknown')
        when measure = 'budget_minutes' and used - promised + given > capacity then 'stuck'
        when round(used + given, 3) > capacity then when_full
        when used + unseen + given > capacity + 0.001 then 'unknown'
    end as outcome
from sized
where greatest(asked, given) > 0 or measure = 'job_floor';

-- The same, for each candidate.
create view _candidate_limits as
select
    k.candidate_id, k.row_id, c.limit_id, c.name, c.resource, c.measure, c.is_checked_first, c.per_user, c.is_queues_own,
    c.asked, c.given, c.used, c.capacity, c.outcome, c.is_beyond_test, c.counted_user, c.counted_group, c.counted_account, c.counted_queue,
    c.when_too_big
from _limit_checks as c
inner join _placement_keys as k on c.placement_id = k.placement_id
semi join _binding_limits as b on k.policy_id = b.policy_id and c.instance_id = b.instance_id
anti join _on_counted_node as n on k.candidate_id = n.candidate_id and c.instance_id = n.instance_id;
