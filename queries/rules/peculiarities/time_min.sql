-- Slurm's backfill starts a job with --time-min for that long only. The main scheduler knows nothing of it.

-- The time that backfill starts the request `r` for, if that is not its time limit. With preemption on, it takes
-- a job of a NoReserve QOS for one of a minute, and gives it its time back once it runs.
create macro _shortest_seconds(r, b, qos) as
if(b.unplanned_ignores_plans and list_contains(b.unplanned_qos, qos), 60, r.min_walltime_seconds);

-- Whether backfill holds the shorter time against the limit `l`. `b` is the snapshot's row of scheduling.
-- MaxWall and GrpWall are checked before the time is cut, except under assoc_limit_stop.
create macro _counts_time_min(l, b) as
b.has_backfill and case
    when l.resource = 'walltime_seconds' then l.is_queues_own or b.limits_close_queues
    when l.resource = 'jobs' then l.measure = 'budget_minutes' and b.limits_close_queues
    else ends_with(l.measure, '_minutes')
end;

-- A --time-min over the partition's MaxTime is refused, whatever EnforcePartLimits says.
create macro _refuses_time_min(l, r) as
l.is_queues_own and l.resource = 'walltime_seconds' and len(r.queues) < 2 and r.min_walltime_seconds > l.capacity;

-- The shorter time of the placement `k` under the limit `l`. The partition's MaxTime sees only --time-min.
create macro _seconds_cut_to(l, r, k) as if(l.is_queues_own, r.min_walltime_seconds, k.shortest_seconds);

-- The seconds that backfill counts a job for when the job is to start.
create macro _seconds_counted(l, seconds, r, k, b) as
if(_counts_time_min(l, b), least(seconds, _seconds_cut_to(l, r, k)), seconds) * l.usage_factor;

-- One row per candidate that a limit would hold for its whole time limit, so that only backfill can start it.
-- @only_if from _placement_keys where shortest_seconds is not null
-- @else candidate_id bigint, is_checked_first boolean
create view _cut_short as
select l.candidate_id, bool_or(_is_checked_first(l, r)) as is_checked_first
from _candidate_limits as l
inner join _requests as r on l.row_id = r.row_id
inner join _placement_keys as k on l.candidate_id = k.candidate_id
inner join scheduling as b on r.snapshot_id = b.snapshot_id
where
    _counts_time_min(l, b)
    and coalesce(l.used, 0) + l.given * coalesce(k.walltime_seconds, _unlimited_seconds()) / _seconds_cut_to(l, r, k) > l.capacity
group by l.candidate_id;
