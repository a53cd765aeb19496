-- One row per user and group, Unix or the scheduler's own. A user with no row has unknown groups.
create table user_groups (
    snapshot_id varchar, -- The capture.
    user_name varchar, -- The user.
    group_name varchar, -- A group that the user is in.
    counts_for_limits boolean default true -- Whether this user's jobs count against the group's limits.
);

-- One row per account that a user may charge. Empty where the scheduler takes any account.
create table memberships (
    snapshot_id varchar, -- The capture.
    user_name varchar, -- The user.
    account varchar, -- The account.
    queue varchar, -- The one queue that it holds for; null for all others.
    is_default boolean default false, -- Whether a job that names no account gets this one.
    qos varchar[], -- The QOS that may be named; null for any.
    default_qos varchar, -- The QOS of a job that names none.
    is_required boolean default true -- Whether a job without a membership is rejected.
);

-- One row per quality of service.
create table qos (
    snapshot_id varchar, -- The capture.
    qos varchar, -- Its name.
    rejects_over_limit boolean default false, -- Whether limits marked by_policy reject its jobs.
    usage_factor double default 1, -- What a minute of its job counts for when limits are checked before it starts.
    is_free boolean default false, -- Whether its jobs pass over the usage of pooled limits on resources times minutes.
    limit_factor double, -- Multiplies the scaled limits of its jobs; null for none.
    has_unseen_factor boolean default false, -- Whether it may have a factor that the source does not list.
    overrides_queue boolean default false, -- Whether its factor wins over the queue's.
    unmodelled varchar[] default [], -- Its settings that could hold a job, and that are not modelled.
    preempts varchar[] default [] -- The QOS whose jobs it displaces.
);

-- One row per access list. A job is on a list if any of its five columns names it.
-- It must be on every allow list and on no deny list.
create table access_rules (
    snapshot_id varchar, -- The capture.
    queue varchar, -- The queue that it guards; null for all.
    reservation varchar, -- The reservation that it guards instead.
    for_account varchar, -- It guards only jobs of this account or project.
    for_trait varchar, -- It guards only requests with this trait.
    hosts varchar[], -- It guards only these nodes: a job that fails it loses them.
    effect varchar, -- allow or deny.
    users varchar[], -- Users; null if the list is not about users.
    groups varchar[], -- Groups.
    accounts varchar[], -- Accounts or projects; an empty name stands for a job with none.
    qos varchar[], -- QOS.
    traits varchar[], -- Traits of the request, such as its parallel environment.
    outcome varchar, -- What happens to a job that fails it: rejected or stuck; or waits, if it loses hosts only for now.
    detail varchar -- The rule in the scheduler's words, for the user.
);

-- One row per limit on one resource. In each dimension a null list means everyone,
-- and per_X counts each member apart. Users and groups together form one dimension.
-- Measures of one job: job, job_min, job_floor (a minimum that binds unasked resources too), job_minutes,
-- node (on one node). Measures of usage: running, submitted, running_minutes, budget_minutes.
-- @was precedence_group rivalry
create table limits (
    snapshot_id varchar, -- The capture.
    limit_id varchar, -- Unique in the snapshot, and the same from one snapshot to the next.
    name varchar, -- What users call it. The resources of one named limit share it.
    resource varchar, -- cpus, memory_bytes, accelerators, accelerators:KIND, nodes, jobs, walltime_seconds or any other.
    measure varchar, -- What is held to the amount; see the table's comment.
    amount double, -- The limit; null for a percentage, or if it could not be read.
    percent double, -- A percentage of what the nodes in scope have.
    users varchar[], -- Users that it binds.
    users_excluded varchar[] default [], -- Users that it does not.
    per_user boolean default false, -- Counted for each user.
    groups varchar[], -- Groups that it binds.
    groups_excluded varchar[] default [], -- Groups that it does not.
    per_group boolean default false, -- Counted for each group.
    accounts varchar[], -- Accounts or projects that it binds.
    accounts_excluded varchar[] default [], -- Accounts that it does not.
    per_account boolean default false, -- Counted for each account.
    queues varchar[], -- Queues that it binds.
    queues_excluded varchar[] default [], -- Queues that it does not.
    per_queue boolean default false, -- Counted for each queue.
    qos varchar[], -- QOS that it binds.
    qos_excluded varchar[] default [], -- QOS that it does not.
    hosts varchar[], -- Nodes that it binds.
    hosts_excluded varchar[] default [], -- Nodes that it does not.
    per_host boolean default false, -- Counted for each node.
    is_per_host_implied boolean default false, -- Whether per_host follows from the resource, unwritten.
    traits varchar[] default [], -- It binds only requests with all of these traits.
    traits_excluded varchar[] default [], -- It binds no request with any of these.
    precedence_group varchar, -- Of the limits that bind a job and share this key, only those of the lowest rank count.
    rank integer default 0, -- Its precedence in that group; the lowest wins.
    attached_queues varchar[] default [], -- Queues whose jobs it binds whatever their QOS.
    attached_rank integer, -- Its rank for those jobs.
    when_too_big varchar default 'stuck', -- If the job alone breaks it: rejected, stuck, waits or by_policy.
    when_full varchar default 'waits', -- If usage plus the job breaks it: waits or rejected.
    counts_request boolean default true, -- False if it holds a job only once usage alone has reached it.
    is_checked_first boolean default false, -- Whether a job that it holds is accepted even if no node could run it.
    is_enforced boolean default true, -- False for a limit that is shown and ignored.
    is_scaled boolean default false, -- Whether the limit_factor of a job's queue or QOS multiplies it.
    unseen_usage double, -- The most that jobs we cannot see may add to an instance; null if not known or none.
    usage_source varchar default 'reported' -- reported (in reported_usage), jobs (summed from them) or hidden.
);

-- One row per instance of a limit whose usage the scheduler reports. A dimension that is pooled is null.
create table reported_usage (
    snapshot_id varchar, -- The capture.
    limit_id varchar, -- The limit.
    user_name varchar, -- The user, for a limit counted per user.
    group_name varchar, -- The group.
    account varchar, -- The account.
    queue varchar, -- The queue.
    host varchar, -- The node.
    used double, -- In the limit's unit; for budget_minutes, what was spent plus what running jobs may yet spend.
    promised double default 0 -- The part of a budget's usage that running jobs have not spent yet.
);

-- One row per limit and job that holds part of it, where the scheduler itself reports that.
create table reported_holders (
    snapshot_id varchar, -- The capture.
    limit_id varchar, -- The limit.
    job_id varchar, -- The job. It may stand for several rows of jobs, as a Kubernetes Job does for its pods.
    amount double, -- What it holds, in the limit's unit.
    priority double -- Its priority when the scheduler chooses whom to preempt.
);
