-- One row per candidate and limit on the cluster that binds it, with the numbers that decide.
-- @stage
create view _limit_checks as
with sized as (
    select
        l.way_id,
        l.limit_id,
        l.name,
        l.resource,
        l.measure,
        l.when_full,
        l.counts_request,
        l.is_checked_first,
        l.per_user,
        l.is_queues_own,
        c.is_range and g.node_count > c.min_nodes as is_spread,
        l.counted_user,
        l.counted_group,
        l.counted_account,
        l.counted_queue,
        if(l.when_too_big = 'by_policy', if(c.rejects_over_limit, 'rejected', 'stuck'), l.when_too_big) as when_too_big,
        coalesce(l.amount, p.amount) as capacity,
        -- A waiting job is already counted among the submitted.
        case
            when not _is_counted(l.measure) then 0
            when l.usage_source = 'hidden' or l.is_scope_unknown then null
            when u.limit_id is null then 0
            else u.used - if(l.measure = 'submitted' and c.job_id is not null, c.job_count, 0)
        end as used,
        coalesce(u.promised, 0) as promised,
        l.is_scope_unknown and l.names_users as may_not_bind,
        -- What can be counted, and at most what cannot. For a stranger, the fullest instance stands in.
        case
            when l.is_scope_unknown and _is_counted(l.measure) and l.usage_source != 'hidden'
                then coalesce(most.used, 0) + coalesce(l.unseen_usage, 0)
            when l.usage_source = 'hidden' and _is_counted(l.measure) then l.unseen_usage
        end as used_at_most,
        coalesce(l.unseen_usage, 0) as unseen,
        list_filter(c.demands, lambda d: d.resource = l.resource)[1] as demand,
        case
            when demand['per_job'] > 0 and demand['per_node'] + demand['per_task'] = 0
                then [demand['per_job'], demand['per_job']]
            when l.resource = 'cpus' then [g.cpus_asked, g.cpus_given]
            when l.resource = 'billing' then [least(g.cpus_asked * c.billing_per_cpu, g.billing), g.billing]
            when l.resource = 'memory_bytes' then [g.memory_asked, g.memory_given]
            when l.resource = 'accelerators' then [g.accelerators_asked, g.accelerators_given]
            when l.resource = c.accelerator_resource then [g.accelerators_asked, g.accelerators_given]
            when l.resource = 'nodes' and c.is_range and l.is_queues_own and l.measure = 'job' then [c.most_nodes, c.most_nodes]
            when l.resource = 'nodes' then [c.min_nodes, g.node_count]
            when l.resource = 'walltime_seconds' then [g.walltime_seconds, g.walltime_seconds]
            when l.resource = 'jobs' then [1, 1]
            else list_transform(
                [c.min_nodes, g.node_count],
                lambda nodes: demand['per_node'] * nodes + demand['per_task'] * c.task_count + demand['per_job']
            )
        end as amounts,
        case
            when l.measure = 'node' then 1 / g.node_count
            when l.measure = 'submitted' then c.job_count
            when l.measure like '%minutes' then coalesce(g.walltime_seconds, 31536000) / 60 * c.usage_factor
            else 1
        end as factor,
        round(coalesce(amounts[1], 0) * factor, 3) as asked,
        round(coalesce(amounts[2], 0) * factor, 3) as given
    from _bound_limits as l
    inner join _candidates as c on l.way_id = c.way_id
    inner join _grants as g on l.way_id = g.way_id
    left join _percent_amounts as p on l.snapshot_id = p.snapshot_id and l.limit_id = p.limit_id
    left join limit_usage as u
        on
            l.snapshot_id = u.snapshot_id
            and l.limit_id = u.limit_id
            and l.counted_user is not distinct from u.user_name
            and l.counted_group is not distinct from u.group_name
            and l.counted_account is not distinct from u.account
            and l.counted_queue is not distinct from u.queue
    left join (
        select
            snapshot_id,
            limit_id,
            max(used) as used
        from limit_usage
        group by snapshot_id, limit_id
    ) as most on l.snapshot_id = most.snapshot_id and l.limit_id = most.limit_id
    where not l.is_by_host
)

select
    * exclude (demand, amounts, factor),
    case
        when measure = 'job_floor' then if(asked < capacity, when_too_big, null)
        when given = 0 then null
        when capacity is null then 'unknown'
        when may_not_bind
            then
                if(
                    if(measure = 'job_min', asked < capacity, given + coalesce(used_at_most, used, capacity) > capacity),
                    'unknown',
                    null
                )
        when measure = 'job_min' then if(asked < capacity, when_too_big, null)
        when not counts_request then case when used >= capacity then when_full when used is null then 'unknown' end
        when asked > capacity then when_too_big
        -- What a job is given beyond what it asked is known only once it is placed, too late to reject it.
        when given > capacity then if(is_spread, 'waits', 'stuck')
        when used is null then if(used_at_most + given <= capacity, null, 'unknown')
        when measure = 'budget_minutes' and used - promised + given > capacity then 'stuck'
        when round(used + given, 3) > capacity then when_full
        when used + unseen + given > capacity + 0.001 then 'unknown'
    end as outcome
from sized
where given > 0 or measure = 'job_floor';
