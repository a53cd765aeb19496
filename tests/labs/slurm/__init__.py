"""Slurm: munged, MariaDB, slurmdbd, slurmctld, and a slurmd or a stand-in for each node."""
