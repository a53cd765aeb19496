-- The collector runs, and the scheduler does not list the cluster's nodes or jobs.
-- @param listings=1 How many of those two fail.
-- @for 10m
select
    s.snapshot_id,
    s.cluster as subject,
    arg_max(g.detail, (g.fact, g.detail)) as detail
from gaps as g
inner join snapshots as s on g.snapshot_id = s.snapshot_id
where g.fact in ('nodes', 'jobs') and g.cause in ('failed', 'damaged')
group by s.snapshot_id, s.cluster
having count(distinct g.fact) >= $listings::int;
