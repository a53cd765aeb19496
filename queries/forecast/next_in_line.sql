-- One row per best candidate in whose queue no other job waits for its turn, or none of higher priority than the
-- queued job $job_id: when it starts if every job uses all its time.
select
    e.candidate_id,
    e.earliest_start
from _estimates as e
inner join _best as b on e.candidate_id = b.candidate_id
where
    e.earliest_start is not null and not exists (
        select 1 from jobs as j
        where
            j.is_contending and list_contains(string_split(j.queue, ','), b.queue)
            and coalesce(j.job_id != $job_id::varchar, true) and coalesce(j.priority >= $priority::double, true)
    )
