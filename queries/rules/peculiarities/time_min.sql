-- Slurm's backfill starts a job with --time-min for that long only. The main scheduler knows nothing of it.

-- The seconds that a limit on minutes counts a job for. `b` is the snapshot's row of scheduling.
create macro _seconds_counted(measure, seconds, r, b) as
if(b.has_backfill and measure != 'job_minutes', least(seconds, r.min_walltime_seconds), seconds);

-- One row per candidate that a limit would hold for its whole time limit, so that only backfill can start it.
-- @only_if from _requests where min_walltime_seconds is not null
-- @else candidate_id bigint
create view _cut_short as
select distinct l.candidate_id from _candidate_limits as l
inner join _requests as r on l.row_id = r.row_id
inner join _placement_keys as k on l.candidate_id = k.candidate_id
where
    l.measure in ('running_minutes', 'budget_minutes')
    and l.used + l.given * coalesce(k.walltime_seconds, _unlimited_seconds()) / r.min_walltime_seconds > l.capacity;
