-- How good an outcome is; lower is better.
create macro _outcome_rank(outcome) as
list_position(['starts', 'unknown', 'waits', 'stuck', 'rejected'], outcome);

-- How good a verdict is; lower is better.
create macro _verdict_rank(verdict) as
list_position(['RUN NOW', 'NO ANSWER', 'QUEUE', 'LIMIT', 'TOO FEW', 'WRONG HW', 'BLOCKED'], verdict);

-- One row per candidate and finding, its routing queues' included, with the outcome that it really has.
-- @stage
create view _blockers as
select
    s.candidate_id, s.candidate_id = s.source_id as is_own, f.step, f.gate, f.code, f.sentence, f.subject, f.note, f.resource,
    f.measure, f.asked, f.used, f.capacity, f.is_checked_first, f.is_queue_bound,
    case
        when f.outcome = 'rejected' and r.job_id is not null and len(r.via) = 0 then 'stuck'
        when _is_checked_too_late(f, h.candidate_id is not null or r.is_fit_unchecked) then 'stuck'
        else _if_verified(r.is_verified, f.outcome, f.gate)
    end as outcome,
    if(f.outcome = 'unknown', 'NO ANSWER', f.verdict) as verdict
from _route_stops as s
inner join _findings as f on s.source_id = f.candidate_id
inner join _requests as r on s.row_id = r.row_id
left join _held_early as h on s.candidate_id = h.candidate_id
-- A job that is already waiting has passed what only guards submission, unless it has yet to be routed.
-- A change to it is checked again, but for the state of the queue that it is in.
where not (
    r.job_id is not null and len(r.via) = 0 and f.outcome = 'rejected' and f.code != 'RESERVATION_DENIED'
    and if(
        r.is_altered,
        f.gate = 'queue' and (r.job_id, r.queue) in (select (j.job_id, j.queue) from jobs as j),
        f.gate in ('queue', 'access') or f.measure is not distinct from 'submitted'
    )
);

-- One row per candidate in a queue that runs jobs: its outcome and verdict, which the worst blocker sets.
-- `is_veto` is whether its refusal holds for the other queues that the request names.
-- @stage
create view _verdicts as
with worst as (
    select
        candidate_id, arg_max(outcome, _outcome_rank(outcome)) as outcome, arg_max(verdict, _verdict_rank(verdict)) as verdict
    from _blockers
    group by candidate_id
)

select
    c.candidate_id, c.snapshot_id, c.request_id, r.spelling_id, c.row_id, r.entry, c.queue, r.via[1] as entry_row, c.account, c.asked_qos,
    c.default_qos, c.qos,
    coalesce(v.outcome, w.outcome, 'starts') as outcome,
    coalesce(w.verdict, 'RUN NOW') as verdict,
    v.candidate_id is not null as is_veto
from _candidates as c
inner join _requests as r on c.row_id = r.row_id
left join queues as q on c.snapshot_id = q.snapshot_id and c.queue = q.queue
left join worst as w on c.candidate_id = w.candidate_id
left join _queue_list_vetoes as v on c.candidate_id = v.candidate_id
where coalesce(len(q.routes_to), 0) = 0;

-- The same, ranked within each request. A job that names several queues gets the best, unless one refuses it for all.
-- @stage
create view _ranked as
with vetoed as (
    select
        v.candidate_id, v.snapshot_id, v.request_id, v.row_id, v.entry, v.queue, v.account, v.default_qos, v.qos,
        a.asked_qos, a.is_replaced, a.departures, a.access, v.verdict, v.entry_row is not null as is_routed,
        coalesce(d.outcome, v.outcome) as outcome,
        bool_or(v.is_veto) over (partition by v.snapshot_id, v.request_id, v.spelling_id, v.account, v.asked_qos) and not v.is_veto
            as is_overruled
    from _verdicts as v
    inner join _as_filtered as a on v.candidate_id = a.candidate_id
    left join _destinations as d on v.candidate_id = d.candidate_id
    where v.entry_row is null or d.candidate_id is not null
)

select
    candidate_id, snapshot_id, request_id, row_id, entry, queue, is_routed, account, asked_qos, default_qos, qos, departures,
    access, outcome, verdict,
    row_number() over (
        partition by snapshot_id, request_id
        order by is_replaced, is_overruled, _outcome_rank(outcome), _verdict_rank(verdict), access != 'confirmed', departures, candidate_id
    ) as place
from vetoed;

-- One row per request and snapshot: its best candidate.
-- @stage
create view _best as
select
    r.candidate_id, r.snapshot_id, r.request_id, r.row_id, r.entry, r.queue, r.is_routed, r.account, r.asked_qos, r.default_qos,
    r.qos, r.departures, r.access, r.outcome, r.verdict, k.fit_id, k.placement_id
from _ranked as r
inner join _placement_keys as k on r.candidate_id = k.candidate_id
where r.place = 1;

-- A value that sorts blockers, worst first.
create macro _severity(b) as (-_outcome_rank(b.outcome), -_verdict_rank(b.verdict), b.code, b.subject);

-- One row per best candidate that has blockers: the worst one's code.
create view _worst_blockers as
select b.candidate_id, arg_min(b.code, _severity(b)) as code from _blockers as b
where b.candidate_id in (select _best.candidate_id from _best)
group by b.candidate_id;

-- The same, with all of them. That the scheduler passed a job over is no news once we know what holds it.
create view _best_blockers as
select
    b.candidate_id,
    list({
        step: step, gate: gate, code: code, outcome: outcome, sentence: sentence, subject: subject, note: note,
        resource: resource, measure: measure, asked: asked, used: used, capacity: capacity
    } order by _severity(b)) as blockers
from (
    select * from _blockers
    where candidate_id in (select _best.candidate_id from _best)
    qualify code != 'PASSED_OVER' or not bool_or(code != 'PASSED_OVER' and outcome != 'unknown') over (partition by candidate_id)
) as b
group by candidate_id;

-- One row per queue that `where` tried, in the order that it shows them. Whole cards that must be waited for come
-- before slices. Among equal verdicts: no GPUs held idle, shared queues, the default account, and then the most room.
create view _queue_ranking as
select
    b.request_id, d.queue is not null as dedicated, m.accelerator_models,
    row_number() over (
        order by
            b.outcome in ('stuck', 'rejected'), b.candidate_id in (select s.candidate_id from _on_slices as s),
            _outcome_rank(b.outcome), _verdict_rank(b.verdict), b.access != 'confirmed', g.wastes_accelerators,
            dedicated and b.access != 'confirmed', b.departures > 0, -coalesce(g.cpus_free, 0), b.entry
    ) as place
from _best as b
inner join _grants as g on b.placement_id = g.placement_id
left join _queue_models as m on b.snapshot_id = m.snapshot_id and b.queue = m.queue
left join _dedicated as d on b.snapshot_id = d.snapshot_id and b.entry = d.queue;
