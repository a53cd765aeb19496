-- One row per node in a host group that a request can name. Nested groups are expanded.
create table node_groups (
    snapshot_id varchar, -- The capture.
    group_name varchar, -- The group.
    node varchar -- A node in it; null in the one row of a group that has none.
);
