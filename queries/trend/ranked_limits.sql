-- The limits that were counted, in a queue or anywhere: those that were most often full first, and then the fullest.
select
    limit_id,
    any_value(name) as name,
    any_value(resource) as resource,
    coalesce(min(if(host is null, capacity, null)) != max(if(host is null, capacity, null)), false) as has_changed
from limit_usage
where used is not null and capacity > 0 and coalesce(queue = $1, true)
group by limit_id
order by sum((used >= capacity)::int) desc, max(used / capacity) desc, limit_id asc
