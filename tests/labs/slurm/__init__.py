"""Slurm 22.05: munged, MariaDB, slurmdbd, slurmctld and one slurmd for each node."""
