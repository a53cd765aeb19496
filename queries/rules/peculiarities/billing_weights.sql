-- Slurm's TRESBillingWeights: what a job counts for under a limit on billing. It is the sum of its resources, each by
-- its weight. Under PriorityFlags=MAX_TRES only the largest of those on nodes counts, and licences are added;
-- under MAX_TRES_GRES generic resources are added too.

-- A GPU counts by the weight for any GPU, and again by that of the type that the job names.
create macro _device_weights(q, accelerators, kind, demands, nodes, tasks) as
list_concat(
    [q.billing_per_accelerator * accelerators, q.billing_weights['accelerators:' || kind] * accelerators],
    list_transform(demands, lambda d: q.billing_weights[d.resource] * (d.per_node * nodes + d.per_task * tasks))
);

create macro _billing(q, cpus, memory, nodes, devices, demands) as
floor(
    case
        when not q.bills_largest
            then q.billing_per_cpu * cpus + q.billing_per_gib * memory / 2 ** 30 + q.billing_per_node * nodes + list_sum(devices)
        else
            greatest(
                q.billing_per_cpu * cpus, q.billing_per_gib * memory / 2 ** 30, q.billing_per_node * nodes,
                if(q.bills_devices_apart, 0, list_max(devices))
            )
            + if(q.bills_devices_apart, list_sum(devices), 0)
    end
    + coalesce(list_sum(list_transform(demands, lambda d: q.billing_weights[d.resource] * d.per_job)), 0)
);

-- One row per placement in a queue that bills: what it counts for at submission, and once it is placed.
-- @only_if from _limit_room where resource = 'billing'
-- @else placement_id bigint, asked double, given double
create view _billings as
select
    g.placement_id,
    _billing(
        q, g.cpus_asked, g.memory_asked, s.min_nodes,
        _device_weights(q, g.accelerators_asked, s.accelerator_kind, r.demands, s.min_nodes, s.task_count), r.demands
    ) as asked,
    _billing(
        q, g.cpus_given, if(r.holds_memory, g.memory_given, 0), g.node_count,
        _device_weights(q, g.accelerators_given, coalesce(s.accelerator_kind, h.kind), r.demands, g.node_count, s.task_count),
        r.demands
    ) as given
from _grants as g
inner join _shapes as s on g.row_id = s.row_id
inner join _requests as r on g.row_id = r.row_id
inner join queues as q on g.snapshot_id = q.snapshot_id and g.queue = q.queue
left join _kinds_held as h on g.placement_id = h.placement_id
qualify row_number() over (partition by g.placement_id order by q.billing_weights['accelerators:' || h.kind] desc nulls last) = 1;
