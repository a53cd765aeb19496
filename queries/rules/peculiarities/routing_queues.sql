-- A PBS routing queue (route_destinations) passes a job to the first destination that accepts it.

-- One row per candidate and queue that checks it: its own, and each routing queue that it came through.
create view _route_stops as
select candidate_id, row_id, candidate_id as source_id from _candidates
union all
select c.candidate_id, c.row_id, earlier.candidate_id as source_id
from (select row_id, unnest(via) as via_id from _requests) as r
inner join _candidates as c on r.row_id = c.row_id
inner join _candidates as earlier on r.via_id = earlier.row_id and c.account is not distinct from earlier.account;

-- One row per routed job: the candidate that it ends up as. If every destination refuses it, and one only because
-- it is closed or full, the job stays in the routing queue, and `outcome` says for how long.
-- @only_if from _requests where len(via) > 0
-- @else candidate_id bigint, outcome varchar
create view _destinations as
with refusals as (
    select
        candidate_id,
        case
            when bool_and(is_own and (code = 'QUEUE_DISABLED' or measure is not distinct from 'submitted'))
                then if(bool_or(code = 'QUEUE_DISABLED'), 'stuck', 'waits')
        end as outcome
    from _blockers
    where outcome = 'rejected'
    group by candidate_id
)

select distinct on (v.entry_row, v.account, v.asked_qos) v.candidate_id, f.outcome
from _verdicts as v
left join refusals as f on v.candidate_id = f.candidate_id
where v.entry_row is not null
order by v.entry_row, v.account, v.asked_qos, v.outcome = 'rejected', v.outcome = 'rejected' and f.outcome is null, v.row_id;
