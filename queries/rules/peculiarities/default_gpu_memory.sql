-- Slurm gives a job a GPU only where DefMemPerGPU is free for it, even if the job asks for less with --mem or
-- --mem-per-cpu. Only --mem-per-gpu takes its place.

-- The memory that must be free for each GPU of the request `r` in the queue `q`; null for none.
create macro _memory_beside_card(r, q) as
if(r.memory_per_accelerator_bytes is null, nullif(q.default_memory_per_accelerator_bytes, 0), null);
