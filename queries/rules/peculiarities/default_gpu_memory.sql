-- Slurm gives a job a GPU only where DefMemPerGPU is free for it, even if the job asks for less with --mem or
-- --mem-per-cpu. Only --mem-per-gpu takes its place.

-- The memory that must be free for each GPU of the request `r` in the queue `q`; null for none.
create macro _memory_beside_card(r, q) as
if(r.memory_per_accelerator_bytes is null, nullif(q.default_memory_per_accelerator_bytes, 0), null);

-- Whether this much memory is enough for the job's own need, and not for that. `s` is a row of _supply.
create macro _lacks_spare_memory(s, memory) as
memory >= s.need.node_memory + s.need.task_memory * s.least_tasks
and memory < s.need.node_spare_memory + s.need.task_spare_memory * s.least_tasks;
