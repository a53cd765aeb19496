-- At submission Slurm checks a job with the features of --prefer, as if it needed them. The dry run leaves that out.

-- One row per candidate of a job that no nodes with those features could hold, in any of its queues.
-- With EnforcePartLimits=ANY, a queue whose own limits the job breaks is not tried.
-- A job that was submitted on hold escaped the check. The main scheduler holds it again, unless backfill starts it first.
-- @only_if from _requests where must_fit
-- @else candidate_id bigint, outcome varchar
create view _unfit_preferences as
select k.candidate_id, if(r.job_id is null, 'rejected', 'unknown') as outcome from _placement_keys as k
inner join _requests as r on k.row_id = r.row_id
left join queues as q on r.snapshot_id = q.snapshot_id and r.queue = q.queue
left join _node_findings as f on k.placement_id = f.placement_id
left join (select distinct candidate_id from _limit_findings where is_queue_bound) as l
    on k.candidate_id = l.candidate_id and q.enforce_part_limits = 'ANY'
where r.job_id is null or len(r.queues) = 1
qualify
    bool_and(f.outcome is not distinct from 'rejected') filter (where r.must_fit and l.candidate_id is null)
        over (partition by r.snapshot_id, r.request_id)
    and (r.must_fit or bool_or(f.outcome is distinct from 'rejected') over (partition by r.snapshot_id, r.request_id));
