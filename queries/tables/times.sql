-- One row per period in which a queue, or a queue on one node, starts no jobs: the one in force and the next.
-- A period ends by itself. A queue that an administrator has stopped is in queues.starts_jobs.
create table closed_periods (
    snapshot_id varchar, -- The capture.
    queue varchar, -- The queue; null for all.
    node varchar, -- The node; null for all.
    name varchar, -- The setting that closes it, in the scheduler's words, such as RUN_WINDOW 20:00-8:00.
    starts_at timestamptz, -- Its start; null if it is in force and its start is not known.
    ends_at timestamptz, -- Its end; null if not known.
    -- A job that would still be running when the period starts may be held back before it.
    holds_back varchar default 'none' -- Which such jobs wait: none, timed (those with a time limit) or all.
);

-- One row per node that a reservation, or the plan for a waiting job, takes only part of.
-- Without a row, a plan takes the whole node, and a reservation its cpus_per_node.
-- A share is what it takes from the room that is free now, so less than its size if running jobs end before it.
create table booked_shares (
    snapshot_id varchar, -- The capture.
    reservation varchar, -- The reservation; null for a plan.
    job_id varchar, -- The waiting job; null for a reservation.
    node varchar, -- The node.
    cpus double, -- CPUs kept for it there.
    memory_bytes bigint, -- Memory kept for it there.
    accelerators integer -- Accelerators kept for it there.
);
