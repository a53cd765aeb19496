-- What a dry run adds to the findings, and what it takes from them. `a` is a row of _answers.

-- One row per candidate that its dry run holds something against. Where the listings already say what is short,
-- a dry run that says so too adds nothing.
create view _dry_run_findings as
select
    a.candidate_id, nullif(a.reason, '') as note,
    case
        when a.answer = 'accepted'
            then
                case
                    when g.has_room and not a.has_room then 'no room now'
                    -- The listings were wrong about the hardware, or a filter changed the job; so they cannot tell when.
                    when g.failed_test = 'hardware' and a.is_conclusive and not a.is_predicted_now then 'no room now'
                end
        when a.category != 'SHAPE_UNAVAILABLE' or a.outcome = 'stuck' then a.category
        -- It can never have the nodes that look free, so something that we do not see rules them out.
        when a.outcome = 'waits' and g.has_room and not a.has_room then 'no node is right'
        when a.outcome = 'waits' then if(g.has_room, a.category, null)
        when not a.is_conclusive then a.category
        when coalesce(g.failed_test, '') != 'hardware' then if(a.is_conclusive, 'no node is right', a.category)
    end as finding,
    case
        when a.answer = 'unanswered' then 'unknown'
        when a.answer = 'accepted' then 'waits'
        when finding = 'no node is right' then 'rejected'
        else a.outcome
    end as outcome
from _answers as a
inner join _placement_keys as k on a.candidate_id = k.candidate_id
inner join _grants as g on k.placement_id = g.placement_id
where a.answer != 'unasked' and finding is not null;

-- The outcome of the finding `f` in the light of a pass; null if nothing is left of it.
create macro _after_pass(a, f, code, outcome) as
case
    when a.answer is distinct from 'accepted' then outcome
    when code = 'NOT_MODELLED' and f.step = 'submit' and a.has_room then null
    -- It has counted the jobs that are submitted, even where we cannot.
    when outcome = 'unknown' and f.measure = 'submitted' then null
    -- The dry run leaves out the checks behind UNAVAILABLE_RESOURCE.
    when outcome != 'rejected' or code = 'UNAVAILABLE_RESOURCE' or f.is_beyond_test then outcome
    -- A test that placed this very job, but with another time limit or memory, still speaks for the rest.
    when
        not a.is_conclusive
        and not (a.predicted_start is not null and (f.step = 'access' or (f.step = 'limits' and f.resource in ('nodes', 'jobs'))))
        then outcome
    -- Another partition of its list may be the one that took it.
    when a.skips_queue_limits and code in ('ACCOUNT_NOT_ALLOWED', 'QOS_NOT_ALLOWED', 'GROUP_NOT_ALLOWED', 'USER_NOT_ALLOWED')
        then 'stuck'
    -- It is accepted. Unless a filter has changed it, the limit or list is still there to hold it.
    when not a.has_filter and (f.step = 'limits' or code in ('ACCOUNT_NOT_ALLOWED', 'QOS_NOT_ALLOWED', 'GROUP_NOT_ALLOWED'))
        then 'stuck'
end;
