-- One row per snapshot: the stretch of time that it stands for, which is its weight in any mean over time.
-- That is the time until its cluster's next snapshot. Where collection stopped, and at the end, it is one usual interval.
-- @stable snapshot_id cluster captured_at weight_seconds gap_seconds
-- @column snapshot_id The capture.
-- @column cluster Its cluster.
-- @column captured_at When it was taken.
-- @column usual_seconds The median of the eleven nearest intervals, at most a day; a minute for a lone snapshot.
-- @column gap_seconds The time after it that nothing covers; 0 unless the next is over 2.5 usual intervals away.
-- @column weight_seconds How long it stands for.
create view snapshot_spans as
with spaced as (
    select
        snapshot_id,
        cluster,
        captured_at,
        epoch(lead(captured_at) over (partition by cluster order by captured_at, snapshot_id)) - epoch(captured_at)
            as next_seconds
    from snapshots
),

paced as (
    select
        *,
        least(coalesce(quantile_disc(next_seconds, 0.5) over (
            partition by cluster order by captured_at, snapshot_id rows between 5 preceding and 5 following
        ), 60), 86400) as usual_seconds
    from spaced
)

select
    snapshot_id,
    cluster,
    captured_at,
    usual_seconds,
    if(next_seconds > greatest(2.5 * usual_seconds, 60), next_seconds - usual_seconds, 0) as gap_seconds,
    coalesce(next_seconds - gap_seconds, usual_seconds) as weight_seconds
from paced;

-- One row per limit that is being counted: its fullest instance.
-- @column snapshot_id The capture.
-- @column limit_id The limit.
-- @column name Its name.
-- @column resource What it limits.
-- @column capacity What it allows that instance.
-- @column headroom What that instance has left.
-- @column fraction How full that instance is; 1 is full.
-- @column instances_full Instances that have nothing left.
create view limit_headroom as
select
    snapshot_id,
    limit_id,
    any_value(name) as name,
    any_value(resource) as resource,
    arg_max(capacity, used / capacity) as capacity,
    arg_max(greatest(capacity - used, 0), used / capacity) as headroom,
    max(used / capacity) as fraction,
    count(*) filter (where used >= capacity) as instances_full
from limit_usage as u
where u.used is not null and u.capacity > 0
group by snapshot_id, limit_id;
