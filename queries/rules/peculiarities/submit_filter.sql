-- A site's submit filter may choose a job's QOS, and say so in a dry run. The job is then judged under that QOS.
-- A search has mostly done so already, and that candidate then stands for the one that was tested.

-- One row per queue whose filter has been seen to choose a QOS.
create table _filter_choices (
    queue varchar, -- The queue.
    qos varchar -- The QOS.
);

-- One row per request in such a queue that has no candidate with that QOS. It must be judged again, with `filter_qos`.
create view _unjudged_choices as
select c.row_id from _filter_choices as f
inner join _candidates as c on f.queue = c.queue
group by c.row_id
having not coalesce(bool_or(c.qos = f.qos and c.is_listed is not false), false);

-- One row per candidate: the QOS that it is submitted with, which for one that stands in is that of the dry run.
-- `is_replaced` is whether the filter would give it another QOS than it was judged under.
create view _as_filtered as
select
    c.candidate_id, a.access, coalesce(a.tested_qos, c.asked_qos) as asked_qos,
    if(a.tested_qos = c.default_qos, c.departures % 2, c.departures) as departures,
    coalesce(f.qos != coalesce(c.qos, ''), false) as is_replaced
from _candidates as c
inner join _answers as a on c.candidate_id = a.candidate_id
left join _filter_choices as f on c.queue = f.queue;

-- One row per request that passed a filtered dry run, though its QOS rules it out: the filter has given it another,
-- without a word. `resources` are those whose limits it broke. Under EnforcePartLimits=NO a QOS that the partition shuts
-- out passes anyway, and nothing `is_proven`; where QOS are enforced, one more dry run can tell.
create view _overruled_qos as
with broken as (
    select candidate_id, resource, true as is_proven from _candidate_limits
    where outcome = 'rejected' and is_beyond_test is not true
    union all by name
    select c.candidate_id, f.outcome = 'rejected' as is_proven from _candidates as c
    inner join _access_findings as f on c.policy_id = f.policy_id
    where
        f.code in ('QOS_NOT_ALLOWED', 'INVALID_QOS')
        and (f.outcome = 'rejected' or c.snapshot_id in (select m.snapshot_id from memberships as m where m.qos is not null))
)

select v.row_id, v.account, v.qos, list(b.resource) as resources, bool_or(b.is_proven) as is_proven from broken as b
inner join _verdicts as v on b.candidate_id = v.candidate_id
inner join _answers as a on v.candidate_id = a.candidate_id
where a.answer = 'accepted' and a.has_filter and v.outcome != 'rejected' and not a.skips_queue_limits
group by v.row_id, v.account, v.qos;

-- For a search: one row per QOS that would take the job, and bound on a job under it. A filter is likeliest to choose
-- the QOS whose bound is closest to the job's size, and then the one with most jobs in the queue.
create view _taking_qos as
select
    v.qos, v.outcome = 'stuck' as is_stuck, l.resource,
    least(l.asked, l.capacity) / nullif(greatest(l.asked, l.capacity), 0) as closeness,
    (
        select count(*) from jobs as j
        where j.snapshot_id = v.snapshot_id and j.queue = v.queue and j.qos = v.qos
    ) as job_count
from _verdicts as v
inner join _candidates as c on v.candidate_id = c.candidate_id
left join _candidate_limits as l on v.candidate_id = l.candidate_id and l.measure in ('job', 'job_min', 'job_floor')
where v.outcome != 'rejected' and c.is_listed;
