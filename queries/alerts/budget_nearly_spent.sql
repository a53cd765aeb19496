-- A budget of resource-minutes is nearly spent. What running jobs may yet spend is not counted.
-- @param percent=90 How much of it is spent.
-- @for 0s
-- @needs limits usage
select
    u.snapshot_id,
    concat(u.name, ' on ', u.resource, ' for ' || nullif(concat_ws(' ', u.user_name, u.account), '')) as subject,
    format(
        '{:.0f}% spent: {:,.0f} of {:,.0f} minutes',
        100 * (u.used - u.promised) / u.capacity, u.used - u.promised, u.capacity
    ) as detail
from limit_usage as u
inner join limits as l on u.snapshot_id = l.snapshot_id and u.limit_id = l.limit_id
where
    l.is_enforced and l.measure = 'budget_minutes'
    and u.capacity > 0 and 100 * (u.used - u.promised) / u.capacity >= $percent::double;
