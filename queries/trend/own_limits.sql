-- The limits that are set on a queue, on each queue, or on its nodes alone.
select limit_id from limits
where
    list_contains(queues, $1) or list_contains(attached_queues, $1)
    or (per_queue and queues is null and not list_contains(queues_excluded, $1))
    or list_has_all((
        select list(p.node) from queue_nodes as p
        where p.queue = $1
    ), hosts)
