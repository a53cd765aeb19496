-- The limits that may bind the viewer, or a job that names its own group.
-- If the user or their groups are not known, a limit that names some is kept, and may not bind.
-- @stage
create view _user_limits as
select
    l.snapshot_id, l.limit_id, l.name, l.resource, l.measure, l.amount, l.scope, l.traits, l.traits_excluded, l.is_by_host,
    l.is_enforced, l.is_queues_own, l.when_too_big, l.when_full, l.counts_request, l.is_checked_first, l.per_user,
    l.per_account, l.per_queue, l.per_host, l.hosts, l.hosts_excluded, l.unseen_usage, l.usage_source, l.is_scaled,
    hash(coalesce(l.precedence_group, l.limit_id), l.is_enforced) as precedence_key, _time_limit_turn(l) as time_turn,
    me.user_name, if(l.per_user, me.user_name, null) as counted_user,
    _counted_groups(l.scope, me.limit_groups) as counted_groups,
    not _binds_user(l.scope, me.user_name, me.limit_groups) as may_not_bind,
    (me.user_name is null and (l.scope.users is not null or l.per_user))
    or (me.all_groups is null and me.limit_groups is null and (l.scope.groups is not null or l.scope.per_group))
        as is_scope_unknown,
    _limit_keys(l.scope, false) as lookup_keys
from _scoped_limits as l
inner join _me as me on l.snapshot_id = me.snapshot_id
where
    l.snapshot_id in (select s.policy_snapshot_id from _judged_snapshots as s)
    and (is_scope_unknown or not may_not_bind or (select bool_or(s.has_job_groups) from _judged_snapshots as s));

-- One row per policy and limit whose scope takes it in. Within a precedence group the lowest rank overrides the rest.
-- A limit on some nodes, or one that may not bind, overrides nothing here.
-- @stage
create view _policy_limits as
with keyed as (
    select
        policy_id, snapshot_id, queue, account, qos, job_group, traits,
        unnest(_work_keys(null, account, queue, qos)) as lookup_key
    from _kept_policies
),

found_by as (
    select
        snapshot_id, limit_id, name, resource, measure, amount, scope, traits, traits_excluded, is_by_host, is_enforced,
        is_queues_own, when_too_big, precedence_key, may_not_bind, is_scope_unknown, counted_user, counted_groups, per_account,
        per_queue, user_name, is_scaled, time_turn, unnest(lookup_keys) as lookup_key
    from _user_limits
),

matched as (
    select distinct on (p.policy_id, l.limit_id)
        p.policy_id, p.snapshot_id, p.queue, p.qos, l.limit_id, l.name, l.resource, l.measure, l.amount, l.is_by_host,
        l.is_enforced, l.is_queues_own, l.when_too_big, l.precedence_key, l.is_scope_unknown, l.counted_user, l.is_scaled, l.time_turn,
        if(p.job_group is null, l.counted_groups, _counted_groups(l.scope, [p.job_group])) as counted_groups,
        if(p.job_group is null, l.may_not_bind, not _binds_user(l.scope, l.user_name, [p.job_group])) as is_for_others,
        if(l.per_account, p.account, null) as counted_account,
        if(l.per_queue, p.queue, null) as counted_queue,
        _rank(l.scope, p.queue, p.qos) as rank
    from keyed as p
    inner join found_by as l on p.snapshot_id = l.snapshot_id and p.lookup_key = l.lookup_key
    where
        _binds_work(l.scope, p.account, p.queue, p.qos) and (l.is_scope_unknown or not is_for_others)
        and coalesce(list_has_all(p.traits, l.traits) and not list_has_any(p.traits, l.traits_excluded), true)
),

winners as (
    select policy_id, precedence_key, min(rank) as rank, arg_min(name, rank) as name from matched
    where not is_by_host and not is_scope_unknown
    group by policy_id, precedence_key
)

select
    m.policy_id, m.snapshot_id, m.limit_id, m.name, m.resource, m.measure, m.amount, m.is_by_host, m.is_queues_own, m.rank,
    m.precedence_key, m.is_for_others as may_not_bind, m.is_scope_unknown, m.counted_user, m.counted_account, m.counted_queue, m.time_turn,
    if(m.rank > w.rank, w.name, null) as overridden_by,
    m.is_enforced and overridden_by is null as binds,
    case
        when m.when_too_big != 'by_policy' then m.when_too_big
        when q.rejects_over_limit or o.rejects_over_limit then 'rejected'
        else 'stuck'
    end as when_too_big,
    if(m.is_queues_own, 1, coalesce(o.usage_factor, 1)) as usage_factor,
    coalesce(o.is_free and ends_with(m.measure, '_minutes') and m.resource != 'jobs', false) as ignores_usage,
    if(m.is_scaled, _limit_factor(q, o), 1) as limit_factor,
    unnest(m.counted_groups) as counted_group
from matched as m
left join winners as w on m.policy_id = w.policy_id and m.precedence_key = w.precedence_key
left join queues as q on m.snapshot_id = q.snapshot_id and m.queue = q.queue
left join qos as o on m.snapshot_id = o.snapshot_id and m.qos = o.qos;

-- The limits that bind each policy. Policies that are counted together, and alike, share an `instance_id`.
create view _binding_limits as
select
    policy_id, snapshot_id, limit_id, is_by_host, rank, precedence_key, may_not_bind, is_scope_unknown, when_too_big,
    usage_factor, ignores_usage, limit_factor, counted_user, counted_group, counted_account, counted_queue,
    hash(snapshot_id, limit_id, when_too_big, usage_factor, ignores_usage, limit_factor, counted_group, counted_account, counted_queue)
        as instance_id
from _policy_limits
where binds;

-- One row per policy with any limit or list that placement must know of.
-- @stage
create view _policy_bounds as
with bounds as (
    select
        policy_id, name, amount, is_queues_own, is_by_host, if(when_too_big = 'rejected', 0, time_turn) as time_turn,
        not is_by_host and not may_not_bind and resource = 'walltime_seconds' and measure = 'job' as is_on_time,
        not is_by_host and resource = 'nodes' and measure in ('job', 'running') as is_on_nodes,
        resource = 'jobs' and measure = 'budget_minutes' as is_on_total_time,
        resource in ('cpus', 'billing') and ends_with(measure, '_minutes') and when_too_big = 'rejected' as is_on_cpu_time,
        case when is_on_total_time then amount * 60 when is_on_time and not is_queues_own then amount end as seconds
    from _policy_limits
    where binds and (is_by_host or is_on_time or is_on_nodes or is_on_total_time or is_on_cpu_time)
    union all by name
    select policy_id, true as is_by_host from _failed_rules
    where hosts is not null
)

select
    policy_id,
    (min(amount) filter (where is_on_time))::bigint as max_walltime_seconds,
    arg_min(name, (amount, name)) filter (where is_on_time and amount is not null) as max_walltime_source,
    (min(amount) filter (where is_on_time and is_queues_own))::bigint as max_walltime_queue_seconds,
    arg_min(seconds, (time_turn, seconds)) as implied_seconds,
    min(seconds) filter (where time_turn = 0) as lowering_seconds,
    (min(amount) filter (where is_on_cpu_time))::bigint as implied_cpu_minutes,
    (min(amount) filter (where is_on_nodes))::bigint as max_nodes,
    bool_or(is_by_host) as has_host_rules
from bounds
group by policy_id;
