-- One row per limit that binds some account and QOS that the viewer can use, with the limits that override it.
create view _my_limits as
select
    l.snapshot_id, l.limit_id,
    bool_and(l.overridden_by is not null) as is_always_overridden,
    list_sort(list(distinct l.overridden_by) filter (where l.overridden_by is not null)) as overridden_by
from _policy_limits as l
inner join _kept_policies as p on l.policy_id = p.policy_id
where p.is_listed is not false and not l.may_not_bind
group by l.snapshot_id, l.limit_id;

-- One row per limit, as `limits` shows it.
create view _limit_report as
select
    l.*, p.amount as percent_amount, _is_counted(l.measure) as is_counted, m.limit_id is not null as binds_you,
    coalesce(m.overridden_by, []) as overridden_by, coalesce(m.is_always_overridden, false) as overridden
from limits as l
left join _my_limits as m on l.snapshot_id = m.snapshot_id and l.limit_id = m.limit_id
left join _percent_amounts as p on l.snapshot_id = p.snapshot_id and l.limit_id = p.limit_id and p.host is null;

-- One row per instance of these limits, fullest first, with the jobs that hold it: everyone's, or those that count the viewer.
create macro _instance_report(ids, everyone) as table
    with holders as (
        select
            limit_id, user_name, group_name, account, queue, host,
            min(ends_at) as first_ends_at, list(job_id order by ends_at, job_id) as jobs
        from _holders(false, ids)
        group by all
    )

    select
        u.limit_id, u.user_name as "user", u.group_name as "group", u.account, u.queue, u.host, u.used, u.capacity,
        case when u.capacity > 0 then u.used / u.capacity when u.used is not null and u.capacity = 0 then 1 end as fraction,
        greatest(u.capacity - u.used, if(u.capacity + u.used is null, null, 0)) as remaining, u.promised,
        coalesce(h.jobs, []) as jobs, h.first_ends_at
    from limit_usage as u
    cross join _me as me
    left join holders as h
        on
            u.limit_id = h.limit_id
            and (u.user_name, u.group_name, u.account, u.queue, u.host)
            is not distinct from (h.user_name, h.group_name, h.account, h.queue, h.host)
    where
        u.limit_id in (select unnest(ids::varchar[])) and (everyone or (
            coalesce(u.user_name = me.user_name, true)
            and coalesce(list_contains(me.limit_groups, u.group_name), true)
            and coalesce(list_contains(me.accounts, u.account), true)
        ))
    order by fraction desc nulls last, u.user_name asc, u.group_name asc, u.account asc, u.queue asc, u.host asc;

-- One row per account of the viewer that has a fair-share factor, and per queue where that differs.
create view _my_fair_share as
select t.account, t.queue, t.fraction as factor, t.points as priority_points from priority_terms as t
inner join _me as me on t.snapshot_id = me.snapshot_id and t.user_name = me.user_name
where t.factor = 'fair share' and t.fraction is not null;
