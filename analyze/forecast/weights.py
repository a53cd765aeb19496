"""How much each feature counts. docs/forecast.md says how these were fitted."""

import math

import polars as pl

# For each feature: its weight in the squared distance between two jobs, and its slope. An example's wait is
# multiplied by exp(slope * difference), so a job with more jobs before it is expected to wait longer.
FEATURES = {
    "job_size": (0.21, 0.29),
    "job_walltime": (0.72, 0.38),
    "day_cos": (0.1, 0.08),
    "day_sin": (0.05, -0.1),
    "room_now": (0.003, -0.1),
    "room_in_an_hour": (0.13, -0.08),
    "room_fits": (7.6, 0.03),
    "room_free_share": (1.8, 0.38),
    "pool_waiting": (0.42, 0.25),
    "pool_oldest_age": (0, 0.08),
    "pool_mean_age": (0, -0.03),
    "own_running": (0.07, -0.2),
    "own_waiting": (0.34, 0.24),
    "own_recent_wait": (0, 0.02),
    "own_since_start": (0.03, 0.02),
    "identical_waiting": (0.07, 0.2),
    "identical_oldest_age": (0.71, 0.28),
    "identical_mean_age": (0.63, 0.27),
    "identical_recent_wait": (0.03, 0.1),
    "identical_since_start": (0.01, 0.05),
    "similar_running": (0.17, -0.15),
    "similar_waiting": (0.34, 0.27),
    "similar_oldest_age": (0, 0.09),
    "similar_mean_age": (0.01, -0.06),
    "similar_recent_wait": (0, 0.02),
    "similar_since_start": (0.003, 0.05),
}
OTHER_USER = 2.7  # Added to the distance from another user's job.
STALENESS = 0.42  # Times log(1 + starts since / 50), added to the distance from an older job.

POSITION = pl.concat_arr(pl.col(name) * math.sqrt(weight) for name, (weight, _) in FEATURES.items() if weight)
LEVEL = pl.sum_horizontal(pl.col(name).cast(pl.Float64) * slope for name, (_, slope) in FEATURES.items())
