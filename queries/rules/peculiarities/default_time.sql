-- The time limit of a job that names none. Most schedulers give the least of the default and the limits.
-- Slurm gives the partition's DefaultTime, even over a MaxWall. Without one it gives what the job's QOS and account
-- allow, even over the partition's MaxTime. Either way the job may then never start.

-- What Slurm sets at submission, for the request `r` in the queue `q` under the bounds `b` of its policy; else null.
-- With -p a,b it looks only at a.
create macro _submitted_walltime(r, q, b, cpus) as
case
    when q.is_default_time_unchecked then coalesce(
        if(coalesce(r.queues[1] = r.queue, true), q.default_walltime_seconds, null),
        least(b.implied_seconds, b.implied_cpu_minutes // cpus * 60)::bigint
    )
end;

-- A job that is left without one runs for the partition's time, but counts as endless under a limit on minutes.
create macro _counts_as_endless(r, q, submitted_seconds) as
coalesce(q.is_default_time_unchecked and r.walltime_seconds is null and submitted_seconds is null, false);
