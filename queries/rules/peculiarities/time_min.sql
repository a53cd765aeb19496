-- Slurm's backfill starts a job with --time-min for that long only. The main scheduler knows nothing of it.

-- Whether the limit `l` goes by the shorter time. One that rejects a job for its own size does so before backfill sees it.
create macro _counts_time_min(l) as
l.measure in ('running_minutes', 'budget_minutes')
or (l.when_too_big != 'rejected' and (l.measure = 'job_minutes' or l.resource = 'walltime_seconds'));

-- The seconds that it counts a job for. `b` is the snapshot's row of scheduling.
create macro _seconds_counted(l, seconds, r, b) as
if(b.has_backfill and _counts_time_min(l), least(seconds, r.min_walltime_seconds), seconds);

-- One row per candidate that a limit would hold for its whole time limit, so that only backfill can start it.
-- @only_if from _requests where min_walltime_seconds is not null
-- @else candidate_id bigint
create view _cut_short as
select distinct l.candidate_id from _candidate_limits as l
inner join _requests as r on l.row_id = r.row_id
inner join _placement_keys as k on l.candidate_id = k.candidate_id
where
    _counts_time_min(l)
    and coalesce(l.used, 0) + l.given * coalesce(k.walltime_seconds, _unlimited_seconds()) / r.min_walltime_seconds > l.capacity;
