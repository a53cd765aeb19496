-- One row per candidate: the dry run that speaks for it, if any, and how far its access can be trusted.
-- @stage
create view _answers as
with said as (
    select distinct on (c.candidate_id)
        c.candidate_id, d.answer, d.category, d.reason, d.outcome, d.predicted_start, d.age_seconds, d.has_room,
        d.preempts, d.is_conclusive, d.has_filter, d.predicted_nodes, if(d.covers = 'qos', d.qos, null) as tested_qos,
        d.predicted_start <= s.captured_at + interval 2 minute as is_predicted_now
    from _candidates as c
    inner join _dry_runs as d on c.queue = d.queue
    inner join snapshots as s on c.snapshot_id = s.snapshot_id
    where
        coalesce(c.row_id = d.row_id, true)
        and case d.covers
            when 'qos' then c.account is not distinct from d.account and (c.asked_qos is not distinct from d.qos or c.qos = d.effective_qos)
            when 'account' then c.account is not distinct from d.account
            when 'queue' then true
        end
    order by c.candidate_id, c.account is distinct from d.account, c.asked_qos is distinct from d.qos, d.answer, d.row_id is null
)

select
    c.candidate_id, d.answer, d.category, d.reason, d.outcome, d.predicted_start, d.age_seconds, d.has_room, d.is_conclusive, d.has_filter,
    d.preempts, d.predicted_nodes, d.tested_qos, coalesce(d.is_predicted_now, false) as is_predicted_now,
    _test_skips_queue_limits(r) as skips_queue_limits,
    case
        when d.answer = 'denied' or (d.answer = 'refused' and d.outcome = 'rejected') then 'refused'
        when not c.is_listed then 'declared'
        when d.answer = 'accepted' then 'confirmed'
        when c.is_listed is null or c.queue in (select _dry_runs.queue from _dry_runs) then 'unconfirmed'
        else 'declared'
    end as access
from _candidates as c
inner join _requests as r on c.row_id = r.row_id
left join said as d on c.candidate_id = d.candidate_id;

-- The candidates worth a dry run, best first: those of each request and queue whose best one is untested.
create view _untested as
select
    r.request_id, r.row_id, r.entry, r.queue, r.account, r.asked_qos, r.default_qos, r.verdict, r.outcome, r.place,
    _outcome_rank(r.outcome) * 10 + _verdict_rank(r.verdict) as rank,
    coalesce(a.answer = 'unasked', true) as is_untested
from _ranked as r
inner join _answers as a on r.candidate_id = a.candidate_id
window queues as (partition by r.request_id, r.queue)
qualify is_untested and min(r.place) over queues = min(r.place) filter (where is_untested) over queues;
