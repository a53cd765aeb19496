-- How the scheduler walks its waiting jobs. At most one row; with none, the queue is not played forward.
-- An ordered pass starts jobs by priority, and closes a queue's nodes at the first job that must wait.
-- Backfill plans a start for each waiting job, and starts any job that delays no plan of a job ahead.
create table scheduling (
    snapshot_id varchar, -- The capture.
    has_ordered_pass boolean default true, -- Whether the ordered pass runs.
    has_backfill boolean default true, -- Whether backfill runs.
    pass_seconds bigint, -- A job that has waited this long has been through a whole pass.
    window_seconds bigint, -- How far ahead backfill plans.
    resolution_seconds bigint default 1, -- Plans begin and end on multiples of this.
    rounds_ends_up boolean default false, -- Whether a plan's end is rounded up, and not down.
    has_exact_starts boolean default true, -- Whether a plan starts when its own nodes are free, and not at the end of a batch.
    batch_growth_seconds bigint, -- A start is sought after each batch of job ends. Batches grow by this much; null if they double.
    slots_of_running_jobs integer default 0, -- The slots of time that backfill uses up on running jobs.
    unfilled_nodes varchar[] default [], -- The nodes on which it starts nothing, whatever room they have.
    plans_per_array integer default 1, -- The most tasks of one array that get a plan.
    plans_past_throttle boolean default false, -- Whether more tasks of an array get one than may run at once.
    plans_each_queue boolean default true, -- Whether a job that names several queues gets a plan in each.
    plans_licenses boolean default false, -- Whether a plan keeps its job's licences too.
    plans_overlook_shares boolean default false, -- Whether a plan takes an accelerator and its shares not to exclude each other.
    plans_others_nodes boolean default true, -- Whether a plan may take a node that others' jobs now keep its job off, once it is empty.
    least_priority_to_hold double default 0, -- A job of lower priority holds no nodes while it waits.
    least_wait_to_hold_seconds bigint default 0, -- Nor does a job that has waited less than this.
    limits_close_queues boolean default false, -- Whether a job that a limit holds closes its queue's nodes too.
    flexible_jobs_close_queues boolean default false, -- Whether a job that may leave its reservation closes the unreserved ones.
    unplanned_qos varchar[] default [], -- QOS whose jobs get no plan.
    unplanned_ignores_plans boolean default false, -- Whether those jobs may start in front of any plan.
    marked_plans varchar, -- Where jobs are hidden: the nodes (idle, or any) that are free of their plans unless marked; null for none.
    runs_until timestamptz -- Where jobs are hidden: a time until which one of them is known to run on.
);

-- One row per limit on how deep a pass goes into the queue.
create table depth_limits (
    snapshot_id varchar, -- The capture.
    name varchar, -- The scheduler's name for the setting.
    counts varchar, -- ordered (jobs in that pass); in backfill: seen (jobs), tried (jobs with nodes to try), plans or slots (of time).
    amount integer, -- The most.
    used integer, -- How many the last whole pass counted; null where the scheduler does not say.
    per_user boolean default false, -- Counted for each user.
    per_account boolean default false, -- Counted for each account.
    per_default_account boolean default false, -- Counted once under the user's default account, and once for all their others.
    per_queue boolean default false -- Counted for each queue.
);

-- One row per term of a new job's priority, which is the sum of those that match it. A null matches any job.
-- Of two terms with one factor and resource, that which names the queue counts.
create table priority_terms (
    snapshot_id varchar, -- The capture.
    factor varchar, -- fair share, association, QOS, queue, size, resources or order.
    user_name varchar, -- The user.
    account varchar, -- The account.
    queue varchar, -- The queue.
    qos varchar, -- The QOS.
    resource varchar, -- As in limits, or cpus_per_minute (of the time limit); null for points that are given once.
    fraction double, -- For fair share: the factor before it is weighted, from 0 to 1.
    points double -- For each unit of the resource that the job asks for.
);
