-- Whether a dimension of a limit's scope takes in a value. A null list takes in everything.
create macro _within(included, excluded, member) as
(included is null or coalesce(list_contains(included, member), false))
and not coalesce(list_contains(excluded, member), false);

-- Whether a limit binds a user. Users and groups are one dimension.
create macro _binds_user(l, user_name, user_groups) as
(
    (l.users is null and l.groups is null)
    or coalesce(list_contains(l.users, user_name), false)
    or coalesce(list_has_any(l.groups, user_groups), false)
)
and not coalesce(list_contains(l.users_excluded, user_name), false)
and not coalesce(list_has_any(l.groups_excluded, user_groups), false);

-- Whether a limit binds work under this account, queue and QOS.
create macro _binds_work(l, account, queue, qos) as
_within(l.accounts, l.accounts_excluded, account)
and _within(l.queues, l.queues_excluded, queue)
and (_within(l.qos, l.qos_excluded, qos) or coalesce(list_contains(l.attached_queues, queue), false));

-- A limit's place in its precedence group, for work that it binds.
create macro _rank(l, queue, qos) as
least(
    if(_within(l.qos, l.qos_excluded, qos), l.rank, null),
    if(list_contains(l.attached_queues, queue), l.attached_rank, null)
);

-- The groups that a limit counts a user's job under; one null if it is not counted per group.
create macro _counted_groups(l, user_groups) as
case
    when not l.per_group or coalesce(len(user_groups), 0) = 0 then [null]
    when l.groups is null then user_groups
    else list_intersect(l.groups, user_groups)
end;

-- Whether a measure adds up usage, and does not only look at one job.
create macro _is_counted(measure) as
measure in ('running', 'submitted', 'running_minutes', 'budget_minutes');

-- The resource that a limit counts, for a job with this kind of accelerator. A limit on that kind counts all of them.
create macro _counts_as(resource, accelerator_kind) as
if(resource = 'accelerators:' || accelerator_kind, 'accelerators', resource);

-- The keys that a limit is found by: those of its narrowest dimension. Work is matched only against the limits that
-- share a key with it, so that the cost does not grow with jobs times limits.
create macro _limit_keys(l, by_user) as
case
    when by_user and l.users is not null and l.groups is null then list_transform(l.users, lambda name: 'user ' || name)
    when l.accounts is not null then list_transform(l.accounts, lambda name: 'account ' || name)
    when l.queues is not null then list_transform(l.queues, lambda name: 'queue ' || name)
    when l.qos is not null
        then list_transform(l.qos, lambda name: 'qos ' || name) || list_transform(l.attached_queues, lambda name: 'queue ' || name)
    else ['any']
end;

create macro _work_keys(user_name, account, queue, qos) as
['user ' || user_name, 'account ' || account, 'queue ' || queue, 'qos ' || qos, 'any'];

-- The limits, each with its scope as one value for the macros above.
create view _scoped_limits as
select
    snapshot_id, limit_id, name, resource, measure, amount, per_user, per_account, per_queue, per_host, hosts, hosts_excluded,
    traits, traits_excluded, precedence_group, when_too_big, when_full, counts_request, is_checked_first, is_enforced,
    unseen_usage, usage_source, is_scaled,
    per_host or hosts is not null or len(hosts_excluded) > 0 as is_by_host,
    queues is not null and users is null and accounts is null as is_queues_own,
    {
        users: users, users_excluded: users_excluded, groups: groups, groups_excluded: groups_excluded,
        per_group: per_group, accounts: accounts, accounts_excluded: accounts_excluded, queues: queues,
        queues_excluded: queues_excluded, qos: qos, qos_excluded: qos_excluded, rank: rank,
        attached_queues: attached_queues, attached_rank: attached_rank
    } as scope
from limits;

-- One row per user whose groups are known.
create view _user_groups as
select
    snapshot_id,
    user_name,
    list(group_name) as all_groups,
    list(group_name) filter (where counts_for_limits) as limit_groups
from user_groups
group by snapshot_id, user_name;

-- One row per percentage limit, and per node if it is counted for each: the amount that it comes to.
create view _percent_amounts as
select
    l.snapshot_id,
    l.limit_id,
    if(l.per_host, n.node, null) as host,
    sum(l.percent / 100 * case l.resource
        when 'cpus' then n.cpus_total
        when 'memory_bytes' then n.memory_total_bytes
        when 'accelerators' then n.accelerators_total
        when 'nodes' then 1
        else r.total
    end) as amount
from limits as l
inner join nodes as n on l.snapshot_id = n.snapshot_id and _within(l.hosts, l.hosts_excluded, n.node)
left join node_resources as r on n.snapshot_id = r.snapshot_id and n.node = r.node and l.resource = r.resource
where l.percent is not null
group by all;

-- One row per owner, account, queue and QOS of jobs, and instance of a limit that counts them.
-- `ids` names the limits, or is null for all; with `only_summed`, only those whose usage is summed from jobs.
create macro _counted_work(only_summed, ids) as table
    with keyed as (
        select snapshot_id, limit_id, scope, unnest(_limit_keys(scope, true)) as lookup_key from _scoped_limits
        where
            _is_counted(measure) and (usage_source = 'jobs' or not (only_summed or len(traits) > 0))
            and (ids is null or limit_id in (select unnest(ids::varchar[])))
    ),

    work as (
        select
            j.snapshot_id, j.user_name, j.group_name, j.account, j.queue, j.qos,
            list_distinct(list_append(g.limit_groups, j.group_name)) as user_groups,
            unnest(_work_keys(j.user_name, j.account, j.queue, j.qos)) as lookup_key
        from (
            select distinct snapshot_id, user_name, group_name, account, queue, qos from jobs
            where snapshot_id in (select keyed.snapshot_id from keyed)
        ) as j
        left join _user_groups as g on j.snapshot_id = g.snapshot_id and j.user_name = g.user_name
    )

    select distinct
        w.snapshot_id, hash(w.user_name, w.group_name, w.account, w.queue, w.qos) as work_id, l.limit_id,
        unnest(_counted_groups(l.scope, w.user_groups)) as counted_group
    from work as w
    inner join keyed as l on w.snapshot_id = l.snapshot_id and w.lookup_key = l.lookup_key
    where _binds_user(l.scope, w.user_name, w.user_groups) and _binds_work(l.scope, w.account, w.queue, w.qos);

-- One row per job and instance of those limits that counts it, with what it holds.
create macro _holders(only_summed, ids) as table
    select
        m.snapshot_id, m.limit_id,
        if(l.per_user, j.user_name, null) as user_name,
        m.counted_group as group_name,
        if(l.per_account, j.account, null) as account,
        if(l.per_queue, j.queue, null) as queue,
        if(l.per_host, a.node, null) as host,
        j.job_id, j.ends_at,
        case l.resource
            when 'jobs' then 1
            when 'cpus' then coalesce(a.cpus, j.cpus)
            when 'memory_bytes' then coalesce(a.memory_bytes, j.memory_bytes)
            when 'accelerators' then coalesce(a.accelerators, j.accelerators)
            when 'nodes' then if(a.node is null, j.node_count, 1)
            else j.resources[l.resource]
        end
        * j.job_count
        * if(l.measure = 'running_minutes', greatest(epoch(j.ends_at) - epoch(s.captured_at), 0) / 60, 1) as held
    from _counted_work(only_summed, ids) as m
    inner join _scoped_limits as l on m.snapshot_id = l.snapshot_id and m.limit_id = l.limit_id
    inner join jobs as j on m.snapshot_id = j.snapshot_id and m.work_id = hash(j.user_name, j.group_name, j.account, j.queue, j.qos)
    inner join snapshots as s on m.snapshot_id = s.snapshot_id
    left join allocations as a on j.snapshot_id = a.snapshot_id and if(l.is_by_host, j.job_id, null) = a.job_id
    where
        (j.state in ('running', 'suspended') or l.measure = 'submitted')
        and _within(l.hosts, l.hosts_excluded, a.node)
        and held > 0
    union all by name
    select snapshot_id, limit_id, job_id, amount as held from reported_holders
    where not only_summed and (ids is null or limit_id in (select unnest(ids::varchar[])));

-- One row per job and instance of a limit that it counts against.
-- @column snapshot_id The capture.
-- @column limit_id The limit.
-- @column user_name The instance's user; null where the limit is pooled over users.
-- @column group_name Its group.
-- @column account Its account.
-- @column queue Its queue.
-- @column host Its node.
-- @column job_id The job.
-- @column ends_at When the job's time runs out.
-- @column amount What the job holds of the limit's resource.
create view limit_holders as
select snapshot_id, limit_id, user_name, group_name, account, queue, host, job_id, ends_at, held as amount
from _holders(false, null);

-- One row per instance of a limit whose usage the scheduler does not report: what its jobs hold.
-- @only_if from limits where usage_source = 'jobs'
-- @else snapshot_id text, limit_id text, user_name text, group_name text, account text, queue text, host text, used double
create view _summed_usage as
select snapshot_id, limit_id, user_name, group_name, account, queue, host, sum(held) as used
from _holders(true, null)
group by all;

-- One row per instance of a limit that is being counted.
-- @stable snapshot_id limit_id name resource user_name account queue host used capacity
-- @column snapshot_id The capture.
-- @column limit_id The limit.
-- @column name Its name.
-- @column resource What it limits.
-- @column user_name The instance's user; null where the limit is pooled over users.
-- @column group_name Its group.
-- @column account Its account.
-- @column queue Its queue.
-- @column host Its node.
-- @column used What is counted against it; null if that could not be read.
-- @column promised The part of a budget's usage that running jobs have not spent yet.
-- @column capacity The limit's amount, with a percentage worked out.
create view limit_usage as
with instances as (
    select snapshot_id, limit_id, user_name, group_name, account, queue, host, used, promised from reported_usage
    union all by name
    select snapshot_id, limit_id, user_name, group_name, account, queue, host, used from _summed_usage
)

select
    i.snapshot_id,
    i.limit_id,
    l.name,
    l.resource,
    i.user_name,
    i.group_name,
    i.account,
    i.queue,
    i.host,
    round(i.used, 3) as used,
    coalesce(i.promised, 0) as promised,
    coalesce(l.amount, p.amount) as capacity
from instances as i
inner join limits as l on i.snapshot_id = l.snapshot_id and i.limit_id = l.limit_id
left join _percent_amounts as p
    on i.snapshot_id = p.snapshot_id and i.limit_id = p.limit_id and i.host is not distinct from p.host;
