-- After any change, the scheduler's plans for waiting jobs no longer hold: they are worked out afresh.
update nodes set is_planned = false where snapshot_id in (select g.snapshot_id from scheduling as g);

update jobs set planned_nodes = [], expected_start_at = null
where state = 'pending' and snapshot_id in (select g.snapshot_id from scheduling as g);
