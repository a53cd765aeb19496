"""nodetop and `sbatch --test-only` against real submissions, on busy Slurm sites."""
