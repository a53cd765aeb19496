-- Slurm holds the components of a heterogeneous job against its limits together.

-- One row per limit that the best candidates are over if they are one job's parts, though each is within it alone.
-- A limit on one job's size counts them together only where it can reject them.
create view _joint_limits as
select
    c.name,
    case
        when c.measure = 'submitted' or (sum(c.asked) > c.capacity and c.when_too_big = 'rejected') then 'rejected'
        when c.measure in ('job', 'job_minutes') then null
        when sum(c.given) > c.capacity then 'stuck'
        else 'waits'
    end as joint_outcome
from _candidate_limits as c
semi join _best as b on c.candidate_id = b.candidate_id
where c.measure not in ('node', 'job_min', 'job_floor') and c.resource != 'walltime_seconds'
group by c.limit_id, c.name, c.measure, c.capacity, c.when_too_big, c.counted_user, c.counted_group, c.counted_account, c.counted_queue
having count(c.outcome) = 0 and coalesce(max(c.used), 0) + sum(c.given) > c.capacity and joint_outcome is not null;
