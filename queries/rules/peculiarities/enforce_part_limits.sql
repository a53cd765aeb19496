-- Slurm's EnforcePartLimits says what becomes of a job that is over a partition's own limits. With NO it pends, with ANY
-- it is rejected unless another partition that it names takes it, and with ALL it is rejected even then.

-- The outcome for such a job; null for a scheduler without the setting. A partition that is not UP rejects it.
create macro _over_partition_limit(setting, is_up) as
case when setting = 'NO' and is_up then 'stuck' when setting is not null then 'rejected' end;

-- Of a list of partitions, the dry run passes the request `r` in one whose own limits or access lists rule it out.
create macro _test_skips_queue_limits(r) as len(r.queues) > 1;

-- In any partition it passes a default memory that is over MaxMemPerNode. `l` is a limit of the partition's own.
create macro _test_skips_limit(l, r) as
_test_skips_queue_limits(r) or (l.resource = 'memory_bytes' and coalesce(r.memory_per_node_bytes, r.memory_per_cpu_bytes) is null);

-- One row per request for more than TotalNodes or TotalCPUs. Only its counts at submission matter, not what placing it adds.
-- @only_if from _grants where failed_test = 'hardware'
-- @else row_id integer, nodes_asked integer, lacks_cpus boolean, outcome varchar, is_checked_first boolean
create view _over_partition_size as
select
    r.row_id,
    coalesce(r.nodes, r.counted_nodes, 1) as nodes_asked,
    coalesce(r.tasks, coalesce(r.nodes, 1) * s.least_tasks) * coalesce(r.cpus_per_task, 1) > q.cpus_declared as lacks_cpus,
    case
        when q.starts_jobs is false and q.when_unfit = 'stuck' then null
        -- Slurm 24.11 to 25.11.1 goes on to look for the nodes, unless TotalCPUs or MaxNodes stops it.
        when q.rejects_too_many_nodes and lacks_cpus is not true and (nodes_asked > q.default_max_nodes) is not true then null
        when len(r.queues) < 2 then _over_partition_limit(q.enforce_part_limits, q.starts_jobs)
    end as outcome,
    coalesce(q.starts_jobs and (q.enforce_part_limits = 'ALL' or outcome = 'stuck'), false) as is_checked_first
from _requests as r
inner join _shapes as s on r.row_id = s.row_id
inner join queues as q on r.snapshot_id = q.snapshot_id and r.queue = q.queue
where nodes_asked > q.nodes_declared or lacks_cpus;

-- Slurm tries the partitions of a list by falling tier. If each lacks the hardware or leaves out the job's account or
-- QOS, the answer is that of the last. One row per such last candidate.
-- @only_if from _requests where len(queues) > 1
-- @else candidate_id bigint
create view _last_tried as
with turned_away as (
    select distinct candidate_id from _blockers
    where (gate = 'hardware' and outcome = 'rejected') or code in ('ACCOUNT_NOT_ALLOWED', 'QOS_NOT_ALLOWED')
)

select arg_max(c.candidate_id, (-q.priority_tier, list_position(r.queues, c.queue))) as candidate_id
from _candidates as c
inner join _requests as r on c.row_id = r.row_id
inner join queues as q on c.snapshot_id = q.snapshot_id and c.queue = q.queue
left join turned_away as t on c.candidate_id = t.candidate_id
where len(r.queues) > 1 and q.enforce_part_limits = 'NO'
group by c.snapshot_id, c.request_id, r.spelling_id, c.account, c.asked_qos
having bool_and(t.candidate_id is not null);

-- One row per candidate whose refusal holds for every queue of its request, as in -p a,b; with its outcome if that changes.
-- @only_if from _requests group by snapshot_id, request_id having count(*) > 1 or max(len(queues)) > 1
-- @else candidate_id bigint, outcome varchar
create view _queue_list_vetoes as
with refusals as (
    select
        candidate_id,
        -- A queue's own bounds on a job are no quota: another queue may take it.
        bool_or(outcome = 'rejected' and gate = 'limits' and step != 'dry run' and not is_queue_bound) as is_over_quota,
        bool_or(outcome = 'rejected' and code not in ('QUEUE_DISABLED', 'QUEUE_CLOSED') and (gate != 'hardware' or is_checked_first))
            as is_over_partition_limit,
        -- A dry run calls an account or QOS invalid also when it is only this queue's list that leaves it out.
        bool_or(outcome = 'rejected' and code in ('UNKNOWN_QUEUE', 'ACCOUNT_MISMATCH', 'INVALID_QOS')) and (
            bool_or(code in ('ACCOUNT_MISMATCH', 'INVALID_QOS') and step != 'dry run')
            or not bool_or(outcome = 'rejected' and code in ('ACCOUNT_NOT_ALLOWED', 'QOS_NOT_ALLOWED'))
        ) as is_invalid,
        bool_or(code in ('REQUIRES_RESERVATION', 'USER_NOT_ALLOWED') or (code = 'GROUP_NOT_ALLOWED' and q.always_checks_groups))
            as denies_user,
        bool_or(outcome = 'rejected' and code in ('POLICY_DENIED', 'INVALID_REQUEST', 'ARRAY_TOO_LARGE')) as is_refused_sooner
    from _blockers
    inner join _candidates as c using (candidate_id)
    left join queues as q on c.snapshot_id = q.snapshot_id and c.queue = q.queue
    where outcome = 'rejected' or code = 'REQUIRES_RESERVATION'
    group by candidate_id
)

select
    c.candidate_id,
    -- Slurm stops at the first partition that denies the user. With NO the job then pends, if that partition
    -- is the first that it checks, and the job names no count of nodes.
    case
        when
            f.denies_user and len(r.queues) > 1 and not (f.is_invalid or f.is_refused_sooner or f.is_over_quota)
            and (
                _over_partition_limit(q.enforce_part_limits, q.starts_jobs) = 'rejected' or (c.queue = r.first_checked and r.nodes is null)
            )
            then _over_partition_limit(q.enforce_part_limits, q.starts_jobs)
    end as outcome
from refusals as f
inner join _candidates as c on f.candidate_id = c.candidate_id
inner join _requests as r on c.row_id = r.row_id
left join queues as q on c.snapshot_id = q.snapshot_id and c.queue = q.queue
where
    outcome is not null or f.is_invalid or (f.denies_user and f.is_refused_sooner)
    or (f.is_over_quota and not r.is_verified) or (f.is_over_partition_limit and q.enforce_part_limits = 'ALL')
    or c.candidate_id in (select l.candidate_id from _last_tried as l);
