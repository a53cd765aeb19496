-- What the rules read beside the snapshot.

-- Whose view this is. One row.
create table _viewer (
    user_name varchar, -- Null if the source does not say.
    job_group varchar -- The group of the waiting job that is being judged, for an owner whose groups are not known.
);

-- One row per model in the accelerator catalogue.
create table accelerator_models (
    model varchar, -- Its name.
    vendor varchar, -- Its maker.
    arch varchar, -- Its architecture.
    memory_gib double[], -- Every size that it is sold with, smallest first.
    capabilities varchar[], -- What --needs can ask for.
    aliases varchar[] -- Runs of words that name it in a label.
);

-- One row per snapshot that requests are judged in.
create table _judged_snapshots (
    snapshot_id varchar, -- The snapshot.
    policy_snapshot_id varchar, -- The one that stands for all with the same access lists and limits.
    has_job_groups boolean -- Whether any of its requests names the group that limits count it under.
);

-- One row per distinct question about access and limits. Requests of any shape share it.
create table _policy_requests (
    policy_request_id integer, -- This row.
    snapshot_id varchar, -- The policy_snapshot_id of its requests.
    queue varchar, -- The queue.
    account varchar, -- As asked.
    qos varchar, -- As asked.
    reservation varchar, -- As asked.
    job_group varchar, -- The one group that limits count the job under, if it names one.
    traits varchar[], -- As asked; null for a question about any job.
    is_search boolean, -- Whether to try the user's other accounts and QOS.
    filter_qos varchar -- The QOS that a dry run has shown the site's submit filter to choose in this queue.
);

-- One row per request, snapshot and queue that judges it. "As asked" is the field of collect/request.py.
create table _requests (
    row_id integer, -- This row.
    snapshot_id varchar, -- The snapshot that it was prepared for.
    request_id integer, -- Rows of a snapshot that are one submission share it.
    spelling_id integer, -- Those that are one spelling of it, for several queues, share this too.
    policy_request_id integer, -- Its question about access and limits.
    queue varchar, -- The queue that judges it.
    entry varchar, -- The queue that it is submitted to.
    via integer[] default [], -- The rows of the routing queues that it came through.
    job_id varchar, -- The waiting job that this is.
    is_altered boolean default false, -- Whether it is that job with a change that the scheduler has not seen.
    only_if_starts boolean default false, -- Whether to skip nodes with no room: only an outcome of starts is then right.
    node_list_id integer, -- Its rows in _request_nodes.
    required_count integer default 0, -- How many nodes it names and must get.
    has_only_nodes boolean default false, -- Whether it names all the nodes that it may get.
    queues varchar[] default [], -- As asked.
    reservation varchar, -- As asked.
    nodes integer, -- As asked.
    max_nodes integer, -- As asked.
    bounded_nodes integer, -- As asked.
    written_task_cpus double, -- As asked.
    counted_nodes integer, -- As asked.
    spread_nodes integer default 0, -- As asked.
    tasks integer, -- As asked.
    tasks_per_node integer, -- As asked.
    room_for_tasks integer, -- As asked.
    cpus_per_task double, -- As asked.
    takes_whole_cores boolean default false, -- As asked.
    threads_per_core integer, -- As asked.
    min_cpus_per_node double default 0, -- As asked.
    gets_whole_tasks boolean default false, -- As asked.
    may_share_cpus boolean default false, -- As asked.
    may_preempt boolean default true, -- As asked.
    cpus_per_accelerator double, -- As asked.
    memory_per_node_bytes double, -- As asked.
    all_memory_bytes double, -- As asked.
    holds_memory boolean default true, -- As asked.
    written_cpu_memory_bytes double, -- As asked.
    bounded_memory_bytes double, -- As asked.
    memory_per_cpu_bytes double, -- As asked.
    memory_per_task_bytes double, -- As asked.
    memory_per_accelerator_bytes double, -- As asked.
    accelerators_per_node double, -- As asked.
    accelerators_per_task double, -- As asked.
    accelerators_per_job double, -- As asked.
    accelerator_kind varchar, -- As asked.
    accelerator_memory_bytes double, -- As asked.
    accelerator_models varchar[] default [], -- As asked.
    needs varchar[], -- As asked.
    walltime_seconds bigint, -- As asked.
    min_walltime_seconds bigint, -- As asked.
    begins_at timestamptz, -- As asked.
    nice bigint default 0, -- As asked.
    demands struct(resource varchar, per_node double, per_task double, per_job double)[], -- As asked.
    selector struct(any_of varchar[], negated boolean)[][], -- As asked.
    tolerates varchar[], -- As asked.
    any_machine boolean default false, -- As asked.
    sharing varchar, -- As asked.
    job_count integer, -- As asked.
    most_at_once integer, -- As asked.
    part_count integer default 1, -- As asked.
    tries integer default 1, -- As asked.
    earlier_tries integer default 0, -- As asked.
    needs_backfill boolean default false, -- As asked.
    must_fit boolean default false, -- As asked.
    is_fit_unchecked boolean default false, -- As asked.
    first_checked varchar, -- As asked.
    is_verified boolean, -- As asked.
    is_retried boolean, -- As asked.
    refusals struct(code varchar, detail varchar, outcome varchar)[], -- As asked.
    unmodelled varchar[] -- As asked.
);

-- One row per node that a request names, or that its scheduler rules out for it.
create table _request_nodes (
    node_list_id integer, -- Requests that name the same nodes share it.
    node varchar, -- The node.
    is_required boolean default false, -- Whether the job must get it.
    is_allowed boolean default false, -- Whether it is among the only nodes that the job may get.
    barred_by varchar, -- Why the job cannot have it.
    held_by varchar, -- Why it cannot until the jobs there end.
    tasks_ever integer, -- The most tasks that the node's parts take when they are empty.
    tasks_now integer, -- The most that they take now.
    accelerators_now integer -- The most of its free accelerators that the job would be given.
);

-- One row per dry run that this question made, or remembers.
create table _dry_runs (
    row_id integer, -- The request that was tested; null if the answer holds for any request.
    queue varchar, -- The queue.
    account varchar, -- The account.
    qos varchar, -- The QOS that was asked for.
    effective_qos varchar, -- The one that the site's filter says it chose.
    covers varchar, -- What it speaks for: this qos, this account, the whole queue, or null for nothing.
    answer varchar, -- accepted, denied (access), refused (this request), unanswered or unasked.
    category varchar, -- The finer kind.
    reason varchar, -- What the scheduler said.
    outcome varchar default 'rejected', -- What a real submission does after this refusal.
    predicted_start timestamptz, -- The scheduler's estimate.
    predicted_nodes varchar[], -- The nodes that it names.
    has_room boolean, -- Whether the scheduler's own placement finds room now, waiting jobs aside; null if it does not say.
    preempts boolean default false, -- Whether it names jobs that would have to make way.
    is_conclusive boolean default false, -- Whether a real submission would be accepted or refused just as this was.
    has_filter boolean default true, -- Whether the site may have changed the job.
    age_seconds double -- How old a remembered answer is.
);

-- Under --if: one row per instance of a limit that waiting jobs will take some of, as the change lets them start.
create table _usage_to_come (
    job_id varchar, -- The waiting job that they start before; null for a new job.
    instance varchar, -- As `_instance_name` writes it.
    amount double -- What they take.
);

-- One row per finding that a rule can make: what it means to the user.
-- @file findings.csv
create table _finding_kinds (
    step varchar, -- The rule that makes it.
    finding varchar, -- Its name there; * for any other of that step.
    code varchar, -- The blocker's code; null where the name is the code.
    gate varchar, -- The gate that it fails.
    verdict varchar, -- The verdict, unless the outcome is unknown.
    outcome varchar, -- The outcome, unless the rule gives one.
    is_checked_first boolean, -- See peculiarities/order_of_checks.sql.
    sentence varchar -- What the user reads; null where the rule's note or the limit's numbers say it.
);

-- One row per resource: the blocker's code for each kind of limit on it.
-- @file limit_codes.csv
create table _limit_codes (
    resource varchar, -- As in limits, without a type; submitted for a count of submitted jobs; else other.
    queue_max varchar, -- A queue's own largest job.
    queue_min varchar, -- Its smallest.
    queue_minutes varchar, -- Its most for one job, times the minutes.
    job_max varchar, -- Any other largest job.
    job_min varchar, -- Any other smallest.
    minutes varchar, -- Any other amount times minutes.
    per_node varchar, -- The most on one node.
    per_user varchar, -- A user's usage.
    pooled varchar -- Anyone else's usage.
);
