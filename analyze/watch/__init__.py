"""`watch`: looks at the cluster, as seldom as it may, until a job has started or would start."""
