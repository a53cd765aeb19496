-- The nodes take jobs again.
update nodes set
    out_cause = null, state = 'resumed', reason = null, reason_set_by = null, reason_set_at = null, freed_at = s.captured_at
from snapshots as s
where nodes.snapshot_id = s.snapshot_id and out_cause is not null and node in (select unnest(getvariable('nodes')));

update queue_nodes set out_cause = null where node in (select unnest(getvariable('nodes')));
