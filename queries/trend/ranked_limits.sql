-- The limits that were counted, in a queue or anywhere: those that were most often full first, and then the fullest.
select
    limit_id,
    any_value(name) as name,
    any_value(resource) as resource,
    coalesce(min(capacity) filter (where host is null) != max(capacity) filter (where host is null), false)
        as has_changed
from limit_usage
where used is not null and capacity > 0 and coalesce(queue = $1, true)
group by limit_id
order by count(*) filter (where used >= capacity) desc, max(used / capacity) desc, limit_id asc
