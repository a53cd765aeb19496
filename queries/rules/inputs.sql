-- What a question binds, beside the snapshot.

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

-- One row per request and queue that judges it. The fields are those of collect/request.py.
create table _requests (
    row_id integer, -- This row.
    request_id integer, -- Rows that are one submission share it.
    queue varchar, -- The queue that judges it; null for every queue.
    entry varchar, -- The queue that it is submitted to.
    via integer[] default [], -- The rows of the forwarding queues on its way here.
    is_search boolean default false, -- Whether to try the user's other accounts and QOS.
    job_id varchar, -- The waiting job that this is.
    queues varchar[] default [], -- As asked.
    account varchar, -- As asked.
    qos varchar, -- As asked.
    reservation varchar, -- As asked.
    nodes integer, -- As asked.
    max_nodes integer, -- As asked.
    tasks integer, -- As asked.
    tasks_per_node integer, -- As asked.
    cpus_per_task double, -- As asked.
    takes_whole_cores boolean default false, -- As asked.
    cpus_per_accelerator double, -- As asked.
    memory_per_node_bytes double, -- As asked.
    memory_per_cpu_bytes double, -- As asked.
    memory_per_task_bytes double, -- As asked.
    memory_per_accelerator_bytes double, -- As asked.
    accelerators_per_node double, -- As asked.
    accelerators_per_task double, -- As asked.
    accelerators_per_job double, -- As asked.
    accelerator_kind varchar, -- As asked.
    accelerator_memory_bytes double, -- As asked.
    needs varchar[], -- As asked.
    walltime_seconds bigint, -- As asked.
    demands struct(resource varchar, per_node double, per_task double, per_job double)[], -- As asked.
    selector struct(any_of varchar[], negated boolean)[][], -- As asked.
    tolerates varchar[], -- As asked.
    required_nodes varchar[], -- As asked.
    only_nodes varchar[], -- As asked.
    any_machine boolean default false, -- As asked.
    excluded_nodes varchar[], -- As asked.
    sharing varchar, -- As asked.
    job_count integer, -- As asked.
    is_verified boolean, -- As asked.
    is_retried boolean, -- As asked.
    traits varchar[], -- As asked; null for a question about access alone.
    refusals struct(code varchar, detail varchar, outcome varchar)[], -- As asked.
    unmodelled varchar[] -- As asked.
);

-- One row per dry run that this question made, or remembers.
create table _dry_runs (
    row_id integer, -- The request that was tested; null if the answer holds for any request.
    queue varchar, -- The queue.
    account varchar, -- The account.
    qos varchar, -- The QOS that was asked for.
    answer varchar, -- accepted, denied (access), refused (this request), unanswered or unasked.
    category varchar, -- The finer kind.
    reason varchar, -- What the scheduler said.
    outcome varchar, -- What a real submission does after this refusal.
    effective_qos varchar, -- The QOS that a site filter said it chose.
    predicted_start timestamptz, -- The scheduler's estimate.
    age_seconds double -- How old a remembered answer is.
);
