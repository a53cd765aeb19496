"""Real schedulers on one machine, to check answers against real submissions. See docs/labs.md."""
