-- Grid Engine's qsub -w e tries the job on an empty cluster, and rejects one that would never start.
create macro _if_verified(is_verified, outcome, gate) as
if(is_verified and outcome = 'stuck' and gate in ('access', 'limits', 'hardware'), 'rejected', outcome);
