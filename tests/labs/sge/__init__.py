"""Grid Engine 8.1.9: sge_qmaster and one sge_execd for each host."""
