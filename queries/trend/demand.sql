-- For each snapshot, the waiting demand of these queues, or of all: by cause, by what was short and where, and by limit.
with demand as (
    select
        snapshot_id,
        queue,
        cause,
        short_of,
        model,
        limit_name,
        limit_id,
        jobs,
        cpus,
        memory_bytes,
        accelerators
    from waiting_demand
    where len($1::varchar[]) = 0 or list_contains($1::varchar[], queue)
)

select
    snapshot_id,
    queue,
    cause,
    short_of,
    model,
    limit_name,
    limit_id,
    1 as share_of_time,
    case
        when grouping(queue) = 0 then 'place'
        when grouping(short_of) = 0 then 'shortage'
        when grouping(limit_name) = 0 then 'limit'
        else 'cause'
    end as part,
    sum(jobs)::double as jobs,
    coalesce(sum(cpus), 0) as cpus,
    coalesce(sum(memory_bytes), 0) as memory_bytes,
    coalesce(sum(accelerators), 0)::double as accelerators
from demand
group by
    grouping sets (
        (snapshot_id, cause), (snapshot_id, short_of, model), (snapshot_id, short_of, model, queue),
        (snapshot_id, cause, limit_name, limit_id)
    )
having part = 'cause' or short_of is not null or (limit_name is not null and cause = 'limit')
