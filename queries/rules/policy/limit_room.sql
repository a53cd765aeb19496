-- The usage of the limits that may bind the viewer.
-- @stage
create view _user_usage as
select snapshot_id, limit_id, user_name, group_name, account, queue, host, used, promised from limit_usage
where limit_id in (select l.limit_id from _user_limits as l);

-- One row per snapshot and instance of a binding limit, and per node if it is counted for each: its size and usage.
-- `used` is null if it is not known; `used_at_most` then bounds it, if anything does.
-- @stage
create view _limit_room as
with instances as (
    select distinct on (instance_id)
        instance_id, snapshot_id, limit_id, may_not_bind, is_scope_unknown, when_too_big, usage_factor, ignores_usage, limit_factor,
        counted_user, counted_group, counted_account, counted_queue
    from _binding_limits
),

fullest as (
    select snapshot_id, limit_id, max(used) as used from _user_usage
    where limit_id in (select i.limit_id from instances as i where i.is_scope_unknown)
    group by snapshot_id, limit_id
)

select
    s.snapshot_id, i.instance_id, n.node as host, i.limit_id, l.name, l.resource, l.measure, l.when_full, l.counts_request,
    l.is_checked_first, l.per_user, l.per_host, l.hosts, l.hosts_excluded, l.is_by_host, l.is_queues_own,
    i.when_too_big, i.usage_factor, i.may_not_bind, i.counted_user, i.counted_group, i.counted_account, i.counted_queue,
    if(i.limit_factor = 1, coalesce(l.amount, p.amount), floor(l.amount * i.limit_factor)) as capacity,
    case
        when not _is_counted(l.measure) or (i.ignores_usage and not l.per_user) then 0
        when l.usage_source = 'hidden' or i.is_scope_unknown then null
        when u.limit_id is null then 0
        else u.used
    end as used,
    if(i.ignores_usage, 0, coalesce(u.promised, 0)) as promised,
    coalesce(l.unseen_usage, 0) as unseen,
    -- If the user is not known, assume the highest usage of any user.
    case
        when not _is_counted(l.measure) then null
        when l.usage_source = 'hidden' then l.unseen_usage
        when i.is_scope_unknown then coalesce(f.used, 0) + unseen
    end as used_at_most
from instances as i
inner join _user_limits as l on i.snapshot_id = l.snapshot_id and i.limit_id = l.limit_id
inner join _judged_snapshots as s on i.snapshot_id = s.policy_snapshot_id
left join nodes as n on if(l.per_host, s.snapshot_id, null) = n.snapshot_id
left join _percent_amounts as p
    on s.snapshot_id = p.snapshot_id and i.limit_id = p.limit_id and n.node is not distinct from p.host
left join fullest as f on s.snapshot_id = f.snapshot_id and i.limit_id = f.limit_id
left join _user_usage as u
    on
        s.snapshot_id = u.snapshot_id and i.limit_id = u.limit_id and n.node is not distinct from u.host
        and i.counted_user is not distinct from u.user_name and i.counted_group is not distinct from u.group_name
        and i.counted_account is not distinct from u.account and i.counted_queue is not distinct from u.queue;
