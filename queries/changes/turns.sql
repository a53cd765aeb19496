-- What the scheduler said of these waiting jobs no longer holds: some now wait only for room, and some for a limit.
update jobs set turn = 'room', is_contending = true, eligible_at = s.captured_at
from snapshots as s
where jobs.snapshot_id = s.snapshot_id and job_id in (select unnest(getvariable('released')::varchar[]));

update jobs set turn = 'limit', is_contending = false where job_id in (select unnest(getvariable('limited')::varchar[]));

delete from _usage_to_come;

insert into _usage_to_come
select unnest(getvariable('usage')::struct(job_id varchar, instance varchar, amount double)[], recursive := true);
