"""Plays the scheduler's next pass over the waiting jobs, to see whether a new job gets the room that it fits in."""
