-- One row per node. Totals are what the scheduler can hand out.
-- @stable snapshot_id node cpus_total cpus_allocated memory_total_bytes memory_allocated_bytes
-- @stable accelerators_total accelerators_allocated
create table nodes (
    snapshot_id varchar, -- The capture.
    node varchar, -- The scheduler's name for the node.
    state varchar, -- The scheduler's own word.
    out_cause varchar, -- Null if it takes jobs; else drained, down, unreachable, maintenance, overloaded or unknown.
    reason varchar, -- Free text from an operator or the scheduler, without its stamp.
    reason_set_by varchar, -- Who wrote the reason.
    reason_set_at timestamptz, -- When it was written.
    cpus_total double, -- CPUs that jobs can be given; null if unknown.
    cpus_allocated double, -- CPUs that jobs hold; null if unknown.
    memory_total_bytes bigint, -- Memory that jobs can be given; null if unknown.
    memory_allocated_bytes bigint, -- Memory that jobs hold; null if unknown.
    accelerators_total integer, -- GPUs or slices of GPUs, of every kind; 0 if none, null if unknown.
    accelerators_allocated integer, -- Those that cannot be given to a new job; null if unknown.
    is_memory_enforced boolean default true, -- Whether allocated memory is closed to new jobs.
    cpu_step integer default 1, -- CPUs are handed out in multiples of this (threads per core).
    sockets integer, -- Its sockets, where the scheduler says.
    cores_per_socket integer, -- The cores of each.
    threads_per_core integer, -- The CPUs that a core counts for.
    socket_cpus_free integer[], -- The unallocated CPUs of each socket, where the node is partly allocated.
    socket_cpus_preemptible integer[], -- Where it is full, those that preempting jobs could free, if any.
    socket_accelerators integer[], -- The accelerators next to each socket, where they are bound to one.
    socket_accelerators_free integer[], -- Those that no job holds.
    topology varchar[] default [], -- Its place in each of the scheduler's topologies, as TOPOLOGY:BLOCK.
    cpus_kept_per_accelerator double, -- CPUs that only a job with accelerators may use, for each accelerator.
    cpus_kept_free double, -- How many of all such CPUs no job holds.
    scratch_bytes bigint, -- Local disk that a job can ask for. It is not used up.
    labels_after_reboot varchar[] default [], -- Labels that it takes by rebooting, if a job asks for them.
    is_changing_power boolean default false, -- Whether it is powering up or down.
    labels varchar[] default [], -- What a job can select it by: features, or key=value.
    taints varchar[] default [], -- A job must tolerate each of these to land here.
    is_held_whole boolean default false, -- Whether a job holds it against all others, whatever is unallocated.
    owner_name varchar, -- The user who holds it against other users.
    doubt varchar, -- Why its room cannot be trusted; a job that needs it is answered unknown.
    weight bigint default 0, -- Of the nodes that fit a job, the scheduler takes those of the lowest weight.
    freed_at timestamptz, -- When a job last left it, or waiting jobs may next preempt on it; where that is known.
    is_asleep boolean default false, -- Whether it must boot before a job can run.
    is_planned boolean default false, -- Whether the scheduler marks it as kept for a waiting job.
    is_reserved boolean default false -- Whether the scheduler marks it as inside a reservation now.
);

-- One row per kind of accelerator in a node. A request names a kind as the resource accelerators:KIND.
create table accelerators (
    snapshot_id varchar, -- The capture.
    node varchar, -- The node.
    kind varchar, -- The scheduler's type or resource name; null if it has none.
    hints varchar[] default [], -- Texts that may name the model, most trusted first. Never the host name.
    total integer, -- How many there are.
    allocated integer, -- How many cannot be given to a new job; null if unknown.
    memory_bytes bigint, -- Memory of each, where the scheduler reports it.
    shared_by integer default 1, -- How many of these are time slices of one card.
    is_generic boolean default true -- Whether a request for any accelerator can be given this kind.
);

-- One row per other countable resource of a node, such as shards, pod slots or scratch space.
create table node_resources (
    snapshot_id varchar, -- The capture.
    node varchar, -- The node.
    free_with_accelerator double, -- For shares of an accelerator: what is free once any of the node's is.
    resource varchar, -- The name that a request uses. A name ending in _bytes is a size.
    total double, -- What can be handed out.
    allocated double -- What jobs hold; null if unknown.
);

-- One row per queue, partition, namespace or pool.
-- @stable snapshot_id queue
-- @was enforce_part_limits if(vetoes_other_queues, 'ALL', case when_outgrown when 'stuck' then 'NO' when 'rejected' then 'ANY' end)
create table queues (
    snapshot_id varchar, -- The capture.
    queue varchar, -- Its name.
    state varchar, -- The scheduler's own word.
    accepts_jobs boolean, -- Whether submissions are taken; null if unknown.
    starts_jobs boolean, -- Whether waiting jobs are started; null if unknown.
    is_down boolean default false, -- Whether the scheduler itself calls it down.
    is_hidden boolean default false, -- Whether ordinary listings leave it out.
    is_default boolean default false, -- Whether a job that names no queue may go here. Several can be.
    routes_to varchar[] default [], -- For a queue that only forwards: its destinations, in order.
    is_route_only boolean default false, -- Whether it takes jobs only from a forwarding queue.
    is_searched boolean default true, -- Whether where tries it unasked: false if its jobs belong in other queues.
    nodes_declared integer, -- How many nodes it claims, where the scheduler says.
    cpus_declared double, -- How many CPUs it claims.
    cpus_installed double, -- The same, before any cap on what its jobs may use of a node.
    longest_delay_seconds double, -- The most that its waiting jobs can add to a dry run's start time; null if not known.
    is_node_list_partial boolean default false, -- Whether some of its nodes could not be listed.
    needs_reservation boolean default false, -- Whether only jobs in a reservation start here.
    sharing varchar default 'shared', -- shared, node (a job takes whole nodes) or user (one user a node).
    default_walltime_seconds bigint, -- Given to a job that names none; null means the tightest limit.
    is_default_time_unchecked boolean default false, -- Whether the time given to such a job can be over a limit.
    default_memory_per_cpu_bytes bigint, -- Given to a job that names no memory.
    default_memory_per_node_bytes bigint, -- The same, per node; 0 means all of its memory.
    default_memory_per_accelerator_bytes bigint, -- The same, per accelerator.
    default_cpus_per_accelerator double, -- Given to a job that names no CPU count.
    default_min_nodes integer, -- A job that names no node count is spread over at least this many.
    default_max_nodes integer, -- And over at most this many.
    max_memory_per_cpu_bytes bigint, -- A job that asks more is given more CPUs.
    priority_tier integer default 0, -- Jobs of a higher tier are considered first.
    preempts_lower_tiers boolean default false, -- Whether its jobs displace preemptible jobs of lower tiers.
    keeps_order boolean default false, -- Whether no job starts while one ahead of it waits for room.
    billing_per_cpu double default 1, -- What a CPU counts for under a limit on billing.
    billing_per_gib double default 0, -- What a GiB of memory counts for.
    billing_per_accelerator double default 0, -- What an accelerator counts for.
    billing_per_node double default 0, -- What a node counts for.
    billing_weights map (varchar, double), -- What any other resource counts for, such as accelerators:KIND.
    bills_devices_apart boolean default false, -- Whether accelerators are added to the largest, under bills_largest.
    limit_factor double, -- Multiplies the scaled limits of its jobs, in place of their QOS's factor.
    alternate varchar, -- The queue that gets its jobs while it accepts none.
    topology varchar, -- The topology whose blocks bind its jobs; null if none does.
    takes_whole_blocks boolean default false, -- Whether a job keeps all others out of the blocks that it uses.
    submit_hosts varchar, -- The only hosts that may submit to it; null for any.
    unmodelled varchar[] default [], -- Its settings that could hold a job, and that are not modelled.
    bills_largest boolean default false, -- Whether only the largest of those counts, and not their sum.
    rejects_over_limit boolean default false, -- Whether limits marked by_policy reject here.
    enforce_part_limits varchar, -- Slurm's EnforcePartLimits: NO, ANY or ALL; null elsewhere.
    always_checks_groups boolean default true, -- Whether its list of groups refuses a job whatever that setting is.
    rejects_too_many_nodes boolean default false, -- Whether it always refuses a job for more nodes than it has.
    when_unfit varchar default 'stuck' -- The outcome for a job that no node could hold: rejected or stuck.
);

-- One row per node in a queue, with what differs for that pair.
create table queue_nodes (
    snapshot_id varchar, -- The capture.
    queue varchar, -- The queue.
    node varchar, -- The node.
    out_cause varchar, -- As in nodes, when only this pair takes no jobs.
    cpus_limit double, -- The most CPUs that this queue's jobs may hold here together; null for no limit.
    cpus_used double, -- CPUs that this queue's jobs hold here; only set beside cpus_limit.
    cpus_free double, -- The CPUs that a job of this queue finds here, if not the node's unallocated ones; -1 if preempting frees none.
    cpus_free_if_shared double, -- The same, for a job that agrees to share its CPUs.
    cpu_step integer, -- As in nodes, where this queue overrides it.
    is_memory_enforced boolean, -- Likewise.
    try_order integer default 0, -- The scheduler tries lower numbers first; equal ones in any order.
    max_walltime_seconds bigint, -- A time limit for this pair alone.
    labels varchar[] default [], -- Labels that the node has only through this queue.
    taints varchar[] default [] -- Taints that it has only through this queue.
);

-- One row per reservation.
create table reservations (
    snapshot_id varchar, -- The capture.
    reservation varchar, -- Its name.
    starts_at timestamptz, -- Its start.
    ends_at timestamptz, -- Its end; null if it has none.
    nodes varchar[] default [], -- The machines that it holds.
    cpus_per_node double, -- Its share of each; null for whole nodes.
    is_maintenance boolean default false, -- Whether it is for maintenance.
    is_magnetic boolean default false, -- Whether permitted jobs use it without naming it.
    resources map (varchar, double), -- What it holds that is on no node, such as licences.
    allows_other_nodes boolean default false, -- Whether its jobs may also run outside its nodes.
    allows_other_times boolean default false, -- Whether they may run before its start and after its end.
    overlaps_others boolean default false, -- Whether they may use nodes that other reservations hold too.
    queues_denied varchar[] default [], -- Queues whose jobs may not use it.
    unmodelled varchar[] default [], -- Its settings that could hold a job, and that are not modelled.
    queue varchar -- The queue that a job in it goes to by default.
);
