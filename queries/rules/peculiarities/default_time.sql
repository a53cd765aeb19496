-- The time limit of a job that names none. Most schedulers give the least of the default and the limits.
-- Slurm gives the partition's DefaultTime, even over a MaxWall. Without one it gives what the job's QOS and account
-- allow, even over the partition's MaxTime. Either way the job may then never start.

-- When Slurm comes to the limit `l`: a QOS's first, then the user's GrpWall and MaxWall, then the accounts' from the nearest.
-- The first that it finds sets the time. Only a QOS's limit, or any under DenyOnLimit, lowers one that is set.
create macro _time_limit_turn(l) as
case
    when l.scope.qos is not null then 0
    when l.measure = 'job' then 2
    when l.scope.users is not null then 1
    else 2 + len(l.scope.accounts)
end;

-- A value that sorts the partitions `q` of the request `r` as Slurm checks them: by falling tier.
create macro _list_order(r, q) as (-q.priority_tier, list_position(r.queues, q.queue));

-- One row per candidate with no time limit that lists partitions. The job has one time for them all.
-- @only_if from _requests where len(queues) > 1 and walltime_seconds is null
-- @else candidate_id bigint, seconds double, cpu_minutes bigint
create view _times_of_lists as
select
    c.candidate_id,
    least(arg_min(b.implied_seconds, _list_order(r, q)) over same_job, min(b.lowering_seconds) over same_job) as seconds,
    arg_min(b.implied_cpu_minutes, _list_order(r, q)) over same_job as cpu_minutes
from _candidates as c
inner join _requests as r on c.row_id = r.row_id
inner join queues as q on c.snapshot_id = q.snapshot_id and c.queue = q.queue
left join _policy_bounds as b on c.policy_id = b.policy_id
where len(r.queues) > 1 and r.walltime_seconds is null
window same_job as (partition by c.snapshot_id, c.request_id, r.spelling_id, c.account, c.asked_qos);

-- What Slurm sets at submission, for the request `r` in the queue `q` under the bounds `b` of its policy; else null.
-- With -p a,b it looks only at the DefaultTime of a, and `w` is the job's row of _times_of_lists.
create macro _submitted_walltime(r, q, b, cpus, w) as
case
    when q.is_default_time_unchecked then coalesce(
        if(coalesce(r.queues[1] = r.queue, true), q.default_walltime_seconds, null),
        least(coalesce(w.seconds, b.implied_seconds), coalesce(w.cpu_minutes, b.implied_cpu_minutes) // cpus * 60)::bigint
    )
end;

-- A job that is left without one needs room for the partition's MaxTime, even where that has a DefaultTime.
-- It counts as endless under a limit on minutes.
create macro _counts_as_endless(r, q, submitted_seconds) as
coalesce(q.is_default_time_unchecked and r.walltime_seconds is null and submitted_seconds is null, false);
