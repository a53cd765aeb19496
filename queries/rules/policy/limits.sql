-- The limits that may bind the viewer, each once for every key that it is found by.
-- If the user or their groups are not known, a limit that names some is kept, and may not bind.
-- @stage
create view _user_limits as
select
    l.snapshot_id, l.limit_id, l.name, l.resource, l.measure, l.amount, l.scope, l.traits, l.traits_excluded, l.is_by_host,
    l.is_enforced, l.is_queues_own, l.when_too_big, l.per_account, l.per_queue,
    hash(coalesce(l.precedence_group, l.limit_id), l.is_enforced) as precedence_key,
    if(l.per_user, me.user_name, null) as counted_user,
    _counted_groups(l.scope, me.limit_groups) as counted_groups,
    not _binds_user(l.scope, me.user_name, me.limit_groups) as may_not_bind,
    (me.user_name is null and (l.scope.users is not null or l.per_user))
    or (me.all_groups is null and me.limit_groups is null and (l.scope.groups is not null or l.scope.per_group))
        as is_scope_unknown,
    unnest(_limit_keys(l.scope, false)) as lookup_key
from _scoped_limits as l
inner join _me as me on l.snapshot_id = me.snapshot_id
where l.snapshot_id in (select r.snapshot_id from _policy_requests as r) and (is_scope_unknown or not may_not_bind);

-- One row per policy and limit whose scope takes it in. Within a precedence group the lowest rank overrides the rest.
-- A limit on some nodes, or one that may not bind, overrides nothing here.
-- @stage
create view _policy_limits as
with keyed as (
    select policy_id, snapshot_id, queue, account, qos, traits, unnest(_work_keys(null, account, queue, qos)) as lookup_key
    from _kept_policies
),

matched as (
    select distinct on (p.policy_id, l.limit_id)
        p.policy_id, p.snapshot_id, p.queue, p.qos, l.limit_id, l.name, l.resource, l.measure, l.amount, l.is_by_host,
        l.is_enforced, l.is_queues_own, l.when_too_big, l.precedence_key, l.may_not_bind, l.is_scope_unknown, l.counted_user,
        l.counted_groups,
        if(l.per_account, p.account, null) as counted_account,
        if(l.per_queue, p.queue, null) as counted_queue,
        _rank(l.scope, p.queue, p.qos) as rank
    from keyed as p
    inner join _user_limits as l on p.snapshot_id = l.snapshot_id and p.lookup_key = l.lookup_key
    where
        _binds_work(l.scope, p.account, p.queue, p.qos)
        and coalesce(list_has_all(p.traits, l.traits) and not list_has_any(p.traits, l.traits_excluded), true)
),

winners as (
    select policy_id, precedence_key, min(rank) as rank, arg_min(name, rank) as name from matched
    where not is_by_host and not is_scope_unknown
    group by policy_id, precedence_key
)

select
    m.policy_id, m.snapshot_id, m.limit_id, m.name, m.resource, m.measure, m.amount, m.is_by_host, m.is_queues_own, m.rank,
    m.precedence_key, m.may_not_bind, m.is_scope_unknown, m.counted_user, m.counted_account, m.counted_queue,
    if(m.rank > w.rank, w.name, null) as overridden_by,
    m.is_enforced and overridden_by is null as binds,
    case
        when m.when_too_big != 'by_policy' then m.when_too_big
        when q.rejects_over_limit or o.rejects_over_limit then 'rejected'
        else 'stuck'
    end as when_too_big,
    coalesce(o.usage_factor, 1) as usage_factor,
    unnest(m.counted_groups) as counted_group
from matched as m
left join winners as w on m.policy_id = w.policy_id and m.precedence_key = w.precedence_key
left join queues as q on m.snapshot_id = q.snapshot_id and m.queue = q.queue
left join qos as o on m.snapshot_id = o.snapshot_id and m.qos = o.qos;

-- The limits that bind each policy. Policies that are counted together, and alike, share an `instance_id`.
create view _binding_limits as
select
    policy_id, snapshot_id, limit_id, is_by_host, rank, precedence_key, may_not_bind, is_scope_unknown, when_too_big,
    usage_factor, counted_user, counted_group, counted_account, counted_queue,
    hash(snapshot_id, limit_id, when_too_big, usage_factor, counted_group, counted_account, counted_queue) as instance_id
from _policy_limits
where binds;

-- One row per policy with any limit or list that placement must know of.
-- @stage
create view _policy_bounds as
with bounds as (
    select
        policy_id, name, amount, is_queues_own, is_by_host,
        not is_by_host and not may_not_bind and resource = 'walltime_seconds' and measure = 'job' as is_on_time,
        not is_by_host and resource = 'nodes' and measure in ('job', 'running') as is_on_nodes
    from _policy_limits
    where binds and (is_by_host or is_on_time or is_on_nodes)
    union all by name
    select policy_id, true as is_by_host from _failed_rules
    where hosts is not null
)

select
    policy_id,
    (min(amount) filter (where is_on_time))::bigint as max_walltime_seconds,
    arg_min(name, (amount, name)) filter (where is_on_time and amount is not null) as max_walltime_source,
    (min(amount) filter (where is_on_time and is_queues_own))::bigint as max_walltime_queue_seconds,
    (min(amount) filter (where is_on_nodes))::bigint as max_nodes,
    bool_or(is_by_host) as has_host_rules
from bounds
group by policy_id;

-- One row per snapshot and instance of a binding limit, and per node if it is counted for each: its size and usage.
-- `used` is null if it is not known; `used_at_most` then bounds it, if anything does.
-- @stage
create view _limit_room as
with instances as (
    select distinct on (instance_id)
        instance_id, snapshot_id, limit_id, may_not_bind, is_scope_unknown, when_too_big, usage_factor,
        counted_user, counted_group, counted_account, counted_queue
    from _binding_limits
),

judged as (
    select distinct r.snapshot_id, p.snapshot_id as policy_snapshot_id from _requests as r
    inner join _policy_requests as p on r.policy_request_id = p.policy_request_id
),

fullest as (
    select snapshot_id, limit_id, max(used) as used from limit_usage
    where limit_id in (select i.limit_id from instances as i where i.is_scope_unknown)
    group by snapshot_id, limit_id
)

select
    s.snapshot_id, i.instance_id, n.node as host, i.limit_id, l.name, l.resource, l.measure, l.when_full, l.counts_request,
    l.is_checked_first, l.per_user, l.per_host, l.hosts, l.hosts_excluded, l.is_by_host, l.is_queues_own,
    i.when_too_big, i.usage_factor, i.may_not_bind, i.counted_user, i.counted_group, i.counted_account, i.counted_queue,
    coalesce(l.amount, p.amount) as capacity,
    case
        when not _is_counted(l.measure) then 0
        when l.usage_source = 'hidden' or i.is_scope_unknown then null
        when u.limit_id is null then 0
        else u.used
    end as used,
    coalesce(u.promised, 0) as promised,
    coalesce(l.unseen_usage, 0) as unseen,
    -- If the user is not known, assume the highest usage of any user.
    case
        when not _is_counted(l.measure) then null
        when l.usage_source = 'hidden' then l.unseen_usage
        when i.is_scope_unknown then coalesce(f.used, 0) + unseen
    end as used_at_most
from instances as i
inner join _scoped_limits as l on i.snapshot_id = l.snapshot_id and i.limit_id = l.limit_id
inner join judged as s on i.snapshot_id = s.policy_snapshot_id
left join nodes as n on if(l.per_host, s.snapshot_id, null) = n.snapshot_id
left join _percent_amounts as p
    on s.snapshot_id = p.snapshot_id and i.limit_id = p.limit_id and n.node is not distinct from p.host
left join fullest as f on s.snapshot_id = f.snapshot_id and i.limit_id = f.limit_id
left join limit_usage as u
    on
        s.snapshot_id = u.snapshot_id and i.limit_id = u.limit_id and n.node is not distinct from u.host
        and i.counted_user is not distinct from u.user_name and i.counted_group is not distinct from u.group_name
        and i.counted_account is not distinct from u.account and i.counted_queue is not distinct from u.queue;
