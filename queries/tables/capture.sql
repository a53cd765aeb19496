-- One row per capture of one cluster.
-- @stable snapshot_id cluster backend captured_at
create table snapshots (
    snapshot_id varchar, -- Digest of the capture; the same after conversion, import and rebuild.
    cluster varchar, -- The scheduler's own name for the cluster, unless --cluster gave one.
    backend varchar, -- The scheduler that was read.
    captured_at timestamptz, -- When the first command started.
    captured_by varchar, -- Who ran the commands; null if not recorded.
    time_zone varchar, -- The zone of the local times in the raw output.
    parser_version integer -- The version of the parsers that filled the other tables.
);

-- One row per command that was run, with its output after secrets were removed.
-- @stable snapshot_id argv exit_code stdout stderr
create table commands (
    snapshot_id varchar, -- The capture.
    question varchar, -- What the command answers, such as nodes or jobs.
    argv varchar[], -- The command; empty for saved output.
    exit_code integer, -- 124 after a timeout, 127 if it could not be started.
    started_at timestamptz, -- When it started; null if not recorded.
    duration_seconds double, -- How long it took; null if not recorded.
    stdout varchar, -- Standard output. Bytes that are not UTF-8 stand as backslash escapes.
    stderr varchar, -- Standard error.
    is_redacted boolean -- Whether anything was removed from stdout.
);

-- One row per fact that the snapshot lacks, wholly or in part.
create table gaps (
    snapshot_id varchar, -- The capture.
    fact varchar, -- nodes, queues, jobs, occupancy, access, limits, usage, reservations, config or other.
    cause varchar, -- failed, damaged, hidden (by the scheduler) or absent (never recorded).
    detail varchar, -- One line for the user, naming the command.
    queue varchar, -- The one queue that is affected; null for all.
    prevents_start boolean default false -- Whether a job that seems to start must be answered unknown.
);

-- One row per configuration value that a request's syntax depends on, or whose change is worth showing.
create table settings (
    snapshot_id varchar, -- The capture.
    name varchar, -- The scheduler's own name; a leading underscore marks one that is only for nodetop.
    value varchar -- As the scheduler printed it.
);
