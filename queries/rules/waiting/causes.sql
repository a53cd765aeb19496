-- One row per pending or held job: why it waits. The cause is the scheduler's own where it gives a plain one, and
-- otherwise follows from the job's queue, limits and nodes.
-- @stable snapshot_id job_id cause limit_name
-- @column snapshot_id The capture.
-- @column job_id The job, or the waiting remainder of an array.
-- @column cause room, priority, limit, dependency, held, not_before, closed (its queue or its nodes), impossible or unknown.
-- @column limit_name The limit that holds it or that it can never pass; the scheduler's reason if no such limit is listed.
-- @column queue Its queue, or the first of several.
-- @column servable_count How many of its tasks more hardware would start: those that wait for room or their turn, within all limits.
-- @column short_of What those tasks lack: accelerators, cpus or memory_bytes. Behind other jobs, the scarcest kind that they ask for.
-- @column model The model of those accelerators, or several with ` or ` between them.
-- @column next_limit_name The limit that holds it, or that would hold its other tasks if there were room.
-- @column next_limit_id That limit's id.
-- @stage
create view waiting_jobs as
with judged as (
    select
        j.snapshot_id, j.job_id, j.queue, j.job_count, j.reason, h.tightest, r.models, j.limit_pattern = '^array' as is_array_full,
        coalesce(r.short_of, if(j.accelerators > 0, 'accelerators', 'cpus')) as lacks,
        h.is_too_big and j.has_other_queues is not true and j.reservation is null as is_too_big_anywhere,
        h.is_held, h.is_too_big or h.is_meant as is_named, t.tasks as array_room,
        least(j.job_count, h.tasks, array_room) as tasks,
        case
            -- Behind other jobs, the scheduler may not have looked at its limits yet.
            when j.stated_cause in ('limit', 'priority') and is_too_big_anywhere then 'impossible'
            when not j.is_vague then j.stated_cause
            when q.starts_jobs is false and j.has_other_queues is false then 'closed'
            when is_too_big_anywhere then 'impossible'
            when not (r.can_fit_nodes_up or q.is_node_list_partial is true or j.has_other_queues is true)
                then if(r.can_fit, 'closed', 'impossible')
            when h.is_held then 'limit'
            when r.short_of is not null then 'room'
            else coalesce(j.stated_cause, 'unknown')
        end as cause
    from _waiting_asks as j
    left join _waiting_holds as h on j.snapshot_id = h.snapshot_id and j.job_id = h.job_id
    left join _waiting_room as r on j.snapshot_id = r.snapshot_id and j.shape_id = r.shape_id
    left join queues as q on j.snapshot_id = q.snapshot_id and j.queue = q.queue
    left join _array_room as t on j.snapshot_id = t.snapshot_id and j.job_id = t.job_id
),

named as (
    select
        snapshot_id, job_id, cause, queue, lacks, models, reason,
        if(cause in ('room', 'priority'), tasks, 0)::integer as servable_count,
        cause in ('room', 'priority') and tasks < job_count as has_excess,
        if(has_excess, tasks = array_room, cause = 'limit' and is_array_full) is true as is_by_array,
        if(
            not is_by_array and (has_excess or (cause = 'limit' and is_held) or (cause in ('limit', 'impossible') and is_named)),
            tightest, null
        )
            as holder
    from judged
)

select
    snapshot_id, job_id, cause,
    case
        when cause in ('limit', 'impossible')
            then if(is_by_array, 'array task limit', coalesce(holder.name, if(cause = 'limit', reason, null)))
    end
        as limit_name,
    queue, servable_count, if(servable_count > 0, lacks, null) as short_of,
    if(short_of = 'accelerators', nullif(array_to_string(models, ' or '), ''), null) as model,
    coalesce(limit_name, holder.name, if(is_by_array, 'array task limit', null)) as next_limit_name, holder.id as next_limit_id
from named;

-- One row per queue and cause: what waiting jobs ask for. Tasks that wait for room or their turn, and that a limit would
-- hold if there were room, count under limit. So room and priority are the demand that more hardware would serve.
-- @column snapshot_id The capture.
-- @column queue The queue; a job that names several counts in its first.
-- @column cause As in waiting_jobs.
-- @column limit_name The limit that holds them.
-- @column limit_id Its id, where it is listed.
-- @column short_of For room and priority: accelerators, cpus or memory_bytes.
-- @column model The model of those accelerators.
-- @column jobs Jobs, with each task of an array counted.
-- @column cpus CPUs that they ask for.
-- @column memory_bytes Memory that they ask for.
-- @column accelerators Accelerators that they ask for.
create view waiting_demand as
with parts as (
    select
        w.snapshot_id, w.queue, w.cause, w.next_limit_name, w.next_limit_id, w.short_of, w.model, j.cpus, j.memory_bytes, j.accelerators,
        unnest([true, false]) as is_servable, unnest([w.servable_count, j.job_count - w.servable_count]) as tasks
    from waiting_jobs as w
    inner join jobs as j on w.snapshot_id = j.snapshot_id and w.job_id = j.job_id and j.state in ('pending', 'held')
)

select
    snapshot_id, queue,
    if(not is_servable and parts.cause in ('room', 'priority'), 'limit', parts.cause) as cause,
    if(is_servable, null, next_limit_name) as limit_name, if(is_servable, null, next_limit_id) as limit_id,
    if(is_servable, parts.short_of, null) as short_of, if(is_servable, parts.model, null) as model,
    sum(tasks)::bigint as jobs, sum(tasks * parts.cpus) as cpus, sum(tasks * parts.memory_bytes::double) as memory_bytes,
    sum(tasks::bigint * parts.accelerators)::bigint as accelerators
from parts
where tasks > 0
group by all;
