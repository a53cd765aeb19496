"""A GPU cluster behind a real Kueue, whose quotas and backlog are drawn from a seed."""
