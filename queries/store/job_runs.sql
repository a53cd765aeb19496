-- One row per run of a job or array task. It is in the store, outside any snapshot, so `sql` needs --history.
-- A job that was requeued has a row for each run, and one that ended before it started has one too.
-- @stable cluster job_id user_name account queue node_count cpus accelerators walltime_seconds
-- @stable submitted_at eligible_at started_at ended_at state source
create table job_runs (
    cluster varchar, -- The cluster's name in the store.
    job_id varchar, -- As users write it, such as 3_0 for an array task.
    other_id varchar, -- A second spelling of the same job.
    user_name varchar, -- Its owner.
    account varchar, -- Its account or project.
    qos varchar, -- Its quality of service.
    queue varchar, -- Its queue; a job that never started may name several, with commas.
    node_count integer, -- Nodes that it held, or asked for if it never started.
    cpus double, -- CPUs in all.
    memory_bytes bigint, -- Memory in all.
    accelerators integer, -- Accelerators in all.
    accelerator_model varchar, -- Their type as the scheduler names it, where the record has exactly one.
    walltime_seconds bigint, -- Its time limit; null for none.
    submitted_at timestamptz, -- When it was submitted, or on Slurm requeued. Never null.
    eligible_at timestamptz, -- When its wait began, after any hold or dependency; else when it was submitted.
    started_at timestamptz, -- When it started; null if it never did, or was not seen to.
    ended_at timestamptz, -- When it ended; from snapshots, the first without it. Null if running or not known.
    state varchar, -- completed, failed, timeout, cancelled, preempted, requeued, running or unknown.
    scheduler_state varchar, -- The scheduler's own word.
    source varchar -- sacct, qstat, bhist, qacct or swf; or snapshots, where it was worked out from those.
);
