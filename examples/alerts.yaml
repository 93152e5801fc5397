# Alerts for Prometheus, as a starting point. They assume that its job for Muster is named "muster".
groups:
  - name: muster
    rules:
      - alert: MusterServerDown
        expr: up{job="muster"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or cannot reach its store"
      - alert: MusterPartitionStopped
        expr: |
          max by (partition) (muster_partition_owned) == 0
            or max by (partition) (muster_partition_up) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Partition {{ $labels.partition }} has no owner, or its commits fail"
      - alert: MusterStoreFull
        expr: muster_store_full == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "New work is refused for want of disk; free some, or lower --keep"
      - alert: MusterCommitsSlow
        expr: |
          histogram_quantile(0.99,
            sum by (partition, le) (rate(muster_commit_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Commits of {{ $labels.partition }} take {{ $value | humanizeDuration }}"
      - alert: MusterTasksCannotRun
        expr: muster_unplaceable_tasks > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "No worker could hold {{ $value }} tasks; see `muster workers --summary`"
      - alert: MusterWaitsLong
        expr: |
          histogram_quantile(0.95,
            sum by (partition, le) (rate(muster_task_wait_seconds_bucket[15m]))) > 1800
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "Tasks wait {{ $value | humanizeDuration }} to start; see `muster why`"
      - alert: MusterQueueBelowGuarantee
        expr: |
          muster_queue_used_cpu_cores < 0.5 * muster_queue_guaranteed_cpu_cores
            and on (partition, queue) muster_queue_tasks{state="queued"} > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.queue }} has work waiting, and under half of its guarantee"
      - alert: MusterAttemptsFailing
        expr: |
          sum by (partition) (rate(muster_attempts_total{state="failed", reason!~"preempted|drained"}[10m]))
            > 0.25 * sum by (partition) (rate(muster_attempts_total[10m]))
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Over a quarter of the attempts in {{ $labels.partition }} fail"
      - alert: MusterWorkersLost
        expr: increase(muster_events_total{subject="worker", action="lost"}[10m]) >= 3
        labels: {severity: ticket}
        annotations:
          summary: "Workers of {{ $labels.partition }} are being lost; see `muster events`"
      - alert: MusterCanaryWithdrawn
        expr: increase(muster_events_total{subject="deployment", action="withdrawn"}[15m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "A new version failed, and was withdrawn; see `muster rollout status`"
      - alert: MusterFleetFailing
        expr: muster_fleet_failing == 1 and on (partition, fleet) muster_fleet_desired_workers > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Workers of {{ $labels.fleet }} do not start; see `muster fleet list`"
