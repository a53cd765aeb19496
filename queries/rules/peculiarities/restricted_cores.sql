-- Slurm's RestrictedCoresPerGPU keeps some cores of a node for jobs with GPUs. Each GPU that a job gets opens its share.

-- How many of `kept` CPUs of the node `n` stay closed to a job of the shape `s`.
create macro _closed_cpus(kept, n, s) as
case
    when kept is null or s.sharing = 'node' then 0
    else greatest(
        kept - n.cpus_kept_per_accelerator
        * (greatest(s.node_accelerators, s.accelerators_per_job) + s.accelerators_per_task * s.most_tasks),
        0
    )
end;
