-- Slurm's LimitFactor multiplies an association's limits on TRES for the jobs of a QOS. The partition's QOS goes
-- before the job's, unless that has Flags=OverPartQOS. Null if the QOS `o` may have a factor that was not listed.
create macro _limit_factor(q, o) as
coalesce(
    if(o.overrides_queue, o.limit_factor, null), q.limit_factor, o.limit_factor, if(o.has_unseen_factor, null, 1)
);
