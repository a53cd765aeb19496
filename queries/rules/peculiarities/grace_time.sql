-- GraceTime. Slurm takes victims away in order of rank until the job fits, and does not prefer those that go at once.
-- Where it settles on one with a grace time, the job waits that long, though a later victim would have made room now.

-- One row per fit: the least rank by which a node has room that only victims with a grace time give.
-- @only_if from _preemptible where has_grace
-- @else fit_id bigint, victim_rank double
create view _graceful_ranks as
with gone as (
    select
        fit_id, snapshot_id, row_id, node, victim_rank,
        sum(cpus) over so_far as cpus, sum(if(has_grace, 0, cpus)) over so_far as cpus_at_once,
        sum(memory) over so_far as memory, sum(if(has_grace, 0, memory)) over so_far as memory_at_once,
        sum(accelerators) over so_far as cards, sum(if(has_grace, 0, accelerators)) over so_far as cards_at_once
    from _victims
    where barred_by is null
    window so_far as (partition by fit_id, class_id order by victim_rank)
),

counted as (
    select
        g.fit_id, g.victim_rank, s.most_tasks, greatest(s.least_tasks, s.task_count - (s.max_nodes - 1) * s.most_tasks) as least_tasks,
        _node_need(s, n, 1, s.task_cpus, 1, n.is_memory_enforced) as need,
        if(s.sharing = 'node', n.cpus_total, 0) as least_cpus,
        if(
            n.cpus_free + g.cpus < least_cpus, 0,
            _by_all(need, n.cpus_free + g.cpus, n.memory_free + g.memory, n.accelerators_free + g.cards)
        ) as tasks,
        if(
            n.cpus_free + g.cpus_at_once < least_cpus, 0,
            _by_all(need, n.cpus_free + g.cpus_at_once, n.memory_free + g.memory_at_once, n.accelerators_free + g.cards_at_once)
        ) as tasks_at_once
    from gone as g
    inner join _shapes as s on g.row_id = s.row_id
    inner join _node_facts as n on g.snapshot_id = n.snapshot_id and g.node = n.node
    where n.out_cause is null and n.held_by is null
)

select fit_id, min(victim_rank) as victim_rank from counted
where tasks >= least_tasks and tasks_at_once < least(tasks, most_tasks)
group by fit_id;
