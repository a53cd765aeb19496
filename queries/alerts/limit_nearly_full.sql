-- A limit that users share is nearly used up. One user's own counts only while it holds jobs back.
-- @param percent=90 How much of it is in use.
-- @for 1h
-- @needs limits usage jobs
select
    u.snapshot_id,
    concat(
        u.name, ' on ', u.resource, ' for ' || nullif(concat_ws(' ', u.user_name, u.group_name, u.account, u.queue), '')
    ) as subject,
    format('{:.0f}% used: {:,.0f} of {:,.0f}', 100 * u.used / u.capacity, u.used, u.capacity) as detail
from limit_usage as u
inner join limits as l on u.snapshot_id = l.snapshot_id and u.limit_id = l.limit_id
where
    u.capacity > 0 and 100 * u.used / u.capacity >= $percent::double
    and l.is_enforced and l.measure != 'budget_minutes' and u.host is null
    and (
        (u.user_name is null and coalesce(len(l.users), 0) != 1)
        or (u.snapshot_id, u.limit_id) in (
            select d.snapshot_id, d.limit_id from waiting_demand as d
            where d.cause = 'limit' and d.limit_id is not null
        )
    );
