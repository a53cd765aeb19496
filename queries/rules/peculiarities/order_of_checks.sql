-- slurmctld checks access and some limits before it looks at nodes. If one of those only holds the job, it accepts
-- the job without asking whether any node could run it. The findings of those checks have `is_checked_first`.
-- Nodes that are down or reserved can do the same, and the request then has `is_fit_unchecked`.

-- Whether the limit `l` is one of those for the request `r`. In a list of partitions, MaxTime never is.
create macro _is_checked_first(l, r) as
l.is_checked_first and not (l.is_queues_own and l.resource = 'walltime_seconds' and len(r.queues) > 1);

-- The checks at submission take the whole time limit, whatever --time-min says.
create view _held_early as
select candidate_id from _findings
where is_checked_first and outcome in ('stuck', 'waits')
union
select candidate_id from _cut_short
where is_checked_first;

create macro _is_checked_too_late(finding, is_held_early) as
is_held_early and finding.gate = 'hardware' and finding.outcome = 'rejected' and not finding.is_checked_first;
