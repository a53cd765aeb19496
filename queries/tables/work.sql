-- One row per unfinished job, or per waiting remainder of an array.
-- @stable snapshot_id job_id state user_name account qos queue job_count node_count cpus memory_bytes accelerators
-- @stable walltime_seconds submitted_at started_at ends_at
create table jobs (
    snapshot_id varchar, -- The capture.
    job_id varchar, -- As users write it, such as 3_0 for an array task.
    other_id varchar, -- A second spelling of the same job.
    name varchar, -- The job's name.
    state varchar, -- running, pending, held, suspended or other.
    scheduler_state varchar, -- The scheduler's own word.
    user_name varchar, -- Its owner.
    group_name varchar, -- The group that it is charged to.
    account varchar, -- Its account or project.
    qos varchar, -- Its quality of service.
    queue varchar, -- Its queue; a waiting job may name several, with commas.
    reservation varchar, -- The reservation that it asked for.
    priority double, -- Higher goes first.
    job_count integer default 1, -- How many array tasks the row stands for.
    reason varchar, -- Why it waits, in the scheduler's own words.
    reason_plain varchar, -- The same in plain words, where we know the reason.
    is_contending boolean default false, -- Whether it waits only for its turn, and would take room that fits.
    is_preemptible boolean default false, -- Whether a job that may displace it gets its room.
    grace_seconds bigint, -- How long it runs on after it is told to give way.
    victim_rank double, -- The lowest gives way first. Null unless some job could have a grace time.
    yields_only_cpus boolean default false, -- Whether it gives way by being suspended, and so keeps all but its CPUs.
    sharing varchar default 'shared', -- shared, node or user, as in queues.
    node_count integer, -- Nodes that it holds or asks for.
    cpus double, -- CPUs in all.
    memory_bytes bigint, -- Memory in all.
    accelerators integer, -- Accelerators in all.
    resources map (varchar, double), -- Totals of any other resource, by the names that limits use.
    walltime_seconds bigint, -- Its time limit; null for none.
    submitted_at timestamptz, -- When it was submitted.
    started_at timestamptz, -- When it started.
    ends_at timestamptz, -- When a running job's time runs out.
    expected_start_at timestamptz, -- The scheduler's estimate for a waiting job.
    planned_nodes varchar[] default [], -- Nodes that the scheduler keeps for it from expected_start_at.
    traits varchar[] default [], -- The traits of its request that limits match on, where they are known.
    labels varchar[] default [], -- What other jobs can ask to be near or away from, as key=value.
    repels varchar[] default [], -- Its rules that keep other jobs away, in the scheduler's syntax.
    sole_uses varchar[] default [], -- What it uses that may serve one job at a time, such as a port or a volume.
    eligible_at timestamptz, -- When a waiting job became free to start, or will.
    turn varchar, -- What it waits for in the passes: room, nodes (down or reserved), licenses, limit, or a shared QOS limit or queue limit.
    barred_queues varchar[], -- Those of its several queues that the passes skip, as their own limits or lists rule it out.
    drawn_into varchar[], -- The magnetic reservations in which it also waits, where backfill keeps nodes for it there.
    least_priority_to_hold double, -- The priority below which it holds no nodes while it waits; null for the scheduler's own.
    tries integer default 1, -- How often a pass looks at it in each queue, as once more for preferred nodes.
    min_walltime_seconds bigint, -- The least time that it would start with; null for its time limit.
    max_node_count integer, -- The most nodes that it would take; null for as many as it needs.
    task_count integer, -- Its tasks, which share its CPUs equally.
    max_running integer, -- The most tasks of its array that may run at once.
    node_cpus double, -- The CPUs that it needs on each node.
    node_memory_bytes bigint, -- The memory that it needs on each node, 0 for all; null if memory goes with its CPUs.
    node_accelerators integer, -- The accelerators that it needs on each node.
    accelerator_kind varchar, -- The kind that they must be.
    selector struct(any_of varchar[], negated boolean)[][], -- The labels that its nodes must have, as in a request.
    required_nodes varchar[], -- Nodes that it must get.
    excluded_nodes varchar[], -- Nodes that it must not.
    flags varchar[] default [] -- A waiting job's request, in the scheduler's submit syntax.
);

-- One row per job and node: that job's share of that node. A share that is not known is null.
create table allocations (
    snapshot_id varchar, -- The capture.
    job_id varchar, -- The job.
    node varchar, -- The node.
    cpus double, -- CPUs held here.
    memory_bytes bigint, -- Memory held here.
    accelerators integer, -- Accelerators held here.
    accelerator_kind varchar -- Their kind, if they are all of one.
);

-- One row per job that has ended and that the scheduler still lists, so that another can depend on it.
create table ended_jobs (
    snapshot_id varchar, -- The capture.
    job_id varchar, -- As in jobs.
    has_succeeded boolean -- Whether it completed without an error.
);
