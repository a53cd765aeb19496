-- One row per owner, account, queue and QOS of waiting jobs, and instance of a limit that binds them. Limits on some
-- nodes only are left out. Usage that is not reported counts as none.
create view _waiting_limits as
with keyed as (
    select
        snapshot_id, limit_id, name, resource, measure, amount, scope, traits, traits_excluded, per_user, per_account,
        per_queue, is_scaled, counts_request, coalesce(precedence_group, limit_id) as precedence_key,
        unnest(_limit_keys(scope, true)) as lookup_key
    from _scoped_limits
    where is_enforced and not is_by_host and measure != 'submitted'
),

work as (
    select
        j.snapshot_id, j.work_id, j.user_name, j.account, j.queue, j.qos, j.traits,
        list_distinct(list_append(g.limit_groups, j.group_name)) as user_groups,
        unnest(_work_keys(j.user_name, j.account, j.queue, j.qos)) as lookup_key
    from (select distinct snapshot_id, work_id, user_name, group_name, account, queue, qos, traits from _waiting_asks) as j
    left join _user_groups as g on j.snapshot_id = g.snapshot_id and j.user_name = g.user_name
),

binding as (
    select distinct
        w.snapshot_id, w.work_id, w.queue, w.qos, l.limit_id, l.name, l.resource, l.measure, l.amount, l.is_scaled, l.counts_request,
        _counted_groups(l.scope, w.user_groups) as counted_groups, if(l.per_user, w.user_name, null) as counted_user,
        if(l.per_account, w.account, null) as counted_account, if(l.per_queue, w.queue, null) as counted_queue
    from work as w
    inner join keyed as l on w.snapshot_id = l.snapshot_id and w.lookup_key = l.lookup_key
    where
        _binds_user(l.scope, w.user_name, w.user_groups) and _binds_work(l.scope, w.account, w.queue, w.qos)
        and coalesce(list_has_all(w.traits, l.traits) and not list_has_any(w.traits, l.traits_excluded), true)
    qualify rank() over (partition by w.snapshot_id, w.work_id, l.precedence_key order by _rank(l.scope, w.queue, w.qos)) = 1
),

instances as (
    select
        snapshot_id, work_id, queue, qos, limit_id, name, resource, measure, amount, is_scaled, counts_request,
        hash(limit_id, counted_user, unnest(counted_groups)::varchar, counted_account, counted_queue) as instance_id
    from binding
)

select
    i.snapshot_id, i.work_id, i.instance_id, i.limit_id, i.name, i.resource, i.measure, i.counts_request,
    coalesce(u.capacity, i.amount) * if(i.is_scaled, _limit_factor(q, o), 1) as capacity, coalesce(u.used, 0) as used
from instances as i
left join limit_usage as u
    on i.snapshot_id = u.snapshot_id and i.instance_id = hash(u.limit_id, u.user_name, u.group_name, u.account, u.queue)
left join queues as q on i.snapshot_id = q.snapshot_id and i.queue = q.queue
left join qos as o on i.snapshot_id = o.snapshot_id and i.qos = o.qos;

-- One row per waiting job that any limit counts: its tightest limit, and how many of its tasks the limits would let start
-- after the waiting jobs ahead of it. Among those that hold it, the one that the scheduler's reason points to comes first.
create view _waiting_holds as
with sized as (
    select
        j.snapshot_id, j.job_id, j.job_count, j.priority, j.submitted_at, l.instance_id, l.limit_id, l.name, l.measure,
        l.capacity, l.used, l.counts_request, j.is_vague or j.stated_cause in ('room', 'priority') as contends,
        if(j.limit_pattern is null, false, regexp_matches(l.limit_id, j.limit_pattern)) as is_meant,
        case _counts_as(l.resource, j.kind)
            when 'jobs' then 1
            when 'cpus' then j.cpus
            when 'memory_bytes' then j.memory_bytes
            when 'accelerators' then j.accelerators
            when 'nodes' then j.node_count
            when 'walltime_seconds' then j.walltime_seconds
            else j.resources[l.resource]
        end * case
            -- A job may be spread over more nodes than it names.
            when l.measure = 'node' then if(is_meant or j.is_vague, 1 / greatest(j.node_count, 1), 0)
            when ends_with(l.measure, '_minutes') then j.walltime_seconds / 60
            else 1
        end as asked
    from _waiting_asks as j
    inner join _waiting_limits as l on j.snapshot_id = l.snapshot_id and j.work_id = l.work_id
    where l.capacity is not null and (asked > 0 or l.measure = 'job_floor')
),

alone as (
    select
        snapshot_id, job_id, job_count, priority, submitted_at, instance_id, limit_id, name, contends, is_meant, asked,
        capacity - used as headroom, counts_request and _is_counted(measure) as is_shared,
        if(measure in ('job_min', 'job_floor'), coalesce(asked, 0) < capacity, counts_request and asked > capacity) as is_too_big,
        case
            when is_too_big or (not counts_request and used >= capacity) then 0
            when is_shared then least(greatest(floor(round(headroom / asked, 6)), 0), job_count)
            else job_count
        end as tasks_alone
    from sized
),

in_turn as (
    select
        snapshot_id, job_id, limit_id, name, is_meant, is_too_big, tasks_alone, headroom / asked as spare,
        coalesce(sum(tasks_alone * asked) filter (where contends) over (
            partition by snapshot_id, instance_id order by priority desc, submitted_at asc, job_id asc
            rows between unbounded preceding and 1 preceding
        ), 0) as ahead,
        if(is_shared, least(greatest(floor(round((headroom - ahead) / asked, 6)), 0), tasks_alone), tasks_alone) as tasks
    from alone
    where is_shared or is_meant or tasks_alone = 0
)

select
    snapshot_id, job_id, min(tasks)::integer as tasks, min(tasks_alone) = 0 as is_held, bool_or(is_too_big) as is_too_big,
    bool_or(is_meant) as is_meant,
    arg_min({ id: limit_id, name: name }, (not is_too_big, tasks_alone > 0, not is_meant, tasks, spare, limit_id)) as tightest
from in_turn
group by snapshot_id, job_id;
