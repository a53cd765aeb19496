# Example alerting rules for the gauges of `nodetop metrics`.
groups:
  - name: nodetop
    rules:
      - alert: ClusterUnreadable
        expr: nodetop_up == 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "The scheduler of {{ $labels.cluster }} does not list its nodes"}
      - alert: CollectionStopped
        expr: time() - nodetop_snapshot_timestamp_seconds > 15 * 60
        labels: {severity: warning}
        annotations: {summary: "The last snapshot of {{ $labels.cluster }} is {{ $value | humanizeDuration }} old"}
      - alert: GpusStrandedWhileJobsWait
        expr: |
          nodetop_queue_accelerators_free_advertised - nodetop_queue_accelerators_usable > 0
          and nodetop_queue_usable == 1
          and nodetop_pending_accelerators > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} idle GPUs in {{ $labels.queue }} cannot be used while its jobs wait"}
      - alert: IdleBehindClosedQueue
        expr: nodetop_stranded_cpus{cause="closed queue"} > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} idle CPUs of {{ $labels.cluster }} are in closed queues only"}
      - alert: LimitNearlyFull
        expr: nodetop_limit_used_ratio >= 0.9
        for: 1h
        labels: {severity: info}
        annotations: {summary: "{{ $labels.limit }} is {{ $value | humanizePercentage }} used on {{ $labels.resource }}"}
      - alert: NodesWentOut
        expr: nodetop_nodes_schedulable < 0.95 * max_over_time(nodetop_nodes_schedulable[1d])
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Only {{ $value }} nodes of {{ $labels.cluster }} take jobs"}
