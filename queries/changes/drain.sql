-- The nodes take no new jobs. Those that run there go on.
update nodes set out_cause = 'drained', state = 'drained', reason = 'hypothetical'
where out_cause is null and node in (select unnest(getvariable('nodes')));
