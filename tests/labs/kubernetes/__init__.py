"""Kubernetes 1.34: etcd, the API server, the scheduler and the controller manager, but no kubelet."""
