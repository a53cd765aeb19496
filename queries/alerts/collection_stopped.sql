-- No snapshot has been stored for a while. It begins when the next one was due.
-- @param intervals=2.5 How many usual intervals must pass without one.
-- @for 15m
with spans as (
    select
        cluster,
        captured_at,
        usual_seconds,
        lead(captured_at) over (order by captured_at) as next_at
    from snapshot_spans
)

select
    cluster as subject,
    captured_at + to_seconds(usual_seconds) as since,
    next_at as until,
    format('no snapshot was stored; one came every {:.0f} min before', usual_seconds / 60) as detail
from spans
where epoch(coalesce(next_at, $now)) - epoch(captured_at) > $intervals::double * usual_seconds;
