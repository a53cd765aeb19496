-- One row per snapshot, with its weight and the totals of the subject: the cluster's capacity, or one queue's.
select
    s.snapshot_id, epoch(s.captured_at) as start, s.weight_seconds as seconds, s.gap_seconds, s.usual_seconds,
    c.nodes is not null and not coalesce(g.is_cut, false) as is_read,
    coalesce(g.is_partial, false) as is_partial,
    coalesce(g.hides_jobs, false) as hides_jobs,
    not coalesce(g.lacks_jobs, false) as has_jobs,
    c.* exclude (snapshot_id),
    c.nodes - c.nodes_schedulable as nodes_out,
    c.cpus_free_advertised - c.effective_free_cpus as cpus_stranded,
    c.accelerators_free_advertised - c.effective_free_accelerators as accelerators_stranded,
    if(has_jobs, coalesce(p.jobs, 0), null) as pending_jobs,
    if(has_jobs, coalesce(p.cpus, 0), null) as pending_cpus,
    if(has_jobs, coalesce(p.accelerators, 0), null) as pending_accelerators
from snapshot_spans as s
left join ({subject}) as c using (snapshot_id)
left join (
    select snapshot_id, sum(jobs)::double as jobs, sum(cpus) as cpus,
        sum(accelerators)::double as accelerators
    from pending_demand where {of_subject} group by snapshot_id
) as p using (snapshot_id)
left join (
    select
        snapshot_id,
        bool_or(fact = 'nodes' and cause = 'damaged') as is_cut,
        bool_or(cause in ('failed', 'damaged')) as is_partial,
        bool_or(fact = 'jobs' and cause = 'hidden') as hides_jobs,
        bool_or(fact = 'jobs' and cause != 'hidden') as lacks_jobs
    from gaps group by snapshot_id
) as g using (snapshot_id)
order by start, s.snapshot_id
