-- One row per node and other name by which a request can ask for it: a host group, or an alias.
-- Nested groups are expanded.
create table node_groups (
    snapshot_id varchar, -- The capture.
    group_name varchar, -- The group.
    node varchar -- A node in it; null in the one row of a group that has none.
);

-- One row per part of a node that the scheduler can hand out by itself, such as a vnode. Most nodes have none.
create table node_parts (
    snapshot_id varchar, -- The capture.
    node varchar, -- The node, whose own figures include its parts'.
    part varchar, -- The part's name.
    is_idle boolean, -- Whether it takes jobs and holds none.
    cpus_total double, -- As in nodes.
    cpus_allocated double, -- As in nodes; all of them if it takes no jobs.
    memory_total_bytes bigint, -- As in nodes.
    memory_allocated_bytes bigint, -- As in nodes.
    accelerators_total integer, -- As in nodes.
    accelerators_allocated integer -- As in nodes.
);
