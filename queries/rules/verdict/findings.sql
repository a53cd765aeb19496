-- A finding is one thing that stands between a candidate and a start. findings.csv says what each means.

-- What the queue itself holds against a request.
create view _queue_findings as
with tested as (
    select
        r.row_id, r.queue, r.reservation,
        case
            when q.queue is null then 'no such queue'
            when q.is_route_only and len(r.via) = 0 then 'only through routing'
            when q.needs_reservation and r.reservation is null then 'needs a reservation'
            when r.reservation is not null and v.reservation is null then 'no such reservation'
            when v.starts_at > me.captured_at and not v.allows_other_times then 'reservation has not begun'
            when q.accepts_jobs is null or q.starts_jobs is null then 'state is not known'
        end as finding,
        me.gap_facts, _over_partition_limit(q.enforce_part_limits, q.starts_jobs) as over_partition_limit
    from _requests as r
    inner join _me as me on r.snapshot_id = me.snapshot_id
    left join queues as q on r.snapshot_id = q.snapshot_id and r.queue = q.queue
    left join reservations as v on r.snapshot_id = v.snapshot_id and r.reservation = v.reservation
)

select
    row_id, finding, null as note,
    if(finding in ('no such reservation', 'reservation has not begun'), reservation, queue) as subject,
    case
        when finding = 'no such queue' and list_contains(gap_facts, 'queues') then 'unknown'
        when finding = 'no such reservation' and list_contains(gap_facts, 'reservations') then 'unknown'
        when finding = 'needs a reservation' then over_partition_limit
    end as outcome
from tested
where finding is not null
union all by name
select r.row_id, b.code as finding, b.outcome, b.detail as note from _requests as r
inner join queue_blockers as b on r.snapshot_id = b.snapshot_id and r.queue = b.queue
-- The node tests say which of the job's own nodes are out.
where b.code != 'ALL_NODES_UNSCHEDULABLE'
union all by name
select r.row_id, 'closed for now' as finding, r.queue as subject, c.name as note from _requests as r
inner join closed_periods as c on r.snapshot_id = c.snapshot_id and coalesce(r.queue = c.queue, true)
inner join snapshots as s on c.snapshot_id = s.snapshot_id
where c.node is null and coalesce(c.starts_at <= s.captured_at, true);

-- What the submit command's own checks hold against a request, and what we do not model of it.
create view _request_findings as
select
    row_id, if(refusal.outcome = 'waits', 'deferred', 'submit') as step, refusal.code as finding, refusal.outcome,
    refusal.detail as note
from (select row_id, unnest(refusals) as refusal from _requests) as refused
union all by name
select r.row_id, 'submit' as step, 'not modelled' as finding, array_to_string(list_concat(r.unmodelled, q.unmodelled), ', ') as subject
from _requests as r
left join queues as q on r.snapshot_id = q.snapshot_id and r.queue = q.queue
where subject != ''
union all by name
select row_id, 'queue' as step, finding, outcome, subject, note from _queue_findings;

-- One row per placement that the nodes hold back: the first test that it fails.
create view _node_findings as
select
    g.placement_id, s.min_nodes as asked,
    case g.failed_test
        when 'hardware'
            then
                case
                    when q.is_node_list_partial or list_contains(me.gap_facts, 'nodes') then 'some nodes are not listed'
                    when g.nodes_capable = 0 then 'no node is right'
                    else 'too few are right'
                end
        when 'node limits' then 'over a limit on each node'
        when 'up' then 'nodes are down'
        when 'free' then 'nodes are busy'
        when 'node usage' then 'at a limit on each node'
        when 'time' then 'nodes are reserved'
        when 'certain' then 'usage is not known'
    end as finding,
    case when finding in ('no node is right', 'too few are right') then coalesce(o.outcome, q.when_unfit) end as outcome,
    g.failed_test = 'hardware' and o.is_checked_first as is_checked_first,
    case
        when g.failed_test in ('hardware', 'node limits', 'up') then g.nodes_capable
        when g.failed_test = 'free' then g.nodes_with_room
        else g.nodes_free
    end as capacity,
    g.failed_test = 'free' and list_contains(me.gap_facts, 'jobs') as may_have_unseen_room
from _grants as g
inner join _shapes as s on g.row_id = s.row_id
inner join _me as me on g.snapshot_id = me.snapshot_id
inner join queues as q on g.snapshot_id = q.snapshot_id and g.queue = q.queue
left join _over_partition_size as o on g.row_id = o.row_id
where g.failed_test is not null and len(q.routes_to) = 0;

-- One row per candidate and limit that holds it, named by its code in limit_codes.csv.
create view _limit_findings as
select
    l.candidate_id, l.name as subject, l.resource, l.measure, l.used, l.capacity, _is_checked_first(l, r) as is_checked_first,
    -- The amount that breaks the limit: what the job is given, unless only what it asks does.
    if(if(l.measure in ('job_min', 'job_floor'), l.asked < l.capacity, l.given <= l.capacity and l.capacity < l.asked), l.asked, l.given)
        as asked,
    l.is_queues_own and l.measure in ('job', 'job_min', 'job_minutes', 'node') as is_queue_bound,
    l.is_beyond_test or (is_queue_bound and _test_skips_limit(l, r)) as is_beyond_test,
    if(_refuses_time_min(l, r), 'rejected', _if_retried(r.is_retried, l.outcome, l.asked > l.capacity)) as outcome,
    case
        when l.outcome = 'waits' and l.when_too_big != 'waits' and l.asked <= l.capacity and l.given > l.capacity
            then 'it can start only if it is given fewer or smaller nodes'
    end as note,
    case
        when l.measure = 'job' then if(l.is_queues_own, c.queue_max, c.job_max)
        when l.measure in ('job_min', 'job_floor') then if(l.is_queues_own, c.queue_min, c.job_min)
        when l.measure = 'job_minutes' and l.is_queues_own then c.queue_minutes
        when l.measure in ('job_minutes', 'running_minutes', 'budget_minutes') then c.minutes
        when l.measure = 'node' then c.per_node
        else if(l.per_user, c.per_user, c.pooled)
    end as finding
from _candidate_limits as l
inner join _requests as r on l.row_id = r.row_id
inner join _limit_codes as c
    on c.resource = case
        when l.resource = 'jobs' and l.measure = 'submitted' then 'submitted'
        when split_part(l.resource, ':', 1) in (select k.resource from _limit_codes as k) then split_part(l.resource, ':', 1)
        else 'other'
    end
where l.outcome is not null;

-- Every step's findings, for each candidate. A dry run adds its refusal, and settles some of the others.
create view _all_findings as
with tested as (
    select
        k.candidate_id, k.snapshot_id, k.row_id, k.policy_id, k.placement_id, g.queue,
        a.answer, a.is_predicted_now, a.has_room, a.preempts
    from _placement_keys as k
    inner join _grants as g on k.placement_id = g.placement_id
    inner join _answers as a on k.candidate_id = a.candidate_id
)

select c.candidate_id, f.step, f.finding, f.outcome, f.subject, f.note from tested as c
inner join _request_findings as f on c.row_id = f.row_id
union all by name
select c.candidate_id, 'access' as step, f.finding, f.outcome, f.subject, f.note from tested as c
inner join _access_findings as f on c.policy_id = f.policy_id
inner join _me as me on c.snapshot_id = me.snapshot_id
-- A pass has shown that the user is known and has a default account.
where not (f.finding = 'user is not known' and c.answer is not distinct from 'accepted' and not list_contains(me.gap_facts, 'limits'))
union all by name
select
    candidate_id, 'limits' as step, finding, outcome, subject, resource, measure, asked, used, capacity, is_checked_first,
    is_queue_bound, is_beyond_test, note
from _limit_findings
union all by name
select
    c.candidate_id, 'nodes' as step, f.outcome, 'nodes' as resource, f.asked, f.capacity, f.is_checked_first,
    -- Hidden jobs may be ones that it can preempt, or leave the very cores that it needs.
    if(f.may_have_unseen_room and (c.is_predicted_now or (c.preempts and c.has_room is not false)), 'usage is not known', f.finding)
        as finding
from tested as c
inner join _node_findings as f on c.placement_id = f.placement_id
union all by name
select candidate_id, 'nodes' as step, 'no preferred node is right' as finding, outcome from _unfit_preferences
union all by name
select c.candidate_id, 'order' as step, 'jobs ahead take the room' as finding, f.jobs_ahead as used from tested as c
inner join _contested as f on c.placement_id = f.placement_id
union all by name
select
    t.candidate_id, 'order' as step, t.finding, len(t.job_ids) as used, t.amount as capacity, coalesce(t.setting, t.job_ids[1]) as subject
from _turns as t
inner join _answers as a on t.candidate_id = a.candidate_id
where
    not (t.finding = 'hidden jobs may be ahead' and a.is_predicted_now)
    and (t.nodes is null or (a.has_room and list_has_any(t.nodes, a.predicted_nodes)))
union all by name
select candidate_id, 'dry run' as step, finding, outcome, note from _dry_run_findings
union all by name
select c.candidate_id, 'gap' as step, g.fact as finding, g.fact as subject, g.detail as note from tested as c
inner join gaps as g on c.snapshot_id = g.snapshot_id
left join scheduling as s on c.snapshot_id = s.snapshot_id
where
    g.prevents_start and coalesce(g.queue = c.queue, true)
    -- Only where the queue is hidden from us does the scheduler's own estimate decide.
    and not (g.cause = 'hidden' and g.fact = 'jobs' and c.is_predicted_now)
    and not (
        g.cause = 'hidden' and g.fact = 'reservations' and (c.is_predicted_now or c.has_room is true)
        and c.candidate_id not in (select t.candidate_id from _tested_on_closed_nodes as t)
    )
    -- Or else the marks on nodes do, in _turns.
    and not (g.cause = 'hidden' and g.fact = 'jobs' and s.marked_plans is not null);

-- The same, with what each means.
-- @stage
create view _findings as
select
    f.candidate_id, f.step, f.subject, f.note, f.resource, f.measure, f.asked, f.used, f.capacity, k.gate, k.verdict, k.sentence,
    coalesce(k.code, f.finding) as code,
    _after_pass(a, f, coalesce(k.code, f.finding), coalesce(f.outcome, k.outcome)) as outcome,
    coalesce(f.is_checked_first, k.is_checked_first) as is_checked_first,
    coalesce(f.is_queue_bound, false) as is_queue_bound
from _all_findings as f
inner join _answers as a on f.candidate_id = a.candidate_id
left join _finding_kinds as named on f.step = named.step and f.finding = named.finding
inner join _finding_kinds as k on f.step = k.step and k.finding = coalesce(named.finding, '*')
where _after_pass(a, f, coalesce(k.code, f.finding), coalesce(f.outcome, k.outcome)) is not null;
