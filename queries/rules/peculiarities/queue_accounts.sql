-- Slurm gives a job one association. So it refuses -p a,b under an account that the user has for a or b in particular.
-- One row per such policy. The backend gives the job a trait for each queue of its list.
-- @only_if from _policy_requests where list_contains(traits, 'listed with ' || queue)
-- @else policy_id bigint, account varchar, queue varchar
create view _lists_across_memberships as
select p.policy_id, p.account, min(m.queue) as queue
from _policies as p
inner join memberships as m on p.snapshot_id = m.snapshot_id and p.account = m.account
inner join _viewer as v on m.user_name = v.user_name
where list_contains(p.traits, 'listed with ' || m.queue)
group by p.policy_id, p.account;
